/* Times io_uring's calls, from the kernel's taking of an entry to its posting of the result. */
#pragma once

#include "pending.bpf.h"

#define SETUP_LARGE_ENTRIES (1U << 10)
#define ENTRY_HAS_FIXED_FILE (1U << 0)
#define ENTRY_SKIPS_SUCCESS (1U << 6)

#define SUBMISSION_BYTES 64UL

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct io_ring_ctx {
    unsigned flags, cached_sq_head, sq_entries;
    __u32 *sq_array;
    void *sq_sqes;
};

struct io_cqe {
    __u64 user_data;
    __s32 res;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    struct io_cqe cqe;
    __u64 user_data; /* before Linux 5.19 */
    struct io_ring_ctx *ctx;
};
#pragma clang attribute pop

enum reach { BY_FILE = 1, BY_PATH, BY_SECOND_PATH };

/* By opcode, in numbers, since the headers at hand may be older than the kernel. */
static const struct {
    __u8 op, reach;
} uring_specs[64] = {
    [1] = {OP_READ, BY_FILE},       [2] = {OP_WRITE, BY_FILE},
    [3] = {OP_FSYNC, BY_FILE},      [4] = {OP_READ, BY_FILE},
    [5] = {OP_WRITE, BY_FILE},      [8] = {OP_FSYNC, BY_FILE},
    [17] = {OP_FALLOCATE, BY_FILE}, [18] = {OP_OPEN, BY_PATH},
    [19] = {OP_CLOSE, BY_FILE},     [21] = {OP_STAT, BY_PATH},
    [22] = {OP_READ, BY_FILE},      [23] = {OP_WRITE, BY_FILE},
    [28] = {OP_OPEN, BY_PATH},      [30] = {OP_COPY, BY_FILE},
    [35] = {OP_RENAME, BY_PATH},    [36] = {OP_DELETE, BY_PATH},
    [37] = {OP_MKDIR, BY_PATH},     [38] = {OP_SYMLINK, BY_SECOND_PATH},
    [39] = {OP_LINK, BY_PATH},      [41] = {OP_SETXATTR, BY_FILE},
    [43] = {OP_GETXATTR, BY_FILE},  [55] = {OP_TRUNCATE, BY_FILE},
    [60] = {OP_READ, BY_FILE},      [61] = {OP_WRITE, BY_FILE},
};

#define OPENAT2 28

static __always_inline __u8 reach_of(__u8 opcode)
{
    return opcode < 64 ? uring_specs[opcode % 64].reach : 0;
}

static __always_inline __u64 user_data_of(const struct io_kiocb *request)
{
    return bpf_core_field_exists(request->cqe) ? BPF_CORE_READ(request, cqe.user_data)
                                               : BPF_CORE_READ(request, user_data);
}

/* The entry that the kernel has just taken, whose layout is more stable than the request's. */
static __always_inline bool read_submission(const struct io_kiocb *request,
                                            struct submission *entry)
{
    const struct io_ring_ctx *ring = BPF_CORE_READ(request, ctx);
    const __u32 *order = BPF_CORE_READ(ring, sq_array);
    __u32 index = (BPF_CORE_READ(ring, cached_sq_head) - 1) & (BPF_CORE_READ(ring, sq_entries) - 1);
    if (order)
        bpf_probe_read_kernel(&index, sizeof(index), order + index);
    if (BPF_CORE_READ(ring, flags) & SETUP_LARGE_ENTRIES)
        index *= 2;
    const char *entries = BPF_CORE_READ(ring, sq_sqes);
    return !bpf_probe_read_kernel(entry, sizeof(*entry), entries + index * SUBMISSION_BYTES) &&
           entry->opcode == BPF_CORE_READ(request, opcode) &&
           entry->user_data == user_data_of(request);
}

static __always_inline enum op op_of_submission(const struct submission *entry)
{
    __u64 flags = entry->op_flags;
    if (entry->opcode == OPENAT2)
        bpf_probe_read_user(&flags, sizeof(flags), (const void *)entry->offset);
    return op_with_flags(uring_specs[entry->opcode % 64].op, flags);
}

static __always_inline void place_by_file(struct pending_call *pending, const struct file *file)
{
    __u64 offset = pending->call.offset;
    place_pending(pending, file);
    if (layer_device)
        check_asynchronous_call(file, pending->call.op, pending->flags,
                                (offset == ~0ULL ? BPF_CORE_READ(file, f_pos) : offset) +
                                    pending->length);
}

