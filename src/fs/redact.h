/*
 * Redacting a message's head for a capture. A filesystem lists the fields that may stay, and every
 * other byte becomes zero, so that what nobody thought of is hidden. A list lives on the stack of
 * whichever thread redacts.
 */
#pragma once

#include "base/util.h"
#include "shared/packet.h"

struct allow_list {
    uint8_t mask[HEAD_MAX];
};

/* The field may lie partly or wholly beyond the head. */
static inline void allow(struct allow_list *list, uint64_t at, size_t size)
{
    if (at < HEAD_MAX)
        memset(list->mask + at, UINT8_MAX, MIN(size, HEAD_MAX - at));
}

/* A flight recorder does this to every message, so the loop is one that compilers vectorise. */
static inline void redact_all_but(struct message *restrict message,
                                  const struct allow_list *restrict list)
{
    size_t kept = MIN(message->kept, HEAD_MAX);
    for (size_t i = 0; i < HEAD_MAX; i++)
        message->head[i] &= list->mask[i];
    memset(message->head + kept, 0, HEAD_MAX - kept);
}
