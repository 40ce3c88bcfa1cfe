/*
 * Times page faults on the target's files that wait for I/O. No tracepoint marks the end of a
 * fault, so it ends when its thread wakes from that wait. Little is left to do by then.
 */
#pragma once

#include "report.bpf.h"

#define FAULT_RUNS_AT_MOST_NS 10000000
#define SAME_READ_AHEAD_NS 100000

static __always_inline void fault_touches(const struct address_space *mapping, __u64 page,
                                          __u64 same_fault_ns)
{
    struct task_struct *task = current_task();
    if (MEMBER(task, flags) & PF_KTHREAD || in_syscall(task_regs(task)))
        return;
    const struct inode *inode = BPF_CORE_READ(mapping, host);
    __u32 mount = mount_on(BPF_CORE_READ(inode, i_sb, s_dev));
    bool wanted = mount && is_counting() && is_chosen_op(OP_FAULT) && is_application(task);
    struct task_state *state = wanted ? make_state(task) : find_state(task);
    if (!state)
        return;
    __u64 now = bpf_ktime_get_ns();
    if (!wanted || !state->fault_start || now - state->fault_seen >= same_fault_ns) {
        state->fault_start = wanted ? now : 0;
        state->fault_page = page;
    }
    state->fault_seen = now;
    state->fault_inode = inode;
    state->fault_mount = mount;
}

SEC("raw_tp/mm_filemap_fault")
int fault_begins(struct bpf_raw_tracepoint_args *context)
{
    fault_touches((const void *)context->args[0], context->args[1], 0);
    return 0;
}

/* This misses a fault that waits for read-ahead which was already under way. */
SEC("raw_tp/mm_filemap_add_to_page_cache")
int fault_begins_before_6_12(struct bpf_raw_tracepoint_args *context)
{
    const struct folio *folio = (const void *)context->args[0];
    const struct page *page = (const void *)folio;
    bool is_folio = bpf_core_type_exists(struct folio);
    fault_touches(is_folio ? BPF_CORE_READ(folio, mapping) : BPF_CORE_READ(page, mapping),
                  is_folio ? BPF_CORE_READ(folio, index) : BPF_CORE_READ(page, index),
                  SAME_READ_AHEAD_NS);
    return 0;
}

/* Asked as the task falls asleep. */
static __always_inline bool is_still_in_fault(struct task_struct *task, struct task_state *state)
{
    if (state->fault_start && (in_syscall(task_regs(task)) ||
                               bpf_ktime_get_ns() - state->fault_seen > FAULT_RUNS_AT_MOST_NS))
        state->fault_start = 0;
    return state->fault_start;
}

static __always_inline void fault_resumes(const struct task_struct *task, struct task_state *state,
                                          __u64 now)
{
    struct scratch *scratch = scratch_for(SCRATCH_SCHEDULER);
    state->fault_seen = now;
    if (!scratch || (state->sleep_reason != SLEEP_IO && state->sleep_reason != SLEEP_LAYER &&
                     state->sleep_reason != SLEEP_THROTTLED && !state->woken_node))
        return;
    const struct inode *inode = state->fault_inode;
    /* A fault knows no mount, so its path starts at the root of the filesystem. */
    struct place place = {.dentry = first_dentry_of(inode)};
    describe_caller(scratch, task);
    scratch->call.event.start = state->fault_start;
    scratch->call.event.end = now;
    scratch->call.op = OP_FAULT;
    scratch->call.mount = state->fault_mount;
    scratch->call.path_in_filesystem = true;
    scratch->call.offset = state->fault_page * settings.page_size;
    scratch->call.inode = BPF_CORE_READ(inode, i_ino);
    state->fault_start = 0;
    if (is_long_enough(&scratch->call))
        emit_call(scratch, add_names(scratch, &place, 0));
}
