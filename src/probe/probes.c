#include "probe/probes.h"

#include "base/clock.h"
#include "host/namespaces.h"
#include "probe/aggregates.h"
#include "probe/arguments.h"
#include "probe/blocked.h"
#include "probe/loader.h"
#include "probe/ring.h"
#include "probe/routes.h"
#include "probe/syscall_table.h"
#include "probe/translate.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/sysmacros.h>

#include "probes.skel.h"

struct probes {
    struct probes_bpf *object;
    struct event_ring *ring;
    struct translator translator;
    struct routes routes;
    struct blocked_calls blocked;
    uint64_t lost_events, skipped_runs;
    bool lists_calls, gives_hints;
};

static uint32_t kernel_device(dev_t device)
{
    return major(device) << 20 | minor(device);
}

static void fill_settings(struct probe_settings *settings, const struct target *target,
                          const struct probe_options *options)
{
    settings->protocol = fs_protocol(target->fs);
    settings->open_direct = O_DIRECT;
    settings->open_create = O_CREAT;
    settings->client_device = target->fuse ? kernel_device(target->device) : 0;
    settings->client_pid = (uint32_t)target->client;
    settings->report_calls = options->report_calls;
    settings->layer_pid = (uint32_t)options->layer_pid;
    settings->recorder_pid = (uint32_t)options->recorder_pid;
    settings->kernel_client = target->kernel_client;
    settings->target_fd = target->fd;
    settings->stat_shows_device = target->stat_shows_device || options->layer_pid;
    settings->source_needs_syncfs = !target->fuse && !target->fs->in_memory;
    settings->filter = options->filter;
    settings->count_other_waits =
        options->report_calls &&
        (target->fuse || target->fs->remote || options->with_layer || options->layer_pid);
    settings->follow_routes = options->follow_routes;
    /* Totals could not be sorted by path afterwards. */
    if (options->report_calls && !options->only_beneath && !options->details)
        settings->aggregate_limit =
            (uint32_t)MIN(options->whole_from ?: AGGREGATE_LIMIT, AGGREGATE_LIMIT);
    bool keyed = getrandom(&settings->hash_key, sizeof(uint64_t), 0) > 0;
    settings->give_hints = options->with_layer && keyed;
    for (size_t i = 0; i < MIN(target->disks.count, MAX_DISKS); i++)
        settings->disks[i] = kernel_device(target->disks.items[i]);
    settings->nvme_multipath = target->nvme_multipath;
    settings->give_details = options->details;
    settings->has_teammates = options->teammates.count;
    settings->page_size = (uint32_t)getpagesize();
    syscall_table_fill(settings->syscalls);
    detail_table_fill(settings->details);
}

/* A bit for each probe that this target has a use for, and that the user has left on. */
static unsigned choose_probes(const struct target *target, const struct probe_options *options,
                              struct run *run)
{
    bool networked = target->fs->remote && target->kernel_client != KERNEL_CLIENT_VIRTIO;
    const bool useful[PROBE_COUNT] = {
        [PROBE_SYSCALLS] = true,
        [PROBE_SCHED] = true,
        [PROBE_FUSE] = target->fuse || options->with_layer || options->layer_pid,
        [PROBE_WIRE] = networked,
        [PROBE_BLOCK] = !target->fs->remote && !target->fs->in_memory,
        [PROBE_AIO] = options->report_calls,
        [PROBE_IO_URING] = options->report_calls,
        [PROBE_FAULTS] = options->report_calls,
        [PROBE_ECHO] = networked,
    };
    unsigned chosen = 0;
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        if (!useful[probe])
            continue;
        if (options->skipped & 1U << probe)
            run_probe_missing(run, probe, "turned off on the command line",
                              probe == PROBE_ECHO ? "leave out --no-ping and --no-probes"
                                                  : "leave out --no-probes and --skip-probe");
        else if (probe == PROBE_WIRE && !target->fuse && !target->kernel_client)
            run_probe_missing(run, probe, "the traffic of this kernel client is not followed",
                              "mount the filesystem with a FUSE client, if it has one");
        else if (probe == PROBE_WIRE && target->unseen.reason && !target->unseen.only_data)
            run_probe_missing(run, probe, target->unseen.reason, target->unseen.cure);
        else if (probe == PROBE_WIRE && target->fuse && !target->client)
            run_probe_missing(run, probe, "the mount's client daemon was not found",
                              "run it with sudo, in a PID namespace that holds the daemon");
        else
            chosen |= 1U << probe;
    }
    return chosen;
}

static void on_event(void *translator, const void *event, size_t size)
{
    translate_event(translator, event, size);
}

