/*
 * Says of each second, as it ends, whether it was much worse than usual. This only decides what a
 * flight recorder keeps in detail, so it errs towards yes; incidents are found later, by reports.
 * Zeroed, it knows nothing yet. It belongs to one thread.
 */
#pragma once

#include "model/timeline.h"

struct usual {
    double latency[OP_COUNT]; /* for a unit of a timeline's work; or 0 */
    double slowest[OP_COUNT]; /* of a second's calls */
    unsigned bad_seconds;     /* on end */
    double excess;            /* in those */
    uint64_t slow_calls_count_from;
};

/* One bad second is a blip, unless a call stalled in it. */
enum grade { GRADE_USUAL, GRADE_BLIP, GRADE_SPELL };

enum grade usual_grade(struct usual *usual, const struct profile *second);
