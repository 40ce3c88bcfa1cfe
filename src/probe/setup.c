#include "probe/setup.h"

#include "host/mounts.h"
#include "host/namespaces.h"
#include "probe/arguments.h"
#include "probe/loader.h"
#include "probe/syscall_table.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/random.h>

#include "probes.skel.h"

void fill_settings(struct probe_settings *settings, const struct target *target,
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

unsigned choose_probes(const struct target *target, const struct probe_options *options,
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

void apply_filter(struct probes_bpf *object, const struct probe_options *options)
{
    if (options->filter.own_children)
        loader_watch_aio(object);
    if (options->filter.cgroup)
        bpf_map_update_elem(bpf_map__fd(object->maps.chosen_cgroup), &(uint32_t){0},
                            &options->cgroup, BPF_ANY);
    FOR_EACH (pid, options->teammates)
        bpf_map_update_elem(bpf_map__fd(object->maps.teammates), pid, pid, BPF_ANY);
}

void note_unseen_traffic(const struct target *target, struct run *run)
{
    if (run->probes[PROBE_WIRE].attached && target->unseen.reason) {
        run->unseen_reason = COPY_TEXT(target->unseen.reason);
        run->unseen_cure = COPY_TEXT(target->unseen.cure);
    }
}

/* A process in that network namespace, or 0. */
static pid_t member_of(uint32_t network_namespace)
{
    namespaces all = namespaces_of_kind("net");
    pid_t found = 0;
    FOR_EACH (namespace, all)
        if (namespace->id == network_namespace)
            found = namespace->member;
    free(all.items);
    return found;
}

struct echo *start_echo(const struct target *target, uint32_t network_namespace,
                        struct span_sink sink, struct run *run)
{
    const struct probe_status *wire = &run->probes[PROBE_WIRE];
    struct echo *echo = NULL;
    struct error error;
    if (!wire->attached)
        run_probe_missing(run, PROBE_ECHO, wire->reason, wire->cure);
    else if (echo_start(&echo, target->client ?: member_of(network_namespace), sink, &error) < 0)
        run_probe_missing(run, PROBE_ECHO, error.text,
                          "run it with sudo, or with CAP_SYS_ADMIN and CAP_NET_RAW");
    else
        run->probes[PROBE_ECHO].attached = true;
    return echo;
}
