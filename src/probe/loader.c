#include "probe/loader.h"

#include "base/file.h"
#include "host/cgroups.h"
#include "probe/client_rings.h"
#include "probe/kernel.h"
#include "probe/kernel_clients.h"

#include "probes.skel.h"
#include "probes_before_5_17.skel.h"
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>

#define BIT(probe) (1U << (probe))

/*
 * Tracepoints come before iterators, so that nothing slips between the two. A program marked
 * `instead` is used where the kernel's tracepoint does not suit the one before it.
 */
static const struct program {
    const char *name;
    enum probe probe;
    int arguments;      /* that its tracepoint must have, where that has changed; or 0 */
    const char *module; /* of that tracepoint, or NULL */
    bool instead;
} programs[] = {
    {"task_begins", PROBE_SYSCALLS},
    {"cgroup_is_made", PROBE_SYSCALLS},
    {"cgroup_is_removed", PROBE_SYSCALLS},
    {"call_ends", PROBE_SYSCALLS},
    {"call_begins", PROBE_SYSCALLS},
    {"adopt_blocked", PROBE_SYSCALLS},
    {"find_blocked", PROBE_SYSCALLS},
    {"list_waiting", PROBE_SYSCALLS},
    {"task_switches", PROBE_SCHED},
    {"task_wakes", PROBE_SCHED},
    {"writer_is_throttled", PROBE_SCHED},
    {"fuse_request_ends", PROBE_FUSE, .arguments = 1, .module = "fuse"},
    {"fuse_request_ends_before_6_12", PROBE_FUSE, .instead = true},
    {"fuse_request_begins", PROBE_FUSE, .arguments = 1, .module = "fuse"},
    {"fuse_request_begins_before_6_12", PROBE_FUSE, .instead = true},
    {"disk_request_begins", PROBE_BLOCK, .arguments = 1},
    {"disk_request_ends", PROBE_BLOCK},
    {"socket_changes", PROBE_WIRE},
    {"packet_leaves", PROBE_WIRE},
    {"packet_arrives", PROBE_WIRE},
    {"find_sockets", PROBE_WIRE},
    {"aio_record_freed", PROBE_AIO},
    {"uring_call_ends_before_5_18", PROBE_IO_URING, .arguments = 4},
    {"uring_call_ends", PROBE_IO_URING, .instead = true},
    {"uring_call_begins", PROBE_IO_URING, .arguments = 1},
    {"uring_call_begins_before_6_3", PROBE_IO_URING, .arguments = 2, .instead = true},
    {"uring_call_begins_before_6_0", PROBE_IO_URING, .arguments = 7, .instead = true},
    {"fault_begins", PROBE_FAULTS, .arguments = 2},
    {"fault_begins_before_6_12", PROBE_FAULTS, .instead = true},
};

/* What a probe is of no use without. */
static const unsigned needs[PROBE_COUNT] = {
    [PROBE_SCHED] = BIT(PROBE_SYSCALLS),
    [PROBE_AIO] = BIT(PROBE_SYSCALLS),
    [PROBE_IO_URING] = BIT(PROBE_SYSCALLS),
    [PROBE_FAULTS] = BIT(PROBE_SYSCALLS) | BIT(PROBE_SCHED),
};

/* Probes are dropped and attached in the order of their numbers. */
_Static_assert(PROBE_SYSCALLS == 0 && PROBE_SCHED < PROBE_FAULTS,
               "a probe comes after those that it needs");

unsigned loader_probes(void)
{
    unsigned probes = 0;
    for (size_t i = 0; i < LENGTH(programs); i++)
        probes |= BIT(programs[i].probe);
    return probes;
}

static void mark_missing(struct run *run, unsigned probes, const char *reason, const char *cure)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        if (probes & BIT(probe))
            run_probe_missing(run, probe, reason, cure);
}

static struct bpf_program *program_of(const struct probes_bpf *object, const struct program *row)
{
    return bpf_object__find_program_by_name(object->obj, row->name);
}

static uint32_t offset_in_module(struct btf *kernel, const char *module_name, const char *structure,
                                 const char *member)
{
    int offset = kernel_offset_in_module(kernel, module_name, structure, member);
    return offset < 0 ? 0 : (uint32_t)offset;
}

/* A command that the trace starts itself has no calls yet. */
static bool adopts_blocked_calls(const struct probe_settings *settings)
{
    return settings->follow_routes && !settings->filter.own_children;
}

static bool suits_kernel(const struct probes_bpf *object, const struct program *row,
                         struct btf *kernel)
{
    if (!row->arguments)
        return true;
    const char *tracepoint = strchr(bpf_program__section_name(program_of(object, row)), '/') + 1;
    return kernel_tracepoint_arguments(kernel, row->module, tracepoint) == row->arguments;
}

