#include "record/capture.h"
#include "record/chunk.h"
#include "record/codec.h"
#include "record/events.h"
#include "record/period_codec.h"
#include "record/recording.h"

#include "base/units.h"

#define MEASURE_EVERY (8 * MIB)

/* One run, as its chunks come in. */
struct reading {
    struct allowance *allowance;
    struct run *run;
    struct archive *archive; /* or NULL */
    const char *path;
    long offset; /* of the present chunk, or -1 in a pipe */
    bool finished, summed_up, in_period;
    char *circumstances; /* the text of the last such chunk, or NULL */
    size_t circumstances_size;
    uint64_t sum_memory;      /* what the allowance holds against the run's profile */
    uint64_t measured_memory; /* that profile's, when it was last measured */
};

/* The sum mostly grows by far less than what is added to it, so now and then it is measured. */
static enum outcome add_profile(struct reading *reading, json_t *json)
{
    struct allowance *allowance = reading->allowance;
    struct profile *sum = &reading->run->profile;
    CLEANUP(profile_free) struct profile profile = {0};
    uint64_t before = allowance->memory;
    if (!decode_profile(json, &profile, allowance))
        return CHUNK_DAMAGED;
    uint64_t added = profile_memory(&profile);
    if (!allow(allowance, added, 0) || !allow_merge(allowance, sum, &profile))
        return CHUNK_DAMAGED;
    profile_merge(sum, &profile);
    if (reading->archive && !reading->in_period && reading->offset < 0)
        archive_add_second(reading->archive, &profile);
    else if (reading->archive && !reading->in_period)
        archive_add_chunk(reading->archive, &profile, reading->path, reading->offset);
    allowance->memory = before - reading->sum_memory;
    reading->sum_memory += added;
    if (reading->sum_memory > reading->measured_memory + MEASURE_EVERY)
        reading->sum_memory = reading->measured_memory = profile_memory(sum);
    allowance->memory += reading->sum_memory;
    return CHUNK_READ;
}

static enum outcome apply_json(struct reading *reading, const char *text, size_t size)
{
    struct allowance *allowance = reading->allowance;
    uint64_t before = allowance->memory;
    json_auto_t *json = parse_allowed(text, size, allowance);
    uint64_t parsed = allowance->memory - before;
    json_t *circumstances = json_object_get(json, "run"),
           *measured = json_object_get(json, "profile");
    enum outcome outcome = json ? CHUNK_READ : CHUNK_DAMAGED;
    if (json_object_get(json, "next"))
        outcome = CHUNK_NEXT_RUN;
    else if (circumstances &&
             !(allow(allowance, size + parsed / 4, 0) &&
               decode_run(circumstances, reading->run, &reading->finished, allowance)))
        outcome = CHUNK_DAMAGED;
    else if (measured)
        outcome = add_profile(reading, measured);
    allowance->memory -= parsed;
    return outcome;
}

static enum outcome apply_period(struct reading *reading, const char *text, size_t size)
{
    struct period_head head;
    if (!period_unpack_head(text, size, &head) ||
        !allow(reading->allowance, period_timeline_memory(&head), 0) ||
        (reading->archive &&
         !archive_add_period(reading->archive, &head, reading->path, reading->offset)))
        return CHUNK_DAMAGED;
    return apply_json(reading, head.json, head.json_size);
}

/* The circumstances are written again whenever they change, so only the last ones are parsed. */
static enum outcome apply_chunk(FILE *file, struct reading *reading)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    reading->offset = ftell(file);
    enum outcome outcome = read_chunk(file, reading->allowance, &text, &size);
    if (outcome != CHUNK_READ || text[0] == EVENTS_MARK || text[0] == CAPTURE_MARK)
        return outcome;
    reading->summed_up = text[0] == SUMMARY_MARK;
    reading->in_period = text[0] == PERIOD_MARK;
    if (reading->summed_up || reading->in_period)
        return reading->in_period ? apply_period(reading, text, size) : outcome;
    if (!has_mark(text, size, RUN_MARK))
        return apply_json(reading, text, size);
    free(reading->circumstances);
    reading->circumstances = text;
    reading->circumstances_size = size;
    text = NULL;
    return outcome;
}

static void mark_partial(struct run *run, enum outcome outcome)
{
    if (run->incomplete && outcome != CHUNK_DAMAGED)
        return;
    free(run->incomplete);
    run->incomplete = COPY_TEXT(outcome == CHUNK_DAMAGED
                                    ? "the recording is damaged, and was read up to the damage"
                                    : "the recording is still being written, or was cut short");
}

static enum outcome read_run(FILE *file, struct reading reading)
{
    struct allowance *allowance = reading.allowance;
    struct run *run = reading.run;
    enum outcome outcome;
    while ((outcome = apply_chunk(file, &reading)) == CHUNK_READ)
        continue;
    allowance->memory = allowance->memory - reading.sum_memory + profile_memory(&run->profile);
    reading.sum_memory = 0;
    if (reading.circumstances &&
        apply_json(&reading, reading.circumstances, reading.circumstances_size) == CHUNK_DAMAGED)
        outcome = CHUNK_DAMAGED;
    free(reading.circumstances);
    run->unexamined &= !run->profile.symptoms.count;
    if (!allow_report(allowance, run))
        outcome = CHUNK_DAMAGED;
    if (outcome == CHUNK_DAMAGED || outcome == CHUNK_CUT ||
        (!reading.finished && !reading.summed_up))
        mark_partial(run, outcome);
    return outcome;
}

static int refuse_headless(const char *path, struct error *error)
{
    return fail(error, -EINVAL, "%s is cut or damaged before its first whole chunk; record again",
                path);
}

