/* Times the sleeps of the daemons' threads, and says which thread ended each. */
#pragma once

#include "server.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2 * MAX_DAEMONS);
    __type(key, __u32); /* the id of a process in the agent's namespace */
    __type(value, __u16);
} wanted SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __type(key, __u32);
    __type(value, struct off_cpu_event); /* its start is 0 while the thread runs */
} threads SEC(".maps");

static __always_inline struct off_cpu_event *state_of(const struct task_struct *task)
{
    return bpf_map_lookup_elem(&threads, &(__u32){MEMBER(task, pid)});
}

static __always_inline void follow_thread(const struct task_struct *task, __u16 daemon,
                                          __u64 asleep_since, __u32 waker)
{
    struct off_cpu_event state = {};
    state.event = (struct event){EVENT_OFF_CPU, MEMBER(task, pid), asleep_since, 0};
    state.woken = waker ? bpf_ktime_get_ns() : 0;
    state.waker = waker;
    state.daemon = daemon;
    if (!state_of(task) && bpf_map_update_elem(&threads, &state.event.thread, &state, BPF_ANY))
        count_loss();
}

/* User space runs this whenever it has added to `wanted`. */
SEC("iter/task")
int find_daemons(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    __u32 process = id_in_namespace(MEMBER(task, group_leader));
    const __u16 *daemon = bpf_map_lookup_elem(&wanted, &process);
    if (!daemon || MEMBER(task, flags) & PF_EXITING)
        return 0;
    bpf_map_update_elem(&processes, &(__u32){MEMBER(task, tgid)}, daemon, BPF_ANY);
    settings_of(*daemon)->process = MEMBER(task, tgid);
    if (!settings_of(*daemon)->is_proxy)
        follow_thread(task, *daemon, run_state(task) ? bpf_ktime_get_ns() : 0, 0);
    return 0;
}

/* A new thread counts as one that has slept until its maker woke it. */
SEC("tp_btf/sched_wakeup_new")
int thread_begins(__u64 *context)
{
    const struct task_struct *task = ARGUMENT(struct task_struct *, 0);
    __u16 daemon = server_of(MEMBER(task, tgid));
    if (daemon)
        follow_thread(task, daemon, 1, current_thread());
    return 0;
}

static __always_inline void end_sleep(struct off_cpu_event *state, __u64 now)
{
    state->event.end = now;
    state->woken = state->woken ?: now;
    emit(state, sizeof(*state));
    state->event.start = 0;
}

static __always_inline void begin_sleep(struct off_cpu_event *state, struct task_struct *task,
                                        bool preempted, __u64 now)
{
    /* Its return to the CPU went unseen, so all that can be said is that it slept. */
    if (state->event.start) {
        state->woken = state->waker = 0;
        state->uninterruptible = state->for_io = false;
        end_sleep(state, now);
    }
    bool runnable = preempted || !run_state(task);
    state->event.start = now;
    state->woken = runnable ? now : 0;
    state->waker = 0;
    state->uninterruptible = !runnable && run_state(task) & TASK_UNINTERRUPTIBLE;
    state->for_io = !runnable && BITFIELD(task, in_iowait);
}

SEC("tp_btf/sched_switch")
int thread_switches(__u64 *context)
{
    struct task_struct *from = ARGUMENT(struct task_struct *, 1),
                       *to = ARGUMENT(struct task_struct *, 2);
    struct off_cpu_event *leaving = MEMBER(from, pid) ? state_of(from) : 0;
    if (leaving && run_state(from) & TASK_DEAD)
        bpf_map_delete_elem(&threads, &(__u32){MEMBER(from, pid)});
    else if (leaving)
        begin_sleep(leaving, from, ARGUMENT(__u8, 0), bpf_ktime_get_ns());
    struct off_cpu_event *coming = MEMBER(to, pid) ? state_of(to) : 0;
    if (coming && coming->event.start)
        end_sleep(coming, bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_waking")
int thread_wakes(__u64 *context)
{
    struct task_struct *task = ARGUMENT(struct task_struct *, 0);
    struct off_cpu_event *state = state_of(task);
    if (!state || !state->event.start || state->woken)
        return 0;
    struct task_struct *waker = current_task();
    state->woken = bpf_ktime_get_ns();
    if (MEMBER(waker, tgid) == MEMBER(task, tgid) && !is_in_interrupt(waker, context))
        state->waker = MEMBER(waker, pid);
    return 0;
}
