/* fsprism report: renders a recording. */
#include "cli/output.h"
#include "record/recording.h"

static enum exit_status run_report(const struct options *options)
{
    const char *path = options->arguments.items[0];
    CLEANUP(run_free) struct run run = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    if (recording_read(path, &run, &error) < 0 ||
        output_open(&output, options, stdout, path, &error) < 0)
        return complain(EXIT_USAGE, &error);
    return output_report(&output, options, &run, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                             : EXIT_DONE;
}

const struct command report_command = {
    .name = "report",
    .arguments = "FILE",
    .summary = "Render a recording, also one that is still being written. Needs no privileges.",
    .example = "fsprism report db.fsprism --format json",
    .groups = FOR_REPORTS,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run_report,
};
