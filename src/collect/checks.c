#include "collect/checks.h"

#include "base/signals.h"
#include "host/cgroups.h"
#include "host/mounts.h"
#include "probe/kernel.h"

#include <liburing.h>

#define ECHO_WAIT_MS 600

static void tell(check_listener *listener, const struct run *run, enum probe probe)
{
    static const char *const uses[PROBE_COUNT] = {
        [PROBE_SYSCALLS] = "times system calls",
        [PROBE_SCHED] = "shows what threads wait for",
        [PROBE_FUSE] = "times FUSE requests",
        [PROBE_WIRE] = "follows the client's server traffic",
        [PROBE_BLOCK] = "times local block I/O",
        [PROBE_AIO] = "times libaio's calls",
        [PROBE_IO_URING] = "times io_uring's calls",
        [PROBE_FAULTS] = "times page faults on mapped files",
        [PROBE_ECHO] = "measures round trips to the servers",
        [PROBE_LAYER] = "mounts",
    };
    const struct probe_status *status = &run->probes[probe];
    if (status->reason)
        listener(probe_name(probe), status->reason, status->cure);
    else if (status->attached)
        listener(probe_name(probe), uses[probe], NULL);
}

static void check_io_uring(check_listener *listener)
{
    struct io_uring ring;
    int result = io_uring_queue_init(1, &ring, 0);
    if (result < 0) {
        listener("queues", strerror(-result),
                 "run `sysctl kernel.io_uring_disabled=0`, or allow it in the container's seccomp "
                 "profile");
        return;
    }
    io_uring_queue_exit(&ring);
    listener("queues", "io_uring runs --depth above 1", NULL);
}

/* Linux 5.10 has BTF for the kernel itself alone. */
static void check_modules(check_listener *listener)
{
    if (!kernel_describes_modules())
        listener("modules",
                 "they have no BTF, so the traffic of a kernel client may not be followed",
                 MODULE_BTF_CURE);
}

static void check_cgroups(check_listener *listener)
{
    AUTO_CLOSE int root = cgroup_open_root();
    AUTO_CLOSE int top = cgroup_open_top();
    if (root >= 0 && top < 0)
        listener("cgroups",
                 "only this container's are in sight, and so only its own daemons' traffic",
                 CGROUP_TOP_CURE);
}

/* On an empty folder of its own, with no probes. */
static void check_layer(check_listener *listener, bool private)
{
    static struct session session;
    static char folder[] = "/tmp/fsprism-doctor-XXXXXX";
    static const struct session_config plain = {"doctor", "",
                                                .layer.passthrough = PASSTHROUGH_ALWAYS};
    struct error error;
    int result = mkdtemp(folder)
                     ? 0
                     : fail(&error, -errno, "cannot make a folder in /tmp: %m; make /tmp writable");
    result = result ?: session_open(&session, &plain, folder, &error)
                    ?: session_mount(&session, folder, folder, !private, &error);
    session.run.probes[PROBE_LAYER].attached = result == 0;
    if (result < 0)
        session_do_without_layer(&session, &error);
    tell(listener, &session.run, PROBE_LAYER);
    if (session.run.passthrough)
        listener("passthrough", "the kernel moves file data past fsprism's own mount", NULL);
    else if (result == 0)
        listener("passthrough", "file data goes through fsprism's own threads, which is slower",
                 geteuid() ? "run it with sudo"
                           : "use Linux 6.9 or newer, built with CONFIG_FUSE_PASSTHROUGH");
    session_unmount(&session);
    session_close(&session);
    rmdir(folder);
}

void check_host(check_listener *listener)
{
    struct error error;
    CLEANUP(run_free) struct run run = {0};
    bool private = enter_private_mounts(false, &error) == 0;
    check_layer(listener, private);
    probes_try_all(&run);
    /* The layer and the echo are not tried there, so they have nothing to tell. */
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        tell(listener, &run, probe);
    check_modules(listener);
    check_cgroups(listener);
    check_io_uring(listener);
}

/* A probe can be attached and still see nothing, so the mount is made to ask a server something. */
static void check_traffic(check_listener *listener, const struct run *run)
{
    if (run->unseen_reason)
        listener("traffic", run->unseen_reason, run->unseen_cure);
    else if (!run->profile.servers.count)
        listener("traffic",
                 "no server was seen to answer a statfs, so waits for one will be unknown",
                 "if it has servers, check that they are up, and that its client itself uses TCP");
}

static void check_servers(check_listener *listener, struct session *session)
{
    AUTO_FREE char *client =
        format("%s, process %d", session->run.client ?: "", session->target.client);
    if (session->target.client)
        listener("client", client, NULL);
    session_attach_probes(session, (struct probe_options){0});
    bool echoes = session->run.probes[PROBE_ECHO].attached;
    bool follows = session->run.probes[PROBE_WIRE].attached && !session->target.fs->stacked;
    session_begin(session);
    if (follows)
        ask_for_free_space(session->target.path);
    if (echoes)
        wait_for(-1, ECHO_WAIT_MS);
    session_end(session);
    tell(listener, &session->run, PROBE_WIRE);
    if (follows)
        check_traffic(listener, &session->run);
    FOR_EACH (server, session->servers.list)
        listener("server", server->name, NULL);
    tell(listener, &session->run, PROBE_ECHO);
}

void check_directory(check_listener *listener, struct session *session)
{
    const struct target *target = &session->target;
    if (access(target->path, W_OK) == 0)
        listener("writable", "bench can make its folder here", NULL);
    else
        listener("writable", strerror(errno), "for bench, name a directory that you may write to");
    if (target->fs->remote)
        check_servers(listener, session);
    else if (target->disks.count || target->fs->in_memory)
        listener("disks", target->fs->in_memory ? "none: it is in memory" : "found", NULL);
    else
        listener("disks", "no block device was found beneath it, so long waits may be unknown",
                 "measure a directory of the underlying filesystem");
}
