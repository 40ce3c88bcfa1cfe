/*
 * Hands a snapshot of each second from the collector's thread to the thread that shows it. It owns
 * the latest one only, so a terminal that blocks costs snapshots and never holds the collector up.
 */
#pragma once

#include "output/live.h"

#include <pthread.h>

struct screen_feed {
    const struct run *run;
    pthread_mutex_t lock;
    struct moment latest;       /* not taken yet, unless it is empty */
    struct last_seconds recent; /* the collector's thread alone uses this and the next */
    uint64_t last_end;
};

/* The collector's listener for each second, with the feed as its context. */
void screen_feed_put(void *context, const struct profile *second);

/* For a moment that was made elsewhere. It takes that over. */
void screen_feed_show(struct screen_feed *feed, struct moment moment);

/* Replaces `moment` with a newer one. False if there is none. */
bool screen_feed_take(struct screen_feed *feed, struct moment *moment);

void screen_feed_free(struct screen_feed *feed); /* once the collector has ended */
