/*
 * Chooses which of many servers, stages or workloads get series of their own: those that calls have
 * lately waited for most. A listed one gives way only to one that is far worse, so equals do not
 * take turns. Each entry has room for its owner's counters, which go on while it is not listed.
 *
 * A roster owns its entries, and one thread uses it at a time.
 */
#pragma once

#include "base/util.h"

#include <uthash.h>

struct roster_entry {
    char *name;
    double weight;  /* nanoseconds of waiting, which count less as they age */
    uint64_t fresh; /* since the last review */
    bool listed;
    UT_hash_handle hh;
    _Alignas(uint64_t) char counters[];
};

struct roster {
    size_t size, places, most_known; /* the owner sets these three */
    struct roster_entry *first;
    size_t listed;
    uint64_t reviewed;
};

#define ROSTER(type, places, most_known) ((struct roster){sizeof(type), places, most_known})

#define FOR_LISTED(entry, roster)                                                                  \
    for (const struct roster_entry *(entry) = (roster)->first; (entry);                            \
         (entry) = (entry)->hh.next)                                                               \
        if ((entry)->listed)

/* Adds to the entry of that name. A new one has zeroed counters, and is not listed yet. */
struct roster_entry *roster_weigh(struct roster *roster, const char *name, uint64_t waited);

/* After each second's weighing. It lists the worst, and beyond `most_known` forgets the least. */
void roster_review(struct roster *roster, uint64_t now);

struct roster_entry *roster_find(const struct roster *roster, const char *name); /* or NULL */
void roster_free(struct roster *roster);
