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

static __always_inline long step_up(struct walk *walk, char *names)
{
    const struct dentry *dentry = walk->place.dentry;
    if (dentry == walk->root.dentry && walk->place.mount == walk->root.mount)
        return 1;
    if (is_mount_root(&walk->place))
        return !leave_mount(&walk->place);
    const unsigned char *name = READ(dentry, d_name.name);
    __u64 used = walk->used;
    barrier_var(used); /* older verifiers lose a bound that is checked on a copy */
    if (used >= PATH_BYTES - NAME_BYTES)
        return 1;
    long size = bpf_probe_read_kernel_str(names + used, NAME_BYTES, name);
    walk->place.dentry = READ(dentry, d_parent);
    if (size <= 0 || walk->place.dentry == dentry)
        return 1;
    walk->used = used + size;
    forget_bounds(&walk->used);
    return 0;
}

#ifdef BEFORE_5_17

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2 * SCRATCH_COUNT);
    __type(key, __u32); /* the number of the scratch that gets the names */
    __type(value, struct walk);
} walks SEC(".maps");

static __always_inline long walk_up_anew(__u32 step, __u32 scratch, __u64 b, __u64 c, __u64 d)
{
    struct walk *kept = bpf_map_lookup_elem(&walks, &scratch);
    char *names = names_of_scratch(scratch);
    return kept && names ? step_up(kept, names) : 1;
}

DEFINE_LOOP(walk_all_up, walk_up_anew, __u64, MAX_NAMES)

static __always_inline void walk_to_root(struct walk *walk, __u32 scratch)
{
    struct walk *kept = bpf_map_lookup_elem(&walks, &scratch);
    if (!kept)
        return;
    *kept = (struct walk){walk->place, walk->root, 0, walk->used};
    walk_all_up(scratch, 0, 0, 0, MAX_NAMES);
    walk->used = kept->used;
}

#else

static long walk_up(__u32 step, struct walk *walk)
{
    return step_up(walk, walk->names);
}

static __always_inline void walk_to_root(struct walk *walk, __u32 scratch)
{
    REPEAT(MAX_NAMES, walk_up, walk);
}

#endif

/* `names` holds `given` bytes of the path as the caller gave it. Returns the new length. */
static __always_inline __u64 complete_path(char *names, __u32 scratch_number,
                                           const struct place *root, const struct place *place,
                                           long given)
{
    if (given <= 0) {
        names[0] = '\0';
        given = 1;
    }
    struct walk walk = {*place, *root, names, given};
    forget_bounds(&walk.used);
    if (names[0] != '/')
        walk_to_root(&walk, scratch_number);
    return walk.used;
}

static __always_inline __u64 add_names(struct scratch *scratch, const struct place *place,
                                       long given)
{
    return complete_path(scratch->names, scratch->number, &scratch->root, place, given);
}

static __always_inline void describe_caller(struct scratch *scratch, const struct task_struct *task)
{
    struct call_event *call = &scratch->call;
    const struct fs_struct *folders = MEMBER(task, fs);
    scratch->root = (struct place){MEMBER(folders, root.mnt), MEMBER(folders, root.dentry)};
    call->event.kind = EVENT_CALL;
    call->event.thread = thread_id(task);
    call->pid = process_id(task);
    call->uid = MEMBER(task, cred, fsuid.val);
    call->cgroup = cgroup_id(task);
    call->inode = call->offset = call->seen_from = call->result = call->stands_for = 0;
    call->asynchronous = call->estimated = call->direct = call->path_in_filesystem = false;
    __builtin_memcpy(call->process, MEMBER(task, group_leader, comm), sizeof(call->process));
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
