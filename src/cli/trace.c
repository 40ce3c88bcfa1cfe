/* fsprism trace: watches a filesystem as it is mounted, with nothing remounted or restarted. */
#include "base/child.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/trace_all.h"

static int follow_command(struct tracer *tracer, char **command)
{
    struct child child = child_start(command, NULL);
    for (bool tracing = true; !child_wait(&child, tracing ? tracer_patience(tracer) : -1);)
        tracing = tracing && tracer_goes_on(tracer);
    return child.status;
}

static int follow_until_told(struct tracer *tracer)
{
    while (tracer_goes_on(tracer) && !slow_log_failed(&tracer->session.slow_log) &&
           !wait_for(-1, tracer_patience(tracer)).signal)
        continue;
    return EXIT_DONE;
}

static int measure(struct tracer *tracer, struct reporter *reporter)
{
    struct session *session = &tracer->session;
    const struct options *options = reporter->options;
    struct error error;
    session->slow_log = (struct slow_log){reporter->usual, reporter->output.file,
                                          options->format->write_slow_call, &session->run};
    if (options->trace.lists_slow)
        session->parts.slow = slow_log_start(&session->slow_log, options->trace.slower);
    if (tracer_begin(tracer, &error) < 0) {
        slow_log_finish(&session->slow_log);
        return complain(EXIT_FAILED, &error);
    }
    reporter_serve_metrics(reporter);
    reporter_announce_trace(reporter, session->run.path);
    int status =
        options->command ? follow_command(tracer, options->command) : follow_until_told(tracer);
    reporter_stop_metrics(reporter);
    tracer_end(tracer);
    if (reporter_report(reporter, &error) < 0)
        return status ?: (int)complain(EXIT_FAILED, &error);
    return status;
}

static enum exit_status run_trace(const struct options *options)
{
    struct tracer tracer = {0};
    struct reporter reporter = {options, options->command ? stderr : stdout};
    struct error error;
    if (options->command && options->trace.duration) {
        log_line("a trace with a COMMAND lasts as long as that does; leave out --duration");
        return EXIT_USAGE;
    }
    if (options->trace.all)
        return trace_all_mounts(&reporter);
    int result = tracer_open(&tracer, &options->trace, &options->session,
                             options->arguments.items[0], &error)
                     ?: reporter_open(&reporter, &tracer.session, &error);
    int status = result < 0 ? (int)complain(EXIT_USAGE, &error) : measure(&tracer, &reporter);
    reporter_close(&reporter);
    tracer_close(&tracer);
    return status;
}

const struct command trace_command = {
    .name = "trace",
    .arguments = "DIR|--all [-- COMMAND...]",
    .summary = "Watch DIR's filesystem as it is, and say why it is slow.",
    .example = "sudo fsprism trace /mnt/cephfs --duration 30s --slower 10ms",
    .groups = FOR_WATCHING | FOR_TRACE | FOR_METRICS | FOR_RETAINING | FOR_RECORDING | FOR_REPORTS |
              FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = 1,
    .runs_command = MAY_RUN_COMMAND,
    .run = run_trace,
};