int recording_read_archive(const char *path, study *runs, struct archive *archive,
                           struct error *error)
{
    AUTO_FCLOSE FILE *file = NULL;
    int result = open_recording(&file, path, error);
    if (result < 0)
        return result;
    size_t before = runs->count;
    CLEANUP(allowance_free) struct allowance allowance = allowance_for(file);
    for (enum outcome outcome = CHUNK_NEXT_RUN; outcome == CHUNK_NEXT_RUN;) {
        if (runs->count == STUDY_MAX_RUNS)
            return fail(error, -E2BIG, "with %s there are over %d runs; name fewer", path,
                        STUDY_MAX_RUNS);
        struct run run = {0};
        outcome = read_run(
            file, (struct reading){&allowance, &run, runs->count == before ? archive : NULL, path});
        if (!run.path) {
            run_free(&run);
            if (runs->count > before) /* or the study would pass for whole without this run */
                mark_partial(&runs->items[runs->count - 1], outcome);
            break;
        }
        *PUSH(*runs) = run;
    }
    if (check_allowance(&allowance, path, error) < 0)
        return -E2BIG;
    return runs->count == before ? refuse_headless(path, error) : 0;
}

int recording_read_study(const char *path, study *runs, struct error *error)
{
    return recording_read_archive(path, runs, NULL, error);
}

int recording_peek(const char *path, struct run *run, struct error *error)
{
    AUTO_FCLOSE FILE *file = NULL;
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int result = open_recording(&file, path, error);
    if (result < 0)
        return result;
    CLEANUP(allowance_free) struct allowance allowance = allowance_for(file);
    if (read_chunk(file, &allowance, &text, &size) != CHUNK_READ ||
        apply_json(&(struct reading){&allowance, run}, text, size) != CHUNK_READ || !run->path)
        return refuse_headless(path, error);
    return 0;
}

int recording_read(const char *path, struct run *run, struct error *error)
{
    CLEANUP(study_free) study runs = {0};
    int result = recording_read_study(path, &runs, error);
    if (result == 0 && runs.count) {
        *run = runs.items[0];
        runs.items[0] = (struct run){0};
    }
    return result;
}

bool run_unpack(const char *text, struct run *run)
{
    json_auto_t *json = json_loads(text, 0, NULL);
    /* It comes from another rank of this same run, so it is allowed as much as a large file. */
    CLEANUP(allowance_free) struct allowance allowance = {GIB};
    return json && decode_whole(json, run, &allowance);
}

/* Those with this mark, as far as the file is sound. */
static int visit_chunks(const char *path, char mark, chunk_visitor *visit, void *context)
{
    AUTO_FCLOSE FILE *file = NULL;
    int result = open_recording(&file, path, &(struct error){0});
    if (result < 0)
        return result;
    CLEANUP(allowance_free) struct allowance allowance = allowance_for(file);
    while (result == 0) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        if (read_chunk(file, &allowance, &text, &size) != CHUNK_READ)
            break;
        result = text[0] == mark ? visit(context, text, size) : 0;
    }
    return allowance.exceeded[0] ? -E2BIG : result;
}

int recording_read_capture_chunks(const char *path, chunk_visitor *visit, void *context)
{
    return visit_chunks(path, CAPTURE_MARK, visit, context);
}

struct operation_reading {
    operation_visitor *visit;
    void *context;
};

static int unpack_operations(void *context, const char *chunk, size_t size)
{
    const struct operation_reading *reading = context;
    return events_unpack(chunk, size, reading->visit, reading->context);
}

static int read_operations(void *path, operation_visitor *visit, void *context)
{
    return visit_chunks(path, EVENTS_MARK, unpack_operations,
                        &(struct operation_reading){visit, context});
}

struct operation_source recording_operations(const char *path)
{
    return (struct operation_source){read_operations, (void *)path};
}

struct capture_reading {
    struct allowance allowance;
    capture_visitor *visit;
    void *context;
    size_t run;
    uint64_t visitor_memory, profile_memory; /* what the allowance holds against the visitor */
};

static void visit_and_charge(void *context, struct observation observation)
{
    struct capture_reading *reading = context;
    struct capture_cost cost = reading->visit(reading->context, reading->run, observation);
    if (observation.kind == OBSERVED_START) /* the earlier profile is still held */
        reading->profile_memory = 0;
    if (cost.merged) {
        reading->allowance.memory -= reading->profile_memory;
        reading->profile_memory = profile_memory(cost.merged);
        allow(&reading->allowance, reading->profile_memory, 0);
        /* Few intervals of an idle run have anything to merge, but measuring takes time too. */
        cost.work += reading->profile_memory / 256;
    }
    reading->allowance.memory -= reading->visitor_memory;
    allow(&reading->allowance, reading->visitor_memory = cost.memory, cost.work);
}

int recording_read_capture(const char *path, capture_visitor *visit, void *context,
                           struct error *error)
{
    AUTO_FCLOSE FILE *file = NULL;
    int result = open_recording(&file, path, error);
    if (result < 0)
        return result;
    struct capture_reading reading = {allowance_for(file), visit, context};
    struct observer observer = {visit_and_charge, &reading};
    bool sound = true;
    while (sound) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        if (read_chunk(file, &reading.allowance, &text, &size) != CHUNK_READ)
            break;
        reading.run += has_mark(text, size, NEXT_MARK);
        if (text[0] == CAPTURE_MARK)
            sound = capture_unpack(text, size, &reading.allowance, &observer);
    }
    result = check_allowance(&reading.allowance, path, error);
    allowance_free(&reading.allowance);
    if (result == 0 && !sound)
        return fail(error, -EBADMSG,
                    "the evidence in %s is not as fsprism writes it; leave out --resplit and "
                    "--explain to see the recorded figures",
                    path);
    return result;
}
