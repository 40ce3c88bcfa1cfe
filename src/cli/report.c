/* fsprism report: renders a recording, or the run so far of a mount. */
#include "cli/output.h"
#include "collect/attach.h"
#include "record/recording.h"
#include "review/fleet.h"

#define MOST_HOSTS 100000

static int read_live_mount(const char *path, struct target *target, struct review *review,
                           struct error *error)
{
    CLEANUP(attachment_close) struct attachment attachment = {0};
    int result = attach(&attachment, target, error);
    if (result == 0 && attachment.recording < 0)
        return fail(error, -ESRCH,
                    "%s is measured no more, since its measuring process is gone; report on its "
                    "recording, or run `fsprism trace` on it",
                    path);
    AUTO_FREE char *recording = format("/proc/self/fd/%d", attachment.recording);
    result = result ?: recording_read_study(recording, &review->runs, error);
    FOR_EACH (run, review->runs)
        run->events = run->captured = false; /* they are in its own recording alone */
    return result;
}

static int read_runs(const struct options *options, struct review_request *request,
                     struct review *review, struct error *error)
{
    const char *path = options->arguments.items[0];
    CLEANUP(target_free) struct target target = {0};
    if (options->arguments.count > 1)
        return fleet_read(&review->runs, &options->arguments, request, error);
    if (target_find(&target, path, 0, error) < 0 || !is_running_mount(&target))
        return review_read(review, path, request, error);
    if (request->resplit || request->explain)
        return refuse_resplit(path, error);
    if (wishes_window(&request->window) || chooses_some(&request->choice))
        return fail(error, -EINVAL,
                    "a running mount keeps only its totals; report on its --record for a window "
                    "or a choice of calls");
    return read_live_mount(path, &target, review, error);
}

static int check_runs(const struct options *options, const study *runs, struct error *error)
{
    const struct report_options *wanted = &options->report;
    if (wanted->explain && !options->format->explains)
        return fail(error, -EINVAL, "--format %s cannot show --explain; use --format json or text",
                    options->format->name);
    if (what_if_is_set(&wanted->what_if) &&
        (runs->count > 1 || is_sweep(runs) || !options->format->projects))
        return fail(error, -EINVAL,
                    "--what-if projects one run, as text or JSON; record one DIR by itself, and "
                    "use one of those formats");
    if (wanted->needs.count && !is_sweep(runs))
        return fail(
            error, -EINVAL,
            "--need chooses among the settings of a sweep, and this is none; use --fail-if");
    return output_check_study(options, runs, error) ?: output_check_labels(options, count_labels(runs), error)
               ?: what_if_check(&wanted->what_if, runs->items, error);
}

static enum exit_status run_report(const struct options *options)
{
    const struct trace_filter *filter = &options->trace.filter;
    AUTO_FREE char *path = chosen_path(options);
    struct review_request request = {.choice = {filter->ops, filter->min_latency, path},
                                     options->resplit,
                                     options->report.explain};
    CLEANUP(review_free) struct review review = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    if (window_of(options, 0, 1, &request.window, &error) < 0 ||
        output_check_inputs(options, &error) < 0 ||
        read_runs(options, &request, &review, &error) < 0 ||
        check_runs(options, &review.runs, &error) < 0 ||
        output_open(&output, options, stdout, NULL, &error) < 0)
        return complain(EXIT_USAGE, &error);
    const struct run *first = review.runs.items;
    if (review.calls.files.count && (first->events || first->segment || options->resplit))
        output.operations = chosen_operations(&review.calls);
    return output_report(&output, options, &review.runs, &error) < 0
               ? complain(EXIT_FAILED, &error)
               : judge_runs(options, &review.runs);
}

const struct command report_command = {
    .name = "report",
    .arguments = "RECORDING...|MOUNTPOINT",
    .summary = "Report on a recording, a window of it, or those of several hosts.",
    .example = "fsprism report /var/log/fsprism/all --from 03:00 --to 03:10",
    .groups = FOR_WINDOWS | FOR_CHOOSING_CALLS | FOR_REPORTS | FOR_CAPTURES | FOR_PROJECTING |
              FOR_JUDGING | FOR_CHOOSING,
    .least_arguments = 1,
    .most_arguments = MOST_HOSTS,
    .run = run_report,
};
