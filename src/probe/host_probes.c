#include "probe/host_probes.h"

#include "probe/aggregates.h"
#include "probe/blocked.h"
#include "probe/client_rings.h"
#include "probe/kernel.h"
#include "probe/kernel_clients.h"
#include "probe/loader.h"
#include "probe/routes.h"
#include "probe/setup.h"

#include <bpf/bpf.h>

#include "probes.skel.h"

#define BIT(probe) (1U << (probe))

/* The list of superblocks changes beneath a walk, which may then end early or never. */
#define MOST_WALKS 3
#define MOST_RUNS_A_WALK 1024

struct host_probes {
    struct probes_bpf *object;
    struct probe_options options;
    const struct run *host;
    struct event_ring *ring;
    struct ring_buffer *notices;
    struct dispatch dispatch;
    struct routes routes;
    struct blocked_calls blocked;
    uint64_t lost_events, skipped_runs;
    unsigned known_layouts; /* a bit for each kind of kernel client */
    unsigned kernel_mounts;
    bool sees_all_cgroups;
};

static int ignore_notice(void *context, void *notice, size_t size)
{
    return 0;
}

/* A target that has a use for every probe that any network filesystem has. */
static struct target any_target(void)
{
    return (struct target){.fs = fs_type_named("fuse"), .fd = -1, .stat_shows_device = true};
}

struct host_probes *host_probes_start(const struct probe_options *options, struct run *host)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    struct target any = any_target();
    fill_settings(settings, &any, options);
    settings->all_mounts = true;
    any.fuse = true;
    any.client = getpid();
    unsigned chosen = choose_probes(&any, options, host) & loader_probes();
    struct probes_bpf *object = loader_attach(settings, chosen, host);
    if (!object)
        return NULL;
    struct host_probes *probes = NEW(struct host_probes);
    AUTO_CLOSE int top = cgroup_open_top();
    probes->object = object;
    probes->options = *options;
    probes->host = host;
    probes->sees_all_cgroups = top >= 0;
    probes->ring = client_rings_start(object);
    probes->notices =
        must(ring_buffer__new(bpf_map__fd(object->maps.mount_notices), ignore_notice, NULL, NULL));
    probes->dispatch.translator.only_beneath = options->only_beneath;
    probes->dispatch.translator.cgroups.name_removed = translate_removed_cgroup;
    probes->dispatch.translator.cgroups.context = object->maps.cgroup_paths;
    probes->routes.map = bpf_map__fd(object->maps.routes);
    apply_filter(object, options);
    return probes;
}

void host_probes_stop(struct host_probes *probes)
{
    dispatch_free(&probes->dispatch);
    blocked_free(&probes->blocked);
    ring_buffer__free(probes->notices);
    ring_stop(probes->ring);
    probes_bpf__destroy(probes->object);
    free(probes);
}

int host_probes_notice_fd(const struct host_probes *probes)
{
    return ring_buffer__epoll_fd(probes->notices);
}

void host_probes_take_notices(struct host_probes *probes)
{
    ring_buffer__consume(probes->notices);
}

void host_probes_follow_routes(struct host_probes *probes, struct census *census)
{
    routes_refresh_all(&probes->routes, census);
    probes->object->bss->routes_lead_out = probes->routes.lead_out;
}

static bool find_superblock(struct probes_bpf *object, struct joining *facts)
{
    struct joining *asked = &object->bss->joining;
    for (int walk = 0; walk < MOST_WALKS && !facts->mount.superblock; walk++) {
        *asked = *facts;
        for (int run = 0; run < MOST_RUNS_A_WALK && (!run || asked->cursor); run++)
            loader_run_once(object->progs.find_superblock);
        if (asked->mount.superblock)
            *facts = *asked;
    }
    return facts->mount.superblock;
}

static bool knows_layout(struct host_probes *probes, enum kernel_client kind)
{
    if (!(probes->known_layouts & BIT(kind)) && kernel_clients_prepare(probes->object, kind))
        probes->known_layouts |= BIT(kind);
    return probes->known_layouts & BIT(kind);
}

