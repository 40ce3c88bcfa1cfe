/* Sends a sleep that has ended to user space, if it may be evidence. */
#pragma once

#include "followed.bpf.h"
#include "sampling.bpf.h"

/* Of the wait that the thread is in, or 0 if that is not known yet. */
static __always_inline __u32 awaited_mount(const struct task_state *state)
{
    if (state->other_start)
        return state->other_mount;
    return state->fault_start ? state->fault_mount : state->call_start ? state->placed : 0;
}

static __always_inline void emit_sleep(const struct task_struct *task, struct task_state *state,
                                       __u32 mount, __u64 now, bool in_call)
{
    struct sleep_event sleep = {};
    sleep.event = (struct event){EVENT_SLEEP, thread_id(task), state->slept, now};
    sleep.woken = state->woken ?: now;
    sleep.woken_node = state->woken_node;
    sleep.mount = mount;
    sleep.reason = state->sleep_reason;
    sleep.waker = state->waker;
    if (!in_call || !hold_sleep(task, state, &sleep))
        emit_of_thread(&sleep, sizeof(sleep));
}

static __always_inline void emit_if_evidence(const struct task_struct *task,
                                             struct task_state *state, __u64 now)
{
    __u32 process = MEMBER(task, tgid);
    /* Where a call by path is not yet known to concern the target, its result may still show it. */
    bool may_concern = settings.follow_routes &&
                       (state->op == OP_OPEN || state->op == OP_CREATE || state->op == OP_STAT);
    if (settings.all_mounts) {
        /* One mount's daemon can be a caller on another. */
        __u32 client = client_of(task, state), mount = awaited_mount(state);
        if (client)
            emit_sleep(task, state, client, now, false);
        if (mount || (may_concern && state->call_start))
            emit_sleep(task, state, mount, now, state->call_start);
    } else if (state->placed || may_concern || state->fault_start || process == layer_process ||
               process == client_process) {
        emit_sleep(task, state, ONLY_MOUNT, now, state->call_start && process != client_process);
    }
}

/*
 * For a task that is running. Once in a long while the kernel skips the probe as a task gets back
 * on a CPU, and all its sleep would then pass for work. It is taken to have run when it was woken.
 */
static __always_inline void end_unseen_sleep(const struct task_struct *task,
                                             struct task_state *state)
{
    if (!state->slept)
        return;
    if (!state->other_start)
        emit_if_evidence(task, state, state->woken ?: bpf_ktime_get_ns());
    state->slept = 0;
}
