/* Tells the layer who sent a request, and what for: see shared/hint.h. */
#pragma once

#include "common.bpf.h"

#define FUSE_LOOKUP 1
#define FUSE_CREATE 35
#define WRITER_LOCKED 1
#define OWNER_FLAGS 7UL
#define MAX_HASHED_GROUPS 64

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, char[PATH_BYTES]);
} path_scratch SEC(".maps");

/* Set by user space when nothing can be stacked on the layer, and so make lookups of its own. */
bool layer_is_topmost = false;

/* Only for the last name of an open that may create does the kernel lock the folder for writing. */
static __always_inline bool is_creating(const struct task_struct *task)
{
    const struct inode *folder = BPF_CORE_READ(task, nameidata, inode);
    __u64 owner = BPF_CORE_READ(folder, i_rwsem.owner.counter);
    return BPF_CORE_READ(folder, i_sb, s_dev) == layer_device &&
           BPF_CORE_READ(folder, i_rwsem.count.counter) & WRITER_LOCKED &&
           (owner & ~OWNER_FLAGS) == bpf_get_current_task();
}

/* With a trailing slash the kernel picks the error itself, by what the name turns out to be. */
static __always_inline bool has_plain_ending(struct task_struct *task, __u8 argument)
{
    char *path = bpf_map_lookup_elem(&path_scratch, &(__u32){0});
    if (!path)
        return false;
    const void *given = (const void *)syscall_argument(task_regs(task), argument);
    __u64 last = bpf_probe_read_user_str(path, PATH_BYTES, given) - 2;
    barrier_var(last);
    return last < PATH_BYTES - 2 && path[last] != '/';
}

static __always_inline enum intent
intent_of_open(struct task_struct *task, struct task_state *state, __u8 flags, __u32 opcode)
{
    bool first_try = !state->create_sent;
    state->create_sent |= opcode == FUSE_CREATE;
    if (state->op == OP_CREATE && first_try && is_creating(task))
        return INTENT_CREATE;
    bool plain = flags != NO_ARGUMENT && !(syscall_argument(task_regs(task), flags) & O_PATH);
    return plain ? INTENT_PASSING : INTENT_UNKNOWN;
}

static __always_inline enum intent intent_of(struct task_struct *task, struct task_state *state,
                                             __u32 opcode)
{
    const volatile struct syscall_spec *spec = spec_of(state->syscall);
    const struct nameidata *walk = MEMBER(task, nameidata);
    /* A filesystem that is stacked on the layer makes lookups of its own. */
    if (!spec || (opcode != FUSE_LOOKUP && opcode != FUSE_CREATE) ||
        (walk && MEMBER(walk, inode, i_sb, s_dev) != layer_device))
        return INTENT_UNKNOWN;
    if (spec->op == OP_OPEN)
        return spec->flags_indirect ? INTENT_UNKNOWN
                                    : intent_of_open(task, state, spec->flags, opcode);
    if (walk)
        return spec->op == OP_STAT ? INTENT_STAT : INTENT_PASSING;
    /* The calls that make and remove names look their last one up after the walk is over. */
    if (layer_is_topmost && spec->intent == INTENT_MAKE)
        return INTENT_MAKE;
    if (layer_is_topmost && state->op == OP_DELETE && has_plain_ending(task, spec->path))
        return INTENT_UNLINK;
    return INTENT_PASSING;
}

static __always_inline __u64 fingerprint_of(const struct task_struct *task)
{
    const struct cred *cred = MEMBER(task, cred);
    const struct group_info *groups = MEMBER(cred, group_info);
    __u32 count = MEMBER(groups, ngroups), ids[MAX_HASHED_GROUPS] = {};
    __u64 capabilities = 0;
    /* Borrowed credentials are not those that /proc shows. */
    if (cred != MEMBER(task, real_cred) || count > MAX_HASHED_GROUPS ||
        bpf_probe_read_kernel(&capabilities, sizeof(capabilities),
                              &((struct cred___capabilities *)cred)->cap_effective) ||
        (count && bpf_probe_read_kernel(ids, count * sizeof(ids[0]), groups->gid)))
        return 0;
    __u64 hash =
        stir(settings.hash_key, (__u64)MEMBER(cred, fsuid.val) << 32 | MEMBER(cred, fsgid.val));
    hash = stir(stir(hash, capabilities), (__u64)BPF_CORE_READ(cred, user_ns));
    for (__u32 i = 0; i < MAX_HASHED_GROUPS && i < count; i++)
        hash = stir(hash, ids[i]);
    return stir(hash, count) >> 25;
}

static __always_inline void give_hint(struct task_struct *task, struct task_state *state,
                                      __u32 opcode)
{
    __u32 thread = thread_id(task);
    union hint hint = {.thread = thread, .fingerprint = fingerprint_of(task)};
    if (state && state->call_start)
        hint.intent = intent_of(task, state, opcode);
    if (hint.thread == thread)
        hints[thread % HINT_SLOTS] = hint.word;
}
