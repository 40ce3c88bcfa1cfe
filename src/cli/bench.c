/* fsprism bench: generates load in a fresh subfolder of DIR, and reports. */
#include "mpi/bench.h"

#include "cli/commands.h"
#include "cli/reporter.h"
#include "job/plan.h"
#include "output/plan.h"
#include "sweep/state_dir.h"

static int open_bench(struct bench *bench, const struct options *options,
                      const struct session_config *session, struct error *error)
{
    return workload_plan(&bench->workload, &options->workload, error)
               ?: harness_open(&bench->harness, &options->harness, session,
                               options->arguments.items[0], error);
}

static int check_plan(const struct bench *bench, const struct options *options, int processes,
                      struct error *error)
{
    if (options->dry_run)
        print_plan(&bench->workload, bench->harness.session.target.path);
    return bench_check_space(bench, processes, error);
}

static enum exit_status run_alone(const struct options *options)
{
    static struct bench bench;
    struct reporter reporter = {options, stdout};
    struct error error;
    int result = open_bench(&bench, options, &options->session, &error)
                     ?: reporter_open(&reporter, &bench.harness.session, &error);
    result = result ?: check_plan(&bench, options, 1, &error);
    if (result == 0 && !options->dry_run)
        result = bench_prepare(&bench, &error);
    enum exit_status status = result < 0 ? complain(EXIT_USAGE, &error) : EXIT_DONE;
    if (result == 0 && !options->dry_run)
        status = reporter_conclude_load(&reporter, &bench.harness, bench_measure(&bench, &error),
                                        &error);
    reporter_close(&reporter);
    bench_close(&bench);
    return status;
}

static int open_rank(struct mpi_bench *mpi, const struct options *options, struct output *output,
                     struct error *error)
{
    static struct session_config unrecorded;
    const struct session_config *session = &options->session;
    if (options->arguments.count > 1 || session->anonymize)
        return fail(error, -EINVAL,
                    "under MPI there is one DIR and no --anonymize; leave the others out");
    if (session->capture)
        return refuse_capture_of_ranks(error);
    unrecorded = *session;
    unrecorded.record = NULL;
    int result = output_check_labels(options, 1, error)
                     ?: open_bench(&mpi->rank.bench, options, &unrecorded, error);
    if (result < 0 || mpi->rank.world.rank > 0)
        return result;
    result = check_plan(&mpi->rank.bench, options, mpi->rank.world.size, error);
    if (result == 0 && !options->dry_run)
        result = output_open_with_recorder(output, options, error);
    mpi->recorder = output->recorder;
    return result;
}

static enum exit_status measure_ranks(struct mpi_bench *mpi, const struct options *options,
                                      struct output *output)
{
    struct error failure, error;
    int result = mpi_bench_measure(mpi, &failure);
    if (mpi->rank.world.rank > 0)
        return EXIT_DONE;
    if (mpi->runs.count && output_report(output, options, &mpi->runs, &error) < 0)
        return complain(EXIT_FAILED, &error);
    return result < 0 ? complain(EXIT_FAILED, &failure) : judge_runs(options, &mpi->runs);
}

/*
 * Rank 0 speaks for all: if another failed as well, the launcher would end rank 0 too early. The
 * report comes before the tidying, since a launcher that ends a run gives it only a moment.
 */
static enum exit_status run_as_rank(const struct options *options)
{
    static struct mpi_bench mpi;
    struct output output = {0};
    struct error error;
    if (mpi_bench_join(&mpi, &error) < 0)
        return complain(EXIT_USAGE, &error);
    bool speaks = mpi.rank.world.rank == 0;
    int result = mpi_bench_introduce(&mpi, open_rank(&mpi, options, &output, &error), &error);
    if (result == 0 && !options->dry_run)
        result = mpi_bench_prepare(&mpi, &error);
    enum exit_status status = result < 0 && speaks ? complain(EXIT_USAGE, &error) : EXIT_DONE;
    if (result == 0 && !options->dry_run)
        status = measure_ranks(&mpi, options, &output);
    if (!mpi_bench_tidy(&mpi) && speaks)
        status = status ?: EXIT_FAILED;
    output_close(&output);
    mpi_bench_close(&mpi);
    return status;
}

static enum exit_status run_bench(const struct options *options)
{
    if (options->list) {
        print_workloads();
        return EXIT_DONE;
    }
    if (!options->arguments.count) {
        log_line("something is missing; usage: fsprism bench DIR...");
        return EXIT_USAGE;
    }
    if (world_launched_size() > 1)
        return run_as_rank(options);
    state_dir_recover();
    return options->arguments.count > 1 || options->fail_if.count ? run_study(options)
                                                                  : run_alone(options);
}

const struct command bench_command = {
    .name = "bench",
    .arguments = "DIR...",
    .summary = "Generate load in a fresh subfolder of DIR, and say who spent the time.",
    .example = "sudo fsprism bench /mnt/cephfs --job database.fio --samples 5",
    .groups = FOR_WORKLOADS | FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES | FOR_JUDGING,
    .most_arguments = MOST_DIRECTORIES,
    .run = run_bench,
};
