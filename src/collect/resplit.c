#include "collect/resplit.h"

#include "base/clock.h"
#include "collect/pipeline.h"
#include "collect/reorder.h"
#include "record/recording.h"

#include <sys/stat.h>

#define MEMORY_PER_SERVER (16U << 10) /* with the round trips of its host */
#define WORK_PER_STEP 4

struct resplit {
    study *runs;                           /* or NULL, if only the operations are wanted */
    const struct resplit_options *options; /* this and the next are for a window, or NULL */
    struct window_sum *sum;
    uint64_t last_end; /* of an interval */
    struct pipeline_setup setup;
    struct servers servers;
    struct pipeline *pipeline; /* of the current measurement, or NULL before its start */
    struct profile profile;    /* of the same */
    size_t run;                /* which it belongs to */
    uint64_t steps;            /* of its pipeline, as last counted */
    struct capture_cost cost;
    size_t runs_done;
    uint64_t
        earlier; /* the length of the measurements that have ended, as run_append() counts it */
};

static void add_interval(void *context, const struct profile *interval)
{
    struct resplit *resplit = context;
    const struct resplit_options *options = resplit->options;
    struct range range = range_of_second(resplit->last_end, interval->end);
    resplit->last_end = interval->end;
    if (options && options->archive)
        archive_add_second(options->archive, interval);
    if (options && is_mostly_within(range, options->window))
        window_sum_add(resplit->sum, interval, range);
    else if (!options)
        profile_merge(&resplit->profile, interval);
    resplit->cost.merged = resplit->setup.so_far;
}

/* A point of a sweep was measured once for each sample. They add up one after another. */
static void end_measurement(struct resplit *resplit)
{
    if (!resplit->pipeline)
        return;
    pipeline_free(resplit->pipeline);
    resplit->pipeline = NULL;
    servers_free(&resplit->servers);
    resplit->earlier += roundup(resplit->profile.end, SECOND);
    CLEANUP(run_free) struct run sample = {.profile = resplit->profile};
    resplit->profile = (struct profile){0};
    if (!resplit->runs || resplit->run >= resplit->runs->count)
        return;
    struct run *run = &resplit->runs->items[resplit->run];
    if (resplit->run < resplit->runs_done) {
        run_append(run, &sample);
        return;
    }
    struct profile recorded = run->profile;
    run->profile = sample.profile;
    sample.profile = recorded;
    resplit->runs_done = resplit->run + 1;
}

static void note_cost(struct resplit *resplit)
{
    struct pipeline_status status = pipeline_status(resplit->pipeline);
    size_t servers = resplit->servers.list.count;
    resplit->cost.memory = status.queued_bytes + servers * MEMORY_PER_SERVER;
    resplit->cost.work += WORK_PER_STEP * (status.work + status.activity - resplit->steps);
    resplit->steps = status.work + status.activity;
}

/* The kernel's totals of short calls can be told apart by kind, and by nothing else. */
static void end_interval(struct resplit *resplit, struct interval_end end)
{
    const struct call_choice *choice = &resplit->setup.choice;
    CLEANUP(profile_free) struct profile chosen = {0};
    if (end.totals && chooses_some(choice)) {
        chosen.lost_events = end.totals->lost_events;
        chosen.client_throttled = end.totals->client_throttled;
        FOR_EACH (load, end.totals->loads)
            daemon_loads_add(&chosen.loads, load);
        for (size_t phase = 0; phase < end.totals->phases.count; phase++)
            FOR_OPS (op, stats, end.totals, phase)
                if (chooses_call(choice, op, NULL, 0))
                    op_stats_merge(profile_op(&chosen, phase, op), stats);
        end.totals = &chosen;
    }
    pipeline_observe(resplit->pipeline, (struct observation){OBSERVED_INTERVAL_END, {&end}});
}

static struct capture_cost take(void *context, size_t run, struct observation observation)
{
    struct resplit *resplit = context;
    resplit->cost.work = resplit->servers.named.count;
    resplit->cost.merged = NULL;
    if (observation.kind == OBSERVED_NAMED_ROLE) {
        end_measurement(resplit);
        *PUSH(resplit->servers.named) = *observation.named_role;
    } else if (observation.kind == OBSERVED_START) {
        end_measurement(resplit);
        resplit->pipeline = pipeline_new(observation.start, &resplit->setup);
        resplit->run = run;
        resplit->steps = 0;
        resplit->cost.work += MEMORY_PER_SERVER;
    } else if (resplit->pipeline) {
        if (observation.kind == OBSERVED_INTERVAL_END)
            end_interval(resplit, *observation.interval_end);
        else
            pipeline_observe(resplit->pipeline, observation);
        note_cost(resplit);
    } else if (observation.kind == OBSERVED_SPAN) {
        span_discard(observation.span);
    }
    return resplit->cost;
}

static int feed(struct resplit *resplit, const char *path, struct error *error)
{
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return fail(error, -ESPIPE,
                    "a capture is read more than once, and %s cannot be; save it to a file first",
                    path);
    resplit->setup.servers = &resplit->servers;
    resplit->setup.so_far = resplit->sum ? &resplit->sum->profile : &resplit->profile;
    resplit->setup.interval_ended = add_interval;
    resplit->setup.context = resplit;
    int result = recording_read_capture(path, take, resplit, error);
    end_measurement(resplit);
    servers_free(&resplit->servers);
    return result;
}

int refuse_resplit(const char *path, struct error *error)
{
    return fail(error, -EINVAL,
                "%s holds the figures but not the evidence behind them; record again with "
                "--record FILE --capture",
                path);
}

int refuse_missing_evidence(const char *path, struct error *error)
{
    return fail(error, -EINVAL, "the evidence in %s is missing or damaged; record again", path);
}

int resplit_study(const char *path, study *runs, bool explains, struct error *error)
{
    FOR_EACH (run, *runs)
        if (!run->captured)
            return refuse_resplit(path, error);
    struct resplit resplit = {runs, .setup.explains = explains};
    int result = feed(&resplit, path, error);
    if (result == 0 && resplit.runs_done < runs->count &&
        runs->items[resplit.runs_done].profile.end)
        return refuse_missing_evidence(path, error);
    FOR_EACH (run, *runs)
        run->unexamined = false;
    return result;
}

int resplit_window(const char *path, const struct resplit_options *options, struct window_sum *sum,
                   struct error *error)
{
    struct resplit resplit = {.options = options,
                              .sum = sum,
                              .setup = {.explains = options->explains, .choice = options->choice}};
    return feed(&resplit, path, error);
}

/* The splitter takes no notice of what a visitor returns. */
struct visiting {
    operation_visitor *visit;
    void *context;
    const uint64_t *earlier;
    int result;
};

static int visit_until_told(void *context, const struct operation *operation)
{
    struct visiting *visiting = context;
    struct operation shifted = *operation;
    shifted.start += *visiting->earlier;
    return visiting->result = visiting->result ?: visiting->visit(visiting->context, &shifted);
}

static int read_operations(void *path, operation_visitor *visit, void *context)
{
    struct visiting visiting = {visit, context};
    struct resplit resplit = {.setup = {.visit = visit_until_told, .visitor = &visiting}};
    visiting.earlier = &resplit.earlier;
    return feed(&resplit, path, &(struct error){0}) ?: visiting.result;
}

struct operation_source resplit_operations(const char *path)
{
    return (struct operation_source){read_operations, (void *)path};
}
