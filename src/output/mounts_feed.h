/*
 * What `top --all` shows: a row for each mount, the worst first, and that one's usual view. All of
 * these are for the collector's listener, which has them under one lock. The snapshots go to a
 * screen feed, which is borrowed.
 */
#pragma once

#include "output/screen_feed.h"

/* The owner fills in the first. */
struct mounts_feed {
    struct screen_feed *screen;
    VECTOR(struct shown_mount *) mounts;
    uint64_t seconds;
};

/*
 * The context is the feed, but for mounts_feed_put() it is what joining gave, as is `gone`. It
 * borrows the run until the mount has left.
 */
void *mounts_feed_join(void *context, const struct run *run);
void mounts_feed_put(void *context, const struct profile *second);
void mounts_feed_leave(void *context, void *gone);

/* Once every mount has had its second. */
void mounts_feed_show(void *context);

void mounts_feed_free(struct mounts_feed *feed); /* once all have left */
