#include "cli/trace_all.h"

#include "base/child.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "collect/host_tracer.h"
#include "output/metrics.h"

#define LOOK_AT_LOG_MS 250

static void *begin_feed(void *context, const struct run *run)
{
    return metrics_feed_new(run);
}

static void end_feed(void *context, void *feed)
{
    metrics_feed_free(feed);
}

static void visit_feed(void *context, void *feed)
{
    const struct mount_visitor *visitor = context;
    visitor->visit(visitor->context, feed);
}

static void visit_mounts(void *tracer, struct mount_visitor visitor)
{
    host_tracer_visit(tracer, visit_feed, &visitor);
}

static int check_report(const struct options *options, struct error *error)
{
    if (options->labels.count)
        return fail(error, -EINVAL, "with --all, each run has its mount's name; leave out --label");
    if (!options->format->write_study)
        return fail(error, -EINVAL,
                    "--format %s holds one run, and --all has one for each mount; use text, json, "
                    "csv or html",
                    options->format->name);
    return 0;
}

static int follow_command(char **command)
{
    struct child child = child_start(command, NULL);
    while (!child_wait(&child, -1))
        continue;
    return child.status;
}

static int follow_until_told(const struct host_tracer *tracer, const struct slow_log *slow_log)
{
    for (int left; (left = host_tracer_patience(tracer)) && !slow_log_failed(slow_log);) {
        bool looks = slow_log->lines && (left < 0 || left > LOOK_AT_LOG_MS);
        if (wait_for(-1, looks ? LOOK_AT_LOG_MS : left).signal)
            break;
    }
    return EXIT_DONE;
}

static int report(struct reporter *reporter, const study *runs, struct error *error)
{
    if (runs->count)
        return output_report(&reporter->output, reporter->options, runs, error);
    log_line("no network filesystem was mounted meanwhile, so there is no report");
    return 0;
}

static int measure(struct host_tracer *tracer, struct reporter *reporter)
{
    const struct options *options = reporter->options;
    struct slow_log slow_log = {reporter->usual, reporter->output.file,
                                options->format->write_slow_call};
    struct host_listeners listeners = {.conclude = conclude_run,
                                       .tells_of_mounts = reporter_may_talk(reporter)};
    struct error error;
    if (reporter->metrics)
        listeners.mounts = (struct mount_listener){begin_feed, metrics_feed_put, end_feed};
    if (options->trace.lists_slow) {
        slow_log_start(&slow_log, options->trace.slower);
        listeners.slow_log = &slow_log;
    }
    if (host_tracer_begin(tracer, listeners, &error) < 0) {
        slow_log_finish(&slow_log);
        return complain(EXIT_FAILED, &error);
    }
    if (reporter->metrics)
        metrics_serve(reporter->metrics, (struct live_mounts){visit_mounts, tracer});
    reporter_announce_trace(reporter, "every network filesystem");
    int status =
        options->command ? follow_command(options->command) : follow_until_told(tracer, &slow_log);
    reporter_stop_metrics(reporter);
    CLEANUP(study_free) study runs = host_tracer_end(tracer);
    slow_log_finish(&slow_log);
    if ((report(reporter, &runs, &error) ?: host_tracer_check(tracer, &error)) < 0)
        return status ?: (int)complain(EXIT_FAILED, &error);
    return status;
}

enum exit_status trace_all_mounts(struct reporter *reporter)
{
    const struct options *options = reporter->options;
    struct host_tracer *tracer = NULL;
    struct error error;
    int result = check_report(options, &error)
                     ?: host_tracer_open(&tracer, &options->trace, &options->session, &error)
                     ?: reporter_open(reporter, NULL, &error);
    int status = result < 0 ? (int)complain(EXIT_USAGE, &error) : measure(tracer, reporter);
    reporter_close(reporter);
    if (tracer)
        host_tracer_close(tracer);
    return status;
}
