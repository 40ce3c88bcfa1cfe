/* fsprism mount: mounts the layer until it is unmounted. */
#include "cli/session.h"
#include "cli/signals.h"

#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/*
 * Forks before any thread starts. The parent exits once the mount is up, or with the status of a
 * daemon that failed. The daemon gets the descriptor on which to say that it is ready.
 */
static int become_daemon(void)
{
    int ready[2], status = 0;
    pid_t daemon = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
    if (daemon < 0)
        return -errno;
    close(ready[daemon != 0]);
    if (daemon == 0) {
        setsid();
        return ready[1];
    }
    if (read(ready[0], &(char){0}, 1) == 1)
        _exit(EXIT_DONE);
    waitpid(daemon, &status, 0);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILED);
}

static void leave_terminal(int ready)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    log_to_syslog();
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    write_all(ready, "", 1);
    close(ready);
}

static int find_mountpoint(const struct session *session, char **mountpoint, struct error *error)
{
    const struct options *options = session->options;
    const char *given = options->arguments.items[options->arguments.count - 1];
    struct stat about;
    *mountpoint = realpath(given, NULL);
    if (!*mountpoint || stat(*mountpoint, &about) < 0)
        return fail(error, -errno, "cannot mount on %s: %m; create that directory first", given);
    if (!S_ISDIR(about.st_mode) || equal(*mountpoint, "/"))
        return fail(error, -ENOTDIR, "cannot mount on %s; name a directory other than /", given);
    return 0;
}

static enum exit_status serve(struct session *session, const char *mountpoint, int ready)
{
    struct error error;
    session->share = share_new(inbox_sink(session->inbox));
    session_attach_probes(session, (struct probe_options){.with_layer = true});
    AUTO_FREE char *given =
        path_absolute(session->options->arguments.items[session->options->arguments.count - 1]);
    session_set_root(session, mountpoint, given);
    if (session_check_events(session, &error) < 0 ||
        session_mount(session, session->target.path, mountpoint, true, &error) < 0)
        return complain(EXIT_FAILED, &error);
    session_begin(session);
    if (chdir("/") < 0)
        log_line("cannot leave the working directory: %m");
    if (ready >= 0)
        leave_terminal(ready);
    struct wakening wakening = {0};
    while (!wakening.ready && !wakening.signal)
        wakening = wait_for(layer_ended_fd(session->layer), -1);
    session_unmount(session);
    session_end(session);
    return session_report(session, &error) < 0 ? complain(EXIT_FAILED, &error) : EXIT_DONE;
}

static enum exit_status run_mount(const struct options *options)
{
    static struct session session;
    static char *mountpoint;
    struct error error;
    int ready = options->foreground ? -1 : become_daemon();
    if (!options->foreground && ready < 0) {
        log_line("cannot start the daemon: %s; try -f", strerror(-ready));
        return EXIT_FAILED;
    }
    int result =
        session_open(&session, options, "mount", options->arguments.items[0], stdout, &error)
            ?: find_mountpoint(&session, &mountpoint, &error);
    enum exit_status status =
        result < 0 ? complain(EXIT_USAGE, &error) : serve(&session, mountpoint, ready);
    session_close(&session);
    return status;
}

const struct command mount_command = {
    .name = "mount",
    .arguments = "SOURCE [MOUNTPOINT]",
    .summary = "Mount the layer until it is unmounted. Without MOUNTPOINT it covers SOURCE itself.",
    .example = "sudo fsprism mount /mnt/cephfs/db -o record=/var/tmp/db.fsprism",
    .groups = FOR_MOUNT | FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES | FOR_METRICS,
    .least_arguments = 1,
    .most_arguments = 2,
    .run = run_mount,
};
