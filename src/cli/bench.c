/* fsprism bench: generates load in a fresh subfolder of DIR, and reports. */
#include "cli/plan.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/signals.h"
#include "cli/workplace.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "load/load.h"

#define PROGRESS_EVERY_MS 100
#define PATIENCE (3 * SECOND) /* with calls that are under way at Ctrl-C */
#define DEFAULT_TIMEOUT (300 * SECOND)
#define LEAST_WAIT_TO_CLEAN_UP (30 * SECOND)

struct bench {
    struct session session;
    struct workload workload;
    struct workplace workplace;
    struct load_options load;
    uint16_t phases[MAX_JOBS]; /* of each job */
    struct stage *stuck;       /* one whose threads did not return */
    uint64_t timeout;
    uint64_t stopped; /* when it was told to stop, or 0 */
    bool timed_out, private_mounts;
};

static int mount_layer(struct bench *bench, struct error *error)
{
    struct session *session = &bench->session;
    const char *folder = bench->workplace.path;
    int result = session_mount(session, folder, folder, !bench->private_mounts, error);
    if (result == 0 || session->options->via == VIA_LAYER)
        return result;
    session_do_without_layer(session, error);
    return 0;
}

static void show_progress(const struct bench *bench, const struct job *job,
                          struct stage_progress progress)
{
    AUTO_FREE char *name = text_for_terminal(job->name);
    progress_show(bench->stopped ? "stopping" : (progress.laying_out ? "laying out" : name),
                  progress.fraction);
}

/* False if the threads are stuck, and the user or the timeout has run out of patience. */
static bool await_stage(struct bench *bench, struct stage *stage, const struct job *job)
{

    for (uint64_t steps = 0, last_step = clock_now();;) {
        struct wakening wakening = wait_for(stage_done_fd(stage), PROGRESS_EVERY_MS);
        struct stage_progress progress = stage_progress(stage);
        uint64_t now = clock_now();
        last_step = progress.steps == steps ? last_step : now;
        steps = progress.steps;
        if (!bench->stopped && (wakening.signal || elapsed(last_step, now) > bench->timeout)) {
            bench->stopped = now;
            bench->timed_out = !wakening.signal;
            stage_cancel(stage);
        }
        if (wakening.ready)
            return true;
        if (bench->stopped && elapsed(bench->stopped, now) > PATIENCE)
            return false;
        show_progress(bench, job, progress);
    }
}

static void begin_phase(struct bench *bench, const struct job *job)
{
    bool of_files = job->kind != JOB_BLOCKS || engine_visits_files(job->blocks.engine);
    struct phase phase = {COPY_TEXT(job->name), .counts_files = of_files,
                          .joins_stage = job->joins_stage, .group = job->group,
                          .settings = settings_copy(&job->settings)};
    bench->phases[job - bench->workload.jobs.items] = session_begin_phase(&bench->session, phase);
}

static int run_stage(struct bench *bench, size_t first, size_t count, bool first_sample,
                     struct error *error)
{
    struct session *session = &bench->session;
    const struct job *jobs = &bench->workload.jobs.items[first];
    struct stage *stage;
    for (size_t i = 0; first_sample && i < count; i++)
        if (jobs[i].measured)
            begin_phase(bench, &jobs[i]);
    int result = stage_begin(&stage, &bench->load, jobs, count, &bench->phases[first], error);
    if (result < 0)
        return result;
    session->abandoned = !await_stage(bench, stage, jobs);
    bench->stuck = session->abandoned ? stage : NULL;
    AUTO_FREE struct load_result *results = must(calloc(count, sizeof(*results)));
    result = session->abandoned ? 0 : stage_end(stage, results, error);
    for (size_t i = 0; i < count && !session->abandoned; i++)
        if (jobs[i].measured)
            session_add_sample(session, bench->phases[first + i], results[i].start,
                               &results[i].sample, results[i].threads);
        else
            free(results[i].threads.items);
    if (result == 0 && bench->timed_out)
        return fail(error, -ETIMEDOUT,
                    "no call returned for %s; check the servers, or raise --timeout",
                    show_duration((double)bench->timeout).text);
    return result == 0 && bench->stopped ? fail(error, -EINTR, "interrupted") : result;
}

static int run_sample(struct bench *bench, uint64_t number, struct error *error)
{
    int result = number ? workplace_reset(&bench->workplace, error) : 0;
    bench->load.inventory = bench->workplace.inventory;
    for (size_t first = 0, count; result == 0 && first < bench->workload.jobs.count;
         first += count) {
        count = workload_stage_length(&bench->workload, first);
        result = run_stage(bench, first, count, number == 0, error);
    }
    return result;
}

