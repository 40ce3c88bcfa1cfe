#include "probe/kernel.h"

#include "base/error.h"
#include "base/util.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

static int print_if_asked(enum libbpf_print_level level, const char *pattern, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FSPRISM_DEBUG") ? vfprintf(stderr, pattern, arguments)
                                                           : 0;
}

struct btf *kernel_read_types(void)
{
    libbpf_set_print(print_if_asked);
    return btf__parse_raw("/sys/kernel/btf/vmlinux");
}

bool kernel_has_function(struct btf *kernel, const char *module_name, const char *name)
{
    struct btf *module = module_name ? btf__load_module_btf(module_name, kernel) : NULL;
    bool found = btf__find_by_name_kind(module ?: kernel, name, BTF_KIND_FUNC) > 0;
    btf__free(module);
    return found;
}

bool kernel_describes_modules(void)
{
    struct btf *kernel = kernel_read_types();
    bool describes = !kernel || !kernel_has_function(kernel, NULL, "find_module") ||
                     kernel_has_function(kernel, NULL, "btf_module_notify");
    btf__free(kernel);
    return describes;
}

/* Each has a typedef of a pointer to a function, whose first argument is not the tracepoint's. */
int kernel_tracepoint_arguments(struct btf *kernel, const char *module_name, const char *name)
{
    AUTO_FREE char *type = format("btf_trace_%s", name);
    struct btf *module = module_name ? btf__load_module_btf(module_name, kernel) : NULL;
    const struct btf *types = module ?: kernel;
    int id = btf__find_by_name_kind(types, type, BTF_KIND_TYPEDEF), count = -ENOENT;
    if (id > 0) {
        const struct btf_type *pointer =
            btf__type_by_id(types, btf__type_by_id(types, (uint32_t)id)->type);
        count = btf_vlen(btf__type_by_id(types, pointer->type)) - 1;
    }
    btf__free(module);
    return count;
}

/* The member may be in a union or a structure that has no name. */
static int offset_in_type(const struct btf *types, uint32_t id, const char *name)
{
    const struct btf_type *type = btf__type_by_id(types, id);
    for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *own = btf__name_by_offset(types, member->name_off);
        int within =
            own[0] ? (equal(own, name) ? 0 : -ENOENT) : offset_in_type(types, member->type, name);
        if (within >= 0)
            return (int)(btf_member_bit_offset(type, i) / CHAR_BIT) + within;
    }
    return -ENOENT;
}

/* A program that names a module's types needs CAP_SYS_ADMIN to load, and reading them does not. */
int kernel_offset_in_module(struct btf *kernel, const char *module_name, const char *structure,
                            const char *member)
{
    struct btf *module = btf__load_module_btf(module_name, kernel), *types = module ?: kernel;
    int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
    int offset = id > 0 ? offset_in_type(types, (uint32_t)id, member) : -ENOENT;
    btf__free(module);
    return offset;
}

int kernel_open_skeleton(struct btf *kernel, struct bpf_object_skeleton *skeleton,
                         const void *(*older_build)(size_t *size))
{
    if (!kernel_has_function(kernel, NULL, "bpf_loop") ||
        !kernel_has_function(kernel, NULL, "bpf_find_vma") || getenv("FSPRISM_BEFORE_5_17")) {
        log_debug("using the programs for kernels before Linux 5.17");
        skeleton->data = (void *)older_build(&skeleton->data_sz);
    }
    return bpf_object__open_skeleton(skeleton, NULL);
}

/* libbpf's own probe goes by the verifier's words, which differ between kernels. */
static bool may_read_with(enum bpf_func_id helper)
{
    const struct bpf_insn reads_nothing[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = 8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3},
        {BPF_JMP | BPF_CALL, .imm = (int)helper},
        {BPF_JMP | BPF_EXIT},
    };
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL",
                                           reads_nothing, LENGTH(reads_nothing), NULL);
    return program >= 0;
}

/*
 * Lockdown hides the helper that reads kernel memory. Asking for it works also in a container,
 * where /sys/kernel/security is seldom mounted.
 */
static bool is_locked_down(void)
{
    return may_read_with(BPF_FUNC_probe_read_user) && !may_read_with(BPF_FUNC_probe_read_kernel);
}

struct refusal kernel_explain_refusal(int code)
{
    if (is_locked_down())
        return (struct refusal){
            "the kernel is locked down for confidentiality, which keeps even root from reading its "
            "memory",
            "boot it with `lockdown=integrity`, which allows the probes and goes with Secure Boot"};
    if (code == EPERM)
        return (struct refusal){"this process may not load eBPF programs",
                                "run it with sudo, or with CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN"};
    if (code == ENOENT)
        return (struct refusal){"this kernel lacks a tracepoint for it", "use Linux 6.12 or newer"};
    if (code == ENOMEM)
        return (struct refusal){"the kernel had no memory for the eBPF programs",
                                "raise the memory limit of this process's cgroup, or free some"};
    return (struct refusal){
        "the kernel refused the eBPF programs",
        "use Linux 5.10 or newer, where FSPRISM_DEBUG=1 shows the kernel's reasons"};
}
