/* The contents of open files. With kernel passthrough, reads and writes never come here. */
#include "layer/handle.h"

#define SMALLEST_PAGE 4096

/*
 * Holds the descriptor in the mode that this request needs, until end_io(). fcntl() can change
 * O_APPEND and O_DIRECT at any time, and a mapped page must be written in place whatever they are.
 */
static long begin_io(struct handle *handle, int flags)
{
    int mode = flags & (O_APPEND | O_DIRECT);
    pthread_rwlock_rdlock(&handle->mode_lock);
    if (handle->mode == mode)
        return 0;
    pthread_rwlock_unlock(&handle->mode_lock);
    pthread_rwlock_wrlock(&handle->mode_lock);
    long result =
        or_errno(fcntl(handle->fd, F_SETFL, (handle->flags & ~(O_APPEND | O_DIRECT)) | mode));
    if (result == 0)
        handle->mode = mode;
    return result;
}

static void end_io(struct handle *handle)
{
    pthread_rwlock_unlock(&handle->mode_lock);
}

static void note_bytes(const struct handle *handle, off_t offset, size_t size)
{
    self->backing.backing.inode = node_inode(handle->node);
    self->backing.backing.offset = (uint64_t)offset;
    self->backing.backing.size = size;
}

/*
 * A read for the page cache that comes back short is taken for the end of the file, and the rest is
 * zeroed. One that met an error is short too: it ends with a page, and only the next read fails.
 */
static long read_to_scratch(int fd, size_t size, off_t offset, bool for_cache)
{
    for (size_t done = 0;;) {
        long count = or_errno(pread(fd, self->scratch + done, size - done, offset + (off_t)done));
        if (count <= 0)
            return count ?: (long)done;
        done += (size_t)count;
        if (!for_cache || done == size || done % SMALLEST_PAGE)
            return (long)done;
    }
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    struct handle *handle = handle_of(info);
    note_bytes(handle, offset, size);
    long result =
        begin_io(handle, info->flags)
            ?: read_to_scratch(handle->fd, MIN(size, LAYER_MAX_WRITE), offset, !info->lock_owner);
    end_io(handle);
    self->result = result;
    if (result < 0)
        reply_status(request, result);
    else
        fuse_reply_buf(request, self->scratch, (size_t)result);
}

static void reply_written(fuse_req_t request, long result)
{
    self->result = result;
    if (result < 0)
        reply_status(request, result);
    else
        fuse_reply_write(request, (size_t)result);
}

/* `bytes` is aligned for O_DIRECT: see where a worker places its requests. */
static void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *info)
{
    struct handle *handle = handle_of(info);
    note_bytes(handle, offset, size);
    long result = begin_io(handle, info->writepage ? 0 : info->flags)
                      ?: or_errno(pwrite(handle->fd, bytes, size, offset));
    end_io(handle);
    reply_written(request, result);
}

static void on_fsync(fuse_req_t request, fuse_ino_t id, int data_only, struct fuse_file_info *info)
{
    int fd = handle_of(info)->fd;
    reply_status(request, or_errno(data_only ? fdatasync(fd) : fsync(fd)));
}

static void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
    reply_status(request, or_errno(fallocate(handle_of(info)->fd, mode, offset, length)));
}

static void on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
                     struct fuse_file_info *info)
{
    long result = or_errno(lseek(handle_of(info)->fd, offset, whence));
    if (result < 0)
        reply_status(request, result);
    else
        fuse_reply_lseek(request, result);
}

static void on_copy_file_range(fuse_req_t request, fuse_ino_t from_id, off_t from_offset,
                               struct fuse_file_info *from, fuse_ino_t to_id, off_t to_offset,
                               struct fuse_file_info *to, size_t size, int flags)
{
    /* The reply counts bytes in 32 bits. */
    long result =
        begin_io(handle_of(to), handle_of(to)->flags & ~O_APPEND)
            ?: or_errno(copy_file_range(handle_of(from)->fd, &from_offset, handle_of(to)->fd,
                                        &to_offset, MIN(size, 1U << 30), (unsigned)flags));
    end_io(handle_of(to));
    reply_written(request, result);
}

void add_io_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->read = on_read;
    handlers->write = on_write;
    handlers->fsync = on_fsync;
    handlers->fallocate = on_fallocate;
    handlers->lseek = on_lseek;
    handlers->copy_file_range = on_copy_file_range;
}
