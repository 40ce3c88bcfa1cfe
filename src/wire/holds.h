/*
 * Recognises a request that the client had to keep back. Nothing is on the wire while it does, so
 * the evidence is in how the request leaves at last. The wire owns this state, and only its thread
 * uses it. Zeroed, it is empty.
 */
#pragma once

#include "wire/decoder.h"

/* What a mount's connections have shown of the cluster's maps. */
struct maps {
    uint64_t arrived; /* the last that may have been one: a monitor's traffic is often encrypted */
    struct {
        uint32_t epoch;    /* the highest that a request has had */
        bool skipped;      /* no request had the epoch just before that */
        uint64_t released; /* when the first such request left, if that was just after a map */
        uint64_t first;    /* when the first request with any epoch left */
    } of[ROLE_COUNT];
};

/* Of one connection. Each is 0 if it was not seen. */
struct connection_times {
    uint64_t opened;  /* its first SYN */
    uint64_t backoff; /* the last message about one */
};

/* How long a request that leaves at `time` has waited for its new connection; or 0. */
uint64_t time_greeting(struct connection_times connection, uint64_t time);

/* Is told of each request as it leaves, in order. */
enum hold_reason why_held(struct maps *maps, struct connection_times connection,
                          const struct meaning *request, uint64_t time);
