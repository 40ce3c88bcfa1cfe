/*
 * Lists slow calls as they happen, for --slower. The collector's thread only queues each line, and
 * a thread of the log's own writes it. So a reader that stops reading costs lines of this log, and
 * nothing of the report. The main thread starts and finishes it, and the stream stays the caller's.
 */
#pragma once

#include "model/run.h"
#include "split/splitter.h"

#include <stdio.h>

typedef void call_printer(FILE *out, const struct run *run, const struct slow_call *call);

/* Zeroed, it lists nothing. The caller fills in all but `lines`. */
struct slow_log {
    FILE *stream;
    FILE *report; /* where the report will go, which must come after the last line */
    call_printer *print;
    const struct run *run;
    struct line_queue *lines;
};

/* Returns the listener for the collector. */
struct slow_call_listener slow_log_start(struct slow_log *slow_log, uint64_t slower);

/* Lists the calls of another run in a log that is started. `copy` needs no finishing. */
struct slow_call_listener slow_log_share(struct slow_log *copy, const struct slow_log *started,
                                         const struct run *run, uint64_t slower);

/* True once the stream takes no more, as when its reader has left. */
bool slow_log_failed(const struct slow_log *slow_log);

/*
 * Once the collector has stopped. Logs how many calls were left out. It waits for a blocked reader
 * only if that is also the reader of the report.
 */
void slow_log_finish(struct slow_log *slow_log);
