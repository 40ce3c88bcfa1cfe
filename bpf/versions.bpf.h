/*
 * The probes are built twice, and this file holds what differs. The build with BEFORE_5_17 does
 * without all that Linux has gained since 5.10: above all bpf_loop(), and a pointer to the current
 * task whose type the verifier knows. It is slower, and two of its loops have lower limits.
 *
 * User space reaches both builds through one skeleton, so they must have the same maps, programs
 * and variables. Each variable has an initializer, which makes clang lay them out in their order.
 */
#pragma once

#include "kernel.h"

__u32 stack_bytes = 0; /* of each task, once measure_stack() has run in the older build */

#ifndef BEFORE_5_17

/* Follows the members, as -> does, from the current task or from anything that it leads to. */
#define MEMBER(pointer, ...) ___arrow((pointer), __VA_ARGS__)
#define BITFIELD(pointer, member) BPF_CORE_READ_BITFIELD(pointer, member)

#define OWN_FRAME __always_inline

/* Calls step(index, context) `count` times, or until that gives 1. */
#define REPEAT(count, step, context) bpf_loop(count, step, context, 0)

static __always_inline struct task_struct *current_task(void)
{
    return bpf_get_current_task_btf();
}

static __always_inline void measure_stack(void)
{
}

static __always_inline struct pt_regs *task_regs(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* NULL unless the file is a socket. */
static __always_inline struct sock *socket_of_file(struct file *file)
{
    const struct socket *socket = bpf_sock_from_file(file);
    return socket ? socket->sk : 0;
}

static long take_mapped_file(struct task_struct *task, struct vm_area_struct *area,
                             struct file **file)
{
    *file = BPF_CORE_READ(area, vm_file);
    return 0;
}

static __always_inline struct file *file_mapped_at(struct task_struct *task, __u64 address)
{
    struct file *file = 0;
    bpf_find_vma(task, address, take_mapped_file, &file, 0);
    return file;
}

static __always_inline __s64 fetch_and_add(__s64 *counter, __s64 amount)
{
    return __sync_fetch_and_add(counter, amount);
}

static __always_inline void clear_if_still(__u64 *word, __u64 value)
{
    __sync_val_compare_and_swap(word, value, 0);
}

#else

#define MEMBER(pointer, ...)                                                                       \
    ({                                                                                             \
        __auto_type first = (pointer); /* which must not be relocated */                           \
        BPF_CORE_READ(first, __VA_ARGS__);                                                         \
    })
#define BITFIELD(pointer, member) BPF_CORE_READ_BITFIELD_PROBED(pointer, member)

/* Nested calls share 512 bytes of stack, so a caller of loops must not hold what its other branch
 * needs. */
#define OWN_FRAME __noinline

/* The verifier walks every turn of this, and then all that follows for every way out of it. */
#define REPEAT(count, step, context)                                                               \
    for (__u32 turn = 0; turn < (count) && !step(turn, context); turn++)

/*
 * For long loops. The verifier walks a global function only once, but lets it take only numbers and
 * the program's context. This defines name(a, b, c, d, count), which calls step(index, a, b, c, d)
 * until that gives something other than 0, and gives that. It takes at most `most` turns.
 */
#define DEFINE_LOOP(name, step, type_of_a, most)                                                   \
    __noinline long name##_step(type_of_a a, __u64 b, __u64 c, __u64 d, __u32 index)               \
    {                                                                                              \
        asm volatile("" : : "r"(b), "r"(c), "r"(d), "r"(index)); /* or unused ones are not set */  \
        return step(index, a, b, c, d);                                                            \
    }                                                                                              \
    __noinline long name(type_of_a a, __u64 b, __u64 c, __u64 d, __u32 count)                      \
    {                                                                                              \
        long result = 0;                                                                           \
        for (__u32 i = 0; i < (most) && i < count && !result; i++)                                 \
            result = name##_step(a, b, c, d, i);                                                   \
        return result;                                                                             \
    }

#define S_IFSOCK 0140000
#define DEEPEST_MAPPING 40 /* in a red-black tree of a million */

static __always_inline struct task_struct *current_task(void)
{
    return (void *)bpf_get_current_task();
}

/* A task's stack has a power of two for its size, and is far from half full in the bpf() call. */
static __always_inline void measure_stack(void)
{
    __u64 here = 0, used_from = address_of(&here) - (__u64)BPF_CORE_READ(current_task(), stack);
    stack_bytes = used_from < 16384 ? 16384 : used_from < 32768 ? 32768 : 65536;
}

static __always_inline struct pt_regs *task_regs(struct task_struct *task)
{
    return (void *)((char *)BPF_CORE_READ(task, stack) + stack_bytes -
                    bpf_core_type_size(struct pt_regs));
}

static __always_inline struct sock *socket_of_file(struct file *file)
{
    const struct socket *socket = BPF_CORE_READ(file, private_data);
    return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK ? BPF_CORE_READ(socket, sk)
                                                                       : 0;
}

/* It takes no lock, so it can miss a mapping while another thread changes the tree. */
static __always_inline struct file *file_mapped_at(struct task_struct *task, __u64 address)
{
    const struct mm_struct *memory = BPF_CORE_READ(task, mm);
    if (!bpf_core_field_exists(memory->mm_rb))
        return 0;
    const struct rb_node *node = BPF_CORE_READ(memory, mm_rb.rb_node);
    for (int depth = 0; node && depth < DEEPEST_MAPPING; depth++) {
        const struct vm_area_struct *area =
            (void *)((const char *)node - OFFSET_OF(struct vm_area_struct, vm_rb));
        if (address < BPF_CORE_READ(area, vm_start))
            node = BPF_CORE_READ(node, rb_left);
        else if (address >= BPF_CORE_READ(area, vm_end))
            node = BPF_CORE_READ(node, rb_right);
        else
            return BPF_CORE_READ(area, vm_file);
    }
    return 0;
}

/* The counter stays right, but two CPUs that meet here can both be told the same earlier value. */
static __always_inline __s64 fetch_and_add(__s64 *counter, __s64 amount)
{
    __s64 before = *(volatile __s64 *)counter;
    __sync_fetch_and_add(counter, amount);
    return before;
}

static __always_inline void clear_if_still(__u64 *word, __u64 value)
{
    if (*(volatile __u64 *)word == value)
        *word = 0;
}

#endif
