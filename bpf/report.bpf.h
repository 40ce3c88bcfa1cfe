/* Sends a call to user space with its path. */
#pragma once

#include "filter.bpf.h"
#include "place.bpf.h"
#include "rings.bpf.h"

#define NAME_BYTES 256
#define MAX_NAMES 128

struct walk {
    struct place place, root;
    char *names;
    __u64 used;
};

static long walk_up(__u32 step, struct walk *walk)
{
    const struct dentry *dentry = walk->place.dentry;
    if (dentry == walk->root.dentry && walk->place.mount == walk->root.mount)
        return 1;
    if (is_mount_root(&walk->place))
        return !leave_mount(&walk->place);
    __u64 used = walk->used;
    if (used >= PATH_BYTES - NAME_BYTES)
        return 1;
    long size =
        bpf_probe_read_kernel_str(walk->names + used, NAME_BYTES, READ(dentry, d_name.name));
    walk->place.dentry = READ(dentry, d_parent);
    if (size <= 0 || walk->place.dentry == dentry)
        return 1;
    walk->used = used + size;
    return 0;
}

/* `names` holds `given` bytes of the path as the caller gave it. Returns the new length. */
static __always_inline __u64 complete_path(char *names, const struct place *root,
                                           const struct place *place, long given)
{
    if (given <= 0) {
        names[0] = '\0';
        given = 1;
    }
    struct walk walk = {*place, *root, names, given};
    if (names[0] != '/')
        bpf_loop(MAX_NAMES, walk_up, &walk, 0);
    return walk.used;
}

static __always_inline __u64 add_names(struct scratch *scratch, const struct place *place,
                                       long given)
{
    return complete_path(scratch->names, &scratch->root, place, given);
}

static __always_inline void describe_caller(struct scratch *scratch, const struct task_struct *task)
{
    struct call_event *call = &scratch->call;
    const struct fs_struct *folders = task->fs;
    scratch->root = (struct place){folders->root.mnt, folders->root.dentry};
    call->event.kind = EVENT_CALL;
    call->event.thread = thread_id(task);
    call->pid = process_id(task);
    call->uid = task->cred->fsuid.val;
    call->cgroup = cgroup_id(task);
    call->inode = call->offset = call->seen_from = call->result = call->stands_for = 0;
    call->asynchronous = call->estimated = call->direct = call->path_in_filesystem = false;
    __builtin_memcpy(call->process, task->group_leader->comm, sizeof(call->process));
}

static __always_inline void emit_call(struct scratch *scratch, __u64 name_bytes)
{
    barrier_var(name_bytes);
    if (name_bytes <= PATH_BYTES)
        emit_of_thread(&scratch->call, sizeof(scratch->call) + name_bytes);
}

static __always_inline bool is_long_enough(const struct call_event *call)
{
    return call->event.end - call->event.start >= settings.filter.min_latency;
}
