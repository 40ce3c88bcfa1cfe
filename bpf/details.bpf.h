/* Sends a call's raw arguments and the state of its files, for --events. Never their contents. */
#pragma once

#include "totals.bpf.h"

/* `file` is on the target, or NULL. */
static __always_inline void learn_facts(struct open_file_facts *facts, const struct file *file)
{
    __builtin_memset(facts, 0, sizeof(*facts));
    if (!file)
        return;
    const struct inode *inode = READ(file, f_inode);
    facts->inode = READ(inode, i_ino);
    facts->size = READ(inode, i_size);
    facts->mode = READ(inode, i_mode);
    facts->position = READ(file, f_pos);
    facts->flags = READ(file, f_flags);
    facts->created = READ(file, f_mode) & FMODE_CREATED;
    facts->handle = stir(settings.hash_key, (__u64)file) >> 32 | 1;
}

static __always_inline struct detail_scratch *begin_detail(__u32 owner, __u32 thread, __u64 start,
                                                           __u32 syscall)
{
    struct detail_scratch *scratch = settings.give_details ? detail_scratch_for(owner) : 0;
    if (!scratch)
        return 0;
    __builtin_memset(&scratch->detail, 0, sizeof(scratch->detail));
    scratch->detail.event = (struct event){EVENT_DETAIL, thread, start};
    scratch->detail.syscall = syscall;
    return scratch;
}

static __always_inline long add_other_text(struct detail_scratch *scratch, __u64 address)
{
    return bpf_probe_read_user_str(scratch->names, GIVEN_BYTES, (const void *)address);
}

static __always_inline __u64 add_other_path(struct detail_scratch *scratch,
                                            const struct task_struct *task, int folder, long given)
{
    struct place place, root = {MEMBER(task, fs, root.mnt), MEMBER(task, fs, root.dentry)};
    place_of_folder(&place, task, folder);
    return complete_path(scratch->names, scratch->number, &root, &place, given);
}

static __always_inline void emit_detail(struct detail_scratch *scratch, __u64 name_bytes)
{
    barrier_var(name_bytes);
    if (name_bytes > PATH_BYTES)
        name_bytes = 0;
    emit_of_thread(&scratch->detail, sizeof(scratch->detail) + name_bytes);
}

static __always_inline void peek(struct detail_event *detail, const struct pt_regs *regs,
                                 const struct detail_spec *spec)
{
    __u64 size = spec->peek_size;
    barrier_var(size);
    if (size && size <= sizeof(detail->peeked))
        bpf_probe_read_user(detail->peeked, size, (const void *)syscall_argument(regs, spec->peek));
    if (spec->peek_more)
        bpf_probe_read_user(&detail->peeked_more, sizeof(detail->peeked_more),
                            (const void *)syscall_argument(regs, spec->peek_more));
}

static __always_inline void report_details(const struct task_struct *task,
                                           const struct task_state *state,
                                           const struct pt_regs *regs, __u64 start, long result)
{
    __u64 number = state->syscall, name_bytes = 0;
    struct detail_scratch *scratch = begin_detail(SCRATCH_EXIT, thread_id(task), start, number);
    barrier_var(number);
    if (!scratch || number >= MAX_SYSCALLS)
        return;
    struct detail_event *detail = &scratch->detail;
    struct detail_spec spec = settings.details[number];
#pragma unroll
    for (unsigned i = 0; i < 6; i++)
        detail->arguments[i] = syscall_argument(regs, i);
    __builtin_memcpy(detail->files, state->files, sizeof(detail->files));
    if (state->op == OP_OPEN || state->op == OP_CREATE)
        learn_facts(detail->files, result < 0 ? 0 : target_file(task, result));
    peek(detail, regs, &spec);
    if (spec.other != NO_ARGUMENT)
        name_bytes = add_other_text(scratch, syscall_argument(regs, spec.other));
    if (!spec.is_text && (spec.other != NO_ARGUMENT || spec.other_folder != NO_ARGUMENT)) {
        int folder = spec.other_folder == NO_ARGUMENT
                         ? AT_FDCWD
                         : (int)syscall_argument(regs, spec.other_folder);
        name_bytes = add_other_path(scratch, task, folder, (long)name_bytes);
    }
    emit_detail(scratch, name_bytes);
}
