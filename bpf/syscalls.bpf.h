/* Times the system calls that concern the target. */
#pragma once

#include "common.bpf.h"

#define NAME_BYTES 256
#define MAX_NAMES 64

struct long_call_event {
    char bytes[sizeof(struct call_event) + 2UL * PATH_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2); /* the iterator can be preempted by the tracepoint */
    __type(key, __u32);
    __type(value, struct long_call_event);
} call_scratch SEC(".maps");

static __always_inline bool place_by_file(struct task_state *state, struct file *file)
{
    bpf_core_read(&state->place, sizeof(state->place), &file->f_path);
    state->direct = BPF_CORE_READ(file, f_flags) & settings.open_direct;
    return true;
}

static __always_inline struct file *target_file(const struct task_struct *task,
                                                const struct pt_regs *regs, __u8 argument)
{
    if (argument == NO_ARGUMENT)
        return 0;
    struct file *file = file_of(task, syscall_argument(regs, argument));
    return file && BPF_CORE_READ(file, f_inode, i_sb, s_dev) == target_device ? file : 0;
}

/* F_GETLK, F_SETLK and F_SETLKW, and their forms for open file descriptions. */
static __always_inline bool is_lock_command(__u32 command)
{
    return (command >= 5 && command <= 7) || (command >= 36 && command <= 38);
}

SEC("tp_btf/sys_enter")
int call_begins(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    long number = ARGUMENT(long, 1);
    const volatile struct syscall_form *form = form_of(number);
    if (!form || form->class != SYSCALL_FILE)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    /* Either other processes are the application, or the generator in this one is. */
    if (((__u32)task->tgid == own_process) == settings.report_calls || in_compat_syscall(task))
        return 0;
    if (form->op == OP_LOCK && form->flags != NO_ARGUMENT &&
        !is_lock_command(syscall_argument(regs, form->flags)))
        return 0;
    struct file *file = 0;
    if (form->path == NO_ARGUMENT) {
        file = target_file(task, regs, form->descriptor)
                   ?: target_file(task, regs, form->other_descriptor);
        if (!file)
            return 0;
    }
    struct task_state *state = make_state(task);
    if (!state) {
        count_loss();
        return 0;
    }
    state->syscall = number;
    state->op = form->op;
    state->create_sent = state->direct = false;
    state->issued = 0;
    state->placed = file && place_by_file(state, file);
    if (form->op == OP_OPEN && form->flags != NO_ARGUMENT &&
        syscall_argument(regs, form->flags) & settings.open_create)
        state->op = OP_CREATE;
    if (form->op == OP_DELETE && form->flags != NO_ARGUMENT &&
        syscall_argument(regs, form->flags) & AT_REMOVEDIR)
        state->op = OP_RMDIR;
    state->call_start = bpf_ktime_get_ns();
    return 0;
}

/* Notes the folder that a relative path starts from. */
static __always_inline void find_base(struct task_state *state, const struct task_struct *task,
                                      const struct pt_regs *regs, __u8 argument)
{
    int descriptor = argument == NO_ARGUMENT ? AT_FDCWD : (int)syscall_argument(regs, argument);
    if (descriptor == AT_FDCWD)
        bpf_core_read(&state->place, sizeof(state->place), &task->fs->pwd);
    else
        bpf_core_read(&state->place, sizeof(state->place), &file_of(task, descriptor)->f_path);
}

struct walk {
    struct vfsmount *mount;
    struct dentry *dentry;
    char *names;
    __u64 used;
};

static long walk_up(__u32 step, struct walk *walk)
{
    const struct vfsmount *vfsmount = walk->mount;
    const struct dentry *dentry = walk->dentry;
    if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
        __u64 offset =
            __builtin_preserve_field_info(((struct mount *)0)->mnt, BPF_FIELD_BYTE_OFFSET);
        const struct mount *mount = (const void *)((const char *)vfsmount - offset);
        struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (void *)((char *)parent + offset);
        return parent == mount;
    }
    __u64 used = walk->used;
    if (used >= PATH_BYTES - NAME_BYTES)
        return 1;
    long size = bpf_probe_read_kernel_str(walk->names + used, NAME_BYTES,
                                          BPF_CORE_READ(dentry, d_name.name));
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    if (size <= 0 || walk->dentry == dentry)
        return 1;
    walk->used = used + size;
    return 0;
}

