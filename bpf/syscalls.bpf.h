/* Times the system calls that concern the target. */
#pragma once

#include "aio.bpf.h"

/* A thread's first calls are sent whole, so that even a run of quick calls has its slowest. */
#define FIRST_CALLS 16
#define NEVER_SLOW_NS 20000

static __always_inline struct file *file_argument(const struct task_struct *task,
                                                  const struct pt_regs *regs, __u8 argument)
{
    return argument == NO_ARGUMENT ? 0 : target_file(task, syscall_argument(regs, argument));
}

/* F_GETLK, F_SETLK and F_SETLKW, and their forms for open file descriptions. */
static __always_inline bool is_lock_command(__u32 command)
{
    return (command >= 5 && command <= 7) || (command >= 36 && command <= 38);
}

static __always_inline enum op op_of(const volatile struct syscall_form *form,
                                     const struct pt_regs *regs)
{
    if (form->flags == NO_ARGUMENT)
        return form->op;
    __u64 flags = syscall_argument(regs, form->flags);
    if (form->flags_indirect)
        bpf_probe_read_user(&flags, sizeof(flags), (const void *)flags);
    if (form->op == OP_LOCK)
        return is_lock_command(flags) ? OP_LOCK : OP_NONE;
    return op_with_flags(form->op, flags);
}

SEC("tp_btf/sys_enter")
int call_begins(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    long number = ARGUMENT(long, 1);
    const volatile struct syscall_form *form = form_of(number);
    if (!form || (form->class != SYSCALL_FILE && form->class != SYSCALL_AIO_SUBMIT))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (!target_device || !is_application(task) || in_compat_syscall(task))
        return 0;
    if (form->class == SYSCALL_AIO_SUBMIT) {
        aio_submitting(task, regs);
        return 0;
    }
    struct file *file = 0;
    if (form->path == NO_ARGUMENT) {
        file = file_argument(task, regs, form->descriptor)
                   ?: file_argument(task, regs, form->other_descriptor);
        if (!file)
            return 0;
    }
    enum op op = op_of(form, regs);
    if (op == OP_NONE || !is_chosen_op(op))
        return 0;
    struct task_state *state = make_state(task);
    if (!state) {
        count_loss();
        return 0;
    }
    state->syscall = number;
    state->op = op;
    state->create_sent = state->waited = false;
    state->issued = state->fault_start = 0;
    state->placed = file;
    state->direct = file && is_direct(file);
    if (file)
        place_of_file(&state->place, file);
    else
        place_of_folder(&state->place, task,
                        form->descriptor == NO_ARGUMENT
                            ? AT_FDCWD
                            : (int)syscall_argument(regs, form->descriptor));
    if (settings.give_details) {
        learn_facts(&state->files[0], file_argument(task, regs, form->descriptor));
        learn_facts(&state->files[1], file_argument(task, regs, form->other_descriptor));
    }
    state->call_start = bpf_ktime_get_ns();
    return 0;
}

enum verdict_on_call { ELSEWHERE, ON_TARGET, PATH_DECIDES };

/* The result of a call by path tells more than the path, and costs less to read. */
static __always_inline enum verdict_on_call
place_by_result(const struct task_struct *task, const struct task_state *state,
                const volatile struct syscall_form *form, const struct pt_regs *regs, long result)
{
    if (state->placed || !settings.follow_routes)
        return state->placed;
    if (result >= 0 && (state->op == OP_OPEN || state->op == OP_CREATE))
        return target_file(task, result) ? ON_TARGET : ELSEWHERE;
    if (result == 0 && state->op == OP_EXEC)
        return is_on_target(task->mm->exe_file);
    /* From a folder of the target's the path will most likely be needed anyway. */
    if (result == 0 && state->op == OP_STAT && settings.stat_shows_device &&
        !is_place_on_target(&state->place))
        return stat_shows_target(form, regs);
    return PATH_DECIDES;
}

static __always_inline void describe_call(struct scratch *scratch, const struct task_struct *task,
                                          const struct task_state *state, __u64 start, __u64 end)
{
    struct call_event *call = &scratch->call;
    describe_caller(scratch, task);
    call->event.start = start;
    call->event.end = end;
    call->op = state->op;
    call->direct = state->direct;
}

