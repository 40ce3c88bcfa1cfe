/*
 * Counts each wait for the target's client that belongs to no counted call: the flushes in exit,
 * exec and close_range, a munmap that writes pages back, the calls of 32-bit programs, and system
 * calls that are newer than these probes.
 *
 * Such a wait is timed on suspicion, and counted once there is evidence that it was for the target:
 * its own FUSE request, a path walk that stands in the target, or who ends it.
 */
#pragma once

#include "report.bpf.h"
#include "stack.bpf.h"

#define REQUEST_FINISHED (1UL << 9)

/* The thread has sent a FUSE request to the target, and the answer has not come. */
static __always_inline bool awaits_fuse_reply(const struct task_state *state)
{
    const struct sent_request *sent = &state->request;
    __u64 flags = 0, arguments = 0;
    if (!sent->flags_at)
        return false;
    bpf_probe_read_kernel(&flags, sizeof(flags), sent->flags_at);
    bpf_probe_read_kernel(&arguments, sizeof(arguments), sent->arguments_at);
    return arguments == sent->arguments && !(flags & REQUEST_FINISHED);
}

/* Of the system call that the task is in, or NULL. */
static __always_inline const volatile struct syscall_spec *current_spec(struct task_struct *task)
{
    const struct pt_regs *regs = task_regs(task);
    if (MEMBER(task, flags) & PF_EXITING || in_compat_syscall(task) || syscall_has_returned(regs))
        return 0;
    return spec_of(syscall_number(regs));
}

/* Once it has opened the new program, exec closes the files that are marked close-on-exec. */
static __always_inline bool is_closing_files(struct task_struct *task)
{
    const volatile struct syscall_spec *spec = current_spec(task);
    return MEMBER(task, flags) & PF_EXITING ||
           (spec && (spec->op == OP_CLOSE || (spec->op == OP_EXEC && !MEMBER(task, nameidata))));
}

/* An exec of a program that lies elsewhere is not the target's call, though it may flush there. */
static __always_inline bool is_in_own_call(struct task_struct *task, const struct task_state *state)
{
    return state->call_start && (state->placed || state->op != OP_EXEC || MEMBER(task, nameidata));
}

/*
 * Asynchronous calls are counted by their own probes, whoever sleeps for them. Their completion
 * can end any interruptible sleep, such as a poll, so those are suspected only for good reason.
 */
static __always_inline bool may_wait_for_client(struct task_struct *task,
                                                const struct task_state *state)
{
    const volatile struct syscall_spec *spec = current_spec(task);
    __u32 sleep = run_state(task);
    if (MEMBER(task, flags) & (PF_KTHREAD | PF_IO_WORKER) || sleep & (TASK_DEAD | TASK_NOLOAD) ||
        (spec && serves_asynchronous_calls(spec->class)))
        return false;
    return awaits_fuse_reply(state) || sleep & TASK_UNINTERRUPTIBLE ||
           (sleep & TASK_INTERRUPTIBLE && (MEMBER(task, nameidata) || is_closing_files(task)));
}

/* Asked as a task falls asleep. The sleeps of one FUSE request make one wait. */
static __always_inline bool suspect_other_wait(struct task_struct *task, struct task_state *state)
{
    if (!settings.count_other_waits || !is_counting() || !may_wait_for_client(task, state) ||
        !is_application(task)) {
        state->other_start = 0;
        return false;
    }
    bool asked = awaits_fuse_reply(state);
    if (!asked || !state->other_start)
        state->other_start = bpf_ktime_get_ns();
    state->other_mount = asked ? state->request.mount : run_state(task) ? mount_of_walk(task) : 0;
    return true;
}

static __always_inline enum op op_of_other_wait(struct task_struct *task)
{
    if (is_closing_files(task))
        return OP_CLOSE;
    const struct pt_regs *regs = task_regs(task);
    const volatile struct syscall_spec *spec = current_spec(task);
    if (!in_syscall(regs))
        return OP_FAULT;
    /* A call that the filter left out does not come back under another name. */
    if (spec && spec->class == SYSCALL_FILE && !is_chosen_op(op_of(spec, regs)))
        return OP_NONE;
    return OP_OTHER;
}

/* Fills in the scratch for a task that is off the CPU. Gives the size of its names. */
static __always_inline __u64 describe_other_wait(struct scratch *scratch, struct task_struct *task,
                                                 const struct task_state *state, __u64 now)
{
    struct place place;
    describe_caller(scratch, task);
    scratch->call.event.start = state->other_start;
    scratch->call.event.end = now;
    scratch->call.op = op_of_other_wait(task);
    scratch->call.mount = state->other_mount;
    scratch->call.seen_from = state->seen_from;
    if (MEMBER(task, nameidata)) {
        place_of_folder(&place, task, BPF_CORE_READ(task, nameidata, dfd));
        return add_names(scratch, &place, read_walked_path(scratch, task));
    }
    const struct file *file = target_file_on_stack(task);
    if (!file)
        return 0;
    place_of_file(&place, file);
    scratch->call.inode = BPF_CORE_READ(file, f_inode, i_ino);
    return add_names(scratch, &place, 0);
}

static __always_inline void emit_other_wait(struct scratch *scratch, __u64 name_bytes)
{
    if (scratch->call.op && is_chosen_op(scratch->call.op) && is_long_enough(&scratch->call))
        emit_call(scratch, name_bytes);
}

/* Asked as the task gets back on a CPU. Gives whether the sleep that ends was for the target. */
static __always_inline bool resume_other_wait(struct task_struct *task, struct task_state *state,
                                              __u64 now)
{
    /* Any work queue may be a kernel client's, so that alone is no evidence. */
    if (!state->other_mount && has_kernel_client(0) && state->woken_node) {
        __u32 mount = mount_slept_on(task);
        state->other_mount = has_kernel_client(mount) ? mount : 0;
    }
    /* A write to a page that is mapped already passes no probe, and a timer ends its pause. */
    if (!state->other_mount && state->sleep_reason == SLEEP_THROTTLED)
        state->other_mount = mount_slept_on(task);
    if (state->other_mount && awaits_fuse_reply(state))
        return true;
    struct scratch *scratch = scratch_for(SCRATCH_SCHEDULER);
    if (state->other_mount && scratch)
        emit_other_wait(scratch, describe_other_wait(scratch, task, state, now));
    state->other_start = state->seen_from = 0;
    state->request.flags_at = 0;
    return state->other_mount;
}
