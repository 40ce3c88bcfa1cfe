/*
 * Times libaio's calls. No tracepoint marks their completion, but the kernel frees its record of
 * one right afterwards. An application that is faster than that is seen to reap it instead.
 */
#pragma once

#include "pending.bpf.h"

#include <linux/aio_abi.h>

#ifdef BEFORE_5_17
#define MAX_BATCH 1024
#else
#define MAX_BATCH 65536
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kioctx_table {
    void *table[1];
};

struct io_event___kernel {
    __u64 obj;
    __s64 res;
};

struct aio_kiocb {
    void *ki_ctx;
    struct io_event___kernel ki_res;
    struct {
        struct {
            int counter;
        } refs;
    } ki_refcnt;
};
#pragma clang attribute pop

bool aio_in_use = false, aio_watched = false; /* user space answers the first with the second */
__u64 aio_cache = 0; /* the slab cache of those records, once it is known */

/*
 * An application can reap a call and use its control block again before the kernel has freed the
 * record. So each use has a key of its own among the pending calls, and the records are counted.
 */
struct block_use {
    __u64 call; /* the latest */
    __s64 records;
    __u64 fulfilled; /* the latest call that was asked for just what a freed record had done */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, struct block_use);
} block_uses SEC(".maps");

struct batch {
    __u64 context;    /* the kernel's: forked processes use the same addresses */
    const char *list; /* of control blocks, or of events */
};

static __always_inline __u64 context_of(const struct task_struct *task, const struct pt_regs *regs)
{
    __u32 index = 0; /* the first word of the context's ring */
    __u64 context = 0;
    const char *table = (const char *)BPF_CORE_READ(task, mm, ioctx_table);
    bpf_probe_read_user(&index, sizeof(index), (const void *)syscall_argument(regs, 0));
    bpf_probe_read_kernel(&context, sizeof(context),
                          table + OFFSET_OF(struct kioctx_table, table) + index * sizeof(void *));
    return context;
}

/* Stirred one at a time: two contexts can differ in the same bits as two of their blocks do. */
static __always_inline __u64 key_of_block(__u64 context, __u64 control_block)
{
    return stir(stir(context, 0), control_block);
}

static __always_inline __u64 control_block_at(const struct batch *batch, __u32 index)
{
    __u64 address = 0;
    bpf_probe_read_user(&address, sizeof(address), batch->list + index * sizeof(address));
    return address;
}

static __always_inline enum op op_of_command(__u16 command)
{
    if (command == IOCB_CMD_PREAD || command == IOCB_CMD_PREADV)
        return OP_READ;
    if (command == IOCB_CMD_PWRITE || command == IOCB_CMD_PWRITEV)
        return OP_WRITE;
    return command == IOCB_CMD_FSYNC || command == IOCB_CMD_FDSYNC ? OP_FSYNC : OP_NONE;
}

static __always_inline struct block_use *find_use(__u64 context, __u64 control_block)
{
    return bpf_map_lookup_elem(&block_uses, &(__u64){key_of_block(context, control_block)});
}

static __always_inline struct block_use *make_use(__u64 context, __u64 control_block)
{
    __u64 key = key_of_block(context, control_block);
    struct block_use *use = bpf_map_lookup_elem(&block_uses, &key);
    if (use)
        return use;
    bpf_map_update_elem(&block_uses, &key, &(struct block_use){.call = key}, BPF_NOEXIST);
    return bpf_map_lookup_elem(&block_uses, &key);
}

/* True if no other record of the block is left. One may be older than the count. */
static __always_inline bool drop_record(struct block_use *use)
{
    return use->records <= 0 || fetch_and_add(&use->records, -1) <= 1;
}

/* The call before was reaped without a system call, and is taken to have done all it was asked. */
static __always_inline void finish_unseen(__u64 key)
{
    struct pending_call *pending = bpf_map_lookup_elem(&pending_calls, &key);
    if (pending) {
        pending->call.estimated = true;
        finish_pending(key, pending, pending->call.result, SCRATCH_ENTRY);
    }
}

static long submit_one(__u32 index, struct batch *batch)
{
    const struct task_struct *task = current_task();
    struct scratch *scratch = scratch_for(SCRATCH_ENTRY);
    __u64 address = control_block_at(batch, index);
    if (!scratch)
        return 1;
    struct iocb *block = (void *)scratch->control_block;
    _Static_assert(sizeof(*block) == sizeof(scratch->control_block), "its size is ABI");
    if (bpf_probe_read_user(block, sizeof(*block), (const void *)address))
        return 1;
    enum op op = op_of_command(block->aio_lio_opcode);
    const struct file *file = target_file(task, block->aio_fildes);
    if (op == OP_NONE || !file || !is_chosen_op(op))
        return 0;
    struct block_use *use = make_use(batch->context, address);
    if (!use) {
        count_loss();
        return 0;
    }
    finish_unseen(use->call);
    struct pending_call *pending = begin_pending(scratch, task, op, block->aio_offset);
    place_pending(pending, file);
    pending->call.estimated = !aio_watched || fetch_and_add(&use->records, 1) > 0;
    if (block->aio_lio_opcode == IOCB_CMD_PREAD || block->aio_lio_opcode == IOCB_CMD_PWRITE)
        pending->call.result = (__s64)block->aio_nbytes;
    check_asynchronous_call(file, op, block->aio_rw_flags, block->aio_offset + block->aio_nbytes);
    keep_pending(++use->call, pending);
    struct detail_scratch *more = begin_detail(SCRATCH_ENTRY, pending->call.event.thread,
                                               pending->call.event.start, DETAIL_LIBAIO);
    if (more) {
        __builtin_memcpy(more->detail.peeked, block, sizeof(*block));
        learn_facts(more->detail.files, file);
        emit_detail(more, 0);
    }
    if (!aio_in_use)
        aio_in_use = true;
    return 0;
}

