/*
 * Sends a call to user space with its path, or adds one that waited for nothing to the totals of
 * its like.
 */
#pragma once

#include "filter.bpf.h"
#include "place.bpf.h"

#define NAME_BYTES 256
#define MAX_NAMES 128

/* User space takes one set of totals while the probes fill the other. */
__u32 aggregate_epoch;
bool aggregate_used[2];

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct aggregate_entry);
} aggregate_even SEC(".maps"), aggregate_odd SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2 * OP_COUNT);
    __type(key, __u32); /* 2 * op + epoch */
    __type(value, struct aggregate_histogram);
} aggregate_histograms SEC(".maps");

/* In their place with --all, where few of the many mounts and kinds of call are in use at once. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 512);
    __type(key, __u64); /* the same, with the mount in the upper half */
    __type(value, struct aggregate_histogram);
} mount_histograms SEC(".maps");

struct aggregate_histogram empty_histogram;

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
    call->inode = call->offset = call->seen_from = call->result = 0;
    call->asynchronous = call->estimated = call->direct = call->path_in_filesystem = false;
    __builtin_memcpy(call->process, task->group_leader->comm, sizeof(call->process));
}

static __always_inline void emit_call(struct scratch *scratch, __u64 name_bytes)
{
    barrier_var(name_bytes);
    if (name_bytes <= PATH_BYTES)
        emit(&scratch->call, sizeof(scratch->call) + name_bytes);
}

static __always_inline bool is_long_enough(const struct call_event *call)
{
    return call->event.end - call->event.start >= settings.filter.min_latency;
}

/* A dentry's memory is soon used again, but hardly for the same name in the same folder. */
static __always_inline __u64 aggregate_key(struct scratch *scratch, const struct place *place,
                                           __u64 given)
{
    const struct call_event *call = &scratch->call;
    const struct dentry *dentry = place->dentry;
    __u64 key = stir(call->cgroup << 32, (__u64)call->pid << 8 | call->op << 1 | call->direct);
    key ^= stir(stir((__u64)dentry, 0), READ(dentry, d_name.hash_len));
    key += stir(*(const __u64 *)call->process, (__u64)call->mount << 32 | call->uid);
    key = stir(key, call->result & (call->result >> 63)); /* its errno, with no branch to verify */
    barrier_var(given);
    if (!given || given > AGGREGATE_NAME_BYTES)
        return key;
    __builtin_memset(scratch->names + given, 0, sizeof(__u64));
    for (__u32 at = 0; at < AGGREGATE_NAME_BYTES && at < given; at += sizeof(__u64))
        key = stir(key, *(const __u64 *)(scratch->names + at));
    return key;
}

static __always_inline struct aggregate_histogram *histogram_for(const struct call_event *call,
                                                                 __u32 epoch)
{
    __u32 index = 2 * call->op + epoch;
    if (!settings.all_mounts)
        return bpf_map_lookup_elem(&aggregate_histograms, &index);
    __u64 key = (__u64)call->mount << 32 | index;
    struct aggregate_histogram *histogram = bpf_map_lookup_elem(&mount_histograms, &key);
    if (histogram)
        return histogram;
    bpf_map_update_elem(&mount_histograms, &key, &empty_histogram, BPF_NOEXIST);
    return bpf_map_lookup_elem(&mount_histograms, &key);
}

static __always_inline bool add_up(struct aggregate_totals *totals, const struct call_event *call,
                                   __u32 epoch)
{
    __u64 length = call->event.end - call->event.start, bucket = histogram_bucket(length);
    __u64 coarse = sketch_bucket(bucket);
    struct aggregate_histogram *histogram = histogram_for(call, epoch);
    barrier_var(bucket);
    barrier_var(coarse);
    if (!histogram || bucket >= AGGREGATE_BUCKETS || coarse >= AGGREGATE_SKETCH_BUCKETS)
        return false;
    if (settings.all_mounts)
        __sync_fetch_and_add(&histogram->counts[bucket], 1);
    else
        histogram->counts[bucket]++;
    if (length > histogram->max)
        histogram->max = length;
    __sync_fetch_and_add(&totals->sketch[coarse], 1);
    __sync_fetch_and_add(&totals->ns, length);
    if (call->result < 0)
        __sync_fetch_and_add(&totals->errors, 1);
    else if (op_moves_bytes(call->op))
        __sync_fetch_and_add(&totals->bytes, call->result);
    return true;
}

/* A call that may not be aggregated, or that finds no room among the totals, is sent whole. */
static __always_inline void report_call(struct scratch *scratch, const struct place *place,
                                        long given, bool aggregate)
{
    __u32 epoch = aggregate_epoch & 1;
    void *table = epoch ? (void *)&aggregate_odd : (void *)&aggregate_even;
    __u64 key = 0, name_bytes = 0;
    struct aggregate_entry *entry = 0;
    aggregate = aggregate && given >= 0 && given < AGGREGATE_NAME_BYTES;
    if (aggregate && settings.all_mounts)
        aggregate = histogram_for(&scratch->call, epoch);
    if (aggregate) {
        key = aggregate_key(scratch, place, given);
        entry = bpf_map_lookup_elem(table, &key);
    }
    if (!entry)
        name_bytes = add_names(scratch, place, given);
    if (!entry && aggregate && name_bytes <= AGGREGATE_NAME_BYTES) {
        scratch->totals.name_bytes = name_bytes;
        aggregate_used[epoch] = true;
        if (bpf_map_update_elem(table, &key, scratch, BPF_NOEXIST) == 0)
            entry = bpf_map_lookup_elem(table, &key);
    }
    if (entry && add_up(&entry->totals, &scratch->call, epoch))
        return;
    emit_call(scratch, name_bytes);
}
