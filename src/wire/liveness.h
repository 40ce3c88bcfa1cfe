/*
 * Tells a server that has parked a request from one that has stopped, by what else it sends
 * meanwhile. TCP's ACKs say nothing, since they come from the kernel of a frozen server too. A
 * connection owns one of these, and uses it on its own thread. Zeroed, it is empty.
 */
#pragma once

#include "base/util.h"
#include "model/span.h"

struct liveness {
    uint64_t heard;    /* the server's last message */
    uint64_t late;     /* the `late` that was given with it */
    uint64_t prompted; /* the first request since then that calls for one, or 0 */
    uint64_t ignored_from, ignored_until; /* the longest recent wait for such a message */
    VECTOR(struct span *) parked; /* borrowed: the requests that may wait for a lock or a chunk */
};

/* Until liveness_forget(), this keeps the request's `silence` and `stopped` up to date. */
void liveness_sent(struct liveness *liveness, struct span *request);
void liveness_forget(struct liveness *liveness, const struct span *request);

/*
 * For every message from the server, and for the end of the connection. `late` is the running total
 * by which the network has held the server's packets up, which is no silence of the server.
 */
void liveness_heard(struct liveness *liveness, uint64_t arrived, uint64_t late);

/* Whether the server sent nothing, although it had been asked, for most of the request's life. */
bool liveness_ignored(const struct liveness *liveness, const struct span *request, uint64_t now);

void liveness_free(struct liveness *liveness);
