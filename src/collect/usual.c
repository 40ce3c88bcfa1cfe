#include "collect/usual.h"

#include "base/clock.h"

#define SLOW_CALL (500 * MILLISECOND)
#define STALLED_CALL SECOND
#define TIMES_THE_SLOWEST 3
#define TIMES_THE_LATENCY 2.5
#define TIMES_THE_LATENCY_STILL 1.5      /* after a bad second */
#define LEAST_EXCESS (200 * MILLISECOND) /* of all calls of the second together */
#define LEAST_EXCESS_OF_SPELL (700 * MILLISECOND)
#define MEMORY 16          /* in seconds, roughly */
#define NEW_USUAL_AFTER 60 /* bad seconds on end */
#define OLD_NEWS_AFTER (240 * SECOND)
/* Slow calls that recur must not use up the room for the evidence of a real stall. */
#define SLOW_CALL_COUNTS_EVERY (3600 * SECOND)

/* A program may wait for a file lock all day, by design. */
static bool has_stuck_call(const struct profile *second)
{
    FOR_EACH (call, second->waiting)
        if (call->op != OP_LOCK && call->length < OLD_NEWS_AFTER)
            return true;
    return false;
}

/* Of the calls that took far longer than the slowest of their kind usually do. */
static uint64_t longest_outlier(const struct usual *usual, const struct timeline *timeline)
{
    uint64_t longest = 0;
    FOR_EACH (row, timeline->rows)
        if ((double)row->longest > TIMES_THE_SLOWEST * usual->slowest[row->op])
            longest = MAX(longest, row->longest);
    return longest;
}

/* How much longer the calls took than usual, if that is much; or else 0. */
static double excess_of(const struct usual *usual, const struct timeline *timeline)
{
    double time = 0, expected = 0;
    FOR_EACH (row, timeline->rows)
        if (usual->latency[row->op] > 0) {
            time += (double)row->time;
            expected += usual->latency[row->op] * MAX(row->work, 1);
        }
    double times = usual->bad_seconds ? TIMES_THE_LATENCY_STILL : TIMES_THE_LATENCY;
    return time > times * expected && time - expected > LEAST_EXCESS ? time - expected : 0;
}

static void learn(double *average, double value)
{
    *average = *average > 0 ? *average + (value - *average) / MEMORY : value;
}

static void learn_second(struct usual *usual, const struct timeline *timeline)
{
    FOR_EACH (row, timeline->rows)
        if (row->op != OP_NONE) {
            learn(&usual->slowest[row->op], (double)row->longest);
            if (row->work)
                learn(&usual->latency[row->op], (double)row->time / row->work);
        }
}

enum grade usual_grade(struct usual *usual, const struct profile *second)
{
    CLEANUP(timeline_free) struct timeline timeline = {0};
    timeline_add_second(&timeline, second);
    uint64_t outlier = longest_outlier(usual, &timeline);
    double excess = excess_of(usual, &timeline);
    bool stalled = outlier >= STALLED_CALL || has_stuck_call(second);
    bool bad = stalled || outlier >= SLOW_CALL || excess > 0;
    usual->bad_seconds = bad ? usual->bad_seconds + 1 : 0;
    usual->excess = bad ? usual->excess + excess : 0;
    if (!bad || usual->bad_seconds >= NEW_USUAL_AFTER)
        learn_second(usual, &timeline);
    if (!stalled && (outlier < SLOW_CALL || second->end < usual->slow_calls_count_from) &&
        (usual->bad_seconds < 2 || usual->excess < LEAST_EXCESS_OF_SPELL))
        return bad ? GRADE_BLIP : GRADE_USUAL;
    usual->slow_calls_count_from = second->end + SLOW_CALL_COUNTS_EVERY;
    return GRADE_SPELL;
}
