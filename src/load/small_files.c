/* The small-file phases: one step for each file. */
#include "load/runner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static int transfer_and_close(struct runner *runner, long opened, enum op op)
{
    if (opened < 0)
        return (int)opened;
    int fd = (int)opened, result = 0;
    for (uint64_t left = runner->phase->file_size; left && result == 0;) {
        uint64_t size = MIN(left, runner->phase->block_size);
        if (op == OP_WRITE)
            refresh_block(runner, runner->buffer, size);
        long moved = TIMED(runner, op,
                           op == OP_WRITE ? write(fd, runner->buffer, size)
                                          : read(fd, runner->buffer, size));
        result = check_transfer(runner, op, moved, size);
        left = *runner->cancelled ? 0 : left - size;
    }
    int closed = (int)TIMED(runner, OP_CLOSE, close(fd));
    return result ?: closed;
}

static int visit_file(struct runner *runner)
{
    int folder = runner->folder;
    const char *name = runner->name;
    struct stat attributes;
    switch (runner->phase->action) {
    case ACTION_CREATE:
        return transfer_and_close(
            runner,
            TIMED(runner, OP_CREATE,
                  openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)),
            OP_WRITE);
    case ACTION_STAT:
        return (int)TIMED(runner, OP_STAT, fstatat(folder, name, &attributes, 0));
    case ACTION_CHMOD:
        return (int)TIMED(runner, OP_CHMOD, fchmodat(folder, name, 0640, 0));
    case ACTION_READ:
        return transfer_and_close(
            runner, TIMED(runner, OP_OPEN, openat(folder, name, O_RDONLY | O_CLOEXEC)), OP_READ);
    default:
        return (int)TIMED(runner, OP_DELETE, unlinkat(folder, name, 0));
    }
}

int run_small_files(struct runner *runner)
{
    bool creating = runner->phase->action == ACTION_CREATE;
    uint64_t count = creating ? runner->phase->files : runner->small_files;
    runner->total = count;
    int result = 0;
    while (runner->files < count && result == 0 && (!runner->files || should_go_on(runner))) {
        snprintf(runner->name, sizeof(runner->name), "f%07" PRIu64, runner->files);
        result = visit_file(runner);
        runner->files += result == 0;
        count_step(runner);
    }
    if (creating)
        runner->small_files = runner->files;
    return result;
}
