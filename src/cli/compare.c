/* fsprism compare: compares recordings with the first. */
#include "cli/commands.h"
#include "cli/output.h"

#include "base/file.h"
#include "base/text.h"
#include "record/recording.h"

static int add_recording(const struct options *options, const char *path, study *all,
                         struct error *error)
{
    CLEANUP(study_free) study runs = {0};
    CLEANUP(texts_free) text_list labels = {0};
    if (is_same_file(path, options->output))
        return fail(error, -EINVAL,
                    "the report would overwrite the recording %s; give --output another file",
                    path);
    int result = recording_read_study(path, &runs, error);
    for (size_t i = 0; i < runs.count; i++) {
        AUTO_FREE char *point = describe_point(&runs, &runs.items[i], NULL);
        AUTO_FREE char *label = point[0] ? format("%s (%s)", path, point) : COPY_TEXT(path);
        *PUSH(labels) = text_as_utf8(label);
    }
    FOR_EACH (label, labels) {
        struct run *run = &runs.items[label - labels.items];
        free(run->label);
        run->label = COPY_TEXT(*label);
        settings_free(&run->point);
        *PUSH(*all) = *run;
        *run = (struct run){0};
    }
    return result;
}

static enum exit_status run_compare(const struct options *options)
{
    CLEANUP(study_free) study runs = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    int result = 0;
    FOR_EACH (path, options->arguments)
        result = result ?: add_recording(options, *path, &runs, &error);
    if (result == 0 && runs.count < 2)
        result = fail(&error, -EINVAL,
                      "there is only one run; name a second recording, or use `fsprism report`");
    if (result < 0 || output_check_runs(options, runs.count, &error) < 0 ||
        output_check_labels(options, runs.count, &error) < 0 ||
        output_open(&output, options, stdout, NULL, &error) < 0)
        return complain(EXIT_USAGE, &error);
    return output_report(&output, options, &runs, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                              : judge_runs(options, &runs);
}

const struct command compare_command = {
    .name = "compare",
    .arguments = "FILE...",
    .summary = "Say how much slower or faster than the first recording each is.",
    .example = "fsprism compare before.fsprism after.fsprism --fail-if 'slower>10%'",
    .groups = FOR_REPORTS | FOR_JUDGING,
    .least_arguments = 1,
    .most_arguments = MOST_DIRECTORIES,
    .run = run_compare,
};