/* False if some wanted tracepoint has no program that suits it. */
static bool choose_by_tracepoints(struct probes_bpf *object, struct btf *kernel, unsigned wanted)
{
    bool lacking = false;
    for (const struct program *row = programs; row < programs + LENGTH(programs); row++) {
        if (lacking && !row->instead)
            return false;
        lacking = row->instead ? lacking : wanted & BIT(row->probe);
        bool chosen = lacking && suits_kernel(object, row, kernel);
        bpf_program__set_autoload(program_of(object, row), chosen);
        lacking &= !chosen;
    }
    return !lacking;
}

static int choose_programs(struct probes_bpf *object, struct btf *kernel, unsigned wanted)
{
    const struct probe_settings *settings = &object->rodata->settings;
    if (!choose_by_tracepoints(object, kernel, wanted))
        return -ENOENT;
    if (!settings->client_device && !settings->all_mounts) { /* the layer times its own requests */
        bpf_program__set_autoload(object->progs.fuse_request_ends, false);
        bpf_program__set_autoload(object->progs.fuse_request_ends_before_6_12, false);
    }
    if (!adopts_blocked_calls(settings))
        bpf_program__set_autoload(object->progs.adopt_blocked, false);
    bool in_kernel = (settings->kernel_client || settings->all_mounts) && wanted & BIT(PROBE_WIRE);
    bpf_program__set_autoload(object->progs.find_kernel_client, in_kernel && !settings->all_mounts);
    bpf_program__set_autoload(object->progs.mds_request_is_made, in_kernel);
    bpf_program__set_autoload(object->progs.rpc_task_begins, in_kernel);
    bpf_program__set_autoload(object->progs.rpc_gets_id, in_kernel);
    if (!settings->client_pid && !settings->all_mounts)
        bpf_program__set_autoload(object->progs.find_sockets, false);
    bpf_program__set_autoload(object->progs.find_superblock, settings->all_mounts);
    bpf_program__set_autoload(object->progs.check_superblock, settings->all_mounts);
    bpf_program__set_autoload(object->progs.mark_daemon, settings->all_mounts);
    return 0;
}

static struct probes_bpf *give_up(struct probes_bpf *object, int result)
{
    probes_bpf__destroy(object);
    errno = -result;
    return NULL;
}

static struct probes_bpf *load(const struct probe_settings *settings, struct btf *kernel,
                               unsigned wanted)
{
    struct probes_bpf *object = NEW(struct probes_bpf);
    int result =
        probes_bpf__create_skeleton(object)
            ?: kernel_open_skeleton(kernel, object->skeleton, probes_before_5_17_bpf__elf_bytes);
    if (result < 0)
        return give_up(object, result);
    struct probe_settings *own = &object->rodata->settings;
    *own = *settings;
    client_rings_choose_sizes(own, wanted & BIT(PROBE_WIRE));
    bpf_map__set_max_entries(object->maps.traffic_ring, own->traffic_ring_bytes);
    if (!own->all_mounts) {
        bpf_map__set_max_entries(object->maps.followed_mounts, 1);
        bpf_map__set_max_entries(object->maps.kernel_clients, 1);
        bpf_map__set_max_entries(object->maps.mount_histograms, 1);
    }
    if (!own->all_mounts && !own->kernel_client)
        bpf_map__set_max_entries(object->maps.senders, 1);
    if (!(wanted & BIT(PROBE_BLOCK)))
        bpf_map__set_max_entries(object->maps.disk_requests, 1);
    if (own->give_hints || own->layer_pid)
        own->fuse_open_flags_at = offset_in_module(kernel, "fuse", "fuse_file", "open_flags");
    if (own->nvme_multipath) {
        own->nvme_head_at = offset_in_module(kernel, "nvme_core", "nvme_ns", "head");
        own->nvme_disk_at = offset_in_module(kernel, "nvme_core", "nvme_ns_head", "disk");
    }
    own->follow_aio = wanted & BIT(PROBE_AIO);
    own->free_names_cache =
        own->follow_aio && kernel_tracepoint_arguments(kernel, NULL, "kmem_cache_free") > 2;
    if (!(wanted & BIT(PROBE_SCHED))) /* nothing would show that a call waited */
        own->aggregate_limit = own->count_other_waits = 0;
    if (!own->aggregate_limit) {
        bpf_map__set_max_entries(object->maps.aggregate_even, 1);
        bpf_map__set_max_entries(object->maps.aggregate_odd, 1);
    }
    if (!own->follow_aio)
        bpf_map__set_max_entries(object->maps.block_uses, 1);
    if (!(wanted & (BIT(PROBE_AIO) | BIT(PROBE_IO_URING))))
        bpf_map__set_max_entries(object->maps.pending_calls, 1);
    result = choose_programs(object, kernel, wanted) ?: probes_bpf__load(object);
    log_debug("loading the probes %#x%s: %s", wanted, own->plain_loads ? " with plain loads" : "",
              strerror(-result));
    return result == 0 ? object : give_up(object, result);
}

