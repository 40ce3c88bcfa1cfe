/*
 * The latest round trips to one host, from echoes and handshakes, or from ACKs. They say how long
 * the network takes at best, how much longer it can take, and whether it was holding packets up at
 * a given moment. Private to this folder, and to the splitter's thread. Zeroed, there are none.
 */
#pragma once

#include "base/util.h"
#include "split/thresholds.h"

struct round_trip_sample {
    uint64_t end, length;
    /*
     * Of the requests that were overdue as this echo left: how many there were, and how many of
     * them it showed to be at their server. network.c casts these votes.
     */
    double votes, votes_for_server;
};

struct round_trips {
    struct round_trip_sample ring[ROUND_TRIP_SAMPLES];
    uint64_t count;
    /* Over the last RECENT_PATH, as of round_trips_sum_up(): */
    uint64_t floor;       /* the shortest; it forgets sooner */
    uint64_t floor_doubt; /* how far the path's own least may lie below that */
    uint64_t spread;      /* from the shortest to the longest */
    uint64_t mean_excess; /* over the shortest */
    uint64_t mean_error;  /* the standard error of that */
};

void round_trips_add(struct round_trips *trips, uint64_t end, uint64_t length);
void round_trips_sum_up(struct round_trips *trips); /* there must be one */

/* By number, from 0. NULL if it is not kept. */
static inline struct round_trip_sample *round_trip_at(struct round_trips *trips, uint64_t number)
{
    bool kept = number < trips->count && trips->count - number <= ROUND_TRIP_SAMPLES;
    return kept ? &trips->ring[number % ROUND_TRIP_SAMPLES] : NULL;
}

/* The number of the first that ended after `time`. */
uint64_t round_trips_after(struct round_trips *trips, uint64_t time);

struct sorted_round_trips {
    size_t count;                      /* 0 if none is within reach */
    uint64_t lengths[NEAREST_SAMPLES]; /* the shortest first */
};

struct sorted_round_trips round_trips_nearest(struct round_trips *trips, uint64_t time,
                                              uint64_t reach);

enum side { SIDE_BEFORE, SIDE_AFTER };

/* The next few fresh ones on that side of `time`, as far as they are known. */
struct sorted_round_trips round_trips_beside(struct round_trips *trips, uint64_t time,
                                             enum side side);
