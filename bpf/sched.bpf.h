/* Times the sleeps of callers, of the layer's workers and of the client daemon, and says why. */
#pragma once

#include "faults.bpf.h"
#include "other_waits.bpf.h"
#include "sleeps.bpf.h"

#define ANSWER_TO_WAKE_NS 1000000
#define CHECK_TO_PAUSE_NS 1000000
#define STOPPED_OR_TRACED 0xc /* of a task's state */
#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0

static __always_inline enum sleep_reason daemon_sleep_reason(struct task_struct *task, __u32 client)
{
    if (run_state(task) & STOPPED_OR_TRACED)
        return SLEEP_STOPPED;
    const struct pt_regs *regs = task_regs(task);
    const volatile struct syscall_spec *spec = spec_of(syscall_number(regs));
    if (spec && spec->class == SYSCALL_SLEEP)
        return SLEEP_TIMER;
    /* glibc waits for a mutex with FUTEX_WAIT, and for a condition with FUTEX_WAIT_BITSET. */
    if (spec && spec->class == SYSCALL_FUTEX && protocol_of_client(client) &&
        (syscall_argument(regs, 1) & FUTEX_COMMAND) == FUTEX_WAIT)
        return SLEEP_MUTEX;
    if (spec && spec->class == SYSCALL_FILE && spec->path == NO_ARGUMENT) {
        const struct file *file = file_of(task, syscall_argument(regs, 0));
        if (READ(file, f_inode, i_rdev) == FUSE_DEVICE)
            return SLEEP_IDLE;
    }
    return SLEEP_BLOCKED;
}

/* The kernel passes this just before each pause of a writer, and at times without pausing. */
SEC("raw_tp/balance_dirty_pages")
int writer_is_throttled(void *context)
{
    struct task_state *state = find_state(current_task());
    if (state)
        state->throttled = bpf_ktime_get_ns();
    return 0;
}

static __always_inline enum sleep_reason io_sleep_reason(struct task_state *state)
{
    bool throttled = state->slept - state->throttled < CHECK_TO_PAUSE_NS;
    state->throttled = 0;
    return throttled ? SLEEP_THROTTLED : SLEEP_IO;
}

/*
 * The split gives the layer all of a call that its workers do not account for, so the wait for its
 * reply needs no event. Only a read, write or fsync may have done without the workers.
 */
static __always_inline bool waits_for_layer(struct task_struct *task, struct task_state *state)
{
    bool asked = state->asked_layer;
    state->asked_layer = false;
    return asked && state->call_start && state->placed && run_state(task) == TASK_INTERRUPTIBLE &&
           !op_moves_bytes(state->op) && state->op != OP_FSYNC;
}

static __always_inline void falls_asleep(struct task_struct *task, bool preempted)
{
    struct task_state *state = find_state(task);
    if (!state)
        return;
    if (run_state(task) & TASK_DEAD) {
        forget_state(task);
        return;
    }
    end_unseen_sleep(task, state);
    if (!settings.all_mounts && waits_for_layer(task, state)) {
        if (!caller_slept)
            caller_slept = true;
        return;
    }
    __u32 daemon = client_of(task, state);
    /* The layer's workers make the application's calls for it, so their sleeps are evidence too.
     * So are those of the generator's page faults. */
    bool watched =
        daemon || (!settings.all_mounts && (__u32)MEMBER(task, tgid) == layer_process &&
                   (is_in_file_call(task) || (!preempted && !in_syscall(task_regs(task)))));
    place_sleeper(task, state);
    if (watched || is_in_own_call(task, state) || is_still_in_fault(task, state))
        state->other_start = 0;
    else if (!suspect_other_wait(task, state) && !state->call_start)
        return;
    if (!watched && !caller_slept)
        caller_slept = true;
    state->slept = bpf_ktime_get_ns();
    state->woken = state->woken_node = state->answered = 0;
    state->waker = WAKER_OTHER;
    if (preempted || !run_state(task))
        state->sleep_reason = SLEEP_PREEMPTED;
    else if (BITFIELD(task, in_iowait))
        state->sleep_reason = io_sleep_reason(state);
    else
        state->sleep_reason = daemon ? daemon_sleep_reason(task, daemon) : SLEEP_BLOCKED;
    bool for_own_request = state->issued && state->sleep_reason == SLEEP_IO;
    if (for_own_request && state->direct)
        state->slept = state->issued;
    state->for_disk =
        for_own_request && !state->waited && op_moves_bytes(state->op) && settings.aggregate_limit;
    state->waited = true;
    state->issued = 0;
}