static void explain_refusal(struct run *run, unsigned probes, int code)
{
    struct refusal refusal = kernel_explain_refusal(code);
    mark_missing(run, probes, refusal.reason, refusal.cure);
}

/* A probe that is missing for want of another shares its reason and its cure. */
static void drop_dependants(unsigned *wanted, struct run *run)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        unsigned lacking = needs[probe] & ~*wanted;
        if (*wanted & BIT(probe) && lacking) {
            const struct probe_status *needed = &run->probes[__builtin_ctz(lacking)];
            run_probe_missing(run, probe, needed->reason, needed->cure);
            *wanted &= ~BIT(probe);
        }
    }
}

static bool can_watch_fuse(struct btf *kernel)
{
    return kernel_tracepoint_arguments(kernel, "fuse", "fuse_request_end") > 0 ||
           (kernel_has_function(kernel, NULL, "register_kprobe") &&
            kernel_has_function(kernel, "fuse", "fuse_dev_wake_and_unlock"));
}

/* Only when the whole set fails is each probe tried alone, and without plain loads. */
static struct probes_bpf *load_what_fits(const struct probe_settings *settings, struct btf *kernel,
                                         unsigned *wanted, struct run *run)
{
    if (*wanted & BIT(PROBE_FUSE) && !can_watch_fuse(kernel)) {
        run_probe_missing(
            run, PROBE_FUSE,
            "this kernel has neither FUSE tracepoints, nor kprobes and BTF for FUSE",
            "load the fuse module, on Linux 6.12 or newer, or on 5.11 or newer with kprobes");
        *wanted &= ~BIT(PROBE_FUSE);
    }
    drop_dependants(wanted, run);
    AUTO_FREE struct probe_settings *faster = NEW(struct probe_settings);
    *faster = *settings;
    faster->plain_loads = kernel_has_function(kernel, NULL, "bpf_rdonly_cast");
    struct probes_bpf *object = *wanted ? load(faster, kernel, *wanted) : NULL;
    for (enum probe probe = 0; !object && probe < PROBE_COUNT; probe++) {
        if (!(*wanted & BIT(probe)))
            continue;
        struct probes_bpf *alone = load(settings, kernel, BIT(probe) | needs[probe]);
        if (!alone) {
            explain_refusal(run, BIT(probe), errno);
            *wanted &= ~BIT(probe);
            drop_dependants(wanted, run);
        }
        probes_bpf__destroy(alone);
    }
    if (!object && *wanted && !(object = load(settings, kernel, *wanted)))
        explain_refusal(run, *wanted, errno);
    return object;
}

ssize_t loader_read_iterator(struct bpf_program *program, void *output, size_t size)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    if (!link)
        return -errno;
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));
    bpf_link__destroy(link);
    size_t used = 0;
    ssize_t result = fd < 0 ? fd : 1;
    /* The kernel takes a breath after a million objects. */
    while (used < size && (result > 0 || result == -EAGAIN)) {
        result = or_errno(read(fd, (char *)output + used, size - used));
        used += (size_t)MAX(result, 0);
    }
    return result < 0 ? result : (ssize_t)used;
}

int loader_iterate(struct bpf_program *program)
{
    return (int)loader_read_iterator(program, &(char){0}, 1);
}

bool loader_sees_cgroup_of(pid_t pid)
{
    char groups[4096];
    AUTO_FREE char *path = format("/proc/%d/cgroup", pid);
    return !pid ||
           (read_text_at(AT_FDCWD, path, groups, sizeof(groups)) > 0 && !strstr(groups, "0::/.."));
}

/*
 * The top of the tree, since a socket stays in the group where it was made. Our namespace's root
 * will do for a daemon beneath it, but a kernel client's work queues make their sockets at the top.
 */
static int open_clients_cgroup(const struct probe_settings *settings)
{
    int top = cgroup_open_top();
    if (top >= 0 || settings->kernel_client || !loader_sees_cgroup_of((pid_t)settings->client_pid))
        return top;
    log_debug("the top cgroup is out of sight, so the wire probe sits on our namespace's root");
    return cgroup_open_root();
}

static struct bpf_link **link_of(const struct probes_bpf *object, const char *name)
{
    const struct bpf_prog_skeleton *program = object->skeleton->progs;
    while (!equal(program->name, name))
        program++;
    return program->link;
}

