#include "collect/tracer.h"

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "host/mounts.h"

/* The mount tables are read soon after a change, and now and then for new namespaces. */
#define LOOK_FOR_CHANGES_EVERY (250 * MILLISECOND)
#define READ_ROUTES_EVERY (2 * SECOND)

/* /proc/PID/root/DIR names a directory of another mount namespace. */
static const char *split_off_viewer(const char *path, pid_t *viewer)
{
    char *end = NULL;
    const char *rest = starts_with(path, "/proc/") ? path + strlen("/proc/") : "";
    long pid = strtol(rest, &end, 10);
    rest = pid > 0 && pid <= INT32_MAX ? path_beneath(end, "/root") : NULL;
    if (!rest)
        return path;
    *viewer = (pid_t)pid;
    return rest[0] ? rest : "/";
}

/*
 * An outage is when a trace is needed most, and opening a mount's root asks nothing of it. A slow
 * disk or an automount is waited for.
 */
static bool settle_for_mountpoint(struct tracer *tracer)
{
    struct target *target = &tracer->session.target;
    struct error ignored;
    AUTO_FREE char *mountpoint = mountpoint_above(tracer->viewer, tracer->alias);
    if (target_find(target, mountpoint, tracer->viewer, &ignored) < 0 || !target->fs->remote) {
        target_free(target);
        return false;
    }
    log_line("the look-up of %s got no answer within a second; tracing the filesystem at %s",
             tracer->alias, mountpoint);
    free(tracer->alias);
    tracer->alias = COPY_TEXT(mountpoint);
    return true;
}

static int find_target(struct tracer *tracer, const char *given, struct error *error)
{
    struct target *target = &tracer->session.target;
    tracer->viewer = (pid_t)(tracer->config->filter.pid ?: tracer->config->filter.tree);
    const char *path = split_off_viewer(given, &tracer->viewer);
    tracer->alias = path_absolute(path);
    int result = 0;
    if (!look_up_hangs(tracer->viewer, tracer->alias) || !settle_for_mountpoint(tracer))
        result = target_find(target, tracer->viewer ? tracer->alias : path, tracer->viewer, error);
    if (result < 0 || !is_running_mount(target))
        return result;
    tracer->layer = *target;
    *target = (struct target){0};
    return attach(&tracer->attachment, &tracer->layer, error)
               ?: target_describe(target, take_fd(&tracer->attachment.source),
                                  tracer->attachment.daemon, error);
}

static const struct target *named_target(const struct tracer *tracer)
{
    return tracer->layer.path ? &tracer->layer : &tracer->session.target;
}

/* The probes see an open file under its real path, without the links that led to it. */
static char *real_prefix(const struct tracer *tracer, const char *given)
{
    AUTO_FREE char *whole = path_absolute(given);
    const char *rest = path_beneath(whole, tracer->alias);
    AUTO_FREE char *real =
        rest ? format("%s/%s", named_target(tracer)->path, rest) : COPY_TEXT(whole);
    path_tidy(real);
    return text_as_utf8(real);
}

/* All of the filesystem is traced, so no folder's name may head the report. */
static void name_whole_mount(struct tracer *tracer)
{
    const struct target *target = named_target(tracer);
    struct run *run = &tracer->session.run;
    free(run->path);
    run->path = text_as_utf8(target->mountpoint);
}

int tracer_open(struct tracer *tracer, const struct trace_config *config,
                const struct session_config *session_config, const char *path, struct error *error)
{
    const struct trace_filter *filter = &config->filter;
    struct session *session = &tracer->session;
    tracer->config = config;
    int result = trace_filter_open(filter, &tracer->cgroup, error)
                     ?: find_target(tracer, path, error)
                     ?: session_open_found(session, session_config, error);
    if (result < 0)
        return result;
    tracer->only_beneath = filter->path ? real_prefix(tracer, filter->path) : NULL;
    session->run.filter = trace_describe_filter(config, tracer->only_beneath);
    name_whole_mount(tracer);
    if (!tracer->layer.path)
        return 0;
    log_debug("DIR is served by the fsprism of process %d, so its source is traced",
              tracer->attachment.daemon);
    session->run.via_layer = true;
    session->run.passthrough = tracer->attachment.greeting.passthrough;
    session->run.cache = tracer->attachment.greeting.cache;
    return attachment_follow(&tracer->attachment, &session->parts, error);
}

