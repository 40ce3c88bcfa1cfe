/*
 * The threads that serve requests.
 *
 * Waking a thread costs more than most requests do. So the worker that has just replied becomes
 * the receiver: it polls the device for a moment, and the others sleep where the kernel does not
 * wake them. When it takes a request that may block, it first puts them on call. When a request
 * blocks that was not expected to, a supervisor does so within two ticks.
 */
#pragma once

#include "layer/core.h"

struct pool;

int pool_start(struct layer *layer);

/* Readable once every worker has ended, which they do when the connection has. */
int pool_ended_fd(const struct pool *pool);

/* The worker is about to reply, and so will soon be free. */
void pool_replying(struct worker *worker);

void pool_free(struct pool *pool);
