/* What both the client's probes and the agent's need to know of a task. */
#pragma once

#include "registers.bpf.h"

__u32 namespace_level = 0;
__u64 own_namespace = 0;

static __always_inline const struct upid *upid_at(const struct pid *pid, __u32 level)
{
    __u64 first = (__u64)__builtin_preserve_access_index(&pid->numbers[0]);
    return (const struct upid *)(first + (__u64)level * bpf_core_type_size(struct upid));
}

/* From a program that fsprism runs itself, before any other. */
static __always_inline void note_own_task(const struct task_struct *task)
{
    measure_stack();
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    namespace_level = BPF_CORE_READ(pid, level);
    const struct upid *upid = upid_at(pid, namespace_level);
    own_namespace = (__u64)BPF_CORE_READ(upid, ns);
}

/* A thread outside fsprism's PID namespace keeps its global id, marked so as not to collide. */
static __always_inline __u32 id_in_namespace(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *upid = upid_at(pid, namespace_level);
    if (BPF_CORE_READ(pid, level) >= namespace_level &&
        (__u64)BPF_CORE_READ(upid, ns) == own_namespace)
        return BPF_CORE_READ(upid, nr);
    return BPF_CORE_READ(task, pid) | 1U << 31;
}

/* Whether it sleeps, and how. */
static __always_inline __u32 run_state(const struct task_struct *task)
{
#ifdef BEFORE_5_17
    if (!bpf_core_field_exists(task->__state))
        return BPF_CORE_READ((const struct task_struct___before_5_14 *)task, state);
#endif
    return MEMBER(task, __state);
}

static __always_inline __u64 cgroup_id(const struct task_struct *task)
{
    return MEMBER(task, cgroups, dfl_cgrp, kn, id);
}

/*
 * An interrupt can wake a sleeper while any task runs, and that task then has nothing to do with
 * it. A tracepoint's arguments lie on the stack in use, and interrupts have stacks of their own.
 */
static __always_inline bool is_in_interrupt(struct task_struct *task, const void *context)
{
    __u64 arguments = address_of(context);
    return arguments < (__u64)BPF_CORE_READ(task, stack) || arguments > address_of(task_regs(task));
}