static void check_wire(struct host_probes *probes, const struct target *target, struct run *run)
{
    if (!run->probes[PROBE_WIRE].attached)
        return;
    if (!probes->sees_all_cgroups && !(target->client && loader_sees_cgroup_of(target->client)))
        run_probe_missing(run, PROBE_WIRE, "the client's cgroup is out of sight", CGROUP_TOP_CURE);
    else if (target->kernel_client && !knows_layout(probes, target->kernel_client))
        run_probe_missing(run, PROBE_WIRE, "the kernel client's module has no BTF",
                          MODULE_BTF_CURE);
}

static void copy_statuses(const struct run *host, unsigned chosen, struct run *run)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        const struct probe_status *status = &host->probes[probe];
        if (chosen & BIT(probe) && status->reason)
            run_probe_missing(run, probe, status->reason, status->cure);
        else if (chosen & BIT(probe))
            run->probes[probe].attached = status->attached;
    }
}

bool host_probes_prepare(struct host_probes *probes, struct probed_mount *mount,
                         const struct target *target, struct span_sink sink, struct run *run)
{
    unsigned chosen = choose_probes(target, &probes->options, run);
    copy_statuses(probes->host, chosen, run);
    check_wire(probes, target, run);
    note_unseen_traffic(target, run);
    bool on_wire = run->probes[PROBE_WIRE].attached;
    *mount = (struct probed_mount){
        .recipient = {.mountpoint = target->mountpoint,
                      .mount_root = target->mount_root,
                      target->device},
        .facts = {kernel_device(target->device), on_wire ? target->kernel_client : 0,
                  .daemon = (uint32_t)target->client},
        .protocol = fs_protocol(target->fs),
    };
    if (!find_superblock(probes->object, &mount->facts))
        return false;
    mount->facts.kernel_client = target->kernel_client;
    if (chosen & BIT(PROBE_ECHO))
        mount->recipient.echo = start_echo(target, mount->facts.network_namespace, sink, run);
    return true;
}

/* Another mount with the same daemon, or the same connections in the kernel. */
static const struct recipient *find_sibling(const struct host_probes *probes,
                                            const struct joining *facts)
{
    _Static_assert(offsetof(struct probed_mount, recipient) == 0, "one is cast to the other");
    for (size_t slot = 0; slot < MOST_MOUNTS; slot++) {
        const struct probed_mount *other = (const void *)probes->dispatch.mounts[slot];
        if (other && other->counted && other->facts.daemon == facts->daemon &&
            other->facts.owner == facts->owner)
            return &other->recipient;
    }
    return NULL;
}

void host_probes_add(struct host_probes *probes, struct probed_mount *mount)
{
    struct joining *facts = &mount->facts;
    struct probes_bpf__bss *shared = probes->object->bss;
    dispatch_add(&probes->dispatch, &mount->recipient, facts->kernel_client);
    facts->mount.number = mount->recipient.number;
    shared->slow_thresholds[slot_of(facts->mount.number)] = 0;
    probes->kernel_mounts += facts->kernel_client != KERNEL_CLIENT_NONE;
    shared->follows_kernel_clients = probes->kernel_mounts;
}

void host_probes_connect(struct host_probes *probes, struct probed_mount *mount,
                         struct observer observer)
{
    struct joining *facts = &mount->facts;
    mount->recipient.observer = observer;
    if (!facts->daemon && !facts->owner)
        return;
    const struct recipient *sibling = find_sibling(probes, facts);
    dispatch_add_client(&probes->dispatch, &mount->recipient, sibling);
    facts->client = mount->recipient.client;
    facts->shares_client = sibling;
    if (!sibling)
        probes->object->bss->followed_clients[slot_of(facts->client)] =
            (struct followed_client){facts->client, mount->protocol};
    if (facts->owner)
        bpf_map_update_elem(bpf_map__fd(probes->object->maps.kernel_clients), &facts->owner,
                            &facts->client, BPF_ANY);
}

