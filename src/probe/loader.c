#include "probe/loader.h"

#include "base/file.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <libmount.h>

#include "probes.skel.h"

#define BIT(probe) (1U << (probe))
#define NEEDS_ROOT "run it with sudo, or with CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN"

/* Tracepoints come before iterators, so that no connection slips between the two. */
static const struct {
    const char *name;
    enum probe probe;
} programs[] = {
    {"call_begins", PROBE_SYSCALLS},    {"call_ends", PROBE_SYSCALLS},
    {"list_waiting", PROBE_SYSCALLS},   {"task_switches", PROBE_SCHED},
    {"task_wakes", PROBE_SCHED},        {"fuse_request_begins", PROBE_FUSE},
    {"fuse_request_ends", PROBE_FUSE},  {"disk_request_begins", PROBE_BLOCK},
    {"disk_request_ends", PROBE_BLOCK}, {"socket_changes", PROBE_WIRE},
    {"packet_leaves", PROBE_WIRE},      {"packet_arrives", PROBE_WIRE},
    {"find_sockets", PROBE_WIRE},
};

static int print_if_asked(enum libbpf_print_level level, const char *pattern, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FSPRISM_DEBUG") ? vfprintf(stderr, pattern, arguments)
                                                           : 0;
}

static void mark_missing(struct run *run, unsigned probes, const char *reason, const char *cure)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        if (probes & BIT(probe))
            run_probe_missing(run, probe, reason, cure);
}

static bool kernel_has_fuse_tracepoints(void)
{
    struct btf *kernel = btf__load_vmlinux_btf();
    struct btf *module = kernel ? btf__load_module_btf("fuse", kernel) : NULL;
    bool found = kernel && btf__find_by_name_kind(module ?: kernel, "btf_trace_fuse_request_end",
                                                  BTF_KIND_TYPEDEF) > 0;
    btf__free(module);
    btf__free(kernel);
    return found;
}

static struct probes_bpf *load(const struct probe_settings *settings, unsigned wanted)
{
    struct probes_bpf *object = probes_bpf__open();
    if (!object)
        return NULL;
    object->rodata->settings = *settings;
    object->rodata->settings.ring_wake_bytes = bpf_map__max_entries(object->maps.events) / 8;
    for (size_t i = 0; i < LENGTH(programs); i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(object->obj, programs[i].name),
                                  wanted & BIT(programs[i].probe));
    bpf_program__set_autoload(object->progs.find_client, settings->client_pid);
    int result = probes_bpf__load(object);
    if (result == 0)
        return object;
    probes_bpf__destroy(object);
    errno = -result;
    return NULL;
}

static void explain_refusal(struct run *run, unsigned probes, int code)
{
    AUTO_FREE char *reason = format("the kernel refused the eBPF programs: %s", strerror(code));
    if (code == EPERM)
        mark_missing(run, probes, "this process may not load eBPF programs", NEEDS_ROOT);
    else if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        mark_missing(run, probes, "this kernel has no BTF",
                     "boot a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys");
    else
        mark_missing(run, probes, reason,
                     "use Linux 5.17 or newer; FSPRISM_DEBUG=1 shows the kernel's reasons");
}

/* Only when the whole set fails is each probe tried alone. */
static struct probes_bpf *load_what_fits(const struct probe_settings *settings, unsigned *wanted,
                                         struct run *run)
{
    struct probes_bpf *object = load(settings, *wanted);
    for (enum probe probe = 0; !object && probe < PROBE_COUNT; probe++) {
        if (!(*wanted & BIT(probe)))
            continue;
        struct probes_bpf *alone = load(settings, BIT(probe));
        if (!alone) {
            int code = errno;
            if (probe == PROBE_FUSE && code != EPERM && !kernel_has_fuse_tracepoints())
                run_probe_missing(run, probe, "this kernel has no FUSE tracepoints",
                                  "use Linux 6.12 or newer, with the fuse module loaded");
            else
                explain_refusal(run, BIT(probe), code);
            *wanted &= ~BIT(probe);
        }
        probes_bpf__destroy(alone);
    }
    if (!object && *wanted && !(object = load(settings, *wanted)))
        explain_refusal(run, *wanted, errno);
    return object;
}

int loader_iterate(struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    if (!link)
        return -errno;
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));
    char nothing;
    ssize_t result = fd;
    /* The kernel takes a breath after a million objects. */
    while (fd >= 0 && (result = or_errno(read(fd, &nothing, 1))) == -EAGAIN)
        continue;
    bpf_link__destroy(link);
    return (int)result;
}

/* The top of the cgroup tree, since a socket stays in the group where it was made. */
static int open_cgroup_root(void)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *place = must(mnt_new_iter(MNT_ITER_FORWARD));
    struct libmnt_fs *mount;
    int fd = -1;
    while (table && fd < 0 && mnt_table_next_fs(table, place, &mount) == 0)
        if (equal(mnt_fs_get_fstype(mount), "cgroup2") && equal(mnt_fs_get_root(mount), "/"))
            fd = open(mnt_fs_get_target(mount), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    mnt_free_iter(place);
    mnt_unref_table(table);
    return fd;
}

static bool is_in_our_cgroup_tree(pid_t pid)
{
    char groups[4096];
    AUTO_FREE char *path = format("/proc/%d/cgroup", pid);
    return read_text_at(AT_FDCWD, path, groups, sizeof(groups)) > 0 && !strstr(groups, "0::/..");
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
    if (program == object->progs.list_waiting)
        return 0;
    if (program == object->progs.find_sockets)
        return loader_iterate(program);
    struct bpf_link **link = link_of(object, name);
    *link = bpf_program__type(program) == BPF_PROG_TYPE_CGROUP_SKB
                ? bpf_program__attach_cgroup(program, cgroup)
                : bpf_program__attach(program);
    return *link ? 0 : -errno;
}

static void attach_probe(struct probes_bpf *object, enum probe probe, struct run *run)
{
    AUTO_CLOSE int cgroup = probe == PROBE_WIRE ? open_cgroup_root() : -1;
    if (probe == PROBE_WIRE &&
        (cgroup < 0 || !is_in_our_cgroup_tree((pid_t)object->rodata->settings.client_pid))) {
        run_probe_missing(run, probe, "the client daemon's cgroup is out of sight",
                          "mount cgroup2, and run fsprism in the host's cgroup namespace");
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

struct probes_bpf *loader_attach(const struct probe_settings *settings, unsigned wanted,
                                 struct run *run)
{
    libbpf_set_print(print_if_asked);
    struct probes_bpf *object = wanted ? load_what_fits(settings, &wanted, run) : NULL;
    if (!object)
        return NULL;
    LIBBPF_OPTS(bpf_test_run_opts, once);
    int result = bpf_prog_test_run_opts(bpf_program__fd(object->progs.introduce), &once);
    if (result >= 0 && settings->client_pid)
        result = loader_iterate(object->progs.find_client);
    if (result < 0) {
        explain_refusal(run, wanted, -result);
        probes_bpf__destroy(object);
        return NULL;
    }
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        if (wanted & BIT(probe))
            attach_probe(object, probe, run);
    /* Sleeps are known only within calls. */
    if (run->probes[PROBE_SCHED].attached && !run->probes[PROBE_SYSCALLS].attached)
        run_probe_missing(run, PROBE_SCHED, "it needs the syscalls probe", "attach that one");
    return object;
}
