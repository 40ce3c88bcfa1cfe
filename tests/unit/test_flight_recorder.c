/* A mount's seconds are made up here, so hours of them take a moment. */
#include "collect/live_recording.h"

#include "base/file.h"
#include "base/units.h"
#include "collect/usual.h"
#include "record/folder.h"

#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define A_DAY ((struct retention){SECOND * 24 * 3600})

static char text[] = "x";

struct mount {
    char path[32];
    struct live_recording recording;
    struct run run;
    uint64_t origin, now, seed, calls;
};

static void start(struct mount *mount, struct retention limit)
{
    if (!mount->path[0])
        must(mkdtemp(strcpy(mount->path, "/var/tmp/fsprism-test-XXXXXX")));
    assert_int_equal(
        live_recording_open_folder(&mount->recording, mount->path, limit, &(struct error){0}), 0);
    uint64_t today = clock_read(CLOCK_REALTIME);
    mount->run = (struct run){text, text, text, .started = (int64_t)(today / SECOND),
                              .started_ns = today % SECOND};
    mount->origin = clock_now();
    mount->now = 0;
    live_recording_update(&mount->recording, &mount->run, true, false);
    struct run_start first = {{mount->origin}, text};
    live_recording_add_observation(&mount->recording,
                                   (struct observation){OBSERVED_START, {&first}});
}

static struct profile second_of(uint64_t end, unsigned calls, uint64_t latency, uint64_t *seed)
{
    struct profile second = {end};
    for (unsigned i = 0; i < calls; i++) {
        struct split split = {0};
        AUTO_FREE char *name = format("/folder/%u", (unsigned)random_below(seed, 1000));
        split.ns[CAUSE_DATA] = latency / 2 + random_below(seed, latency);
        struct op_stats *stats = profile_op(&second, 0, i % 2 ? OP_READ : OP_WRITE);
        histogram_add(&stats->latency, split.ns[CAUSE_DATA]);
        split_add(&stats->split, &split);
        histogram_add(&profile_server(&second, (char[]){(char)('a' + i % 13), 0})->service,
                      random_below(seed, latency));
        tally_add(&groups_get(&second.groups[BY_FILE], name, strlen(name))->tally, 1, &split);
    }
    return second;
}

static void live(struct mount *mount, unsigned seconds, unsigned calls, uint64_t latency)
{
    while (seconds--) {
        CLEANUP(profile_free)
        struct profile second = second_of(mount->now += SECOND, calls, latency, &mount->seed);
        struct interval_end end = {mount->origin + mount->now};
        live_recording_add_observation(&mount->recording,
                                       (struct observation){OBSERVED_INTERVAL_END, {&end}});
        live_recording_add_profile(&mount->recording, &second);
        live_recording_update(&mount->recording, &mount->run, false, false);
        mount->calls += calls;
    }
}

static void stop(struct mount *mount)
{
    live_recording_update(&mount->recording, &mount->run, false, true);
    live_recording_finish(&mount->recording, 60 * SECOND);
    assert_int_equal(live_recording_check(&mount->recording, &(struct error){0}), 0);
    live_recording_close(&mount->recording);
}

static void remove_folder(struct mount *mount)
{
    assert_int_equal(remove_tree(AT_FDCWD, mount->path), 0);
}

/* Gives the bytes that they take. */
static uint64_t read_files(const struct mount *mount, enum segment_kind kind, study *runs)
{
    segment_list files = {0};
    uint64_t size = 0;
    assert_int_equal(segments_list(mount->path, &files, &(struct error){0}), 0);
    FOR_EACH (file, files) {
        AUTO_FREE char *path = format("%s/%s", mount->path, segment_name(file).text);
        if (file->kind == kind)
            assert_int_equal(recording_read_study(path, runs, &(struct error){0}), 0);
        size += file->kind == kind ? file->size : 0;
    }
    free(files.items);
    return size;
}

static uint64_t calls_in(const study *runs)
{
    uint64_t calls = 0;
    FOR_EACH (run, *runs) {
        CLEANUP(op_stats_free) struct op_stats all = run_total(run, OP_NONE);
        calls += all.latency.count;
    }
    return calls;
}

TEST(segments_follow_one_another_and_hold_every_call_within_the_budget)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0}, evidence = {0};
    start(&mount, A_DAY);
    live(&mount, 700, 1000, MILLISECOND);
    stop(&mount);
    assert_in_range(read_files(&mount, SEGMENT_FIGURES, &runs), 700 * 1400, 700 * 1700);
    assert_int_equal(runs.count, 3);
    assert_int_equal(calls_in(&runs), mount.calls);
    for (size_t i = 0; i < runs.count; i++) {
        assert_int_equal(runs.items[i].begin, i * SEGMENT_LONGEST);
        assert_int_equal(runs.items[i].profile.end, MIN((i + 1) * SEGMENT_LONGEST, mount.now));
        assert_int_equal(runs.items[i].continues, i > 0);
        assert_null(runs.items[i].incomplete);
    }
    assert_int_equal(read_files(&mount, SEGMENT_EVIDENCE, &evidence), 0);
}