static void take_events(struct probes *probes, struct observer observer)
{
    probes->translator.observer = observer;
    ring_take(probes->ring, on_event, &probes->translator);
}

/* A process whose network namespace is the client's, or 0. */
static pid_t client_neighbour(const struct probes *probes, const struct target *target)
{
    if (target->client)
        return target->client;
    namespaces all = namespaces_of_kind("net");
    pid_t found = 0;
    FOR_EACH (namespace, all)
        if (namespace->id == probes->object->bss->kernel_client_namespace)
            found = namespace->member;
    free(all.items);
    return found;
}

static void start_echo(struct probes *probes, const struct target *target, struct span_sink sink,
                       struct run *run)
{
    const struct probe_status *wire = &run->probes[PROBE_WIRE];
    struct error error;
    if (!wire->attached || !probes->object)
        run_probe_missing(run, PROBE_ECHO, wire->reason, wire->cure);
    else if (echo_start(&probes->translator.echo, client_neighbour(probes, target), sink, &error) <
             0)
        run_probe_missing(run, PROBE_ECHO, error.text,
                          "run it with sudo, or with CAP_SYS_ADMIN and CAP_NET_RAW");
    else
        run->probes[PROBE_ECHO].attached = true;
}

struct probes *probes_start(const struct target *target, const struct probe_options *options,
                            struct span_sink sink, struct run *run)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    fill_settings(settings, target, options);
    unsigned chosen = choose_probes(target, options, run), echo = 1U << PROBE_ECHO;
    struct probes *probes = NEW(struct probes);
    probes->object = loader_attach(settings, chosen & ~echo, run);
    if (run->probes[PROBE_WIRE].attached && target->unseen.reason) {
        run->unseen_reason = COPY_TEXT(target->unseen.reason);
        run->unseen_cure = COPY_TEXT(target->unseen.cure);
    }
    if (chosen & echo)
        start_echo(probes, target, sink, run);
    if (!probes->object) {
        free(probes);
        return NULL;
    }
    probes->lists_calls = run->probes[PROBE_SYSCALLS].attached;
    probes->gives_hints =
        settings->give_hints && probes->lists_calls && run->probes[PROBE_FUSE].attached;
    probes->ring = ring_start(probes->object->maps.events);
    probes->translator.only_beneath = options->only_beneath;
    probes->translator.gives_details = options->details;
    probes->translator.cgroups.name_removed = translate_removed_cgroup;
    probes->translator.cgroups.context = probes->object->maps.cgroup_paths;
    probes->routes.map = bpf_map__fd(probes->object->maps.routes);
    if (options->filter.own_children)
        loader_watch_aio(probes->object);
    if (options->filter.cgroup)
        bpf_map_update_elem(bpf_map__fd(probes->object->maps.chosen_cgroup), &(uint32_t){0},
                            &options->cgroup, BPF_ANY);
    FOR_EACH (pid, options->teammates)
        bpf_map_update_elem(bpf_map__fd(probes->object->maps.teammates), pid, pid, BPF_ANY);
    if (!options->report_calls) /* until there is a layer */
        probes_watch_target(probes, target);
    return probes;
}

void probes_try_all(struct run *run)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    settings->protocol = fs_protocol(fs_type_named("cephfs")); /* the largest framing */
    settings->client_pid = (uint32_t)getpid();
    settings->filter.process = settings->client_pid;
    settings->report_calls = settings->follow_routes = settings->give_details = true;
    settings->count_other_waits = true;
    settings->aggregate_limit = AGGREGATE_LIMIT;
    probes_bpf__destroy(loader_attach(settings, loader_probes(), run));
}

static void watch(struct probes *probes, dev_t device, const char *mountpoint, const char *root)
{
    free(probes->translator.mountpoint);
    free(probes->translator.mount_root);
    probes->translator.mountpoint = COPY_TEXT(mountpoint);
    probes->translator.mount_root = COPY_TEXT(root);
    probes->translator.device = device;
    probes->object->bss->target_device = kernel_device(device);
}

void probes_watch_layer(struct probes *probes, dev_t device, const char *mountpoint, bool topmost)
{
    probes->object->bss->layer_is_topmost = topmost;
    probes->object->bss->layer_device = kernel_device(device);
    watch(probes, device, mountpoint, "/");
}

void probes_watch_target(struct probes *probes, const struct target *target)
{
    watch(probes, target->device, target->mountpoint, target->mount_root);
}

void probes_adopt_blocked(struct probes *probes)
{
    if (bpf_program__autoload(probes->object->progs.adopt_blocked))
        loader_iterate(probes->object->progs.adopt_blocked);
}