static __always_inline void describe_call(struct call_event *call, const struct task_struct *task,
                                          const struct task_state *state)
{
    call->event.thread = thread_id(task);
    call->event.start = state->call_start;
    call->inode = 0;
    call->pid = process_id(task);
    call->op = state->op;
    call->direct = state->direct;
    __builtin_memcpy(call->process, task->group_leader->comm, sizeof(call->process));
}

/* Sends the call with its path, which the scratch event already holds as the caller gave it. */
static __always_inline void emit_with_names(struct call_event *call, const struct task_state *state,
                                            long given)
{
    if (given <= 0) {
        call->path[0] = '\0';
        given = 1;
    }
    struct walk walk = {state->place.mount, state->place.dentry, call->path, given};
    if (call->path[0] != '/')
        bpf_loop(MAX_NAMES, walk_up, &walk, 0);
    __u64 used = walk.used;
    barrier_var(used);
    if (used <= PATH_BYTES)
        emit(call, sizeof(*call) + used);
}

SEC("tp_btf/sys_exit")
int call_ends(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    const volatile struct syscall_form *form = form_of(syscall_number(regs));
    if (!form || form->class != SYSCALL_FILE)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (((__u32)task->tgid == own_process) == settings.report_calls)
        return 0;
    struct task_state *state = find_state(task);
    if (!state || !state->call_start)
        return 0;
    /* A disk can be so quick that a direct call never gets to sleep. */
    if (state->issued && state->direct) {
        struct disk_event disk = {};
        disk.event = (struct event){EVENT_DISK, thread_id(task), state->issued, bpf_ktime_get_ns()};
        emit(&disk, sizeof(disk));
    }
    state->issued = 0;
    if (!state->placed || !settings.report_calls) {
        state->call_start = 0;
        return 0;
    }
    __u64 now = bpf_ktime_get_ns();
    struct call_event *call = bpf_map_lookup_elem(&call_scratch, &(__u32){0});
    if (!call)
        return 0;
    describe_call(call, task, state);
    call->event.kind = EVENT_CALL;
    call->event.end = now;
    call->result = ARGUMENT(long, 1);
    state->call_start = 0;
    if (now - call->event.start < slow_threshold) {
        emit(call, sizeof(*call));
        return 0;
    }
    long given = 0;
    if (form->path != NO_ARGUMENT) {
        find_base(state, task, regs, form->descriptor);
        given = bpf_probe_read_user_str(call->path, PATH_BYTES / 2,
                                        (const void *)syscall_argument(regs, form->path));
    }
    emit_with_names(call, state, given);
    return 0;
}

/* Run by user space when a server has been silent for a while, and at the end. */
SEC("iter/task")
int list_waiting(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct task_state *state = task ? find_state(task) : 0;
    struct call_event *call = bpf_map_lookup_elem(&call_scratch, &(__u32){1});
    if (!state || !call || !state->call_start || !state->placed)
        return 0;
    const volatile struct syscall_form *form = form_of(state->syscall);
    if (!form)
        return 0;
    describe_call(call, task, state);
    call->event.kind = EVENT_WAITING;
    call->event.end = bpf_ktime_get_ns();
    call->result = 0;
    long given = 0;
    const struct dentry *dentry = state->place.dentry;
    if (form->path == NO_ARGUMENT) {
        call->inode = BPF_CORE_READ(dentry, d_inode, i_ino);
    } else {
        find_base(state, task, task_regs(task), form->descriptor);
        /* The task's own memory is out of reach, but the kernel has a copy while it walks. */
        given = bpf_probe_read_kernel_str(call->path, PATH_BYTES / 2,
                                          BPF_CORE_READ(task, nameidata, name, name));
    }
    emit_with_names(call, state, given);
    return 0;
}