/* DIR needs a route of its own only if symbolic links lead there. False if no mount is left. */
static bool read_routes(struct tracer *tracer)
{
    const struct target *target = named_target(tracer);
    tracer->routes_read = clock_now();
    tracer->mount_changes = probes_mount_changes(tracer->session.probes);
    return probes_follow_routes(tracer->session.probes, target->device, tracer->viewer,
                                equal(tracer->alias, target->path) ? NULL : tracer->alias);
}

int tracer_begin(struct tracer *tracer, struct error *error)
{
    struct session *session = &tracer->session;
    const struct probe_status *calls = &session->run.probes[PROBE_SYSCALLS];
    struct probe_options options =
        trace_probe_options(tracer->config, tracer->cgroup, tracer->only_beneath);
    options.layer_pid = tracer->attachment.daemon;
    session_attach_probes(session, options);
    if (!session->probes || !calls->attached)
        return fail(error, -EPERM,
                    "cannot time system calls: %s; %s, or use `fsprism run`, which needs no probes",
                    calls->reason, calls->cure);
    probes_watch_mount(session->probes, named_target(tracer)->fd);
    read_routes(tracer);
    if (tracer->layer.path) {
        close_fd(&tracer->layer.fd);
        probes_watch_layer(session->probes, tracer->layer.device, tracer->layer.mountpoint, false);
    } else {
        probes_watch_target(session->probes, &session->target);
    }
    probes_adopt_blocked(session->probes);
    session_set_root(session, named_target(tracer)->path, tracer->alias);
    session_begin(session);
    return 0;
}

int tracer_patience(const struct tracer *tracer)
{
    uint64_t duration = tracer->config->duration;
    uint64_t next = MIN(clock_now() + LOOK_FOR_CHANGES_EVERY,
                        duration ? tracer->session.origin + duration : UINT64_MAX);
    return (int)(elapsed(clock_now(), next) / MILLISECOND + 1);
}

static void note_unmount(struct session *session, uint64_t time)
{
    AUTO_FREE char *why =
        format("the filesystem was unmounted after %s, and whatever was mounted in its place needs "
               "a new trace",
               show_duration((double)elapsed(session->origin, time)).text);
    probes_stop_counting(session->probes);
    session_cut_short(session, why);
}

bool tracer_goes_on(struct tracer *tracer)
{
    struct session *session = &tracer->session;
    uint64_t now = clock_now(), duration = tracer->config->duration;
    uint64_t age = elapsed(tracer->routes_read, now);
    bool changed = probes_mount_changes(session->probes) != tracer->mount_changes;
    uint64_t unmounted = probes_unmounted_at(session->probes);
    /* A mount also goes with the last process of its namespace, in no system call. */
    if (!unmounted && age >= (changed ? LOOK_FOR_CHANGES_EVERY : READ_ROUTES_EVERY) &&
        !read_routes(tracer))
        unmounted = now;
    if (unmounted)
        note_unmount(session, unmounted);
    return !unmounted && (!duration || elapsed(session->origin, now) < duration);
}

void tracer_end(struct tracer *tracer)
{
    uint64_t unmounted = probes_unmounted_at(tracer->session.probes);
    if (unmounted)
        note_unmount(&tracer->session, unmounted);
    session_end(&tracer->session);
}

void tracer_close(struct tracer *tracer)
{
    attachment_close(&tracer->attachment);
    session_close(&tracer->session);
    target_free(&tracer->layer);
    close_fd(&tracer->cgroup);
    free(tracer->alias);
    free(tracer->only_beneath);
}