static __always_inline __u64 inode_at(const struct place *place)
{
    const struct dentry *dentry = place->dentry;
    return READ(dentry, d_inode, i_ino);
}

/* Through the layer, only a read or write with kernel passthrough can wait for nothing. */
static __always_inline bool is_quick(struct task_state *state, __u64 length)
{
    if (state->reported < FIRST_CALLS) {
        state->reported++;
        return false;
    }
    return !state->waited && length < settings.quick_limit &&
           (length < NEVER_SLOW_NS || length < slow_threshold) &&
           (!layer_device || op_moves_bytes(state->op));
}

static __always_inline void report_syscall(const struct task_struct *task, struct task_state *state,
                                           const volatile struct syscall_form *form,
                                           const struct pt_regs *regs, __u64 start, long result)
{
    enum verdict_on_call verdict = place_by_result(task, state, form, regs, result);
    if (verdict == ELSEWHERE)
        return;
    __u64 now = bpf_ktime_get_ns();
    struct scratch *scratch = scratch_for(SCRATCH_EXIT);
    if (!scratch || now - start < settings.filter.min_latency)
        return;
    long given = 0;
    if (state->op == OP_EXEC && result == 0) /* the path went with the old program */
        place_of_file(&state->place, task->mm->exe_file);
    else if (form->path != NO_ARGUMENT)
        given = read_path(scratch, regs, form->path);
    if (verdict == PATH_DECIDES &&
        !leads_to_target(task, state->place, scratch->names, &scratch->route) &&
        !(result == 0 && state->op == OP_STAT && stat_shows_target(form, regs)))
        return;
    describe_call(scratch, task, state, start, now);
    scratch->call.result = result;
    bool quick = is_quick(state, now - start);
    if (!quick && form->path == NO_ARGUMENT)
        scratch->call.inode = inode_at(&state->place);
    if (settings.give_details)
        report_details(task, state, regs, start, result);
    report_call(scratch, &state->place, given, quick);
}

SEC("tp_btf/sys_exit")
int call_ends(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    long result = ARGUMENT(long, 1);
    const volatile struct syscall_form *form = form_of(syscall_number(regs));
    if (!form || form->class == SYSCALL_OTHER || form->class == SYSCALL_SLEEP ||
        form->class == SYSCALL_FUTEX)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (form->class != SYSCALL_FILE) {
        aio_returning(task, regs, form->class, result);
        return 0;
    }
    struct task_state *state = find_state(task);
    __u64 start = state ? state->call_start : 0;
    if (!start)
        return 0;
    /* A disk can be so quick that a direct call never gets to sleep. */
    if (state->issued && state->direct) {
        struct disk_event disk = {};
        disk.event = (struct event){EVENT_DISK, thread_id(task), state->issued, bpf_ktime_get_ns()};
        emit(&disk, sizeof(disk));
        state->waited = true;
    }
    state->issued = state->call_start = 0;
    if (settings.report_calls)
        report_syscall(task, state, form, regs, start, result);
    return 0;
}

/* Run by user space when a server has been silent for a while, and at the end. */
SEC("iter/task")
int list_waiting(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct task_state *state = task ? find_state(task) : 0;
    struct scratch *scratch = scratch_for(SCRATCH_ITERATOR);
    if (!state || !scratch || !state->call_start || !state->placed)
        return 0;
    const volatile struct syscall_form *form = form_of(state->syscall);
    if (!form)
        return 0;
    describe_call(scratch, task, state, state->call_start, bpf_ktime_get_ns());
    scratch->call.event.kind = EVENT_WAITING;
    long given = 0;
    if (form->path == NO_ARGUMENT)
        scratch->call.inode = inode_at(&state->place);
    else /* The task's own memory is out of reach, but the kernel has a copy while it walks. */
        given = bpf_probe_read_kernel_str(scratch->names, GIVEN_BYTES,
                                          BPF_CORE_READ(task, nameidata, name, name));
    emit_call(scratch, add_names(scratch, &state->place, given));
    return 0;
}
