/* fsprism report: renders a recording, or the run so far of a mount. */
#include "cli/output.h"
#include "collect/attach.h"
#include "collect/resplit.h"
#include "record/recording.h"

static int read_runs(const char *path, study *runs, struct error *error)
{
    CLEANUP(target_free) struct target target = {0};
    CLEANUP(attachment_close) struct attachment attachment = {0};
    if (target_find(&target, path, 0, error) < 0 || !is_running_mount(&target))
        return recording_read_study(path, runs, error);
    int result = attach(&attachment, &target, error);
    if (result == 0 && attachment.recording < 0)
        return fail(error, -ESRCH,
                    "%s is measured no more, since its measuring process is gone; report on its "
                    "recording, or run `fsprism trace` on it",
                    path);
    AUTO_FREE char *recording = format("/proc/self/fd/%d", attachment.recording);
    result = result ?: recording_read_study(recording, runs, error);
    FOR_EACH (run, *runs)
        run->events = run->captured = false; /* they are in its own recording alone */
    return result;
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
    return output_check_runs(options, runs->count, error) ?: output_check_labels(options, count_labels(runs), error)
               ?: what_if_check(&wanted->what_if, runs->items, error);
}

static enum exit_status run_report(const struct options *options)
{
    const char *path = options->arguments.items[0];
    CLEANUP(study_free) study runs = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    bool resplits = options->resplit || options->report.explain;
    if (read_runs(path, &runs, &error) < 0 ||
        (resplits && resplit_study(path, &runs, options->report.explain, &error) < 0) ||
        check_runs(options, &runs, &error) < 0 ||
        output_open(&output, options, stdout, path, &error) < 0)
        return complain(EXIT_USAGE, &error);
    return output_report(&output, options, &runs, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                              : judge_runs(options, &runs);
}

const struct command report_command = {
    .name = "report",
    .arguments = "FILE|MOUNTPOINT",
    .summary = "Report on a recording, or on what `fsprism mount` has seen so far.",
    .example = "fsprism report db.fsprism --format json",
    .groups = FOR_REPORTS | FOR_CAPTURES | FOR_PROJECTING | FOR_JUDGING | FOR_CHOOSING,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run_report,
};