static int attach_program(struct probes_bpf *object, const char *name, int cgroup)
{
    struct bpf_program *program = bpf_object__find_program_by_name(object->obj, name);
    if (program == object->progs.aio_record_freed || !bpf_program__autoload(program))
        return 0;
    if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
        return program == object->progs.find_sockets ? loader_iterate(program) : 0;
    struct bpf_link **link = link_of(object, name);
    *link = bpf_program__type(program) == BPF_PROG_TYPE_CGROUP_SKB
                ? bpf_program__attach_cgroup(program, cgroup)
                : bpf_program__attach(program);
    return *link ? 0 : -errno;
}

int loader_run_once(const struct bpf_program *program)
{
    LIBBPF_OPTS(bpf_test_run_opts, once);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &once) ?: (int)once.retval;
}

static bool follow_kernel_client(struct probes_bpf *object)
{
    struct joining *client = &object->bss->joining;
    client->kernel_client = object->rodata->settings.kernel_client;
    return kernel_clients_prepare(object, client->kernel_client) &&
           loader_run_once(object->progs.find_kernel_client) == 0 &&
           bpf_map_update_elem(bpf_map__fd(object->maps.kernel_clients), &client->owner,
                               &(uint32_t){ONLY_MOUNT}, BPF_ANY) == 0;
}

static void attach_probe(struct probes_bpf *object, enum probe probe, struct run *run)
{
    AUTO_CLOSE int cgroup =
        probe == PROBE_WIRE ? open_clients_cgroup(&object->rodata->settings) : -1;
    if (probe == PROBE_WIRE && object->rodata->settings.kernel_client &&
        !follow_kernel_client(object)) {
        run_probe_missing(run, probe, "the kernel client's module has no BTF", MODULE_BTF_CURE);
        return;
    }
    if (probe == PROBE_BLOCK && object->rodata->settings.nvme_multipath &&
        !object->rodata->settings.nvme_disk_at) {
        run_probe_missing(run, probe,
                          "the disk has NVMe multipath, whose module's BTF cannot be read",
                          "run it with sudo, on a kernel built with CONFIG_DEBUG_INFO_BTF_MODULES");
        return;
    }
    if (probe == PROBE_WIRE && cgroup < 0) {
        run_probe_missing(run, probe, "the client's cgroup is out of sight", CGROUP_TOP_CURE);
        return;
    }
    int result = 0;
    for (size_t i = 0; i < LENGTH(programs) && result >= 0; i++)
        if (programs[i].probe == probe)
            result = attach_program(object, programs[i].name, cgroup);
    run->probes[probe].attached = result >= 0;
    if (result >= 0)
        return;
    explain_refusal(run, BIT(probe), -result);
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct bpf_link **link = link_of(object, programs[i].name);
        if (programs[i].probe == probe) {
            bpf_link__destroy(*link);
            *link = NULL;
        }
    }
}

static bool looks_for_processes(const struct probe_settings *settings)
{
    return settings->client_pid || settings->layer_pid || settings->recorder_pid ||
           settings->filter.process || settings->filter.tree;
}

struct probes_bpf *loader_attach(const struct probe_settings *settings, unsigned wanted,
                                 struct run *run)
{
    struct btf *kernel = wanted ? kernel_read_types() : NULL;
    if (!kernel) {
        mark_missing(run, wanted, "this kernel has no BTF", KERNEL_BTF_CURE);
        return NULL;
    }
    struct probes_bpf *object = load_what_fits(settings, kernel, &wanted, run);
    btf__free(kernel);
    if (!object)
        return NULL;
    int result = loader_run_once(object->progs.introduce);
    for (enum probe probe = 0; result >= 0 && probe < PROBE_COUNT; probe++) {
        if (wanted & BIT(probe))
            attach_probe(object, probe, run);
        /* Now that new processes are followed, and before any other probe needs to know. */
        if (probe == PROBE_SYSCALLS && looks_for_processes(settings))
            result = loader_iterate(object->progs.find_processes);
        if (probe == PROBE_SYSCALLS && result >= 0)
            result = loader_iterate(object->progs.prepare_threads);
    }
    if (result >= 0)
        return object;
    explain_refusal(run, wanted, -result);
    probes_bpf__destroy(object);
    return NULL;
}

/* The kernel skips a program that is already running on the CPU, as under an interrupt. */
uint64_t loader_skipped_runs(const struct probes_bpf *object)
{
    uint64_t count = 0;
    for (const struct program *row = programs; row < programs + LENGTH(programs); row++) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);
        bool counts_calls = row->probe == PROBE_SYSCALLS || row->probe == PROBE_IO_URING;
        int fd = counts_calls ? bpf_program__fd(program_of(object, row)) : -1;
        if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
            count += info.recursion_misses;
    }
    return count;
}

void loader_watch_aio(struct probes_bpf *object)
{
    if (object->rodata->settings.follow_aio && !object->links.aio_record_freed) {
        object->links.aio_record_freed = bpf_program__attach(object->progs.aio_record_freed);
        object->bss->aio_watched = object->links.aio_record_freed;
    }
}
