/*
 * What the metrics keep of one live mount besides its run. Whoever owns the run makes a feed before
 * the first second ends, and only if metrics are served. The collector's thread puts each second
 * in, and the server's thread reads; the feed has a lock of its own for that.
 */
#pragma once

#include "output/mount_series.h"

struct metrics_feed;

struct metrics_feed *metrics_feed_new(const struct run *run); /* which it borrows */

/* The collector's listener for each second, idle ones too, with the feed as its context. */
void metrics_feed_put(void *context, const struct profile *second);

/* Under the lock of the run's owner. */
struct mount_series metrics_feed_read(struct metrics_feed *feed);

/* Once it can be neither fed nor visited. It may be NULL. */
void metrics_feed_free(struct metrics_feed *feed);

/* For a run that has ended. The cause is its verdict. */
struct mount_series metrics_of_whole_run(const struct run *run);
