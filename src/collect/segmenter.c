#include "collect/segmenter.h"

#include "base/units.h"
#include "collect/stall_evidence.h"
#include "collect/usual.h"

#define BYTES_A_SECOND 1500
#define MOST_SAVED (64 * (int64_t)KIB)
#define MOST_OWED (1024 * (int64_t)KIB)
#define LONGEST_PERIOD (4 * SECOND)      /* a kill loses up to this much */
#define FAR_IN_DEBT (-64 * (int64_t)KIB) /* then periods last a second more, and name less */
#define LONGEST_IDLE_PERIOD (5 * SECOND)
#define GROUPS_A_SECOND 64
#define SHORTEST_SEGMENT (2 * SECOND)
#define CLOCK_STEP ((int64_t)SECOND / 2)

// clang-format off
static const struct profile_limits
    in_memory  = {.paths = 64, .groups = 128, .symptoms = 256, .calls = PROFILE_MAX_SLOWEST},
    in_summary = {.paths = 32, .groups = 64, .symptoms = 48, .calls = PROFILE_MAX_SLOWEST,
                  .intervals = 128},
    in_period  = {.paths = 8, .groups = 16, .symptoms = 16, .calls = 3},
    in_debt    = {.paths = 4, .groups = 8, .symptoms = 8, .calls = 2, .op_buckets = 4,
                  .server_buckets = 8},
    far_in_debt = {.paths = 2, .groups = 4, .symptoms = 4, .calls = 1, .op_buckets = 4,
                   .server_buckets = 8};
// clang-format on

/* Bad seconds are written one by one and in full, on credit. Blips must leave some for spells. */
static const int64_t overdrafts[] = {
    [GRADE_USUAL] = -MOST_SAVED / 8, [GRADE_BLIP] = 32 * KIB, [GRADE_SPELL] = 256 * KIB};

/* How far other clocks are ahead of CLOCK_MONOTONIC. */
struct clocks {
    int64_t real, boot;
};

struct segmenter {
    struct flight_recorder *folder;
    struct folder_file file; /* closed while the disk is too far behind */
    struct stall_evidence *evidence;
    struct usual usual;
    struct period pending, whole; /* what is not written yet, and all of the segment */
    int64_t credit;               /* bytes */
    uint32_t mount;
    uint64_t origin; /* of the run */
    struct clocks clocks;
    enum grade grade; /* of the last second */
    bool joined, made_way, continues;
};

struct segmenter *segmenter_new(struct flight_recorder *folder)
{
    struct segmenter *segmenter = NEW(struct segmenter);
    segmenter->folder = folder;
    segmenter->evidence = stall_evidence_new(folder);
    segmenter->credit = MOST_SAVED;
    return segmenter;
}

/* Seconds end a little late, and not all by the same. */
static bool lasts(const struct period *period, uint64_t length)
{
    return elapsed(period->begin, period->profile.end) + SECOND / 2 >= length;
}

static void end_file(struct segmenter *segmenter, bool is_whole)
{
    folder_file_close(&segmenter->file);
    segmenter->continues = is_whole;
}

static bool affords_detail(const struct segmenter *segmenter)
{
    return segmenter->credit > -overdrafts[segmenter->grade];
}

static const struct profile_limits *limits_of_period(const struct segmenter *segmenter)
{
    if (affords_detail(segmenter))
        return &in_period;
    return segmenter->credit > FAR_IN_DEBT || segmenter->grade == GRADE_SPELL ? &in_debt
                                                                              : &far_in_debt;
}

/* With `run`, as the segment's summary. */
static void write_period(struct segmenter *segmenter, struct period *period, const struct run *run)
{
    struct folder_file *file = &segmenter->file;
    uint64_t before = file->segment.size;
    if (!file->recorder)
        return;
    profile_trim(&period->profile, run ? &in_summary : limits_of_period(segmenter));
    int result = run ? recorder_add_summary(file->recorder, run, period)
                     : recorder_add_period(file->recorder, period);
    segmenter->credit = MAX(segmenter->credit - (int64_t)(file->segment.size - before), -MOST_OWED);
    if (result < 0)
        end_file(segmenter, false);
}

static void flush(struct segmenter *segmenter)
{
    if (segmenter->pending.profile.end > segmenter->pending.begin)
        write_period(segmenter, &segmenter->pending, NULL);
    period_free(&segmenter->pending);
}

static bool is_idle(const struct profile *profile)
{
    return !profile->phases.count && !profile->waiting.count && !profile->lost_events;
}

static bool is_worth_writing(const struct segmenter *segmenter)
{
    const struct period *pending = &segmenter->pending;
    if (is_idle(&pending->profile))
        return lasts(pending, LONGEST_IDLE_PERIOD);
    return segmenter->credit >= 0 ||
           lasts(pending, LONGEST_PERIOD + (segmenter->credit > FAR_IN_DEBT ? 0 : SECOND));
}

