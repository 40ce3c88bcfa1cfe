#include "cli/reporter.h"

#include "output/metrics.h"

int reporter_open(struct reporter *reporter, struct session *session, struct error *error)
{
    const struct options *options = reporter->options;
    reporter->session = session;
    int result = output_check_recording(options, error) ?: output_check_labels(options, 1, error)
                     ?: output_open(&reporter->output, options, reporter->usual,
                                    options->session.record, error);
    if (result == 0 && options->metrics.port)
        result = metrics_listen(&reporter->metrics, &options->metrics, error);
    return result;
}

static void lock_run(void *collector)
{
    collector_lock(collector);
}

static void unlock_run(void *collector)
{
    collector_unlock(collector, false);
}

void reporter_serve_metrics(struct reporter *reporter)
{
    const struct session *session = reporter->session;
    if (reporter->metrics)
        metrics_serve(reporter->metrics, (struct growing_run){&session->run, lock_run, unlock_run,
                                                              session->collector});
}

void reporter_stop_metrics(struct reporter *reporter)
{
    metrics_stop(&reporter->metrics);
}

int reporter_report(struct reporter *reporter, struct error *error)
{
    struct session *session = reporter->session;
    return output_report(&reporter->output, reporter->options, &(study){&session->run, 1}, error)
               ?: live_recording_check(&session->recording, error);
}

void reporter_close(struct reporter *reporter)
{
    metrics_stop(&reporter->metrics);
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