static __always_inline void runs_again(struct task_struct *task)
{
    struct task_state *state = find_state(task);
    if (!state || !state->slept)
        return;
    __u64 now = bpf_ktime_get_ns();
    if (state->seen_from == SEEN_FROM_WAKING)
        state->seen_from = now;
    if (!state->other_start)
        emit_if_evidence(task, state, now);
    else if (resume_other_wait(task, state, now))
        emit_sleep(task, state, state->other_mount, now, false);
    state->slept = 0;
    if (state->fault_start)
        fault_resumes(task, state, now);
}

SEC("tp_btf/sched_switch")
int task_switches(__u64 *context)
{
    falls_asleep(ARGUMENT(struct task_struct *, 1), ARGUMENT(__u8, 0));
    runs_again(ARGUMENT(struct task_struct *, 2));
    return 0;
}

/* A daemon also writes to sockets and logs. splice() names its output third. */
static __always_inline bool is_replying(struct task_struct *daemon)
{
    const struct pt_regs *regs = task_regs(daemon);
    const volatile struct syscall_spec *spec = spec_of(syscall_number(regs));
    if (!spec || !spec->replies)
        return false;
    const struct file *file = file_of(daemon, syscall_argument(regs, spec->descriptor));
    return READ(file, f_inode, i_rdev) == FUSE_DEVICE;
}

/* Whatever the target's own daemon wakes was waiting for the target, however it got there. */
static __always_inline void woken_by_target(struct task_state *state, __u32 mount)
{
    if (state->other_start)
        state->other_mount = mount;
    else if (state->call_start)
        place_waiter(state, mount);
}

/* Whoever wakes a caller tells what it waited for. */
SEC("tp_btf/sched_waking")
int task_wakes(__u64 *context)
{
    struct task_struct *task = ARGUMENT(struct task_struct *, 0);
    struct task_state *state = find_state(task);
    if (!state || !state->slept || state->sleep_reason == SLEEP_PREEMPTED)
        return 0;
    state->woken = bpf_ktime_get_ns();
    struct task_struct *waker = current_task();
    __u32 process = MEMBER(waker, tgid);
    /* A kernel client hands out replies from a work queue. Other callers hand over only locks. */
    bool kernel_client = has_kernel_client(awaited_mount(state)) && !client_of(task, state);
    if (kernel_client && MEMBER(waker, flags) & PF_WQ_WORKER)
        state->woken_node = WOKEN_BY_CLIENT;
    else if (kernel_client && !(MEMBER(waker, flags) & PF_KTHREAD) &&
             state->sleep_reason == SLEEP_BLOCKED && is_in_file_call(waker))
        state->sleep_reason = SLEEP_MUTEX;
    if (MEMBER(waker, flags) & PF_KTHREAD || !process || is_in_interrupt(waker, context))
        return 0;
    state->waker = process == (__u32)MEMBER(task, tgid) ? WAKER_SIBLING : WAKER_PROCESS;
    if (settings.all_mounts ? process == (__u32)MEMBER(task, tgid)
                            : (__u32)MEMBER(task, tgid) == client_process)
        return 0;
    const struct task_state *daemon =
        settings.all_mounts || process == client_process ? find_state(waker) : 0;
    bool by_client = client_of(waker, daemon);
    if ((!by_client && process != layer_process) || !is_replying(waker))
        return 0;
    if (by_client) {
        bool known = daemon && state->woken - daemon->answered < ANSWER_TO_WAKE_NS;
        state->woken_node = known ? daemon->answered_node : WOKEN_BY_CLIENT;
        __u32 mount = !settings.all_mounts ? ONLY_MOUNT : daemon ? daemon->served : 0;
        if (!layer_device && mount)
            woken_by_target(state, mount);
    } else if (layer_device) {
        state->sleep_reason = SLEEP_LAYER;
        woken_by_target(state, ONLY_MOUNT);
    }
    return 0;
}
