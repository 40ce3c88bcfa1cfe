/*
 * Serves the live mounts to Prometheus. The main thread owns the server, and starts and stops it.
 * Requests are answered on a thread of the server's own.
 */
#pragma once

#include "base/error.h"
#include "output/metrics_feed.h"

/* A visit copies some numbers, and waits for nothing. */
struct mount_visitor {
    void (*visit)(void *context, struct metrics_feed *mount);
    void *context;
};

/*
 * For each scrape, `visit_each` is called on the server's thread. It visits the feed of each mount
 * that there is at the time, while it holds the lock of that mount's run.
 */
struct live_mounts {
    void (*visit_each)(void *context, struct mount_visitor visitor);
    void *context;
};

struct metrics;

/* Takes the port, so that a busy one is known at once. */
int metrics_listen(struct metrics **out, const struct address *address, struct error *error);
void metrics_serve(struct metrics *metrics, struct live_mounts source);
void metrics_stop(struct metrics **metrics); /* which may hold NULL, and does afterwards */
