/* fsprism compare: compares recordings with the first. */
#include "cli/commands.h"
#include "cli/output.h"

#include "base/text.h"
#include "base/when.h"
#include "review/review.h"

/* Windows of one recording are told apart by their times. */
static char *label_for(const char *path, const study *runs, const struct run *run, bool by_time)
{
    AUTO_FREE char *point = describe_point(runs, run, NULL);
    uint64_t from = run_clock_time(run, run->begin), to = run_clock_time(run, run->profile.end);
    unsigned date = date_unless_same_day(from, clock_read(CLOCK_REALTIME));
    if (by_time)
        return format("%s to %s", show_clock(from, date | zone_unless_same(from, to)).text,
                      show_clock(to, date_unless_same_day(from, to) | CLOCK_WITH_ZONE).text);
    return point[0] ? format("%s (%s)", path, point) : COPY_TEXT(path);
}

static int add_recording(const struct options *options, const char *path,
                         struct review_request *request, study *all, struct error *error)
{
    CLEANUP(review_free) struct review review = {0};
    CLEANUP(texts_free) text_list labels = {0};
    study *runs = &review.runs;
    int result = review_read(&review, path, request, error);
    if (result == 0 && runs->items->among_mounts)
        return fail(error, -EINVAL, "%s has %zu mounts; choose one with --path, as in --path %s",
                    path, runs->count, runs->items->path);
    FOR_EACH (run, *runs) {
        AUTO_FREE char *label =
            label_for(path, runs, run, options->arguments.count == 1 && run->hindsight.windowed);
        *PUSH(labels) = text_as_utf8(label);
    }
    FOR_EACH (label, labels) {
        struct run *run = &runs->items[label - labels.items];
        free(run->label);
        run->label = COPY_TEXT(*label);
        settings_free(&run->point);
        *PUSH(*all) = *run;
        *run = (struct run){0};
    }
    return result;
}

/* Each recording has a window, or one recording has several. */
static int read_all(const struct options *options, study *runs, struct error *error)
{
    const text_list *paths = &options->arguments;
    size_t count =
        paths->count > 1 ? paths->count : MAX(MAX(options->froms.count, options->tos.count), 1);
    AUTO_FREE char *path = chosen_path(options);
    int result = output_check_inputs(options, error);
    for (size_t i = 0; i < count && result == 0; i++) {
        struct review_request request = {
            .choice = {options->trace.filter.ops, options->trace.filter.min_latency, path}};
        result =
            window_of(options, i, count, &request.window, error)
                ?: add_recording(options, paths->items[i % paths->count], &request, runs, error);
    }
    return result;
}

static enum exit_status run_compare(const struct options *options)
{
    CLEANUP(study_free) study runs = {0};
    CLEANUP(output_close) struct output output = {0};
    struct error error;
    int result = read_all(options, &runs, &error);
    if (result == 0 && runs.count < 2)
        result = fail(&error, -EINVAL,
                      "there is only one run; name a second recording, give a second --from and "
                      "--to, or use `fsprism report`");
    if (result < 0 || output_check_runs(options, runs.count, &error) < 0 ||
        output_check_labels(options, runs.count, &error) < 0 ||
        output_open(&output, options, stdout, NULL, &error) < 0)
        return complain(EXIT_USAGE, &error);
    return output_report(&output, options, &runs, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                              : judge_runs(options, &runs);
}

const struct command compare_command = {
    .name = "compare",
    .arguments = "RECORDING...",
    .summary = "Say how much slower or faster each recording or window is.",
    .example = "fsprism compare before.fsprism after.fsprism --fail-if 'slower>10%'",
    .groups = FOR_WINDOWS | FOR_CHOOSING_CALLS | FOR_REPORTS | FOR_JUDGING,
    .least_arguments = 1,
    .most_arguments = MOST_DIRECTORIES,
    .run = run_compare,
};
