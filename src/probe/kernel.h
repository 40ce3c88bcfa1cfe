/* What the running kernel offers to the probes. Its BTF says so, since distributions backport. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct btf;
struct bpf_object_skeleton;

#define KERNEL_BTF_CURE "boot a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys"
#define MODULE_BTF_CURE "use Linux 5.11 or newer, built with CONFIG_DEBUG_INFO_BTF_MODULES"

/*
 * NULL if it has none. The caller ends it with btf__free(). From then on, libbpf prints its
 * messages only under FSPRISM_DEBUG.
 */
struct btf *kernel_read_types(void);

/* Here and below, `module_name` may be NULL, or name a module that is built in. */
bool kernel_has_function(struct btf *kernel, const char *module_name, const char *name);

/* False only if the kernel has BTF and loads modules, and has no BTF for those. */
bool kernel_describes_modules(void);

/* How many the tracepoint has, or -ENOENT. */
int kernel_tracepoint_arguments(struct btf *kernel, const char *module_name, const char *name);

/* Of a member of a structure, in bytes; or -ENOENT. */
int kernel_offset_in_module(struct btf *kernel, const char *module_name, const char *structure,
                            const char *member);

/* Opens the build of the programs that suits the kernel: see bpf/versions.bpf.h. */
int kernel_open_skeleton(struct btf *kernel, struct bpf_object_skeleton *skeleton,
                         const void *(*older_build)(size_t *size));

struct refusal {
    const char *reason, *cure; /* constants */
};

/* Why programs did not load or attach, from the errno that came back. */
struct refusal kernel_explain_refusal(int code);
