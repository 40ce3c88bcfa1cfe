/*
 * The command line. The table in option_table.c drives both parsing and help, and fills the
 * engines' own configurations, which `struct options` holds. Nothing outside this folder sees it.
 *
 * main() owns the options. They do not change once they are parsed, and last as long as the
 * process, since threads that are stuck in a filesystem may look at them until then.
 */
#pragma once

#include "agent/watcher.h"
#include "base/exit_status.h"
#include "collect/tracer.h"
#include "output/live.h"
#include "output/report.h"
#include "replay/playback.h"
#include "sweep/config.h"

/* Groups of options, which commands combine. */
enum {
    FOR_REPORTS = 1 << 0,
    FOR_RECORDING = 1 << 1,
    FOR_PROBES = 1 << 2,
    FOR_LAYER = 1 << 3,
    FOR_WORKLOADS = 1 << 4,
    FOR_MOUNT = 1 << 5,
    FOR_WATCHING = 1 << 6,
    FOR_TRACE = 1 << 7,
    FOR_TOP = 1 << 8,
    FOR_METRICS = 1 << 9,
    FOR_PROJECTING = 1 << 10,
    FOR_REPLAY = 1 << 11,
    FOR_SWEEP = 1 << 12,
    FOR_JUDGING = 1 << 13,
    FOR_CHOOSING = 1 << 14,
    FOR_CAPTURES = 1 << 15,
    FOR_AGENT = 1 << 16,
    FOR_RETAINING = 1 << 24,
    FOR_WINDOWS = 1 << 25,
    FOR_CHOOSING_CALLS = 1 << 26,
};

#define MOST_DIRECTORIES 64

struct options {
    text_list arguments;
    char **command; /* what follows "--" for a command that runs one, or NULL */

    struct session_config session;
    struct trace_config trace;
    struct workload_options workload;
    struct harness_config harness;
    struct playback_config playback;
    struct sweep_config sweep;
    struct watcher_config watcher;
    enum { SERVER_FORMAT_TEXT = 1, SERVER_FORMAT_JSON } server_format;

    const struct report_format *format;
    struct report_options report;
    const char *output;
    text_list labels;     /* in UTF-8 */
    text_list froms, tos; /* of windows, as typed */
    condition_list fail_if;
    enum live_view view;
    enum live_order order;
    struct address metrics; /* with no port, none are served */

    bool resplit, dry_run, list, foreground;
    bool of_mount; /* so -o takes the metrics too */
};

struct command {
    const char *name, *arguments, *summary, *example;
    unsigned groups;
    size_t least_arguments, most_arguments;
    enum { NO_COMMAND, MAY_RUN_COMMAND, RUNS_COMMAND } runs_command;
    enum exit_status (*run)(const struct options *options);
};
