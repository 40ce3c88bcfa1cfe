#include "cli/reporter.h"

#include "output/metrics.h"
#include "review/look_back.h"

int reporter_open(struct reporter *reporter, struct session *session, struct error *error)
{
    const struct options *options = reporter->options;
    reporter->session = session;
    int result = output_check_recording(options, error) ?: output_check_labels(options, 1, error)
                     ?: output_open(&reporter->output, options, reporter->usual,
                                    options->session.record, error);
    if (result == 0 && options->metrics.port)
        result = metrics_listen(&reporter->metrics, &options->metrics, error);
    if (reporter->metrics && session) {
        session->parts.each_second.tell = metrics_feed_put;
        session->parts.each_second.context = reporter->feed = metrics_feed_new(&session->run);
    }
    return result;
}

static void visit_mount(void *context, struct mount_visitor visitor)
{
    struct reporter *reporter = context;
    collector_lock(reporter->session->collector);
    visitor.visit(visitor.context, reporter->feed);
    collector_unlock(reporter->session->collector, false);
}

void reporter_serve_metrics(struct reporter *reporter)
{
    if (reporter->metrics)
        metrics_serve(reporter->metrics, (struct live_mounts){visit_mount, reporter});
}

bool reporter_may_talk(const struct reporter *reporter)
{
    return reporter->output.file != stderr || equal(reporter->options->format->name, "text");
}

void reporter_announce_trace(const struct reporter *reporter, const char *what)
{
    const struct options *options = reporter->options;
    if (!reporter_may_talk(reporter))
        return;
    if (options->command)
        log_line("tracing %s until the command ends", what);
    else if (options->trace.duration)
        log_line("tracing %s for %s; Ctrl-C stops it sooner", what,
                 show_duration((double)options->trace.duration).text);
    else
        log_line("tracing %s; Ctrl-C stops it and prints the report", what);
}

void reporter_stop_metrics(struct reporter *reporter)
{
    metrics_stop(&reporter->metrics);
}

void conclude_run(struct run *run, const struct archive *archive)
{
    if (archive)
        look_back(run, archive);
    count_unreturned_in_intervals(&run->profile, 0);
}

int reporter_report(struct reporter *reporter, struct error *error)
{
    struct session *session = reporter->session;
    conclude_run(&session->run, session->parts.archive);
    return output_report(&reporter->output, reporter->options, &(study){&session->run, 1}, error)
               ?: live_recording_check(&session->recording, error);
}

void reporter_close(struct reporter *reporter)
{
    metrics_stop(&reporter->metrics);
    metrics_feed_free(reporter->feed);
    output_close(&reporter->output);
}

const struct reporter_calls reporter_calls = {
    reporter_open, reporter_serve_metrics, reporter_stop_metrics, reporter_report, reporter_close};

enum exit_status reporter_conclude_load(struct reporter *reporter, struct harness *harness,
                                        int result, struct error *error)
{
    struct error report_error;
    int reported = harness->session.collector ? reporter_report(reporter, &report_error) : 0;
    bool tidy = harness_finish_tidying(harness);
    if (reported < 0)
        return complain(EXIT_FAILED, &report_error);
    if (result == -EINTR && tidy)
        error_describe(error,
                       "interrupted; the test files are %s, and the report covers what was done",
                       harness->workdir.kept || harness->workdir.left ? "kept" : "removed");
    if (result < 0)
        return complain(EXIT_FAILED, error);
    return tidy ? EXIT_DONE : EXIT_FAILED;
}
