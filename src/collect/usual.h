/*
 * Says of each second, as it ends, whether it was much worse than usual. This only decides what a
 * flight recorder keeps in detail, so it errs towards yes; incidents are found later, by reports.
 * Zeroed, it knows nothing yet. It belongs to one thread.
 */
#pragma once

#include "model/timeline.h"

struct usual {
    double latency[OP_COUNT]; /* for a unit of a timeline's work; or 0 */
    double slowest;           /* of a second's calls */
    unsigned bad_seconds;     /* on end */
};

bool usual_is_exceeded(struct usual *usual, const struct profile *second);
