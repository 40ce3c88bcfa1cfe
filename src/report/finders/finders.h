/* A finder looks at a run, and adds what it sees to the findings. */
#pragma once

#include "base/units.h"
#include "report/figures.h"
#include "report/findings.h"

#define ENOUGH_SAMPLES 10

struct examination {
    const struct run *run;
    const struct op_stats *total;
    findings list;
};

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

/* In the order in which their findings are shown. */
#define FINDERS(X)                                                                                 \
    X(find_incomplete)                                                                             \
    X(find_still_waiting)                                                                          \
    X(find_missing_probes)                                                                         \
    X(find_lost_events) X(find_stragglers) X(find_replay_flaws) X(find_undivided)                  \
        X(find_unexplained) X(find_layer_cache) X(find_slow_servers) X(find_full_link)             \
            X(find_packet_loss) X(find_busy_client) X(find_round_trips) X(find_cached_direct_io)   \
                X(find_cached_reads) X(find_busy_generator) X(find_missed_pace)                    \
                    X(find_deferred_cost) X(find_estimates) X(find_job_notes)

#define DECLARE_FINDER(name) void name(struct examination *exam);
FINDERS(DECLARE_FINDER)
