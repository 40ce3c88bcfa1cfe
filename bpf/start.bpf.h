/* Programs that user space runs once, to learn the kernel's names for what it is to watch. */
#pragma once

#include "filter.bpf.h"

#define MAX_GENERATIONS 64

SEC("raw_tp")
int introduce(void *context)
{
    const struct task_struct *task = (void *)bpf_get_current_task();
    note_own_task(task);
    own_process = layer_process = BPF_CORE_READ(task, tgid);
    return 0;
}

static __always_inline bool descends_from(const struct task_struct *task, __u32 ancestor)
{
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (id_in_namespace(BPF_CORE_READ(task, group_leader)) == ancestor)
            return true;
        task = BPF_CORE_READ(task, real_parent);
    }
    return false;
}

SEC("iter/task")
int find_processes(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 thread = task ? thread_id(task) : 0;
    if (!thread)
        return 0;
    if (thread == settings.client_pid)
        client_process = MEMBER(task, tgid);
    if (thread == settings.layer_pid)
        layer_process = MEMBER(task, tgid);
    if (thread == settings.recorder_pid)
        recorder_process = MEMBER(task, tgid);
    if (thread == settings.filter.process)
        chosen_process = MEMBER(task, tgid);
    if (settings.filter.tree && descends_from(task, settings.filter.tree))
        add_to_tree(task);
    return 0;
}

/* For the threads that are older than the probes. */
SEC("iter/task")
int prepare_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (task)
        prepare_state(task);
    return 0;
}
