/* fsprism bench: generates load in a fresh subfolder of DIR, and reports. */
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/signals.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "load/load.h"
#include "report/grid.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#define PROGRESS_EVERY_MS 100
#define PATIENCE (3 * SECOND) /* with calls that are under way at Ctrl-C */

struct bench {
    struct session session;
    struct workload workload;
    char *folder;
    struct load *load;
    uint64_t interrupted;
};

static void print_plan(const struct workload *workload, const char *path)
{
    print_line(stdout, "%s: %u thread%s, needing up to %s", path, workload->threads,
               workload->threads == 1 ? "" : "s", show_size((double)workload_space(workload)).text);
    struct grid grid = grid_begin("<PHASE FILES FILE-SIZE BLOCK DEPTH <TIME");
    FOR_EACH (phase, workload->phases) {
        grid_row(&grid);
        grid_cell(&grid, "%s%s", phase->name, phase->measured ? "" : " (not measured)");
        grid_cell(&grid, "%" PRIu64, phase->files * workload->threads);
        grid_cell(&grid, "%s", show_size((double)phase->file_size).text);
        grid_cell(&grid, "%s", show_size((double)phase->block_size).text);
        grid_cell(&grid, "%u", MAX(phase->depth, 1));
        if (phase->time_limit)
            grid_cell(&grid, "%s%s", phase->repeats ? "" : "at most ",
                      show_duration((double)phase->time_limit).text);
    }
    grid_end(&grid, stdout);
}

static int check_space(const struct workload *workload, const char *path, struct error *error)
{
    struct statvfs space;
    uint64_t needed = workload_space(workload);
    if (statvfs(path, &space) < 0)
        return fail(error, -errno, "cannot examine %s: %m; check that its filesystem is working",
                    path);
    if (space.f_flag & ST_RDONLY)
        return fail(
            error, -EROFS,
            "%s is on a read-only filesystem; remount it read-write, or name another directory",
            path);
    /* Some filesystems do not know their size. */
    if (space.f_blocks && space.f_bavail * space.f_frsize < needed)
        return fail(error, -ENOSPC,
                    "not enough space in %s: %s is free and the workload needs %s; free some, or "
                    "lower --files, --file-size or --threads",
                    path, show_size((double)(space.f_bavail * space.f_frsize)).text,
                    show_size((double)needed).text);
    return 0;
}

static int make_folder(struct bench *bench, struct error *error)
{
    const char *path = bench->session.target.path;
    bench->folder = format("%s/fsprism-XXXXXX", equal(path, "/") ? "" : path);
    if (mkdtemp(bench->folder))
        return 0;
    bool full = errno == ENOSPC || errno == EDQUOT;
    return fail(error, -errno, "cannot make a folder in %s: %m; %s", path,
                full ? "free some space there" : "name a directory that you may write to");
}

static int mount_layer(struct bench *bench, bool private, struct error *error)
{
    struct session *session = &bench->session;
    int result = session_mount(session, bench->folder, bench->folder, !private, error);
    if (result == 0 || session->options->via == VIA_LAYER)
        return result;
    session_do_without_layer(session, error);
    return 0;
}

/* False if the threads are stuck and the user has run out of patience. */
static bool await_phase(struct bench *bench, const struct workload_phase *phase)
{
    for (;;) {
        struct wakening wakening = wait_for(load_done_fd(bench->load), PROGRESS_EVERY_MS);
        if (wakening.signal && !bench->interrupted) {
            bench->interrupted = clock_now();
            load_cancel(bench->load);
        }
        if (wakening.ready)
            return true;
        if (bench->interrupted && elapsed(bench->interrupted, clock_now()) > PATIENCE)
            return false;
        progress_show(bench->interrupted ? "stopping" : phase->name, load_progress(bench->load));
    }
}

static int run_phase(struct bench *bench, const struct workload_phase *phase, struct error *error)
{
    struct session *session = &bench->session;
    uint16_t number = phase->measured ? session_begin_phase(session, phase->name,
                                                            is_small_file_action(phase->action))
                                      : 0;
    int result = load_begin_phase(bench->load, phase, number, error);
    if (result < 0)
        return result;
    session->abandoned = !await_phase(bench, phase);
    if (!session->abandoned) {
        struct load_result outcome;
        result = load_end_phase(bench->load, &outcome, error);
        if (phase->measured)
            session_end_phase(session, outcome.start, outcome.end, outcome.files);
    }
    return result == 0 && bench->interrupted ? fail(error, -EINTR, "interrupted") : result;
}

static int run_workload(struct bench *bench, struct error *error)
{
    struct session *session = &bench->session;
    int result = 0;
    session_begin(session);
    bench->load = load_new(&(struct load_options){&bench->workload, bench->folder,
                                                  inbox_patient_sink(session->inbox),
                                                  collector_slow_threshold(session->collector)});
    for (size_t i = 0; i < bench->workload.phases.count && result == 0; i++)
        result = run_phase(bench, &bench->workload.phases.items[i], error);
    progress_clear();
    if (result < 0)
        session_cut_short(session, error->text);
    if (!session->abandoned)
        load_free(bench->load);
    return result;
}

static bool remove_folder(const struct bench *bench)
{
    int result = bench->session.abandoned ? -ETIMEDOUT : remove_tree(AT_FDCWD, bench->folder);
    if (result < 0)
        log_line("could not remove %s: %s; delete it once the filesystem answers", bench->folder,
                 strerror(-result));
    return result == 0;
}

static enum exit_status measure(struct bench *bench)
{
    struct session *session = &bench->session;
    struct error error, report_error;
    bool with_layer = session->options->via != VIA_DIRECT;
    bool private = with_layer && enter_private_mounts(false, &error) == 0;
    session->times_own_calls = true;
    session_attach_probes(session, (struct probe_options){.with_layer = with_layer});
    int result = with_layer ? mount_layer(bench, private, &error) : 0;
    result = result ?: run_workload(bench, &error);
    session_unmount(session);
    /* Before the report, since the servers count these requests too. */
    bool clean = remove_folder(bench);
    if (session->collector) {
        session_end(session);
        if (session_report(session, &report_error) < 0)
            return complain(EXIT_FAILED, &report_error);
    }
    if (result == -EINTR && clean)
        error_describe(
            &error, "interrupted; the test files are removed, and the report covers what was done");
    if (result < 0)
        return complain(EXIT_FAILED, &error);
    return clean ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_bench(const struct options *options)
{
    /* Threads that are stuck in the filesystem may outlive this function. */
    static struct bench bench;
    struct error error;
    enum exit_status status = EXIT_DONE;
    int result = workload_plan(&bench.workload, &options->workload, &error)
                     ?: session_open(&bench.session, options, "bench", options->arguments.items[0],
                                     stdout, &error);
    if (result == 0 && options->dry_run)
        print_plan(&bench.workload, bench.session.target.path);
    result = result ?: check_space(&bench.workload, bench.session.target.path, &error);
    if (result == 0 && !options->dry_run && (result = make_folder(&bench, &error)) == 0)
        status = measure(&bench);
    session_close(&bench.session);
    if (!bench.session.abandoned) {
        workload_free(&bench.workload);
        free(bench.folder);
    }
    return result < 0 ? complain(EXIT_USAGE, &error) : status;
}

const struct command bench_command = {
    .name = "bench",
    .arguments = "DIR",
    .summary = "Generate load in a fresh subfolder of DIR, and say who spent the time.",
    .example = "sudo fsprism bench /mnt/cephfs --workload smallfile --threads 8",
    .groups = FOR_WORKLOADS | FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run_bench,
};
