#include "collect/session.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "host/client.h"

#include <assert.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#define RECORDING_PATIENCE_AFTER_LOAD (60 * SECOND) /* which may have left that very disk busy */

int session_open(struct session *session, const struct session_config *config, const char *path,
                 struct error *error)
{
    return target_find(&session->target, path, 0, error)
               ?: session_open_found(session, config, error);
}

static setting_list describe_setup(const struct session_config *config)
{
    setting_list setup = {0};
    struct utsname system = {0};
    uname(&system);
    AUTO_FREE char *host = text_as_utf8(system.nodename);
    AUTO_FREE char *kernel = text_as_utf8(system.release);
    AUTO_FREE char *cpus = format("%ld", sysconf(_SC_NPROCESSORS_ONLN));
    settings_put(&setup, "command", config->invocation);
    settings_put(&setup, "version", FSPRISM_VERSION);
    settings_put(&setup, "host", host);
    settings_put(&setup, "kernel", kernel);
    settings_put(&setup, "cpus", cpus);
    return setup;
}

static int open_recording(struct session *session, struct error *error)
{
    const struct session_config *config = session->config;
    if (!config->record)
        return 0;
    return retains(config->retain)
               ? live_recording_open_folder(&session->recording, config->record, config->retain,
                                            error)
               : live_recording_open(&session->recording, config->record, error);
}

void session_describe(struct session *session, const struct session_config *config)
{
    session->config = config;
    const struct target *target = &session->target;
    session->run = (struct run){
        .command = COPY_TEXT(config->command),
        .path = text_as_utf8(target->path),
        .filesystem = text_as_utf8(target->filesystem),
        .client = target->client_name ? COPY_TEXT(target->client_name) : NULL,
        .setup = describe_setup(config),
        .client_pid = (uint32_t)target->client,
        .events = config->events,
        .captured = config->capture,
        .anonymized = config->anonymize,
        .remote = target->fs->remote,
        .disks_unseen = target->fuse || target->fs->own_cache || access("/proc/self/io", F_OK) < 0,
    };
    FOR_EACH (named, config->named_roles)
        *PUSH(session->servers.named) = *named;
    session->parts.inbox = session->inbox = inbox_new();
    log_debug("the target is %s, on the device %u:%u, served by process %d", target->filesystem,
              major(target->device), minor(target->device), target->client);
}

int session_open_found(struct session *session, const struct session_config *config,
                       struct error *error)
{
    session->config = config;
    signals_take_over();
    int result = open_recording(session, error);
    if (result < 0)
        return result;
    session_describe(session, config);
    client_describe(&session->target, &session->run);
    return 0;
}

void session_attach_probes(struct session *session, struct probe_options options)
{
    /* First, so that the probes gather nothing while the agents are awaited. */
    if (session->config->agents.count)
        session->parts.agents = agents_start(&session->config->agents);
    options.skipped = session->config->skipped_probes;
    options.recorder_pid = live_recording_writer(&session->recording);
    options.report_calls = !session->times_own_calls;
    options.details = options.report_calls && session->config->events;
    session->probes =
        probes_start(&session->target, &options, inbox_sink(session->inbox), &session->run);
}

int session_mount(struct session *session, const char *source, const char *mountpoint, bool guard,
                  struct error *error)
{
    struct layer_options layer =
        layer_options_for(session->config, &session->target, source, mountpoint, guard);
    layer.hints = session->probes ? probes_hints(session->probes) : NULL;
    layer.sink = inbox_sink(session->inbox);
    int result = layer_start(&session->layer, &layer, error);
    if (result < 0)
        return result;
    struct layer_facts facts = layer_facts_of(session->layer);
    session_watch_layer(session, &facts, mountpoint);
    return 0;
}

void session_watch_layer(struct session *session, const struct layer_facts *layer,
                         const char *mountpoint)
{
    if (session->probes)
        probes_watch_layer(session->probes, layer->device, mountpoint, layer->topmost);
    log_debug("the layer is mounted, %s passthrough", layer->passthrough ? "with" : "without");
    session->run.via_layer = true;
    session->run.passthrough = layer->passthrough;
    session->run.cache = session->config->layer.cache;
}

void session_do_without_layer(struct session *session, const struct error *error)
{
    AUTO_FREE char *reason = text_as_utf8(error->text);
    char *cure = strrchr(reason, ';');
    if (cure)
        *cure = '\0';
    run_probe_missing(&session->run, PROBE_LAYER, reason,
                      cure ? cure + strspn(cure + 1, " ") + 1 : "run `fsprism doctor`");
}

int session_check_events(const struct session *session, struct error *error)
{
    const struct probe_status *calls = &session->run.probes[PROBE_SYSCALLS];
    if (session->config->events && !calls->attached)
        return fail(error, -EPERM, "--events needs to see the system calls, but %s; %s",
                    calls->reason, calls->cure);
    return 0;
}

