/* What the job kinds do to whole files and folders. */
#include "load/runner.h"

#include "base/file.h"
#include "base/units.h"
#include "load/content.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#define LISTING_BYTES (32 * KIB)

int open_timed(struct runner *runner, int flags)
{
    return (int)TIMED(runner, flags & O_CREAT ? OP_CREATE : OP_OPEN,
                      openat(runner->folder, runner->name, flags | O_CLOEXEC | O_NOFOLLOW, 0600));
}

int transfer_whole(struct runner *runner, int fd, enum op op, uint64_t offset,
                   const struct file_work *work)
{
    int result = 0;
    for (uint64_t end = offset + work->size, size; offset < end && result == 0; offset += size) {
        size = MIN(end - offset, work->record);
        if (op == OP_WRITE)
            content_fill(runner->buffer, work->key, offset, size);
        long moved = TIMED(runner, op,
                           op == OP_WRITE ? write(fd, runner->buffer, size)
                                          : read(fd, runner->buffer, size));
        result = check_transfer(runner, op, moved, size);
        if (result == 0 && op == OP_READ && work->verifies)
            result = check_contents(runner, runner->buffer, work->key, offset, size);
        if (offset + size < end && *runner->cancelled)
            result = result ?: -ECANCELED;
    }
    return result;
}

int close_timed(struct runner *runner, int fd, int result)
{
    int closed = (int)TIMED(runner, OP_CLOSE, close(fd));
    return result ?: closed;
}

int make_parents(struct runner *runner)
{
    for (char *slash = runner->name; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdirat(runner->backing, runner->name, 0700) < 0 && errno != EEXIST)
            return fail_on_file(runner, "mkdir", errno);
        *slash = '/';
    }
    add_to(&runner->steps, 1);
    return 0;
}

int drop_cache(struct runner *runner)
{
    AUTO_CLOSE int fd = openat(runner->backing, runner->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_on_file(runner, "open", errno);
    forget_cached(fd);
    add_to(&runner->steps, 1);
    return 0;
}

int list_folder(struct runner *runner, int (*visit)(struct runner *runner, const char *folder,
                                                    const char *name, unsigned type))
{
    AUTO_FREE char *folder = COPY_TEXT(runner->name);
    AUTO_FREE char *listing = must(malloc(LISTING_BYTES));
    int fd = open_timed(runner, O_RDONLY | O_DIRECTORY), result = 0;
    if (fd < 0)
        return fd;
    for (long size = 1; result == 0 && size > 0;) {
        size = TIMED(runner, OP_READDIR, getdents64(fd, listing, LISTING_BYTES));
        result = (int)MIN(size, 0);
        for (long at = 0; result == 0 && at < size;) {
            const struct dirent64 *entry = (const void *)(listing + at);
            at += entry->d_reclen;
            if (!equal(entry->d_name, ".") && !equal(entry->d_name, ".."))
                result = visit(runner, folder, entry->d_name, entry->d_type);
        }
        SET_TEXT(runner->name, folder);
    }
    return close_timed(runner, fd, result);
}
