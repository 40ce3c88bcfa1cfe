/*
 * The threads that serve requests: up to 4,096 workers, and one supervisor. Private to this folder.
 *
 * Waking a thread costs more than most requests do, so a caller that sends one request after
 * another should be served by one worker that never sleeps. A worker is in one of three states:
 *
 *   serving    It has a request.
 *   receiving  It polls /dev/fuse for 50 us, if there are several CPUs, and lets any other thread
 *              have its CPU. One worker is "the receiver", as a rule the one that has just replied.
 *   idle       It sleeps in an epoll set. The idle workers are "on call" while /dev/fuse is in
 *              that set, so that the next request wakes one. A receiver takes them off call.
 *
 * The danger is a request that blocks while nobody receives and nobody is on call: all others would
 * wait behind it. So a worker that takes a request that may block first puts the rest on call. When
 * a request blocks that was not expected to, the supervisor does so within two ticks of 2 ms.
 *
 * When requests of several callers queue, another worker is woken, up to one for each CPU. Over a
 * local source those poll too, so that a CPU has a worker at hand whenever its callers have all
 * gone to sleep.
 *
 * A receiver that gives its CPU to a busy program does not get it back for a whole time slice,
 * whereas a thread that is woken does at once. So once that has cost the callers a sixteenth of the
 * time, nobody polls for a while, and the idle workers stay on call.
 *
 * The supervisor also keeps one worker idle at all times. Only it starts workers, because a thread
 * inherits the identity of the one that starts it. A worker ends when the connection does, when 64
 * others are idle, or when its cached groups are stale (cached_groups.h).
 *
 * The layer owns the pool, which has no lock: all that its threads share is atomic. They block
 * every signal, but for SIGRTMIN while they wait for a file lock.
 */
#pragma once

#include "layer/core.h"

struct pool;

/* Returns once the guard and the first worker run. Call pool_free() even if it fails. */
int pool_start(struct layer *layer);

/* Readable once every worker has ended, which they do when the connection has. */
int pool_ended_fd(const struct pool *pool);

/* The worker is about to reply, and so will soon be free. */
void pool_replying(struct worker *worker);

/*
 * Around a wait that only another request may end. False if this is the last worker that there is
 * room for: it must not wait then, and does not call pool_end_wait().
 */
bool pool_begin_wait(struct pool *pool);
void pool_end_wait(struct pool *pool);

/* Waits until the connection is over and every thread has ended. `pool` may be NULL. */
void pool_free(struct pool *pool);