static void add_second(struct segmenter *segmenter, const struct profile *second)
{
    enum grade grade = usual_grade(&segmenter->usual, second);
    bool turns = grade != segmenter->grade &&
                 segmenter->credit > -2 * overdrafts[MAX(grade, segmenter->grade)];
    bool wakes = is_idle(&segmenter->pending.profile) && !is_idle(second) && segmenter->credit >= 0;
    if (turns || wakes) /* so that these calls are not spread over the seconds before */
        flush(segmenter);
    segmenter->grade = grade;
    segmenter->credit = MIN(segmenter->credit + BYTES_A_SECOND, MOST_SAVED);
    period_add_second(&segmenter->pending, second);
    period_add_second(&segmenter->whole, second);
    profile_trim(&segmenter->whole.profile, &in_memory);
    if ((grade != GRADE_USUAL && affords_detail(segmenter)) || is_worth_writing(segmenter))
        flush(segmenter);
    stall_evidence_end_second(segmenter->evidence, second, grade == GRADE_SPELL);
}

/* A second may name a thousand files, and is added up three times. */
void segmenter_add_second(struct segmenter *segmenter, const struct profile *second)
{
    struct profile brief = *second;
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        brief.groups[by] = groups_copy_first(&second->groups[by], GROUPS_A_SECOND);
    add_second(segmenter, &brief);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_free(&brief.groups[by]);
    flight_recorder_tend(segmenter->folder);
}

void segmenter_add_observation(struct segmenter *segmenter, struct observation observation)
{
    if (observation.kind == OBSERVED_START)
        segmenter->origin = observation.start->conditions.origin;
    stall_evidence_add(segmenter->evidence, observation);
}

void segmenter_add_operation(struct segmenter *segmenter, const struct operation *operation)
{
    if (segmenter->file.recorder && recorder_add_operation(segmenter->file.recorder, operation) < 0)
        end_file(segmenter, false);
}

/* This thread can lose its CPU between two readings, which must not look like a step. */
static struct clocks read_clocks(void)
{
    for (;;) {
        uint64_t now = clock_now();
        struct clocks clocks = {(int64_t)(clock_read(CLOCK_REALTIME) - now),
                                (int64_t)(clock_read(CLOCK_BOOTTIME) - now)};
        if (clock_now() - now < 10 * MILLISECOND)
            return clocks;
    }
}

/* It borrows all that `run` points to. */
static struct run as_segment(const struct segmenter *segmenter, const struct run *run)
{
    struct run segment = *run;
    uint64_t started = (uint64_t)MAX((int64_t)segmenter->origin + segmenter->clocks.real, 0);
    segment.started = (int64_t)(started / SECOND);
    segment.started_ns = started % SECOND;
    segment.begin = segmenter->whole.begin;
    segment.segment = true;
    segment.continues = segmenter->continues;
    return segment;
}

static void seal(struct segmenter *segmenter, const struct run *run)
{
    struct run segment = as_segment(segmenter, run);
    flush(segmenter);
    write_period(segmenter, &segmenter->whole, &segment);
    if (segmenter->file.recorder)
        end_file(segmenter, !folder_file_is_lost(&segmenter->file));
}

static void begin(struct segmenter *segmenter, const struct run *run)
{
    period_free(&segmenter->pending);
    period_free(&segmenter->whole);
    struct run segment = as_segment(segmenter, run);
    if (!folder_file_open(&segmenter->file, segmenter->folder, segmenter->mount, &segment,
                          segmenter->origin + segment.begin))
        segmenter->continues = false;
}

static bool is_due(const struct segmenter *segmenter)
{
    const struct period *whole = &segmenter->whole;
    return lasts(whole, retention_segment_time(flight_recorder_limit(segmenter->folder))) ||
           (lasts(whole, SHORTEST_SEGMENT) && folder_file_is_due(&segmenter->file)) ||
           (lasts(whole, SECOND) && folder_file_is_lost(&segmenter->file));
}

static void join(struct segmenter *segmenter, const struct run *run)
{
    segmenter->joined = true;
    segmenter->mount = flight_recorder_join(segmenter->folder, run);
    segmenter->clocks = read_clocks();
    /* Until the start is observed. */
    segmenter->origin = run_clock_time(run, 0) - (uint64_t)segmenter->clocks.real;
}

void segmenter_update(struct segmenter *segmenter, const struct run *run, bool changed,
                      bool finished)
{
    if (!segmenter->joined)
        join(segmenter, run);
    struct run segment = as_segment(segmenter, run);
    stall_evidence_update(segmenter->evidence, &segment, segmenter->mount, finished);
    struct clocks clocks = read_clocks();
    bool stepped = llabs(clocks.real - segmenter->clocks.real) > CLOCK_STEP;
    if (segmenter->file.recorder && (finished || stepped || is_due(segmenter)))
        seal(segmenter, run);
    if (stepped) { /* A host that was suspended has a real gap. */
        segmenter->continues &= clocks.boot - segmenter->clocks.boot < CLOCK_STEP;
        segmenter->clocks = clocks;
    }
    if (!segmenter->file.recorder && !finished)
        begin(segmenter, run);
    else if (segmenter->file.recorder && changed &&
             recorder_add_run(segmenter->file.recorder, &segment, false) < 0)
        end_file(segmenter, false);
}

void segmenter_make_way(struct segmenter *segmenter)
{
    if (segmenter->joined && !segmenter->made_way)
        flight_recorder_leave(segmenter->folder, segmenter->mount);
    segmenter->made_way = true;
}

void segmenter_free(struct segmenter *segmenter)
{
    segmenter_make_way(segmenter);
    stall_evidence_free(segmenter->evidence);
    folder_file_close(&segmenter->file);
    period_free(&segmenter->pending);
    period_free(&segmenter->whole);
    free(segmenter);
}
