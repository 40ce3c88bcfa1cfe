/* What the saved registers of a task say, on each architecture. */
#pragma once

#include "versions.bpf.h"

static __always_inline long syscall_number(const struct pt_regs *regs)
{
#if defined(TARGET_x86_64)
    return (long)MEMBER(regs, orig_ax);
#else
    return MEMBER(regs, syscallno);
#endif
}

static __always_inline __u64 syscall_argument(const struct pt_regs *regs, unsigned index)
{
#if defined(TARGET_x86_64)
#define ARGUMENTS(each) each(di), each(si), each(dx), each(r10), each(r8), each(r9)
#else
#define ARGUMENTS(each)                                                                            \
    each(orig_x0), each(regs[1]), each(regs[2]), each(regs[3]), each(regs[4]), each(regs[5])
#endif
#ifdef BEFORE_5_17
#define WORD_OF(member) (OFFSET_OF(struct pt_regs, member) / sizeof(__u64))
    const __u8 words[] = {ARGUMENTS(WORD_OF)};
    __u64 packed = 0, argument = 0; /* since older verifiers refuse to index the stack */
#pragma unroll
    for (int i = 0; i < 6; i++)
        packed |= (__u64)words[i] << 8 * i;
    bpf_probe_read_kernel(&argument, sizeof(argument),
                          (__u64 *)address_of(regs) + (packed >> 8 * (index % 8) & 0xff));
    return index < 6 ? argument : 0;
#else
#define VALUE(member) regs->member
    __u64 all[] = {ARGUMENTS(VALUE)};
    return index < 6 ? all[index] : 0;
#endif
}

/* Of a function in user space, at its first instruction. These are the first three. */
static __always_inline __u64 function_argument(const struct pt_regs *regs, unsigned index)
{
#if defined(TARGET_x86_64)
    return index == 0 ? BPF_CORE_READ(regs, di)
                      : (index == 1 ? BPF_CORE_READ(regs, si) : BPF_CORE_READ(regs, dx));
#else
    return BPF_CORE_READ(regs, regs[index]);
#endif
}

/* A task that is stopped or frozen on its way out of a call still has the call's number. */
static __always_inline bool syscall_has_returned(const struct pt_regs *regs)
{
#if defined(TARGET_x86_64)
    return MEMBER(regs, ax) != (unsigned long)-ENOSYS;
#else
    return MEMBER(regs, regs[0]) != MEMBER(regs, orig_x0);
#endif
}

/* Of a task that is off the CPU. */
static __always_inline __u64 saved_stack_pointer(const struct task_struct *task)
{
#if defined(TARGET_x86_64)
    return BPF_CORE_READ(task, thread.sp);
#else
    return BPF_CORE_READ(task, thread.cpu_context.sp);
#endif
}

/* 32-bit programs number their system calls differently. */
static __always_inline bool in_compat_syscall(const struct task_struct *task)
{
#if defined(TARGET_x86_64)
    return MEMBER(task, thread_info.status) & 2;
#else
    return MEMBER(task, thread_info.flags) & 1UL << 22;
#endif
}

/* Outside one, a task is in the kernel for a fault or an interrupt. */
static __always_inline bool in_syscall(const struct pt_regs *regs)
{
    return syscall_number(regs) >= 0;
}