#ifdef BEFORE_5_17
#define BATCH_STEP(step)                                                                           \
    static __always_inline long step##_of(__u32 index, __u64 context, __u64 list, __u64 c,         \
                                          __u64 d)                                                 \
    {                                                                                              \
        return step(index, &(struct batch){context, (const char *)list});                          \
    }                                                                                              \
    DEFINE_LOOP(step##_loop, step##_of, __u64, MAX_BATCH)
#define REPEAT_FOR(batch, count, step)                                                             \
    step##_loop((batch).context, (__u64)(batch).list, 0, 0, count)
#else
#define BATCH_STEP(step)
#define REPEAT_FOR(batch, count, step)                                                             \
    REPEAT((count) < MAX_BATCH ? (count) : MAX_BATCH, step, &(batch))
#endif

BATCH_STEP(submit_one)

static __always_inline void aio_submitting(const struct task_struct *task,
                                           const struct pt_regs *regs)
{
    if (!settings.follow_aio)
        return;
    struct batch batch = {context_of(task, regs), (const char *)syscall_argument(regs, 2)};
    __u64 count = syscall_argument(regs, 1);
    if (count > MAX_BATCH)
        count_loss();
    REPEAT_FOR(batch, count, submit_one);
}

static long withdraw_one(__u32 index, struct batch *batch)
{
    __u64 address = control_block_at(batch, index);
    struct block_use *use = find_use(batch->context, address);
    if (use && bpf_map_delete_elem(&pending_calls, &use->call) == 0)
        drop_record(use);
    return !address;
}

static long reap_one(__u32 index, struct batch *batch)
{
    struct io_event event;
    if (bpf_probe_read_user(&event, sizeof(event), batch->list + index * sizeof(event)))
        return 1;
    const struct block_use *use = find_use(batch->context, event.obj);
    __u64 key = use ? use->call : 0;
    const struct pending_call *pending = bpf_map_lookup_elem(&pending_calls, &key);
    if (pending)
        finish_pending(key, pending, event.res, SCRATCH_EXIT);
    return 0;
}

BATCH_STEP(withdraw_one)
BATCH_STEP(reap_one)

static __always_inline void aio_returning(const struct task_struct *task,
                                          const struct pt_regs *regs, __u8 class, long result)
{
    if (!settings.follow_aio || !aio_in_use)
        return;
    __u64 done = result > 0 ? result : 0, asked = syscall_argument(regs, 1);
    if (class == SYSCALL_AIO_REAP) {
        struct batch events = {context_of(task, regs), (const char *)syscall_argument(regs, 3)};
        REPEAT_FOR(events, done, reap_one);
    } else if (done < asked) {
        struct batch refused = {context_of(task, regs),
                                (const char *)syscall_argument(regs, 2) + done * sizeof(__u64)};
        REPEAT_FOR(refused, asked - done, withdraw_one);
    }
}

SEC("raw_tp/kmem_cache_free")
int aio_record_freed(struct bpf_raw_tracepoint_args *context)
{
    __u64 cache = 0;
    if (settings.free_names_cache)
        cache = *(volatile __u64 *)&context->args[2];
    if (!aio_in_use || (aio_cache && aio_cache != cache))
        return 0;
    const struct aio_kiocb *record = (const void *)context->args[1];
    struct block_use *use =
        find_use((__u64)BPF_CORE_READ(record, ki_ctx), BPF_CORE_READ(record, ki_res.obj));
    /* A record that is still referred to belongs to a submission that failed. */
    if (!use || BPF_CORE_READ(record, ki_refcnt.refs.counter))
        return 0;
    if (!aio_cache)
        aio_cache = cache;
    __u64 key = *(volatile __u64 *)&use->call; /* before the count lets a next call look alone */
    const struct pending_call *pending = bpf_map_lookup_elem(&pending_calls, &key);
    long result = BPF_CORE_READ(record, ki_res.res);
    if (pending && result == pending->call.result)
        use->fulfilled = key;
    if (!drop_record(use) || !(pending = bpf_map_lookup_elem(&pending_calls, &key)))
        return 0;
    if (!pending->call.estimated)
        finish_pending(key, pending, result, SCRATCH_AIO);
    else if (use->fulfilled == key) /* of two records, the earlier call's can be freed last */
        finish_pending(key, pending, pending->call.result, SCRATCH_AIO);
    return 0;
}