/* The device comes last, so that no call is counted before its evidence is. */
void host_probes_begin(struct host_probes *probes, struct probed_mount *mount)
{
    struct probes_bpf *object = probes->object;
    object->bss->joining = mount->facts;
    if (mount->facts.daemon)
        loader_iterate(object->progs.mark_daemon);
    if (mount->facts.daemon && probes->host->probes[PROBE_WIRE].attached)
        loader_iterate(object->progs.find_sockets);
    bpf_map_update_elem(bpf_map__fd(object->maps.followed_mounts), &mount->facts.device,
                        &mount->facts.mount, BPF_ANY);
    mount->counted = true;
}

void host_probes_leave(struct host_probes *probes, struct probed_mount *mount)
{
    if (mount->counted)
        bpf_map_delete_elem(bpf_map__fd(probes->object->maps.followed_mounts),
                            &mount->facts.device);
    mount->counted = false;
}

/* A new client may lie at the same address by now. */
static void forget_owner(struct host_probes *probes, const struct joining *facts)
{
    int map = bpf_map__fd(probes->object->maps.kernel_clients);
    uint32_t client;
    if (bpf_map_lookup_elem(map, &facts->owner, &client) == 0 && client == facts->client)
        bpf_map_delete_elem(map, &facts->owner);
}

void host_probes_remove(struct host_probes *probes, struct probed_mount *mount)
{
    const struct joining *facts = &mount->facts;
    probes->kernel_mounts -= facts->kernel_client != KERNEL_CLIENT_NONE;
    probes->object->bss->follows_kernel_clients = probes->kernel_mounts;
    if (!dispatch_remove(&probes->dispatch, &mount->recipient))
        return;
    forget_owner(probes, facts);
    probes->object->bss->followed_clients[slot_of(facts->client)] = (struct followed_client){0};
}

bool host_probes_is_alive(struct host_probes *probes, const struct probed_mount *mount)
{
    probes->object->bss->joining = mount->facts;
    return loader_run_once(probes->object->progs.check_superblock) != 0;
}

void host_probes_adopt_blocked(struct host_probes *probes)
{
    if (bpf_program__autoload(probes->object->progs.adopt_blocked))
        loader_iterate(probes->object->progs.adopt_blocked);
}

int host_probes_fd(const struct host_probes *probes)
{
    return ring_fd(probes->ring);
}

uint64_t host_probes_drain(struct host_probes *probes)
{
    if (__atomic_load_n(&probes->object->bss->aio_in_use, __ATOMIC_RELAXED))
        loader_watch_aio(probes->object);
    ring_take(probes->ring, dispatch_event, &probes->dispatch);
    uint64_t before = probes->lost_events;
    probes->lost_events = __atomic_load_n(&probes->object->bss->lost_events, __ATOMIC_RELAXED);
    return probes->lost_events - before;
}

/* Its calls are translated next. */
static struct aggregate_batch *batch_of(void *context, uint32_t number)
{
    struct dispatch *dispatch = context;
    struct recipient *mount = dispatch_find(dispatch, number);
    dispatch->translator.device = mount ? mount->device : 0;
    return mount ? &mount->aggregates : NULL;
}

uint64_t host_probes_take_aggregates(struct host_probes *probes)
{
    uint64_t before = probes->skipped_runs;
    aggregate_collect_each(probes->object, &probes->dispatch.translator, batch_of,
                           &probes->dispatch);
    probes->skipped_runs = loader_skipped_runs(probes->object);
    return probes->skipped_runs - before;
}

void host_probes_list_waiting(struct host_probes *probes, bool always)
{
    if (blocked_list(&probes->blocked, probes->object, always))
        ring_take(probes->ring, dispatch_event, &probes->dispatch);
}

void host_probes_set_slow_threshold(struct host_probes *probes, const struct probed_mount *mount,
                                    uint64_t ns)
{
    probes->object->bss->slow_thresholds[slot_of(mount->recipient.number)] = ns;
}

void host_probes_doze(struct host_probes *probes)
{
    probes->object->bss->reader_dozes = true;
}

void host_probes_stop_counting(struct host_probes *probes)
{
    probes->object->bss->stopped = true;
}
