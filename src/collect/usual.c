#include "collect/usual.h"

#include "base/clock.h"

#define SLOW_CALL (500 * MILLISECOND)
#define TIMES_THE_SLOWEST 3
#define TIMES_THE_LATENCY 3
#define LEAST_EXCESS (200 * MILLISECOND) /* of all calls of the second together */
#define MEMORY 16                        /* in seconds, roughly */
#define NEW_USUAL_AFTER 60               /* bad seconds on end */

static void learn(double *average, double value)
{
    *average = *average > 0 ? *average + (value - *average) / MEMORY : value;
}

/* A program may wait for a file lock all day, by design. */
static bool has_stuck_call(const struct profile *second)
{
    FOR_EACH (call, second->waiting)
        if (call->op != OP_LOCK)
            return true;
    return false;
}

static bool is_worse(const struct usual *usual, const struct timeline *timeline, uint64_t slowest)
{
    double time = 0, expected = 0;
    FOR_EACH (row, timeline->rows)
        if (usual->latency[row->op] > 0) {
            time += (double)row->time;
            expected += usual->latency[row->op] * MAX(row->work, 1);
        }
    return (slowest >= SLOW_CALL && (double)slowest > TIMES_THE_SLOWEST * usual->slowest) ||
           (time > TIMES_THE_LATENCY * expected && time - expected > LEAST_EXCESS);
}

bool usual_is_exceeded(struct usual *usual, const struct profile *second)
{
    CLEANUP(timeline_free) struct timeline timeline = {0};
    timeline_add_second(&timeline, second);
    uint64_t slowest = 0;
    FOR_EACH (row, timeline.rows)
        slowest = MAX(slowest, row->longest);
    bool bad = has_stuck_call(second) || is_worse(usual, &timeline, slowest);
    usual->bad_seconds = bad ? usual->bad_seconds + 1 : 0;
    if (!slowest || (bad && usual->bad_seconds < NEW_USUAL_AFTER))
        return bad;
    learn(&usual->slowest, (double)slowest);
    FOR_EACH (row, timeline.rows)
        if (row->op != OP_NONE && row->work)
            learn(&usual->latency[row->op], (double)row->time / row->work);
    return bad;
}
