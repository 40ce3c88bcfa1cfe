/* fsprism sweep, and `bench` with several DIRs, which is a sweep that varies nothing. */
#include "sweep/sweep.h"

#include "cli/commands.h"
#include "cli/option_table.h"
#include "cli/output.h"
#include "job/plan.h"
#include "output/grid.h"
#include "output/plan.h"
#include "sweep/state_dir.h"

#include <inttypes.h>

static int check_conditions(const condition_list *conditions, const struct workload *workload,
                            size_t runs, struct error *error)
{
    FOR_EACH (condition, *conditions) {
        bool concerned = false;
        FOR_EACH (job, workload->jobs)
            concerned |= job->measured && condition_concerns(condition, job->name);
        if (!concerned)
            return fail(error, -EINVAL,
                        "%s is about no phase of this workload; --dry-run lists them",
                        condition->text);
        if (condition->relative && runs < 2)
            return fail(error, -EINVAL,
                        "%s needs a first run to compare another with; name two DIRs, or use "
                        "`fsprism compare`",
                        condition->text);
    }
    return 0;
}

/* A point's settings are read as `bench` will read them, and must outlive the workload. */
static int plan_workload(const struct options *options, const setting_list *point,
                         struct workload *workload, struct error *error)
{
    struct options own = {.workload = options->workload};
    int result = 0;
    FOR_EACH (setting, *point)
        if (result == 0 && is_bench_option(axis_named(setting->name)))
            result = options_apply(&own, FOR_WORKLOADS, setting->name, setting->value, error);
    texts_free(&own.sweep.bench_flags);
    return result ?: workload_plan(workload, &own.workload, error);
}

static int check_point(struct sweep *sweep, const struct options *options, size_t index,
                       struct error *error)
{
    size_t runs = sweep_cell_count(sweep);
    CLEANUP(settings_free) setting_list point = point_at(&sweep->points, index);
    CLEANUP(workload_free) struct workload workload = {0};
    int result = plan_workload(options, &point, &workload, error);
    result = result ?: check_conditions(&options->fail_if, &workload, runs, error) ?: check_conditions(&options->report.needs, &workload, runs, error);
    if (result == 0 && index == 0 && options->dry_run)
        print_plan(&workload, sweep->directories.items[0]);
    return result ?: sweep_add_workload(sweep, &point, &workload, options->harness.keep, error);
}

static int check_plan(struct sweep *sweep, const struct options *options, struct error *error)
{
    int result = sweep_plan(sweep, &options->sweep, &options->arguments, error)
                     ?: output_check_labels(options, options->arguments.count, error);
    if (result == 0 && options->session.events)
        return fail(error, -EINVAL,
                    "--events keeps the operations of one run; leave it out, or run `fsprism "
                    "bench` on one DIR");
    FOR_EACH (variation, sweep->points.variations)
        if (result == 0 && options->session.capture && variation->axis->kind == AXIS_CLIENTS)
            return refuse_capture_of_ranks(error);
    for (size_t index = 0; result == 0 && index < sweep->points.count; index++)
        if (!point_doublings(&sweep->points, index))
            result = check_point(sweep, options, index, error);
    return result ?: output_check_runs(options, sweep_cell_count(sweep), error);
}

static void print_points(const struct sweep *sweep)
{
    for (size_t index = 0; sweep->points.variations.count && index < sweep->points.count; index++) {
        CLEANUP(run_free) struct run run = {.point = point_at(&sweep->points, index)};
        AUTO_FREE char *settings = describe_point(&(study){0}, &run, NULL);
        print_line(stdout, "%s%s", settings,
                   point_doublings(&sweep->points, index) > IDLE_DOUBLINGS
                       ? ", if the rate still grows"
                       : "");
    }
    print_line(stdout, "Up to %" PRIu64 " runs in all.", sweep->samples * sweep_cell_count(sweep));
}

static enum exit_status measure(struct sweep *sweep, const struct options *options)
{
    CLEANUP(output_close) struct output output = {0};
    struct error error, failure;
    if (output_open_with_recorder(&output, options, &error) < 0 || sweep_prepare(sweep, &error) < 0)
        return complain(EXIT_USAGE, &error);
    int result = sweep_measure(sweep, output.recorder, &failure);
    if (sweep->runs.count && output_report(&output, options, &sweep->runs, &error) < 0)
        return complain(EXIT_FAILED, &error);
    bool resumable = sweep_finish(sweep, result < 0);
    if (result == 0)
        return judge_runs(options, &sweep->runs);
    log_line("%s%s%s", failure.text, sweep->runs.count ? "; the report covers what was done" : "",
             resumable ? ", and the same command goes on from there" : "");
    return EXIT_FAILED;
}

enum exit_status run_study(const struct options *options)
{
    CLEANUP(sweep_close) struct sweep sweep;
    struct error error;
    if (check_plan(&sweep, options, &error) < 0)
        return complain(EXIT_USAGE, &error);
    if (!options->dry_run)
        return measure(&sweep, options);
    print_points(&sweep);
    return EXIT_DONE;
}

static enum exit_status run_sweep(const struct options *options)
{
    state_dir_recover();
    if (options->sweep.variations.count || options->sweep.until_saturated)
        return run_study(options);
    log_line("nothing is varied; give --vary KEY=V1,V2 or --until-saturated");
    return EXIT_USAGE;
}

const struct command sweep_command = {
    .name = "sweep",
    .arguments = "DIR...",
    .summary = "Repeat a workload over settings, and find where more stops helping.",
    .example = "sudo fsprism sweep /mnt/cephfs --phases rand-read --vary depth=1,8,64",
    .groups = FOR_SWEEP | FOR_CHOOSING | FOR_WORKLOADS | FOR_LAYER | FOR_RECORDING | FOR_REPORTS |
              FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = MOST_DIRECTORIES,
    .run = run_sweep,
};