/* False if it does not concern the target. With a registered file, only its end will tell. */
static __always_inline bool place_submission(struct pending_call *pending, struct scratch *scratch,
                                             const struct task_struct *task,
                                             const struct submission *entry)
{
    __u8 reach = reach_of(entry->opcode);
    pending->flags = entry->op_flags;
    pending->length = entry->length;
    if (reach == BY_FILE && entry->flags & ENTRY_HAS_FIXED_FILE)
        return true;
    if (reach == BY_FILE) {
        const struct file *file = target_file(task, entry->descriptor);
        if (file)
            place_by_file(pending, file);
        return file;
    }
    const char *path = (const char *)(reach == BY_PATH ? entry->address : entry->offset);
    place_of_folder(&pending->place, task, entry->descriptor);
    bpf_probe_read_user_str(pending->given, sizeof(pending->given), path);
    pending->placed = mount_of_path(task, pending->place, pending->given, &scratch->route);
    return pending->placed;
}

static __always_inline void report_submission(const struct task_struct *task,
                                              const struct call_event *call,
                                              const struct submission *entry)
{
    struct detail_scratch *scratch =
        begin_detail(SCRATCH_SUBMISSION, call->event.thread, call->event.start, DETAIL_IO_URING);
    if (!scratch)
        return;
    __u64 name_bytes = 0;
    __builtin_memcpy(scratch->detail.peeked, entry, sizeof(*entry));
    if (reach_of(entry->opcode) == BY_FILE && !(entry->flags & ENTRY_HAS_FIXED_FILE))
        learn_facts(scratch->detail.files, target_file(task, entry->descriptor));
    if (entry->opcode == OPENAT2)
        bpf_probe_read_user(&scratch->detail.peeked_more, sizeof(__u64),
                            (const void *)entry->offset);
    if (call->op == OP_SYMLINK || call->op == OP_SETXATTR || call->op == OP_GETXATTR)
        name_bytes = add_other_text(scratch, entry->address);
    if (call->op == OP_RENAME || call->op == OP_LINK)
        name_bytes = add_other_path(scratch, task, (int)entry->length,
                                    add_other_text(scratch, entry->offset));
    emit_detail(scratch, name_bytes);
}

static __always_inline void submitted(const struct io_kiocb *request, __u64 key)
{
    struct task_struct *task = current_task();
    struct scratch *scratch = scratch_for(SCRATCH_SUBMISSION);
    struct submission entry;
    if (!scratch || !is_counting() || !reach_of(BPF_CORE_READ(request, opcode)) ||
        !is_application(task))
        return;
    if (!read_submission(request, &entry)) {
        count_loss();
        return;
    }
    enum op op = op_of_submission(&entry);
    struct pending_call *pending = begin_pending(scratch, task, op, entry.offset);
    if (!is_chosen_op(op) || !place_submission(pending, scratch, task, &entry))
        return;
    if (!(entry.flags & ENTRY_SKIPS_SUCCESS)) {
        pending->request = request;
        keep_pending(key, pending);
        report_submission(task, &pending->call, &entry);
    } else if (pending->placed) { /* no completion will show */
        count_loss();
    }
}

static __always_inline void completed(__u64 key, __s32 result)
{
    struct pending_call *pending = bpf_map_lookup_elem(&pending_calls, &key);
    if (!pending)
        return;
    const struct io_kiocb *request = pending->request;
    if (!pending->placed && mount_of_file(BPF_CORE_READ(request, file)))
        place_by_file(pending, BPF_CORE_READ(request, file));
    finish_pending(key, pending, result, SCRATCH_COMPLETION);
}

SEC("raw_tp/io_uring_submit_req")
int uring_call_begins(struct bpf_raw_tracepoint_args *context)
{
    submitted((const void *)context->args[0], context->args[0]);
    return 0;
}

SEC("raw_tp/io_uring_submit_sqe")
int uring_call_begins_before_6_3(struct bpf_raw_tracepoint_args *context)
{
    submitted((const void *)context->args[0], context->args[0]);
    return 0;
}

SEC("raw_tp/io_uring_complete")
int uring_call_ends(struct bpf_raw_tracepoint_args *context)
{
    const struct io_kiocb *request = (const void *)context->args[1];
    completed((__u64)request, BPF_CORE_READ(request, cqe.res));
    return 0;
}

/*
 * Before Linux 5.18, a completion names only the ring and the application's own tag. Of two calls
 * that are under way with the same tag, one is lost.
 */
static __always_inline __u64 key_of_tag(__u64 ring, __u64 user_data)
{
    return stir(stir(ring, 0), user_data);
}

SEC("raw_tp/io_uring_submit_sqe")
int uring_call_begins_before_6_0(struct bpf_raw_tracepoint_args *context)
{
    const struct io_kiocb *request = (const void *)context->args[1];
    __u64 key = bpf_core_field_exists(request->cqe)
                    ? (__u64)request
                    : key_of_tag(context->args[0], user_data_of(request));
    if (bpf_map_delete_elem(&pending_calls, &key) == 0)
        count_loss();
    submitted(request, key);
    return 0;
}

SEC("raw_tp/io_uring_complete")
int uring_call_ends_before_5_18(struct bpf_raw_tracepoint_args *context)
{
    completed(key_of_tag(context->args[0], context->args[1]), (__s32)context->args[2]);
    return 0;
}
