/*
 * The latest records of one kind. They are numbered from 1, and the oldest give way. Records with
 * the same key are chained from the latest back. The memory is touched only as it fills. One thread
 * uses it, and a pointer to a record holds until that gives way.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct recent {
    size_t size, capacity; /* of a record, and in records; the owner sets these two */
    uint64_t count;
    char *slots;
    uint64_t *chains;
};

#define RECENT(type, most) ((struct recent){.size = sizeof(type), .capacity = (most)})

void *recent_add(struct recent *recent, uint64_t key); /* zeroed; its number is `count` */

/* These give NULL if there is no such record, or none any more. */
void *recent_at(const struct recent *recent, uint64_t number);
void *recent_next_to_go(const struct recent *recent); /* the one that recent_add() would replace */
void *recent_latest(const struct recent *recent, uint64_t key);
void *recent_earlier(const struct recent *recent, const void *record);

#define FOR_RECENT(type, name, recent, key)                                                        \
    for (__typeof__(type) *(name) = recent_latest(recent, key); (name);                            \
         (name) = recent_earlier(recent, name))

void recent_free(struct recent *recent);
