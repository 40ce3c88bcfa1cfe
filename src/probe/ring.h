/*
 * Empties the kernel's ring buffers (bpf/rings.bpf.h). The kernel leaves calls out and then drops
 * events as one fills up, and whoever works on
 * them may be held up by /proc, a lock or a long split. So a thread that does nothing else copies
 * the events to a queue in memory whenever a ring is filling up. It does no I/O, and its one lock
 * is held only for copying.
 *
 * All of these functions are for one thread at a time: the one that works on the events.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_RINGS 17

struct ring_source {
    int fd;
    size_t bytes;
    uint8_t *sampling_shift; /* set to 0 whenever the ring has been emptied; or NULL */
    bool owned;              /* ring_stop() is to close it */
};

struct event_ring;

/* If no thread can be started, events are copied only when they are taken. */
struct event_ring *ring_start(const struct ring_source *sources, size_t count);
void ring_stop(struct event_ring *ring);

/* Readable when many events are waiting. */
int ring_fd(const struct event_ring *ring);

/* Hands over all events that the kernel has sent so far, with each ring's in their order. */
void ring_take(struct event_ring *ring,
               void (*handle)(void *context, const void *event, size_t size), void *context);
