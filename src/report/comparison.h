/* One run against another: how much slower, how surely, and in which part. */
#pragma once

#include "model/run.h"

/* What an interval is made from. The calls of one run do not show how much runs vary. */
enum basis { BASIS_NONE, BASIS_CALLS, BASIS_SAMPLES };

struct contrast {
    const struct phase *phase; /* the second run's; NULL for all together */
    enum op op;                /* or OP_NONE for the whole phase */
    double ratio;              /* of time: above 1, the second is slower */
    double low, high;          /* with 95% confidence */
    enum basis basis;
    enum part part; /* with the largest share of the gap in latency */
    double share;

    double gaps[PART_COUNT];  /* as shares of the slower one's latency */
    double variance, freedom; /* of the ratio's logarithm */
};

struct comparison {
    struct contrast overall; /* the geometric mean; its ratio is 0 if nothing can be compared */
    VECTOR(struct contrast) rows;
};

struct comparison compare_runs(const struct run *first, const struct run *second);
void comparison_free(struct comparison *comparison);

static inline bool is_within_noise(const struct contrast *contrast)
{
    return contrast->basis && contrast->low <= 1 && contrast->high >= 1;
}

/* The phase of `run` that stands for one of `other`'s, or SIZE_MAX. */
size_t matching_phase(const struct run *run, const struct run *other, size_t phase);

/* The caller frees these. */
char *describe_gap(const struct contrast *contrast);
char *describe_comparison(const struct run *first, const struct run *second,
                          const struct contrast *overall);

const char *label_of(const struct run *run);
