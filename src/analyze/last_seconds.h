/*
 * Copies of the latest seconds' profiles, for a verdict on what is going on now. One thread uses
 * them at a time.
 */
#pragma once

#include "model/run.h"

/* One second is too little for most causes to show. */
#define KEPT_SECONDS 10

/* Zeroed, it is empty. */
struct last_seconds {
    struct profile seconds[KEPT_SECONDS];
    uint64_t starts[KEPT_SECONDS];
    size_t added;
};

/* `second` is the profile of the time since `start`. */
void last_seconds_add(struct last_seconds *recent, const struct profile *second, uint64_t start);

/* The same, but it keeps only what it takes to name the cause, and not to word the verdict. */
void last_seconds_add_evidence(struct last_seconds *recent, const struct profile *second,
                               uint64_t start);

void last_seconds_free(struct last_seconds *recent); /* it is empty afterwards */

/*
 * The run as if it had lasted only for these seconds, of which there must be one. The caller frees
 * its profile. All else is borrowed from `run`.
 */
struct run run_lately(const struct run *run, const struct last_seconds *recent);

/* The time in their calls, and in those that are still blocked. There must be a second. */
uint64_t last_seconds_waiting(const struct last_seconds *recent);
