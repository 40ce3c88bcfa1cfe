/*
 * A finder looks at a run, and adds what it sees to the findings. A new one is a file in this
 * folder and a row in FINDERS below. It only reads the run and keeps no state, since `top` calls it
 * each second on the collector's thread.
 */
#pragma once

#include "analyze/figures.h"
#include "analyze/finding.h"
#include "base/clock.h"

#include <inttypes.h>

#define ENOUGH_SAMPLES 10

struct examination {
    const struct run *run;
    const struct op_stats *total;
    bool compared; /* the run is shown beside others */
    findings list;
    uint64_t waited; /* by all calls, also those that have not returned */
    struct symptoms symptoms;
};

/* These take over `text`, and copy `advice`. The id is a constant, and JSON readers rely on it. */
static inline void warn(struct examination *exam, const char *id, char *text, const char *advice)
{
    *PUSH(exam->list) = (struct finding){id, text, COPY_TEXT(advice), true};
}

static inline void note(struct examination *exam, const char *id, char *text, const char *advice)
{
    *PUSH(exam->list) = (struct finding){id, text, COPY_TEXT(advice), false};
}

static inline struct label percent(double share)
{
    return show_percent(share, 1);
}

/* The share of the time that a cause took, or 0 if that was too little to advise on. */
static inline double notable_share(const struct examination *exam, enum cause cause)
{
    const struct split *split = &exam->total->split;
    return is_trivial(exam->run, split->ns[cause]) ? 0 : share_of_cause(split, cause);
}

/* The phase for which `share` is largest, if that reaches `least`. */
static inline const struct phase *worst_phase(const struct run *run,
                                              double (*share)(const struct run *run, size_t phase),
                                              double *least)
{
    const struct phase *worst = NULL;
    for (size_t phase = 0; phase < run->phases.count; phase++)
        if (share(run, phase) >= *least) {
            *least = share(run, phase);
            worst = &run->phases.items[phase];
        }
    return worst;
}

/* Whether `unseen-traffic` speaks for the time that no request explains. */
bool misses_traffic(const struct run *run);

/* Each row X(name) is the function find_name() in name.c. Findings are shown in this order. */
// clang-format off
#define FINDERS(X) \
    X(incomplete) \
    X(still_waiting) \
    X(probes_missing) \
    X(lost_events) \
    X(sampled) \
    X(agent_failed) \
    X(slow_client) \
    X(replay_flaws) \
    X(already_blocked) \
    X(network_or_server) \
    X(unseen_traffic) \
    X(unexplained) \
    X(layer_differs) \
    X(layer_cache) \
    X(direct_io_cached) \
    X(reads_cached) \
    X(writes_cached) \
    X(generator_bound) \
    X(pace_missed) \
    X(cost_deferred) \
    X(estimated) \
    X(job) \
    X(layer_in_comparison)
// clang-format on

#define DECLARE_FINDER(name) void find_##name(struct examination *exam);
FINDERS(DECLARE_FINDER)
