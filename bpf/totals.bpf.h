/* Adds a call to the totals of its like, where sampling.bpf.h allows, or else sends it whole. */
#pragma once

#include "report.bpf.h"
#include "sampling.bpf.h"

/* The rest of the table is kept for the entries that have fewer names. */
#define ENTRIES_BY_FILE (AGGREGATE_ENTRIES * 3 / 4)
#define ENTRIES_BY_PROCESS (AGGREGATE_ENTRIES * 15 / 16)

/* User space takes one set of totals while the probes fill the other. */
__u32 aggregate_epoch = 0;
__u32 aggregate_entries[2] = {};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, AGGREGATE_ENTRIES);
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

struct aggregate_histogram empty_histogram = {};

/* What may become of a call. */
struct outcome {
    enum aggregate_kind kind;
    __u64 disk_ns, runnable_ns;
};

static __always_inline __u64 key_by_op(const struct call_event *call, enum aggregate_kind kind)
{
    __u64 error = call->result & (call->result >> 63); /* with no branch to verify */
    return stir((__u64)call->mount << 32 | call->op << 8 | kind << 1 | call->direct, error << 16);
}

static __always_inline __u64 key_by_process(const struct call_event *call, __u64 by_op)
{
    __u64 key = stir(by_op, call->cgroup) + ((__u64)call->pid << 32 | call->uid);
    return stir(key, *(const __u64 *)call->process);
}

/* A dentry's memory is soon used again, but hardly for the same name in the same folder. */
static __always_inline __u64 key_by_file(struct scratch *scratch, const struct place *place,
                                         __u64 given, __u64 by_process)
{
    const struct dentry *dentry = place->dentry;
    __u64 key = stir(stir(by_process, (__u64)dentry), READ(dentry, d_name.hash_len));
    forget_bounds(&given);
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
                                   const struct outcome *outcome,
                                   struct aggregate_histogram *histogram)
{
    __u64 length = call->event.end - call->event.start, bucket = histogram_bucket(length);
    __u64 coarse = sketch_bucket(bucket);
    barrier_var(bucket);
    barrier_var(coarse);
    if (bucket >= AGGREGATE_BUCKETS || coarse >= AGGREGATE_SKETCH_BUCKETS)
        return false;
    /* Even on one CPU, since an asynchronous call can end in an interrupt. */
    __sync_fetch_and_add(&histogram->counts[bucket], 1);
    if (length > histogram->max)
        histogram->max = length;
    __sync_fetch_and_add(&totals->sketch[coarse], 1);
    __sync_fetch_and_add(&totals->ns, length);
    if (outcome->kind == AGGREGATE_DISK) {
        __sync_fetch_and_add(&totals->disk_ns, outcome->disk_ns);
        __sync_fetch_and_add(&totals->runnable_ns, outcome->runnable_ns);
    }
    if (call->result < 0)
        __sync_fetch_and_add(&totals->errors, 1);
    else if (op_moves_bytes(call->op))
        __sync_fetch_and_add(&totals->bytes, call->result);
    return true;
}

static __always_inline void *table_of(__u32 epoch)
{
    return epoch ? (void *)&aggregate_odd : (void *)&aggregate_even;
}

/* The scratch is the new entry. Another CPU may have made the same one meanwhile. */
static __always_inline struct aggregate_entry *add_entry(struct scratch *scratch, __u32 epoch,
                                                         __u64 key, enum aggregate_naming naming)
{
    scratch->totals.naming = naming;
    if (bpf_map_update_elem(table_of(epoch), &key, scratch, BPF_NOEXIST) == 0)
        __sync_fetch_and_add(&aggregate_entries[epoch], 1);
    return bpf_map_lookup_elem(table_of(epoch), &key);
}

static __always_inline struct aggregate_entry *entry_without_file(struct scratch *scratch,
                                                                  __u32 epoch, __u64 by_op)
{
    __u64 key = key_by_process(&scratch->call, by_op);
    struct aggregate_entry *entry = bpf_map_lookup_elem(table_of(epoch), &key);
    scratch->totals.name_bytes = 0;
    if (entry)
        return entry;
    if (aggregate_entries[epoch] < ENTRIES_BY_PROCESS)
        return add_entry(scratch, epoch, key, NAMED_BY_PROCESS);
    return bpf_map_lookup_elem(table_of(epoch), &by_op)
               ?: add_entry(scratch, epoch, by_op, NAMED_BY_OP);
}

/*
 * A call that finds no entry for its file is sent whole, unless it is left out of the sample.
 * `state` is the caller's, or NULL for a call that holds no sleep back.
 */
static __always_inline void report_call(struct scratch *scratch, const struct place *place,
                                        long given, const struct outcome *outcome,
                                        struct task_state *state)
{
    const struct call_event *call = &scratch->call;
    __u32 epoch = aggregate_epoch & 1;
    struct aggregate_histogram *histogram = outcome->kind ? histogram_for(call, epoch) : 0;
    struct aggregate_entry *entry = 0;
    __u64 name_bytes = 0;
    if (histogram) {
        __u64 by_op = key_by_op(call, outcome->kind);
        __u64 key = key_by_file(scratch, place, given, key_by_process(call, by_op));
        bool has_short_name = (__u64)given < AGGREGATE_NAME_BYTES;
        entry = has_short_name ? bpf_map_lookup_elem(table_of(epoch), &key) : 0;
        scratch->totals.kind = outcome->kind;
        if (!entry && has_short_name && aggregate_entries[epoch] < ENTRIES_BY_FILE) {
            scratch->totals.name_bytes = name_bytes = add_names(scratch, place, given);
            if (name_bytes <= AGGREGATE_NAME_BYTES)
                entry = add_entry(scratch, epoch, key, NAMED_BY_FILE);
        }
        if (!entry &&
            (outcome->kind == AGGREGATE_LEFT_OUT || draw_weight(call->event.thread) == LEFT_OUT))
            entry = entry_without_file(scratch, epoch, by_op);
        if (entry && add_up(&entry->totals, call, outcome, histogram))
            return;
    }
    if (state)
        release_held(state);
    emit_call(scratch, name_bytes ?: add_names(scratch, place, given));
}

/* For a call that has to be divided, by the weight that was drawn for it. */
static __always_inline struct outcome outcome_of_lot(struct call_event *call, __u16 weight)
{
    call->stands_for = weight == LEFT_OUT ? 0 : weight - 1;
    return (struct outcome){weight == LEFT_OUT ? AGGREGATE_LEFT_OUT : AGGREGATE_NONE};
}

/* For an asynchronous call, whose evidence has been sent already. */
static __always_inline void report_by_lot(struct scratch *scratch, const struct place *place,
                                          long given)
{
    struct call_event *call = &scratch->call;
    bool is_short = call->event.end - call->event.start < settings.aggregate_limit;
    struct outcome outcome = outcome_of_lot(call, is_short ? draw_weight(call->event.thread) : 1);
    report_call(scratch, place, given, &outcome, 0);
}
