/* The io_uring engine. A call is timed from its submission to its completion. */
#include "load/runner.h"

#include <liburing.h>

struct slot {
    char *block;
    uint64_t offset, start;
};

struct queue {
    struct io_uring ring;
    struct slot **free;
    unsigned depth, free_count;
};

static void fill(struct runner *runner, struct transfers *transfers, struct queue *queue)
{
    unsigned size = (unsigned)runner->phase->block_size, before = queue->free_count;
    uint64_t offset;
    while (queue->free_count && next_offset(runner, transfers, &offset)) {
        struct slot *slot = queue->free[--queue->free_count];
        struct io_uring_sqe *entry = io_uring_get_sqe(&queue->ring);
        slot->offset = offset;
        if (transfers->op == OP_WRITE) {
            refresh_block(runner, slot->block, size);
            io_uring_prep_write(entry, transfers->fd, slot->block, size, offset);
        } else {
            io_uring_prep_read(entry, transfers->fd, slot->block, size, offset);
        }
        io_uring_sqe_set_data(entry, slot);
    }
    uint64_t now = clock_now();
    for (unsigned i = queue->free_count; i < before; i++)
        queue->free[i]->start = now;
}

static int reap(struct runner *runner, enum op op, struct queue *queue)
{
    struct io_uring_cqe *completion;
    int result = 0;
    while (io_uring_peek_cqe(&queue->ring, &completion) == 0) {
        struct slot *slot = io_uring_cqe_get_data(completion);
        runner->span.call.offset = slot->offset;
        long moved = finish_call(runner, op, slot->start, completion->res);
        result = check_transfer(runner, op, moved, runner->phase->block_size) ?: result;
        queue->free[queue->free_count++] = slot;
        io_uring_cqe_seen(&queue->ring, completion);
    }
    return result;
}

/* After a failure it issues no more, but waits for what is in flight: that uses our buffers. */
static int drive(struct runner *runner, struct transfers *transfers, struct queue *queue)
{
    for (int result = 0;;) {
        if (result == 0)
            fill(runner, transfers, queue);
        if (queue->free_count == queue->depth)
            return result;
        int submitted = io_uring_submit_and_wait(&queue->ring, 1);
        if (submitted < 0 && submitted != -EINTR && submitted != -EAGAIN && submitted != -EBUSY)
            return fail(&runner->error, submitted, "io_uring failed: %s; try --engine sync",
                        strerror(-submitted));
        result = reap(runner, transfers->op, queue) ?: result;
    }
}

int transfer_with_io_uring(struct runner *runner, struct transfers *transfers)
{
    unsigned depth = runner->phase->depth;
    AUTO_FREE struct slot *slots = must(calloc(depth, sizeof(struct slot)));
    AUTO_FREE struct slot **free_slots = must(calloc(depth, sizeof(struct slot *)));
    struct queue queue = {.free = free_slots, .depth = depth, .free_count = depth};
    for (unsigned i = 0; i < depth; i++) {
        slots[i].block = runner->buffer + i * runner->phase->block_size;
        free_slots[i] = &slots[i];
    }
    int result = io_uring_queue_init(depth, &queue.ring, 0);
    if (result < 0)
        return fail(&runner->error, result,
                    "cannot use io_uring: %s; allow it, or use --engine sync with --threads",
                    strerror(-result));
    result = drive(runner, transfers, &queue);
    io_uring_queue_exit(&queue.ring);
    return result;
}
