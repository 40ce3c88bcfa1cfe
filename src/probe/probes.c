#include "probe/probes.h"

#include "base/clock.h"
#include "probe/aggregates.h"
#include "probe/blocked.h"
#include "probe/client_rings.h"
#include "probe/loader.h"
#include "probe/routes.h"
#include "probe/setup.h"
#include "probe/translate.h"

#include <bpf/libbpf.h>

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

static void on_event(void *translator, const void *event, size_t size)
{
    translate_event(translator, event, size);
}

static void take_events(struct probes *probes, struct observer observer)
{
    probes->translator.observer = observer;
    ring_take(probes->ring, on_event, &probes->translator);
}

struct probes *probes_start(const struct target *target, const struct probe_options *options,
                            struct span_sink sink, struct run *run)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    fill_settings(settings, target, options);
    unsigned chosen = choose_probes(target, options, run), echo = 1U << PROBE_ECHO;
    struct probes *probes = NEW(struct probes);
    probes->object = loader_attach(settings, chosen & ~echo, run);
    note_unseen_traffic(target, run);
    if (chosen & echo)
        probes->translator.echo = start_echo(
            target, probes->object ? probes->object->bss->joining.network_namespace : 0, sink, run);
    if (!probes->object) {
        free(probes);
        return NULL;
    }
    probes->lists_calls = run->probes[PROBE_SYSCALLS].attached;
    probes->gives_hints =
        settings->give_hints && probes->lists_calls && run->probes[PROBE_FUSE].attached;
    probes->ring = client_rings_start(probes->object);
    probes->translator.only_beneath = options->only_beneath;
    probes->translator.gives_details = options->details;
    probes->translator.cgroups.name_removed = translate_removed_cgroup;
    probes->translator.cgroups.context = probes->object->maps.cgroup_paths;
    probes->routes.map = bpf_map__fd(probes->object->maps.routes);
    apply_filter(probes->object, options);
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
    bool mounted = routes_refresh(&probes->routes, device, viewer, alias);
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
