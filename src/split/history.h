/*
 * The latest spans of one kind, in order of their ends. The oldest give way. A history belongs to
 * one thread, and zeroed, it is empty. Adding a span may move any entry, and ends every search.
 *
 * Entries are numbered from 1 in that order, and kept in a ring. Those of one thread are also
 * chained from the latest back, so that a search for one thread need not pass all the others.
 */
#pragma once

#include "model/span.h"
#include "split/lag.h"
#include "split/network.h"

struct entry {
    struct span span;
    uint64_t previous;   /* the last entry before it on its thread's chain, or 0 */
    uint64_t charged_to; /* of a request: the number of the last call that waited for it, or 0 */
    struct round_trip_estimate round_trip; /* of a request */
    struct lag lag;                        /* the same */
};

struct history {
    struct entry *entries;
    uint64_t count;
    size_t capacity, kept, latest; /* of the ring; `latest` is where entry `count` is */
    size_t spare;                  /* this and the next are 0, or from history_confine() */
    uint64_t needed_from;
    uint64_t forgotten; /* the latest end of a span that gave way */
    uint64_t visited;   /* how many entries it has looked at or moved */
    uint64_t chains[HISTORY_CHAINS];
};

/* A span that comes late is put in its place, after those that end at the same time. */
/* Returns its entry, which holds until the next is added; or NULL if it is older than all others.
 */
struct entry *history_add(struct history *history, const struct span *span);

/* From now on it makes room only for the spans that end after `time`, or for `spare` of any age. */
void history_confine(struct history *history, uint64_t time, size_t spare);
void history_free(struct history *history);

/* Walks back through the spans that end in (from, to], of all threads or of one. */
struct search {
    struct history *history;
    uint64_t next, from, to;
    uint32_t thread;
    bool by_thread;
};

struct search search_all(struct history *history, uint64_t from, uint64_t to);
struct search search_thread(struct history *history, uint32_t thread, uint64_t from, uint64_t to);
struct entry *search_next(struct search *search);

#define FOR_SPANS(name, start)                                                                     \
    for (struct search name##_search = (start), *name##_once = &name##_search; name##_once;        \
         name##_once = NULL)                                                                       \
        for (struct entry * (name); ((name) = search_next(&name##_search));)
