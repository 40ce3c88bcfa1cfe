/* fsprism report: renders a recording, or the run so far of a mount. */
#include "cli/attach.h"
#include "cli/output.h"
#include "record/recording.h"

static int read_run(const char *path, struct run *run, struct error *error)
{
    CLEANUP(target_free) struct target target = {0};
    CLEANUP(attachment_close) struct attachment attachment = {0};
    if (target_find(&target, path, 0, error) < 0 || !is_running_mount(&target))
        return recording_read(path, run, error);
    int result = attach(&attachment, &target, error);
    AUTO_FREE char *recording = format("/proc/self/fd/%d", attachment.recording);
    result = result ?: recording_read(recording, run, error);
    run->events = false; /* they are in its own recording alone */
    return result;
}

static enum exit_status run_report(const struct options *options)
{
    const char *path = options->arguments.items[0];
    CLEANUP(run_free) struct run run = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    if (read_run(path, &run, &error) < 0 ||
        what_if_check(&options->report.what_if, &run, &error) < 0 ||
        output_open(&output, options, stdout, path, &error) < 0)
        return complain(EXIT_USAGE, &error);
    return output_report(&output, options, &run, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                             : EXIT_DONE;
}

const struct command report_command = {
    .name = "report",
    .arguments = "FILE|MOUNTPOINT",
    .summary = "Render a recording, also a live one, or what a running mount has seen so far.",
    .example = "fsprism report db.fsprism --format json",
    .groups = FOR_REPORTS | FOR_PROJECTING,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run_report,
};
