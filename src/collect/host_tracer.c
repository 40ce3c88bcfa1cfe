#include "collect/host_tracer.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/signals.h"
#include "base/text.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

struct host_tracer {
    struct mount_watch_parts parts;
    struct mount_watch *watch;
    struct agents *agents;
    struct run host; /* only for the state of the probes */
    char *only_beneath, *filter;
    int cgroup;
    uint64_t origin;
};

static int check_recording(const struct session_config *config, struct error *error)
{
    if (config->events || config->capture)
        return fail(error, -EINVAL, "--%s is for one filesystem; name its DIR in place of --all",
                    config->events ? "events" : "capture");
    if (config->record && !retains(config->retain))
        return fail(error, -EINVAL,
                    "with --all, --record names a folder and needs a limit; add --retain 24h or "
                    "--retain 500M");
    return 0;
}

int host_tracer_open(struct host_tracer **out, const struct trace_config *config,
                     const struct session_config *session_config, struct error *error)
{
    struct host_tracer *tracer = *out = NEW(struct host_tracer);
    tracer->parts = (struct mount_watch_parts){config, session_config, .ended = -1};
    int result = trace_filter_open(&config->filter, &tracer->cgroup, error)
                     ?: check_recording(session_config, error);
    if (result < 0)
        return result;
    AUTO_FREE char *path = config->filter.path ? path_absolute(config->filter.path) : NULL;
    tracer->only_beneath = path ? text_as_utf8(path) : NULL;
    tracer->parts.filter = tracer->filter = trace_describe_filter(config, tracer->only_beneath);
    signals_take_over();
    if (!session_config->record)
        return 0;
    return flight_recorder_open(&tracer->parts.folder, session_config->record,
                                session_config->retain, error);
}

/* Each mount takes a few. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int attach_probes(struct host_tracer *tracer, struct error *error)
{
    struct mount_watch_parts *parts = &tracer->parts;
    const struct probe_status *calls = &tracer->host.probes[PROBE_SYSCALLS];
    struct probe_options options =
        trace_probe_options(parts->config, tracer->cgroup, tracer->only_beneath);
    options.skipped = parts->session_config->skipped_probes;
    options.report_calls = true;
    options.recorder_pid = parts->folder ? flight_recorder_writer(parts->folder) : 0;
    parts->probes = host_probes_start(&options, &tracer->host);
    if (!parts->probes || !calls->attached)
        return fail(error, -EPERM, "cannot time system calls: %s; %s", calls->reason, calls->cure);
    return 0;
}

int host_tracer_begin(struct host_tracer *tracer, struct host_listeners listeners,
                      struct error *error)
{
    struct mount_watch_parts *parts = &tracer->parts;
    allow_many_descriptors();
    if (parts->session_config->agents.count)
        tracer->agents = agents_start(&parts->session_config->agents);
    int result = attach_probes(tracer, error);
    if (result < 0)
        return result;
    parts->conclude = listeners.conclude;
    parts->slow_log = listeners.slow_log;
    parts->tells_of_mounts = listeners.tells_of_mounts;
    parts->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    log_without_waiting();
    parts->collector = host_collector_start(&(struct host_collector_parts){
        parts->probes, tracer->agents, parts->folder, listeners.mounts, parts->ended});
    tracer->watch = mount_watch_start(parts);
    if (parts->folder)
        flight_recorder_settle(parts->folder);
    tracer->origin = clock_now();
    return 0;
}

int host_tracer_patience(const struct host_tracer *tracer)
{
    uint64_t duration = tracer->parts.config->duration;
    uint64_t left = elapsed(clock_now(), tracer->origin + duration);
    return duration ? (int)MIN(howmany(left, MILLISECOND), INT32_MAX) : -1;
}

void host_tracer_visit(struct host_tracer *tracer, void (*visit)(void *context, void *feed),
                       void *context)
{
    host_collector_visit(tracer->parts.collector, visit, context);
}

study host_tracer_end(struct host_tracer *tracer)
{
    mount_watch_stop(tracer->watch);
    host_collector_stop(tracer->parts.collector);
    study runs = mount_watch_finish(tracer->watch);
    if (tracer->parts.folder)
        flight_recorder_finish(tracer->parts.folder, RECORDING_PATIENCE);
    log_flush();
    return runs;
}

int host_tracer_check(const struct host_tracer *tracer, struct error *error)
{
    return tracer->parts.folder ? flight_recorder_check(tracer->parts.folder, error) : 0;
}

void host_tracer_close(struct host_tracer *tracer)
{
    if (tracer->parts.collector)
        host_collector_free(tracer->parts.collector);
    if (tracer->agents)
        agents_free(tracer->agents);
    if (tracer->parts.probes)
        host_probes_stop(tracer->parts.probes);
    if (tracer->parts.folder)
        flight_recorder_close(tracer->parts.folder);
    run_free(&tracer->host);
    close_fd(&tracer->parts.ended);
    close_fd(&tracer->cgroup);
    free(tracer->only_beneath);
    free(tracer->filter);
    free(tracer);
}
