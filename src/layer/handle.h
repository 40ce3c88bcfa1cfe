/* An open file. */
#pragma once

#include "layer/core.h"

struct handle {
    int fd;
    int flags; /* as it was opened */
    struct node *node;
    struct opened *opened;
    pthread_rwlock_t mode_lock; /* taken for writing to change `mode` */
    int mode;                   /* O_APPEND and O_DIRECT, as the backing descriptor has them now */
    /* Under opened->lock: */
    bool flocked;
    bool closing; /* it has been closed once, with locks that last until it is released */
};

static inline struct handle *handle_of(const struct fuse_file_info *info)
{
    return (struct handle *)info->fh;
}

/* locks.c: a close drops the closer's POSIX locks, and the last close the file's own. */
void locks_flush(struct handle *handle, uint64_t id);
void locks_release(struct handle *handle);