void probes_watch_mount(struct probes *probes, int fd)
{
    probes->object->bss->traced_fd = fd;
    loader_run_once(probes->object->progs.find_traced_mount);
}

uint32_t probes_mount_changes(const struct probes *probes)
{
    return __atomic_load_n(&probes->object->bss->mount_changes, __ATOMIC_RELAXED);
}

uint64_t probes_unmounted_at(const struct probes *probes)
{
    return __atomic_load_n(&probes->object->bss->unmounted_at, __ATOMIC_RELAXED);
}

bool probes_follow_routes(struct probes *probes, dev_t device, pid_t viewer, const char *alias)
{
    probes->routes.device = device;
    probes->routes.viewer = viewer;
    probes->routes.alias = alias;
    bool mounted = routes_refresh(&probes->routes);
    probes->object->bss->routes_lead_out = probes->routes.lead_out;
    return mounted;
}

_Atomic uint64_t *probes_hints(struct probes *probes)
{
    return probes->gives_hints ? (_Atomic uint64_t *)probes->object->bss->hints : NULL;
}

bool probes_share_hints(const struct probes *probes, struct shared_hints *hints)
{
    const struct probes_bpf *object = probes->object;
    _Static_assert(sizeof(object->links) <= PROBES_MAX_LINKS * sizeof(void *), "too many links");
    *hints = (struct shared_hints){.map = bpf_map__fd(object->maps.bss),
                                   .offset = offsetof(struct probes_bpf__bss, hints)};
    for (int i = 0; i < object->skeleton->prog_cnt; i++)
        if (*object->skeleton->progs[i].link)
            hints->links[hints->link_count++] = bpf_link__fd(*object->skeleton->progs[i].link);
    return probes->gives_hints;
}

int probes_fd(const struct probes *probes)
{
    return ring_fd(probes->ring);
}

struct echo *probes_echo(const struct probes *probes)
{
    return probes->translator.echo;
}

uint64_t probes_drain(struct probes *probes, struct observer observer)
{
    if (__atomic_load_n(&probes->object->bss->aio_in_use, __ATOMIC_RELAXED))
        loader_watch_aio(probes->object);
    take_events(probes, observer);
    uint64_t before = probes->lost_events;
    probes->lost_events = __atomic_load_n(&probes->object->bss->lost_events, __ATOMIC_RELAXED);
    return probes->lost_events - before;
}

uint64_t probes_take_aggregates(struct probes *probes, struct aggregate_batch *batch)
{
    uint64_t before = probes->skipped_runs;
    aggregate_collect(probes->object, &probes->translator, batch);
    probes->skipped_runs = loader_skipped_runs(probes->object);
    return probes->skipped_runs - before;
}

bool probes_take_layer_differences(struct probes *probes, uint64_t counts[DIFFERS_COUNT])
{
    bool any = false;
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++) {
        counts[each] =
            __atomic_exchange_n(&probes->object->bss->layer_differences[each], 0, __ATOMIC_RELAXED);
        any = any || counts[each];
    }
    return any;
}

void probes_set_slow_threshold(struct probes *probes, uint64_t ns)
{
    probes->object->bss->slow_threshold = ns;
}

void probes_list_waiting(struct probes *probes, bool always, struct observer observer)
{
    if (probes->lists_calls && blocked_list(&probes->blocked, probes->object, always))
        take_events(probes, observer);
}

bool probes_review(struct probes *probes, struct run *run)
{
    struct probe_status *status = &run->probes[PROBE_ECHO];
    struct echo *echo = probes->translator.echo;
    if (!echo || status->attached != echo_is_filtered(echo))
        return false;
    if (status->attached) {
        run_probe_missing(run, PROBE_ECHO, "no server answered a ping",
                          "let pings pass between this host and the servers");
    } else { /* The network was only cut or stalled as the run began. */
        free(status->reason);
        free(status->cure);
        *status = (struct probe_status){.attached = true};
    }
    return true;
}

void probes_stop_counting(struct probes *probes)
{
    probes->object->bss->stopped = true;
}

void probes_stop(struct probes *probes)
{
    if (probes->translator.echo)
        echo_stop(probes->translator.echo);
    cgroup_names_free(&probes->translator.cgroups);
    workloads_free(&probes->translator.workloads);
    blocked_free(&probes->blocked);
    details_free(&probes->translator.details);
    free(probes->translator.mountpoint);
    free(probes->translator.mount_root);
    ring_stop(probes->ring);
    probes_bpf__destroy(probes->object);
    free(probes);
}
