#include "probe/probes.h"

#include "base/clock.h"
#include "probe/loader.h"
#include "probe/syscall_forms.h"
#include "probe/translate.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/sysmacros.h>

#include "probes.skel.h"

struct probes {
    struct probes_bpf *object;
    struct ring_buffer *ring;
    struct span_sink sink;
    struct sockets sockets;
    uint64_t lost_events;
    bool lists_calls, gives_hints;
};

static uint32_t kernel_device(dev_t device)
{
    return major(device) << 20 | minor(device);
}

static void fill_settings(struct probe_settings *settings, const struct target *target,
                          const struct probe_options *options)
{
    settings->protocol = target->protocol;
    settings->open_direct = O_DIRECT;
    settings->open_create = O_CREAT;
    settings->client_device = target->fuse ? kernel_device(target->device) : 0;
    settings->client_pid = (uint32_t)target->client;
    settings->report_calls = options->report_calls;
    settings->give_hints =
        options->with_layer && getrandom(&settings->fingerprint_key, sizeof(uint64_t), 0) > 0;
    for (size_t i = 0; i < MIN(target->disks.count, MAX_DISKS); i++)
        settings->disks[i] = kernel_device(target->disks.items[i]);
    syscall_forms_fill(settings->syscalls);
}

/* A bit for each probe that this target has a use for, and that the user has left on. */
static unsigned choose_probes(const struct target *target, const struct probe_options *options,
                              struct run *run)
{
    const bool useful[PROBE_COUNT] = {
        [PROBE_SYSCALLS] = true,
        [PROBE_SCHED] = true,
        [PROBE_FUSE] = target->fuse || options->with_layer,
        [PROBE_WIRE] = target->remote,
        [PROBE_BLOCK] = !target->remote && !target->in_memory,
        [PROBE_ECHO] = target->remote,
    };
    unsigned chosen = 0;
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        if (!useful[probe])
            continue;
        if (options->skipped & 1U << probe)
            run_probe_missing(run, probe, "turned off on the command line",
                              probe == PROBE_ECHO ? "leave out --no-ping and --no-probes"
                                                  : "leave out --no-probes");
        else if (probe == PROBE_WIRE && !target->fuse)
            run_probe_missing(run, probe, "the traffic of kernel clients is not followed",
                              "mount the filesystem with its FUSE client");
        else if (probe == PROBE_WIRE && !target->client)
            run_probe_missing(run, probe, "the mount's client daemon was not found",
                              "run it with sudo, in a PID namespace that holds the daemon");
        else
            chosen |= 1U << probe;
    }
    return chosen;
}

static int on_event(void *context, void *event, size_t size)
{
    struct probes *probes = context;
    translate_event(event, size, &probes->sockets, &probes->sink);
    return 0;
}

static void start_echo(struct probes *probes, const struct target *target, struct span_sink sink,
                       struct run *run)
{
    const struct probe_status *wire = &run->probes[PROBE_WIRE];
    struct error error;
    if (!wire->attached)
        run_probe_missing(run, PROBE_ECHO, wire->reason, wire->cure);
    else if (echo_start(&probes->sockets.echo, target->client, sink, &error) < 0)
        run_probe_missing(run, PROBE_ECHO, error.text,
                          "run it with sudo, or with CAP_SYS_ADMIN and CAP_NET_RAW");
    else
        run->probes[PROBE_ECHO].attached = true;
}

struct probes *probes_start(const struct target *target, const struct probe_options *options,
                            struct servers *servers, struct span_sink sink, struct run *run)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    fill_settings(settings, target, options);
    unsigned chosen = choose_probes(target, options, run), echo = 1U << PROBE_ECHO;
    struct probes *probes = NEW(struct probes);
    probes->object = loader_attach(settings, chosen & ~echo, run);
    if (chosen & echo)
        start_echo(probes, target, sink, run);
    if (!probes->object) {
        free(probes);
        return NULL;
    }
    probes->sink = probes->sockets.wire.sink = sink;
    probes->sockets.wire.protocol = target->protocol;
    probes->sockets.wire.servers = servers;
    probes->lists_calls = run->probes[PROBE_SYSCALLS].attached;
    probes->gives_hints =
        settings->give_hints && probes->lists_calls && run->probes[PROBE_FUSE].attached;
    probes->ring =
        must(ring_buffer__new(bpf_map__fd(probes->object->maps.events), on_event, probes, NULL));
    if (!options->report_calls) /* until there is a layer */
        probes->object->bss->target_device = kernel_device(target->device);
    probes_drain(probes);
    return probes;
}

void probes_try_all(struct run *run)
{
    AUTO_FREE struct probe_settings *settings = NEW(struct probe_settings);
    settings->protocol = PROTOCOL_CEPH;
    settings->client_pid = (uint32_t)getpid();
    probes_bpf__destroy(loader_attach(settings, (1U << PROBE_ECHO) - 1, run));
}

void probes_watch_layer(struct probes *probes, dev_t device, bool topmost)
{
    probes->object->bss->layer_is_topmost = topmost;
    probes->object->bss->layer_device = kernel_device(device);
    probes->object->bss->target_device = kernel_device(device);
}

_Atomic uint64_t *probes_hints(struct probes *probes)
{
    return probes->gives_hints ? (_Atomic uint64_t *)probes->object->bss->hints : NULL;
}

int probes_fd(const struct probes *probes)
{
    return ring_buffer__epoll_fd(probes->ring);
}

uint64_t probes_drain(struct probes *probes)
{
    ring_buffer__consume(probes->ring);
    uint64_t before = probes->lost_events;
    probes->lost_events = __atomic_load_n(&probes->object->bss->lost_events, __ATOMIC_RELAXED);
    return probes->lost_events - before;
}

void probes_set_slow_threshold(struct probes *probes, uint64_t ns)
{
    probes->object->bss->slow_threshold = ns;
}

void probes_list_waiting(struct probes *probes, uint64_t before, bool always)
{
    size_t unanswered = sockets_list_unanswered(&probes->sockets, before, clock_now());
    if (probes->lists_calls && (unanswered || always)) {
        loader_iterate(probes->object->progs.list_waiting);
        ring_buffer__consume(probes->ring);
    }
}

void probes_review(struct probes *probes, struct run *run)
{
    if (probes->sockets.echo && echo_is_filtered(probes->sockets.echo))
        run_probe_missing(run, PROBE_ECHO, "no server answered an echo",
                          "let ICMP echoes pass between this host and the servers");
}

void probes_stop(struct probes *probes)
{
    sockets_free(&probes->sockets);
    if (probes->sockets.echo)
        echo_stop(probes->sockets.echo);
    ring_buffer__free(probes->ring);
    probes_bpf__destroy(probes->object);
    free(probes);
}