static int run_workload(struct bench *bench, struct error *error)
{
    struct session *session = &bench->session;
    FOR_EACH (note, bench->workload.notes)
        *PUSH(session->run.notes) = COPY_TEXT(*note);
    session_begin(session);
    bench->load = (struct load_options){
        .workload = &bench->workload,
        .folder = bench->workplace.path,
        .backing = bench->workplace.fd,
        .others_create = bench->workplace.borrowed,
        .sink = inbox_patient_sink(session->inbox),
        .sink_fd = inbox_fd(session->inbox),
        .slow_threshold = collector_slow_threshold(session->collector),
    };
    if (!session->probes && !session->layer)
        bench->load.totals = (struct totals_sink){collector_add_totals, session->collector};
    int result = 0;
    for (uint64_t sample = 0; sample < bench->workload.samples && result == 0; sample++)
        result = run_sample(bench, sample, error);
    progress_clear();
    if (result < 0)
        session_cut_short(session, error->text);
    return result;
}

/* A server that comes back lets us remove the files after all. */
static bool clean_up_late(struct bench *bench)
{
    uint64_t patience = MAX(bench->timeout, LEAST_WAIT_TO_CLEAN_UP);
    log_line("waiting up to %s for the filesystem, to tidy %s; Ctrl-C leaves it as it is",
             show_duration((double)patience).text, bench->workplace.path);
    if (wait_for(stage_done_fd(bench->stuck), (int)MIN(patience / MILLISECOND, INT_MAX)).ready) {
        stage_end(bench->stuck, NULL, &(struct error){0});
        bench->session.abandoned = false;
        session_unmount(&bench->session);
    }
    return workplace_leave(&bench->workplace, bench->session.abandoned);
}

static enum exit_status measure(struct bench *bench)
{
    struct session *session = &bench->session;
    struct error error, report_error;
    bool with_layer = session->options->via != VIA_DIRECT;
    session->times_own_calls = true;
    bench->timeout = session->options->timeout ?: DEFAULT_TIMEOUT;
    session_attach_probes(session, (struct probe_options){.with_layer = with_layer});
    int result = with_layer ? mount_layer(bench, &error) : 0;
    result = result ?: run_workload(bench, &error);
    session_unmount(session);
    /* Before the report, since the servers count these requests too. */
    bool late = bench->stuck && bench->timed_out;
    bool clean = !late && workplace_leave(&bench->workplace, session->abandoned);
    if (session->collector)
        session_end(session);
    int reported = session->collector ? session_report(session, &report_error) : 0;
    clean = late ? clean_up_late(bench) : clean;
    if (reported < 0)
        return complain(EXIT_FAILED, &report_error);
    if (result == -EINTR && clean)
        error_describe(&error,
                       "interrupted; the test files are %s, and the report covers what was done",
                       bench->workplace.kept ? "kept" : "removed");
    if (result < 0)
        return complain(EXIT_FAILED, &error);
    return clean ? EXIT_DONE : EXIT_FAILED;
}

static bool only_awaits(const struct workload *workload)
{
    FOR_EACH (job, workload->jobs)
        if (job->kind != JOB_SMALL_FILES || job->small.op != SMALL_AWAIT_CREATE)
            return false;
    return true;
}

static int prepare(struct bench *bench, const struct options *options, struct error *error)
{
    if (!options->arguments.count)
        return fail(error, -EINVAL, "something is missing; usage: fsprism bench DIR");
    int result = workload_plan(&bench->workload, &options->workload, error)
                     ?: session_open(&bench->session, options, "bench", options->arguments.items[0],
                                     stdout, error);
    const char *directory = bench->session.target.path;
    if (result == 0 && options->dry_run)
        print_plan(&bench->workload, directory);
    result = result ?: workplace_check_space(directory, &bench->workload, options->keep, error);
    if (result < 0 || options->dry_run)
        return result;
    bench->private_mounts = options->via != VIA_DIRECT && enter_private_mounts(false, error) == 0;
    return workplace_open(&bench->workplace, directory, options->keep,
                          only_awaits(&bench->workload), error);
}

static enum exit_status run_bench(const struct options *options)
{
    /* Threads that are stuck in the filesystem may outlive this function. */
    static struct bench bench;
    struct error error;
    if (options->list) {
        print_workloads();
        return EXIT_DONE;
    }
    int result = prepare(&bench, options, &error);
    enum exit_status status = result < 0 || options->dry_run ? EXIT_DONE : measure(&bench);
    session_close(&bench.session);
    if (!bench.session.abandoned) {
        workload_free(&bench.workload);
        workplace_free(&bench.workplace);
    }
    return result < 0 ? complain(EXIT_USAGE, &error) : status;
}

const struct command bench_command = {
    .name = "bench",
    .arguments = "DIR",
    .summary = "Generate load in a fresh subfolder of DIR, and say who spent the time.",
    .example = "sudo fsprism bench /mnt/cephfs --job database.fio --samples 5",
    .groups = FOR_WORKLOADS | FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES,
    .most_arguments = 1,
    .run = run_bench,
};
