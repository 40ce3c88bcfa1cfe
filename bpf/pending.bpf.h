/* Asynchronous calls, from their submission to their completion. */
#pragma once

#include "details.bpf.h"
#include "layer_differences.bpf.h"

/* Laid out as the scratch is, from its `call` on. */
struct pending_call {
    struct call_event call;
    char given[NAME_BYTES];
    struct place place, root;
    __u32 placed;
    const void *request; /* io_uring's own */
    __u32 flags, length; /* of io_uring's reads and writes, until their file is known */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct pending_call);
} pending_calls SEC(".maps");

static __always_inline struct pending_call *
begin_pending(struct scratch *scratch, const struct task_struct *task, enum op op, __u64 offset)
{
    struct pending_call *pending = (void *)&scratch->call;
    describe_caller(scratch, task);
    pending->root = scratch->root;
    pending->call.op = op;
    pending->call.offset = offset;
    pending->call.asynchronous = true;
    pending->given[0] = '\0';
    pending->placed = 0;
    return pending;
}

static __always_inline void place_pending(struct pending_call *pending, const struct file *file)
{
    place_of_file(&pending->place, file);
    pending->call.inode = BPF_CORE_READ(file, f_inode, i_ino);
    pending->call.direct = is_direct(file);
    pending->placed = mount_of_target(file);
}

static __always_inline void keep_pending(__u64 key, struct pending_call *pending)
{
    pending->call.event.start = bpf_ktime_get_ns();
    if (bpf_map_update_elem(&pending_calls, &key, pending, BPF_ANY))
        count_loss();
}

static __always_inline void finish_pending(__u64 key, const struct pending_call *pending,
                                           long result, enum scratch_owner owner)
{
    struct scratch *scratch = scratch_for(owner);
    if (!scratch)
        return;
    struct place place = pending->place;
    __u32 placed = pending->placed;
    scratch->call = pending->call;
    scratch->root = pending->root;
    scratch->call.event.end = bpf_ktime_get_ns();
    scratch->call.result = result;
    scratch->call.mount = placed;
    long given = bpf_probe_read_kernel_str(scratch->names, sizeof(pending->given), pending->given);
    if (bpf_map_delete_elem(&pending_calls, &key)) /* another CPU finished it first */
        return;
    if (placed && is_long_enough(&scratch->call))
        report_by_lot(scratch, &place, given);
}
