/* Iterators that user space runs to find the calls that have not returned. */
#pragma once

#include "other_waits.bpf.h"
#include "syscalls.bpf.h"

/* The run queues' clocks agree to within a tick, and a tick is at most this long. */
#define CLOCK_MARGIN_NS 10000000

/* A blocked caller's memory is out of an iterator's reach, so user space copies its path here. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_BLOCKED_PATHS);
    __type(key, __u32); /* the thread */
    __type(value, char[GIVEN_BYTES]);
} blocked_paths SEC(".maps");

/*
 * The scheduler notes when a task last ran, by a clock of its CPU that leaves out interrupts and
 * that stands still while the CPU idles. Our own CPU's clock says for how long it has stood.
 */
static __always_inline __u64 least_time_asleep(const struct task_struct *task)
{
    const struct task_struct *self = (void *)bpf_get_current_task();
    if (!bpf_core_field_exists(task->se.cfs_rq))
        return 0;
    const struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
    __u64 last_ran = BPF_CORE_READ(task, se.exec_start);
    __s64 stood = (__s64)(BPF_CORE_READ(self, se.cfs_rq, rq, clock) - BPF_CORE_READ(queue, clock));
    __s64 asleep = (__s64)(BPF_CORE_READ(queue, clock_task) - last_ran) + stood - CLOCK_MARGIN_NS;
    return queue && last_ran && asleep > 0 ? asleep : 0;
}

static __always_inline __u64 switch_count(const struct task_struct *task)
{
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline bool is_asleep(const struct task_struct *task)
{
    return run_state(task) & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE);
}

/* The descriptor of a close no longer names its file, so that call is left to other_waits.bpf.h. */
static __always_inline bool adopt_call(struct task_struct *task)
{
    const volatile struct syscall_spec *spec = current_spec(task);
    const struct pt_regs *regs = task_regs(task);
    return spec && spec->class == SYSCALL_FILE && spec->op != OP_CLOSE && !spec->by_address &&
           prepare_call(task, regs, spec, syscall_number(regs));
}

/* Run once, so that a call that is blocked already ends as any other does. */
SEC("iter/task")
int adopt_blocked(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct task_state *state = task ? find_state(task) : 0;
    if (!task || MEMBER(task, flags) & (PF_KTHREAD | PF_IO_WORKER) || !is_other_application(task))
        return 0;
    __u64 switches = switch_count(task), now = bpf_ktime_get_ns();
    if (!is_asleep(task) || (state && (state->call_start || state->slept)))
        return 0;
    __u64 since = now - least_time_asleep(task);
    bool in_call = adopt_call(task);
    state = find_state(task);
    if (!state || !(in_call || (settings.count_other_waits && may_wait_for_client(task, state))))
        return 0;
    state->seen_from = SEEN_FROM_WAKING;
    state->sleep_reason = SLEEP_BLOCKED;
    state->woken = state->woken_node = 0;
    state->waited = true;
    state->other_mount = mount_of_walk(task);
    state->placed = state->placed ?: state->other_mount;
    state->slept = since;
    *(in_call ? &state->call_start : &state->other_start) = since;
    caller_slept = true;
    if (is_asleep(task) && switch_count(task) == switches)
        return 0;
    /* It ran meanwhile, and may have left the call. */
    clear_if_still(&state->call_start, since);
    clear_if_still(&state->other_start, since);
    clear_if_still(&state->slept, since);
    state->seen_from = 0;
    return 0;
}

static __always_inline __u64 wait_start(struct task_struct *task, const struct task_state *state)
{
    if (state->other_start && state->slept)
        return state->other_start;
    return state->call_start ?: state->slept ? state->fault_start : 0;
}

/* Writes a struct blocked_thread for each that may be waiting for the target. */
SEC("iter/task")
int find_blocked(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const struct task_state *state = task ? find_state(task) : 0;
    struct blocked_thread blocked = {};
    if (!state || !(blocked.since = wait_start(task, state)))
        return 0;
    const volatile struct syscall_spec *spec = spec_of(state->syscall);
    blocked.thread = thread_id(task);
    if (spec && blocked.since == state->call_start)
        blocked.path = syscall_argument(task_regs(task), spec->path);
    bpf_seq_write(context->meta->seq, &blocked, sizeof(blocked));
    return 0;
}

static __always_inline long read_blocked_path(struct scratch *scratch, struct task_struct *task)
{
    __u32 thread = thread_id(task);
    const char *path = bpf_map_lookup_elem(&blocked_paths, &thread);
    if (!path)
        return read_walked_path(scratch, task);
    return bpf_probe_read_kernel_str(scratch->names, GIVEN_BYTES, path);
}

static __always_inline void list_call(struct scratch *scratch, struct task_struct *task,
                                      const struct task_state *state, __u64 now)
{
    const volatile struct syscall_spec *spec = spec_of(state->syscall);
    if (!spec)
        return;
    bool by_path = spec->path != NO_ARGUMENT && syscall_argument(task_regs(task), spec->path);
    long given = by_path ? read_blocked_path(scratch, task) : 0;
    __u32 mount = state->placed;
    if (!mount && settings.follow_routes && given > 0)
        mount = mount_of_path(task, state->place, scratch->names, &scratch->route);
    if (!mount)
        return;
    describe_call(scratch, task, state, state->call_start, now);
    scratch->call.mount = mount;
    scratch->call.event.kind = EVENT_WAITING;
    if (!by_path)
        scratch->call.inode = inode_at(&state->place);
    emit_call(scratch, by_path && given <= 0 ? 0 : add_names(scratch, &state->place, given));
}

/* Sends each call that has waited for WAITING_AFTER_NS. */
SEC("iter/task")
int list_waiting(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct task_state *state = task ? find_state(task) : 0;
    struct scratch *scratch = scratch_for(SCRATCH_ITERATOR);
    __u64 start = state ? wait_start(task, state) : 0, now = bpf_ktime_get_ns();
    if (!scratch || !start || now - start < WAITING_AFTER_NS)
        return 0;
    if (start == state->call_start) {
        list_call(scratch, task, state, now);
        return 0;
    }
    if (start == state->other_start && !state->other_mount &&
        !(state->other_mount = mount_slept_on(task)))
        return 0;
    __u64 name_bytes = describe_other_wait(scratch, task, state, now);
    scratch->call.event.kind = EVENT_WAITING;
    scratch->call.event.start = start;
    if (start != state->other_start)
        scratch->call.mount = state->fault_mount;
    emit_other_wait(scratch, name_bytes);
    return 0;
}
