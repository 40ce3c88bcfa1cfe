/* Recordings and folders of an invented MooseFS client, for the tests of looking back. */
#pragma once

#include "base/when.h"
#include "output/report.h"
#include "record/recording.h"
#include "review/review.h"

#include "printed.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#define NEW_YEAR (UINT64_C(1798761600) * SECOND) /* 2027-01-01 00:00 UTC */
#define MASTER "192.0.2.10:9421"
#define CALLS_A_SECOND 100

/* In seconds of the run. */
struct seconds {
    uint64_t from, to;
};

/* What is left out has a usual value. */
struct invention {
    const char *host, *path, *server;
    const char *blamed;  /* for its stalls, if not that server */
    uint64_t started;    /* by the clock */
    struct seconds time; /* that is recorded */
    struct seconds idle, stalls[2];
    uint64_t period; /* of a segment, in seconds */
    bool continues, killed;
};

static inline bool has_second(struct seconds seconds, uint64_t second)
{
    return second >= seconds.from && second < seconds.to;
}

static inline void invent_calls(struct profile *profile, const char *address, uint64_t calls,
                                uint64_t length)
{
    struct slow_call call = {OP_MKDIR, .process = "tar", .path = "/mnt/a", .length = length};
    struct op_stats *stats = profile_op(profile, 0, OP_MKDIR);
    struct server_stats *server = profile_server(profile, address);
    call.start = elapsed(length + SECOND / 2, profile->end);
    call.split.ns[CAUSE_METADATA] = length;
    server->role = ROLE_METADATA;
    for (uint64_t i = 0; i < calls; i++) {
        histogram_add(&stats->latency, length);
        split_add(&stats->split, &call.split);
        server->waited += length;
        group_add_call(groups_get(&profile->groups[BY_PROCESS], "tar", 3), OP_MKDIR, 0, length,
                       &call.split);
        profile_add_to_intervals(profile, 1, call.start + length, length, &call.split);
    }
    profile_keep_if_slow(profile, &call);
    if (length >= SECOND)
        symptoms_add(&profile->symptoms,
                     &(struct symptom){SYMPTOM_STALL, .address = address, .calls = 1,
                                       .waited = length, .in_requests = length, .longest = length,
                                       .op = OP_MKDIR, .start = call.start,
                                       .end = call.start + length});
}

static inline struct profile invent_second(const struct invention *how, uint64_t second)
{
    struct profile profile = {(second + 1) * SECOND};
    bool busy = !has_second(how->idle, second);
    for (size_t i = 0; i < LENGTH(how->stalls); i++) {
        const struct seconds *stall = &how->stalls[i];
        busy &= !has_second(*stall, second);
        if (stall->to && second == stall->to)
            invent_calls(&profile, how->blamed ?: how->server ?: MASTER, 1,
                         (stall->to - stall->from) * SECOND);
    }
    if (busy)
        invent_calls(&profile, how->server ?: MASTER, CALLS_A_SECOND,
                     MILLISECOND + second % 7 * MICROSECOND);
    return profile;
}

static inline struct run invent_run(const struct invention *how)
{
    uint64_t started = how->started ?: NEW_YEAR;
    struct run run = {COPY_TEXT("trace"),
                      COPY_TEXT(how->path ?: "/mnt"),
                      COPY_TEXT("moosefs"),
                      .remote = true,
                      .started = (int64_t)(started / SECOND),
                      .started_ns = started % SECOND,
                      .begin = how->time.from * SECOND,
                      .continues = how->continues};
    PUSH(run.phases)->name = COPY_TEXT("all");
    settings_put(&run.setup, "host", how->host ?: "node");
    run.probes[PROBE_SYSCALLS].attached = run.probes[PROBE_SCHED].attached = true;
    run.probes[PROBE_WIRE].attached = true;
    return run;
}

static inline void invent_file(const char *path, struct invention how)
{
    CLEANUP(run_free) struct run run = invent_run(&how);
    struct recorder *recorder = recorder_on(creat(path, 0600));
    assert_int_equal(recorder_add_run(recorder, &run, false), 0);
    for (uint64_t second = 0; second < how.time.to; second++) {
        CLEANUP(profile_free) struct profile profile = invent_second(&how, second);
        if (profile.phases.count || second + 1 == how.time.to)
            assert_int_equal(recorder_add_profile(recorder, &profile), 0);
    }
    assert_int_equal(recorder_add_run(recorder, &run, true) ?: recorder_close(recorder), 0);
}

/* Its path lasts until the next call. */
static inline const char *invent_segment(const char *folder, struct invention how)
{
    static char path[256];
    static uint64_t odometer;
    CLEANUP(run_free) struct run run = invent_run(&how);
    struct segment segment = {SEGMENT_FIGURES, segment_mount_key(run.path, run.filesystem),
                              (int64_t)(run_clock_time(&run, run.begin) / SECOND),
                              odometer += SECOND};
    mkdir(folder, 0700);
    snprintf(path, sizeof(path), "%s/" FOLDER_MARKER, folder);
    AUTO_FCLOSE FILE *marker = fopen(path, "we");
    fputs(FOLDER_MARKER_TEXT, marker);
    snprintf(path, sizeof(path), "%s/%s", folder, segment_name(&segment).text);
    struct recorder *recorder = recorder_on(creat(path, 0600));
    CLEANUP(period_free) struct period pending = {run.begin};
    CLEANUP(period_free) struct period whole = {run.begin};
    run.segment = true;
    assert_int_equal(recorder_add_run(recorder, &run, false), 0);
    for (uint64_t second = how.time.from; second < how.time.to; second++) {
        CLEANUP(profile_free) struct profile profile = invent_second(&how, second);
        period_add_second(&pending, &profile);
        period_add_second(&whole, &profile);
        if ((second + 1) % (how.period ?: 1) && second + 1 < how.time.to)
            continue;
        assert_int_equal(recorder_add_period(recorder, &pending), 0);
        period_free(&pending);
    }
    assert_int_equal(how.killed ? 0 : recorder_add_summary(recorder, &run, &whole), 0);
    assert_int_equal(recorder_close(recorder), 0);
    return path;
}

static inline uint64_t calls_in(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    return total.latency.count;
}

/* The default report, which must fit the screen, as one line. The caller frees it. */
static inline char *screen_of(const study *runs)
{
    char *text = PRINTED(study_as_text, runs, &(struct report_options){0});
    size_t lines = 0, widest = 0;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1, lines++)
        widest = MAX(widest, (size_t)(end - line));
    if (lines > 23 || widest > 80 || getenv("FSPRISM_DEBUG"))
        fputs(text, stdout);
    assert_true(lines <= 23 && widest <= 80);
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    return text;
}

static inline int enter_scratch_folder(void **state)
{
    *state = COPY_TEXT("/tmp/fsprism-test-XXXXXX");
    setenv("TZ", "UTC0", 1);
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, const struct stat *about, int kind,
                               struct FTW *place)
{
    return remove(path);
}

static inline int remove_scratch_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

#define IN_SCRATCH(name)                                                                           \
    cmocka_unit_test_setup_teardown(name, enter_scratch_folder, remove_scratch_folder)
