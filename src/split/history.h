/*
 * The latest spans of one kind, in order of their ends. The oldest give way. A history belongs to
 * one thread, and zeroed, it is empty. Adding a span may move any entry, and ends every search.
 *
 * Entries are numbered from 1 in that order, and kept in a ring. Those that share a key, such as
 * their thread, are also chained from the latest back. So a search for one call's evidence need not
 * pass that of all the other calls in flight.
 */
#pragma once

#include "model/span.h"
#include "split/lag.h"
#include "split/network.h"

/* history.c says which spans are on each. */
enum chain { CHAIN_THREAD, CHAIN_FILE, CHAIN_ANSWERER, CHAIN_COUNT };

struct entry {
    uint32_t back[CHAIN_COUNT]; /* how far back the next entry on each chain is, or 0 */
    struct span span;
    /* Of a request: */
    uint64_t charged_to;  /* the number of the last call that waited for it, or 0 */
    uint64_t heard_since; /* see heard_since() */
    struct round_trip_estimate round_trip;
    struct lag lag;
};

struct history {
    char *entries;
    size_t entry_size; /* for sleeps and FUSE requests, it ends with their part of the span */
    uint64_t count;
    size_t capacity, kept, latest; /* of the ring; `latest` is where entry `count` is */
    size_t spare;                  /* this and the next are 0, or from history_confine() */
    uint64_t needed_from;
    uint64_t reach; /* it grows beyond HISTORY_SIZE to cover this much time; its owner sets it */
    uint64_t forgotten;           /* the latest end of a span that gave way */
    uint64_t visited;             /* how many entries it has looked at or moved */
    uint64_t *heads[CHAIN_COUNT]; /* by a hash of the key; NULL for a chain that it does not use */
    unsigned head_bits;
};

/*
 * A span that comes late is put in its place, after those that end at the same time. Returns its
 * entry, which holds until the next is added; or NULL if it is older than all others.
 */
struct entry *history_add(struct history *history, const struct span *span);

/* From now on it makes room only for the spans that end after `time`, or for `spare` of any age. */
void history_confine(struct history *history, uint64_t time, size_t spare);
void history_free(struct history *history);

struct key {
    enum chain chain;
    uint64_t value;
};

static inline struct key key_of_thread(uint32_t thread)
{
    return (struct key){CHAIN_THREAD, thread};
}

/* A request that is in the foreground and names its thread has no such key. */
static inline struct key key_of_file(uint64_t inode, bool foreground)
{
    return (struct key){CHAIN_FILE, 2 * inode + foreground};
}

/* Of FUSE requests. */
static inline struct key key_of_handler(uint32_t thread)
{
    return (struct key){CHAIN_ANSWERER, thread};
}

/* Of answered requests. The value is a hash, so others may have it too. */
static inline struct key key_of_answers(const struct request *request)
{
    return (struct key){CHAIN_ANSWERER, request->inode + ((uint64_t)request->server << 44)};
}

#define MOST_KEYS 4

/* Walks back through the spans that end in (from, to]: all, or those with any of a few keys. */
struct search {
    struct history *history;
    uint64_t from, to; /* `to` may be moved back on the way */
    uint32_t key_count, passed;
    uint64_t next[MOST_KEYS];
    struct key keys[MOST_KEYS];
};

struct search search_all(struct history *history, uint64_t from, uint64_t to);
struct search search_key(struct history *history, struct key key, uint64_t from, uint64_t to);
void search_add_key(struct search *search, struct key key); /* to one by key that has not begun */
struct entry *search_next(struct search *search);

static inline struct search search_thread(struct history *history, uint32_t thread, uint64_t from,
                                          uint64_t to)
{
    return search_key(history, key_of_thread(thread), from, to);
}

#define FOR_SPANS(name, start)                                                                     \
    for (struct search name##_search = (start), *name##_once = &name##_search; name##_once;        \
         name##_once = NULL)                                                                       \
        for (struct entry * (name); ((name) = search_next(&name##_search));)
