/* Whose calls are reported, and which. */
#pragma once

#include "common.bpf.h"

#define DEEPEST_CGROUP 32

__u32 chosen_process = 0;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} chosen_cgroup SEC(".maps");

/* Other ranks of the generator, on the same mount. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, __u32);
} teammates SEC(".maps");

static __always_inline bool is_in_tree(struct task_struct *task)
{
    const struct task_state *state = find_state(task);
    return state && state->in_tree;
}

static __always_inline void add_to_tree(struct task_struct *task)
{
    struct task_state *state = make_state(task);
    if (state)
        state->in_tree = true;
    else
        count_loss();
}

/* Either other processes are the application, or our generator is. */
static __always_inline bool is_chosen_process(struct task_struct *task)
{
    __u32 process = MEMBER(task, tgid);
    if (!settings.report_calls)
        return process == own_process ||
               (settings.has_teammates &&
                bpf_map_lookup_elem(&teammates, &(__u32){process_id(task)}));
    if (process == own_process || process == layer_process || process == recorder_process ||
        (settings.filter.process && process != chosen_process))
        return false;
    return !(settings.filter.tree || settings.filter.own_children) || is_in_tree(task);
}

/* Of the current task. */
static __always_inline bool is_application(struct task_struct *task)
{
    return is_chosen_process(task) &&
           (!settings.filter.cgroup || bpf_current_task_under_cgroup(&chosen_cgroup, 0) == 1);
}

/* The same for any task, but slower. */
static __always_inline bool is_other_application(struct task_struct *task)
{
    if (!is_chosen_process(task))
        return false;
    const struct cgroup *group = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (int depth = 0; settings.filter.cgroup && group && depth < DEEPEST_CGROUP; depth++) {
        if (BPF_CORE_READ(group, kn, id) == settings.filter.cgroup)
            return true;
        group = BPF_CORE_READ(group, self.parent, cgroup);
    }
    return !settings.filter.cgroup;
}

/* The scheduler's probes cannot make a state, so each thread that they may time gets it early. */
static __always_inline void prepare_state(struct task_struct *task)
{
    __u32 process = MEMBER(task, tgid);
    bool timed = process == client_process || process == layer_process ||
                 (settings.count_other_waits && !(MEMBER(task, flags) & PF_KTHREAD));
    if (timed && !make_state(task))
        count_loss();
}

static __always_inline bool is_chosen_op(__u8 op)
{
    return !settings.filter.ops || settings.filter.ops >> op & 1;
}

static __always_inline void inherit(struct task_struct *parent, struct task_struct *child)
{
    if (is_in_tree(parent) ||
        (settings.filter.own_children && (__u32)MEMBER(parent, tgid) == own_process))
        add_to_tree(child);
    const struct task_state *own = settings.all_mounts ? find_state(parent) : 0;
    struct task_state *its =
        own && own->client && MEMBER(parent, tgid) == MEMBER(child, tgid) ? make_state(child) : 0;
    if (its) {
        its->client = own->client;
        its->served = own->served;
    }
}

/* Unlike sched_process_fork, this also sees the threads that io_uring starts. */
SEC("tp_btf/task_newtask")
int task_begins(__u64 *context)
{
    forget_state(ARGUMENT(struct task_struct *, 0));
    inherit(current_task(), ARGUMENT(struct task_struct *, 0));
    prepare_state(ARGUMENT(struct task_struct *, 0));
    return 0;
}