TEST(blips_without_end_keep_to_the_budget_too)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0}, evidence = {0};
    start(&mount, A_DAY);
    for (int blip = 0; blip < 200; blip++) {
        live(&mount, 2, 1000, MILLISECOND);
        live(&mount, 1, 1000, 4 * MILLISECOND);
    }
    stop(&mount);
    assert_in_range(read_files(&mount, SEGMENT_FIGURES, &runs), 600 * 1400, 600 * 1800);
    assert_int_equal(calls_in(&runs), mount.calls);
    assert_int_equal(read_files(&mount, SEGMENT_EVIDENCE, &evidence), 0);
}

TEST(an_idle_mount_takes_little_and_a_restart_goes_on_from_what_is_held)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0};
    start(&mount, A_DAY);
    live(&mount, 1000, 0, 0);
    stop(&mount);
    assert_in_range(read_files(&mount, SEGMENT_FIGURES, &runs), 1, 1000 * 40);
    CLEANUP(folder_close) struct folder folder;
    assert_int_equal(folder_open(&folder, mount.path, A_DAY, &(struct error){0}), 0);
    assert_in_range(folder_odometer(&folder), 1000 * SECOND, 1060 * SECOND);
}

static void add_socket(struct mount *mount, enum observation_kind kind, uint32_t socket)
{
    live_recording_add_observation(
        &mount->recording, (struct observation){kind, {&(struct socket_event){.socket = socket}}});
}

static struct capture_cost spell_out(void *letters, size_t run, struct observation observation)
{
    char *end = strchr(letters, '\0');
    if (observation.kind == OBSERVED_SOCKET || observation.kind == OBSERVED_SOCKET_CLOSED)
        *end =
            (char)((observation.kind == OBSERVED_SOCKET ? 'A' : 'a') + observation.socket->socket);
    else
        *end = (char)(observation.kind == OBSERVED_START
                          ? '^'
                          : (observation.kind == OBSERVED_SPAN ? '?' : '.'));
    return (struct capture_cost){0};
}

TEST(evidence_starts_with_the_open_sockets_and_surrounds_the_stall)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0};
    start(&mount, A_DAY);
    for (uint32_t socket = 0; socket < 3; socket++)
        add_socket(&mount, OBSERVED_SOCKET, socket);
    live(&mount, 10, 10, MILLISECOND);
    add_socket(&mount, OBSERVED_SOCKET_CLOSED, 0);
    live(&mount, 8, 10, MILLISECOND);
    add_socket(&mount, OBSERVED_SOCKET_CLOSED, 1);
    add_socket(&mount, OBSERVED_SOCKET, 3);
    live(&mount, 2, 10, MILLISECOND);
    live(&mount, 1, 10, 3 * SECOND);
    live(&mount, 20, 10, MILLISECOND);
    stop(&mount);
    read_files(&mount, SEGMENT_EVIDENCE, &runs);
    assert_int_equal(runs.count, 1);
    FOR_EACH (run, runs) {
        assert_int_equal(run->begin, 16 * SECOND);
        assert_int_equal(run->profile.end, 23 * SECOND);
    }
    assert_int_equal(calls_in(&runs), 70);

    char letters[64] = "";
    segment_list files = {0};
    assert_int_equal(segments_list(mount.path, &files, &(struct error){0}), 0);
    AUTO_FREE char *path = format("%s/%s", mount.path, segment_name(&files.items[1]).text);
    assert_int_equal(recording_read_capture(path, spell_out, letters, &(struct error){0}), 0);
    assert_string_equal(letters, "^BC?..bD.....");
    free(files.items);
}

/* About 4 KiB of each, which do not compress. */
static void add_bulk(struct mount *mount, unsigned count, bool as_events)
{
    char path[4096] = "/";
    while (count--) {
        for (size_t i = 1; i < sizeof(path) - 1; i++)
            path[i] = (char)('0' + random_below(&mount->seed, 64));
        struct span span = {.kind = SPAN_CALL, .call = {.op = OP_STAT, .path = path}};
        if (as_events)
            live_recording_add_operation(&mount->recording,
                                         &(struct operation){.op = OP_STAT, .path = path});
        else
            live_recording_add_observation(&mount->recording,
                                           (struct observation){OBSERVED_SPAN, {&span}});
    }
}

