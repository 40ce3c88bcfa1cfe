/*
 * Puts spans in the order of their ends. They arrive out of order, because they come from many CPUs
 * and sources. A queue belongs to one thread and owns the spans in it. Zeroed, it is empty.
 */
#pragma once

#include "base/util.h"
#include "model/span.h"

typedef VECTOR(struct span) span_list;

/* Spans are large, so they stay where they are and these are sorted. */
struct sort_key {
    uint64_t end;
    uint32_t place; /* of its span */
    bool is_call;
};

struct reorder_queue {
    span_list spans; /* in order of arrival, with some that have been released */
    VECTOR(struct sort_key) keys, room;
    size_t released, ordered; /* the first so many keys; the rest came since the last release */
};

void reorder_add(struct reorder_queue *queue, const struct span *span);

static inline size_t reorder_count(const struct reorder_queue *queue)
{
    return queue->spans.count - queue->released;
}

/* Hands over the spans that ended by `time`. One that came too late goes with the next release. */
void reorder_release(struct reorder_queue *queue, uint64_t time, const struct span_sink *to);

/* These give back the memory of a burst that is over, and are true if there was any. */
bool reorder_shrink(struct reorder_queue *queue);
bool span_list_shrink(span_list *list);

/* These also free what the spans own. */
void reorder_free(struct reorder_queue *queue);
void span_discard(const struct span *span);
