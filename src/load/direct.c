/* The O_DIRECT phases, on one large file for each thread, and the synchronous engine. */
#include "load/runner.h"

#include "base/random.h"

#include <fcntl.h>
#include <sys/stat.h>

bool next_offset(struct runner *runner, struct transfers *transfers, uint64_t *offset)
{
    if (transfers->issued == transfers->limit || (transfers->issued && !should_go_on(runner)))
        return false;
    uint64_t block = transfers->random ? random_below(&runner->random, transfers->blocks)
                                       : transfers->issued % transfers->blocks;
    *offset = block * runner->phase->block_size;
    transfers->issued++;
    count_step(runner);
    return true;
}

int transfer_with_sync(struct runner *runner, struct transfers *transfers)
{
    uint64_t size = runner->phase->block_size, offset;
    bool writing = transfers->op == OP_WRITE;
    int result = 0;
    while (result == 0 && next_offset(runner, transfers, &offset)) {
        if (writing)
            refresh_block(runner, runner->buffer, size);
        long moved = TIMED(runner, transfers->op,
                           writing ? pwrite(transfers->fd, runner->buffer, size, (off_t)offset)
                                   : pread(transfers->fd, runner->buffer, size, (off_t)offset));
        result = check_transfer(runner, transfers->op, moved, size);
    }
    return result;
}

static int transfer(struct runner *runner, struct transfers *transfers)
{
    if (runner->phase->engine == ENGINE_SYNC)
        return transfer_with_sync(runner, transfers);
    struct statx about;
    if (statx(transfers->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &about) == 0)
        runner->span.call.inode = about.stx_ino;
    runner->span.call.asynchronous = true;
    int result = transfer_with_io_uring(runner, transfers);
    runner->span.call.asynchronous = false;
    return result;
}

int run_direct(struct runner *runner)
{
    const struct workload_phase *phase = runner->phase;
    bool creating = phase->action == ACTION_SEQUENTIAL_WRITE;
    bool writing = creating || phase->action == ACTION_RANDOM_WRITE;
    /* Later phases keep to what the first had time to write, so they never read a hole. */
    uint64_t blocks = (creating ? phase->file_size : runner->large_size) / phase->block_size;
    int flags =
        O_DIRECT | O_CLOEXEC | (writing ? O_WRONLY : O_RDONLY) | (creating ? O_CREAT | O_EXCL : 0);
    SET_TEXT(runner->name, "direct");
    runner->span.call.direct = true;
    runner->total = phase->repeats ? 0 : blocks;
    struct transfers transfers = {
        .fd = (int)TIMED(runner, creating ? OP_CREATE : OP_OPEN,
                         openat(runner->folder, runner->name, flags, 0600)),
        .op = writing ? OP_WRITE : OP_READ,
        .random = phase->action == ACTION_RANDOM_WRITE || phase->action == ACTION_RANDOM_READ,
        .blocks = blocks,
        .limit = phase->repeats ? UINT64_MAX : blocks,
    };
    if (transfers.fd < 0)
        return transfers.fd;
    int result = transfer(runner, &transfers);
    if (creating)
        runner->large_size = MIN(transfers.issued, blocks) * phase->block_size;
    if (writing && result == 0 && !*runner->cancelled)
        result = (int)TIMED(runner, OP_FSYNC, fsync(transfers.fd));
    int closed = (int)TIMED(runner, OP_CLOSE, close(transfers.fd));
    return result ?: closed;
}