TEST(stalls_without_end_do_not_displace_the_segments)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0}, evidence = {0};
    start(&mount, (struct retention){.size = 2 * MIB});
    for (int stall = 0; stall < 100; stall++) {
        live(&mount, 9, 4, MILLISECOND);
        add_bulk(&mount, 20, false);
        live(&mount, 1, 4, 3 * SECOND);
    }
    stop(&mount);
    assert_in_range(read_files(&mount, SEGMENT_EVIDENCE, &evidence), 128 * KIB, 512 * KIB);
    read_files(&mount, SEGMENT_FIGURES, &runs);
    assert_int_equal(calls_in(&runs), mount.calls);
}

TEST(evidence_in_memory_keeps_to_its_budget)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    start(&mount, A_DAY);
    static const unsigned bulks[] = {1500, 1500, 1500, 1500, 5000, 100};
    for (size_t i = 0; i < LENGTH(bulks); i++) {
        add_bulk(&mount, bulks[i], false);
        live(&mount, 1, 0, 0);
        assert_in_range(flight_recorder_hold(mount.recording.folder, 0),
                        bulks[i] < 4096 ? bulks[i] * 4096 : 0, 16 * MIB);
    }
    stop(&mount);
}

TEST(a_disk_that_falls_too_far_behind_leaves_a_gap_and_recording_goes_on)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    CLEANUP(study_free) study runs = {0};
    start(&mount, A_DAY);
    pid_t writer = live_recording_writer(&mount.recording);
    kill(writer, SIGSTOP);
    waitpid(writer, NULL, WUNTRACED);
    for (int second = 0; second < 10; second++) {
        add_bulk(&mount, 800, true);
        live(&mount, 1, 2, MILLISECOND);
    }
    kill(writer, SIGCONT);
    for (int moments = 0; moments < 100; moments++)
        live_recording_settle(&mount.recording);
    live(&mount, 5, 2, MILLISECOND);
    stop(&mount);
    assert_in_range(read_files(&mount, SEGMENT_FIGURES, &runs), 16 * MIB, 19 * MIB);
    assert_int_equal(runs.count, 2);
    assert_in_range(runs.items[0].profile.end, 5 * SECOND, 8 * SECOND);
    assert_int_equal(runs.items[1].begin, 11 * SECOND);
    assert_int_equal(runs.items[1].profile.end, 15 * SECOND);
    assert_false(runs.items[1].continues);
}

TEST(two_mounts_of_one_name_get_files_of_their_own)
{
    CLEANUP(remove_folder) struct mount mount = {0};
    start(&mount, A_DAY);
    struct mount other = mount;
    live_recording_open_in(&other.recording, mount.recording.folder);
    live(&other, 3, 2, MILLISECOND);
    stop(&other);
    stop(&mount);
    segment_list files = {0};
    assert_int_equal(segments_list(mount.path, &files, &(struct error){0}), 0);
    assert_int_equal(files.count, 2);
    assert_int_not_equal(files.items[0].mount, files.items[1].mount);
    free(files.items);
}

/* Each digit is a second of 100 calls, with that many milliseconds each. */
static void assert_grades(const char *latencies, const char *expected)
{
    struct usual usual = {0};
    char grades[128] = "";
    for (uint64_t i = 0, seed = 1; latencies[i]; i++) {
        uint64_t each = latencies[i] <= '9' ? (uint64_t)(latencies[i] - '0') : 1;
        CLEANUP(profile_free)
        struct profile second = second_of((i + 1) * SECOND, 100, each * MILLISECOND, &seed);
        if (latencies[i] == 'c' || latencies[i] == 'C') /* one slow call, or one stalled */
            histogram_add(&profile_op(&second, 0, OP_STAT)->latency,
                          (latencies[i] == 'c' ? 600 : 1200) * MILLISECOND);
        if (latencies[i] == 'w' || latencies[i] == 'l') /* a call waits, perhaps for a lock */
            *PUSH(second.waiting) =
                (struct slow_call){latencies[i] == 'l' ? OP_LOCK : OP_READ, .length = SECOND};
        grades[i] = ".bS"[usual_grade(&usual, &second)];
    }
    assert_string_equal(grades, expected);
}

TEST(a_spell_is_told_from_a_blip)
{
    assert_grades("1121211", ".......");
    assert_grades("1119111", "...b...");
    assert_grades("1119991", "...bSS.");
    assert_grades("11w1l11", "..S....");
    assert_grades("11c1c1C", "..S.b.S");
}

RUN(CASE(segments_follow_one_another_and_hold_every_call_within_the_budget),
    CASE(blips_without_end_keep_to_the_budget_too),
    CASE(an_idle_mount_takes_little_and_a_restart_goes_on_from_what_is_held),
    CASE(evidence_starts_with_the_open_sockets_and_surrounds_the_stall),
    CASE(stalls_without_end_do_not_displace_the_segments),
    CASE(evidence_in_memory_keeps_to_its_budget),
    CASE(a_disk_that_falls_too_far_behind_leaves_a_gap_and_recording_goes_on),
    CASE(two_mounts_of_one_name_get_files_of_their_own), CASE(a_spell_is_told_from_a_blip))