void session_set_root(struct session *session, const char *root, const char *alias)
{
    session->run.root = text_as_utf8(root);
    session->run.alias = alias && !equal(alias, root) ? text_as_utf8(alias) : NULL;
}

static void complete_parts(struct session *session, uint64_t origin, struct anonymizer *anonymizer)
{
    const struct probe_status *probes = session->run.probes;
    const struct target *target = &session->target;
    bool sees_disks = target->fs->in_memory || probes[PROBE_BLOCK].attached;
    assert(!session->collector);
    session->origin = origin;
    uint64_t today = clock_read(CLOCK_REALTIME) - elapsed(origin, clock_now());
    session->run.started = (int64_t)(today / SECOND);
    session->run.started_ns = today % SECOND;
    if (!session->times_own_calls)
        PUSH(session->run.phases)->name = COPY_TEXT("all");
    struct conditions conditions = {
        .origin = session->origin,
        .via_layer = session->run.via_layer,
        .remote = target->fs->remote,
        .sched = probes[PROBE_SCHED].attached,
        .fuse = probes[PROBE_FUSE].attached,
        .wire = probes[PROBE_WIRE].attached,
        .daemon = target->client,
        .block = sees_disks,
        .disks = sees_disks && (target->fs->in_memory || target->disks.count) &&
                 target->disks.count <= MAX_DISKS,
        .nodes_are_inodes = target->fs->nodes_are_inodes,
        .kernel_client = target->kernel_client,
        .served_by_host = target->kernel_client == KERNEL_CLIENT_VIRTIO,
        .paths = !session->times_own_calls && probes[PROBE_SYSCALLS].attached,
        .data_unseen = target->unseen.only_data,
    };
    struct collector_parts *parts = &session->parts;
    parts->run = &session->run;
    parts->probes = session->probes;
    parts->recording = &session->recording;
    parts->archive = live_recording_is_retained(&session->recording) ? NULL : &session->archive;
    parts->servers = &session->servers;
    parts->conditions = conditions;
    if (session->config->anonymize)
        anonymize_run(parts->anonymizer = anonymizer, &session->run);
}

void session_begin_driven(struct session *session, uint64_t origin, struct anonymizer *anonymizer)
{
    complete_parts(session, origin, anonymizer);
    session->collector = collector_new_driven(&session->parts);
}

void session_begin(struct session *session)
{
    complete_parts(session, clock_now(), &session->anonymizer);
    session->parts.echo = session->probes ? probes_echo(session->probes) : NULL;
    log_without_waiting();
    session->collector = collector_start(&session->parts);
    close_fd(&session->target.fd);
    live_recording_settle(&session->recording);
}

void session_begin_phase(struct session *session, struct phase phase)
{
    collector_lock(session->collector);
    phase.start = elapsed(session->origin, clock_now());
    *PUSH(session->run.phases) = phase;
    collector_unlock(session->collector, true);
}

void session_add_sample(struct session *session, uint16_t number, uint64_t start,
                        const struct sample *sample, amounts_list threads)
{
    collector_lock(session->collector);
    assert(number < session->run.phases.count);
    struct phase *phase = &session->run.phases.items[number];
    if (!phase->samples.count)
        phase->start = elapsed(session->origin, start);
    phase->length += sample->all.length;
    phase->files += sample->all.files;
    *PUSH(phase->samples) = *sample;
    free(phase->threads.items);
    phase->threads = threads;
    collector_unlock(session->collector, true);
}

const _Atomic uint64_t *session_slow_threshold(const struct session *session)
{
    static const _Atomic uint64_t unknown = 0;
    if (!session->collector)
        return &unknown;
    return session->run.events ? NULL : collector_slow_threshold(session->collector);
}

void session_cut_short(struct session *session, const char *why)
{
    collector_lock(session->collector);
    if (!session->run.incomplete)
        session->run.incomplete = text_as_utf8(why);
    collector_unlock(session->collector, true);
}

void session_unmount(struct session *session)
{
    /* Even finding the mount point may hang then. The guard, or the namespace's end, unmounts. */
    if (session->layer && !session->abandoned)
        session->abandoned = !layer_unmount(session->layer);
}

void session_end(struct session *session)
{
    collector_stop(session->collector);
    slow_log_finish(&session->slow_log);
    live_recording_finish(&session->recording, session->times_own_calls
                                                   ? RECORDING_PATIENCE_AFTER_LOAD
                                                   : RECORDING_PATIENCE);
    log_flush();
}

void session_close(struct session *session)
{
    live_recording_close(&session->recording);
    if (session->abandoned)
        return;
    if (session->layer)
        layer_free(session->layer);
    if (session->collector)
        collector_free(session->collector);
    if (session->parts.agents)
        agents_free(session->parts.agents);
    if (session->probes)
        probes_stop(session->probes);
    if (session->inbox)
        inbox_free(session->inbox);
    map_free(&session->anonymizer.numbers);
    archive_free(&session->archive);
    servers_free(&session->servers);
    run_free(&session->run);
    target_free(&session->target);
}
