/*
 * What becomes of one session's results: the metrics while it runs, and the report at its end. The
 * reporter owns the output and the metrics server, and is for the main thread of the process that
 * holds the session. It is closed before that session is.
 */
#pragma once

#include "cli/output.h"
#include "collect/measuring_process.h"

/* The command fills in the first two. */
struct reporter {
    const struct options *options;
    FILE *usual; /* where the report goes without --output */
    struct session *session;
    struct output output;
    struct metrics *metrics;
    struct metrics_feed *feed;
};

/* These follow in this order, as struct reporter_calls describes. --all has no session. */
int reporter_open(struct reporter *reporter, struct session *session, struct error *error);
void reporter_serve_metrics(struct reporter *reporter);
void reporter_stop_metrics(struct reporter *reporter);
int reporter_report(struct reporter *reporter, struct error *error); /* and checks the recording */
void reporter_close(struct reporter *reporter);

/* False if a program may be reading the report from standard error. */
bool reporter_may_talk(const struct reporter *reporter);
void reporter_announce_trace(const struct reporter *reporter, const char *what);

/* What a live run needs before it is reported. `archive` may be NULL. For any thread. */
void conclude_run(struct run *run, const struct archive *archive);

/* The same five, for a measuring process. */
extern const struct reporter_calls reporter_calls;

/* After harness_measure(), which gave `result` and `error`: reports, and tells what went wrong. */
enum exit_status reporter_conclude_load(struct reporter *reporter, struct harness *harness,
                                        int result, struct error *error);
