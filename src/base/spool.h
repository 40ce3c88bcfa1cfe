/*
 * Appends to a file without ever waiting for its disk. Bytes wait in memory, and a small process
 * writes them out. A thread would not do: one that is stuck on a frozen filesystem cannot be
 * killed, and keeps its whole process from exiting. The writer outlives its owner until it has
 * written all that it was given. A spool belongs to one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct spool;

/* Takes over `fd` if it succeeds. The writer calls `prepare`, which must not allocate, before its
 * first write. */
int spool_start(struct spool **out, int fd, int (*prepare)(int fd));

/* Fails with the first error that the writer has met, or with -ESRCH if that was killed. */
int spool_add(struct spool *spool, const void *bytes, size_t size);

/*
 * A spool of messages, each of which the writer hands to `take`. If that fails it is tried again
 * every second, until the owner has finished or died. The writer keeps only `fds` open.
 */
struct spool_job {
    int (*take)(void *context, const void *message, size_t size);
    void *context;
    int fds[2];
};

int spool_start_job(struct spool **out, const struct spool_job *job);

/* The message is the head and then the body. It is kept even if the writer was killed. */
int spool_add_message(struct spool *spool, const void *head, size_t head_size, const void *body,
                      size_t size);

/* True if a job's writer was dead. Another starts again with the message that it had. */
bool spool_revive(struct spool *spool);

struct spool_status {
    pid_t writer;
    uint64_t backlog; /* bytes that are not written yet */
    uint64_t stalled; /* for how long, in ns, the disk has taken none of them */
    int error;        /* of the last attempt */
};

/* From any thread. */
struct spool_status spool_status(const struct spool *spool);

/*
 * Waits until the file is written and closed. -EINPROGRESS once it has stalled for `patience`, or
 * has taken six times as long.
 */
int spool_finish(struct spool *spool, uint64_t patience);

void spool_free(struct spool *spool);
