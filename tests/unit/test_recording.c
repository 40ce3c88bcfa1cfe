#include "base/file.h"
#include "base/units.h"
#include "output/report.h"
#include "record/codec.h"
#include "record/recording.h"

#include "check.h"

#include <fcntl.h>
#include <sys/stat.h>

#define INTERVALS 5

static char folder[] = "/tmp/fsprism-test-XXXXXX", path[64];

static char *rendered(const struct run *run)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    study_as_json(out, &(study){(struct run *)run, 1}, &(struct report_options){true});
    report_text(out, run, &(struct report_options){true});
    fclose(out);
    return text;
}

static void invent_interval(struct profile *profile, uint64_t second, uint64_t *seed)
{
    profile->end = (second + 1) * SECOND;
    profile->lost_events = second;
    for (int i = 0; i < 200; i++) {
        struct slow_call slow = {
            .op = 1 + random_below(seed, OP_COUNT - 1), .result = -ENOENT, .process = "a\tb"};
        slow.length = slow.split.ns[random_below(seed, CAUSE_COUNT)] =
            1 + random_below(seed, SECOND);
        slow.path = COPY_TEXT("/a \"path\"\n");
        *PUSH(slow.steps) =
            (struct step){"192.0.2.1:1", "lookup", ROLE_METADATA, UINT64_MAX, -5, 7, slow.split};
        struct op_stats *stats = profile_op(profile, random_below(seed, 2), slow.op);
        histogram_add(&stats->latency, slow.length);
        split_add(&stats->split, &slow.split);
        requests_add(&stats->requests, "lookup", ROLE_METADATA, 2);
        stats->errors++;
        struct server_stats *server = profile_server(profile, "192.0.2.1:1");
        requests_add(&server->requests, "lookup", server->role = ROLE_METADATA, 2);
        histogram_add(&server->service, slow.length);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
            struct group *group =
                groups_get(&profile->groups[by], slow.process, strlen(slow.process));
            tally_add(&group->tally, 1, &slow.split);
            group->latency.counts[sketch_bucket(histogram_bucket(slow.length))]++;
            group->errors++;
        }
        tally_add(profile_interval(profile, second * SECOND), 1, &slow.split);
        profile_keep_if_slow(profile, &slow);
        slow_call_free(&slow);
    }
}

static struct run record_run(void)
{
    struct run run = {.command = COPY_TEXT("bench"),
                      .path = COPY_TEXT("/x"),
                      .filesystem = COPY_TEXT("moosefs"),
                      .remote = true};
    struct recorder *recorder = NULL;
    struct error error;
    *PUSH(run.phases) = (struct phase){COPY_TEXT("create"), 1, SECOND, 10, true};
    *PUSH(run.phases) = (struct phase){COPY_TEXT("seq-read"), SECOND};
    run.probes[PROBE_SCHED].attached = run.probes[PROBE_WIRE].attached = true;
    run_probe_missing(&run, PROBE_ECHO, "a reason", "a cure");
    assert_int_equal(recorder_open(&recorder, path, &error), 0);
    assert_int_equal(recorder_add_run(recorder, &run, false), 0);
    for (uint64_t seed = 1, second = 0; second < INTERVALS; second++) {
        CLEANUP(profile_free) struct profile interval = {0};
        invent_interval(&interval, second, &seed);
        assert_int_equal(recorder_add_profile(recorder, &interval), 0);
        profile_merge(&run.profile, &interval);
    }
    assert_int_equal(recorder_add_run(recorder, &run, true), 0);
    assert_int_equal(recorder_close(recorder), 0);
    return run;
}

/* The number of operations read, or -1. */
static int64_t read_back(bool *whole)
{
    CLEANUP(run_free) struct run run = {0};
    struct error error;
    if (recording_read(path, &run, &error) < 0)
        return -1;
    CLEANUP(op_stats_free) struct op_stats total = run_total(&run, OP_NONE);
    free(rendered(&run));
    *whole = !run.incomplete;
    return (int64_t)total.latency.count;
}

static off_t size_on_disk(void)
{
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0600);
    return about.st_size;
}

TEST(a_recording_reports_what_the_live_run_did)
{
    CLEANUP(run_free) struct run live = record_run();
    CLEANUP(run_free) struct run recorded = {0};
    struct error error;
    assert_int_equal(recording_read(path, &recorded, &error), 0);
    AUTO_FREE char *expected = rendered(&live);
    AUTO_FREE char *found = rendered(&recorded);
    assert_string_equal(found, expected);
}

TEST(a_cut_recording_opens_up_to_its_last_whole_chunk)
{
    struct run live = record_run();
    run_free(&live);
    int64_t previous = (int64_t)200 * INTERVALS, steps = 0;
    for (off_t size = size_on_disk() - 1; size >= 0; size -= 97) {
        bool whole = false;
        assert_int_equal(truncate(path, size), 0);
        int64_t count = read_back(&whole);
        assert_false(whole);
        assert_true(count == previous || count == previous - 200 || (count == -1 && previous == 0));
        steps += count != previous;
        previous = count;
    }
    assert_int_equal(steps, INTERVALS + 1);
}

TEST(damage_is_never_taken_for_data)
{
    struct run live = record_run();
    run_free(&live);
    AUTO_CLOSE int fd = open(path, O_RDWR);
    for (uint64_t seed = 2, round = 0; round < 150; round++) {
        off_t at = (off_t)random_below(&seed, (uint64_t)size_on_disk());
        unsigned char byte;
        bool whole = false;
        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(unsigned char){byte ^ 0xff}, 1, at), 1);
        int64_t count = read_back(&whole);
        assert_true(count == -1 || count % 200 == 0);
        assert_true(!whole || count == (int64_t)200 * INTERVALS);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
}

TEST(a_study_comes_back_run_by_run)
{
    CLEANUP(study_free) study written = {0};
    CLEANUP(study_free) study found = {0};
    struct recorder *recorder = NULL;
    struct error error;
    for (int i = 0; i < 3; i++) {
        *PUSH(written) = record_run();
        settings_put(&written.items[i].point, "threads", (char[]){(char)('1' + i), 0});
    }
    assert_int_equal(recorder_open(&recorder, path, &error), 0);
    assert_int_equal(recorder_write_study(recorder, &written, NULL, false), 0);
    assert_int_equal(recorder_write_study(recorder, &written, NULL, true), 0);
    assert_int_equal(recorder_close(recorder), 0);
    assert_int_equal(recording_read_study(path, &found, &error), 0);
    assert_int_equal(found.count, 3);
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *expected = rendered(&written.items[i]);
        AUTO_FREE char *text = rendered(&found.items[i]);
        assert_string_equal(text, expected);
    }
}

static off_t write_study(const study *runs)
{
    struct recorder *recorder = NULL;
    assert_int_equal(recorder_open(&recorder, path, &(struct error){0}), 0);
    assert_int_equal(recorder_write_study(recorder, runs, NULL, true), 0);
    assert_int_equal(recorder_close(recorder), 0);
    return size_on_disk();
}

TEST(a_study_that_is_cut_at_the_start_of_a_run_is_partial)
{
    CLEANUP(study_free) study written = {0};
    *PUSH(written) = record_run();
    off_t first_run = write_study(&written);
    *PUSH(written) = record_run();
    write_study(&written);
    for (off_t size = first_run + 100; size > first_run; size--) {
        CLEANUP(study_free) study found = {0};
        assert_int_equal(truncate(path, size), 0);
        assert_int_equal(recording_read_study(path, &found, &(struct error){0}), 0);
        assert_int_equal(found.count, 1);
        assert_non_null(found.items[0].incomplete);
    }
}

TEST(the_page_of_a_busy_hour_is_under_two_megabytes)
{
    CLEANUP(run_free) struct run run = record_run();
    for (uint64_t seed = 3, second = INTERVALS; second < 3600; second++) {
        CLEANUP(profile_free) struct profile interval = {0};
        AUTO_FREE char *name = format("/%0200d", (int)second);
        if (second % 5 == 0)
            invent_interval(&interval, second, &seed);
        for (enum grouping by = 0; by < GROUPING_COUNT && second % 5 == 0; by++)
            tally_add(&groups_get(&interval.groups[by], name, strlen(name))->tally, 1,
                      &(struct split){{1}});
        profile_merge(&run.profile, &interval);
    }
    AUTO_FREE char *page = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&page, &size);
    run.command[0] = 'x'; /* `bench` has no groups to show */
    study_as_html(out, &(study){&run, 1}, &(struct report_options){0});
    fclose(out);
    assert_in_range(size, 100000, 2000000);
}

/* A quarter are 0, which a recording leaves out, and the rest have any number of bits. */
static uint64_t any_number(uint64_t *seed)
{
    return random_below(seed, 4) ? random_next(seed) >> random_below(seed, 64) : 0;
}

static void invent_counter(uint64_t *counter, uint64_t *seed)
{
    *counter = any_number(seed);
}

static void invent_role(enum role *role, uint64_t *seed)
{
    *role = (enum role)random_below(seed, ROLE_COUNT);
}

static void invent_histogram(struct histogram *histogram, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 6); left; left--)
        histogram_add(histogram, any_number(seed));
}

static void invent_sketch(struct sketch *sketch, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 6); left; left--)
        sketch->counts[random_below(seed, SKETCH_BUCKETS)] = any_number(seed) / 2;
}

static void invent_split(struct split *split, uint64_t *seed)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        split->ns[cause] = any_number(seed);
}

static void invent_tally(struct tally *tally, uint64_t *seed)
{
    tally->count = any_number(seed);
    invent_split(&tally->split, seed);
}

/* Names come in no order, and some need escaping. */
static struct label any_name(uint64_t *seed)
{
    struct label name;
    snprintf(name.text, sizeof(name.text), "%d\"\n\u00e9", (int)random_below(seed, 100));
    return name;
}

static void invent_requests(request_counts *counts, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 6); left; left--) {
        enum role role = (enum role)random_below(seed, ROLE_COUNT);
        uint64_t count = any_number(seed);
        requests_add(counts, any_name(seed).text, role, count);
    }
}

static void invent_errnos(errno_counts *counts, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 4); left; left--) {
        uint64_t code = random_below(seed, 130);
        errnos_add(counts, code, any_number(seed));
    }
}

static void same_bytes(const void *expected, const void *found, size_t size)
{
    assert_memory_equal(found, expected, size);
}

static void same_histogram(const struct histogram *expected, const struct histogram *found,
                           size_t size)
{
    same_bytes(expected, found, offsetof(struct histogram, rows));
    for (unsigned bucket = 0; histogram_find_used(expected, &bucket); bucket++)
        assert_int_equal(histogram_bucket_count(found, bucket),
                         histogram_bucket_count(expected, bucket));
}

/* PUSH zeroes an item, so its padding compares too. */
#define SAME_ITEMS(expected, found)                                                                \
    do {                                                                                           \
        assert_int_equal((found).count, (expected).count);                                         \
        same_bytes((expected).items, (found).items, (found).count * sizeof(*(found).items));       \
    } while (0)

static void same_requests(const request_counts *expected, const request_counts *found, size_t size)
{
    SAME_ITEMS(*expected, *found);
}

static void same_errnos(const errno_counts *expected, const errno_counts *found, size_t size)
{
    SAME_ITEMS(*expected, *found);
}

// clang-format off
#define INVENT_FIGURE(type, member, ...)                                                           \
    _Generic(owner->member,                                                                        \
        uint64_t: invent_counter,                                                                  \
        enum role: invent_role,                                                                    \
        struct histogram: invent_histogram,                                                        \
        struct sketch: invent_sketch,                                                              \
        struct split: invent_split,                                                                \
        struct tally: invent_tally,                                                                \
        errno_counts: invent_errnos,                                                               \
        request_counts: invent_requests)(&owner->member, seed);

#define SAME_FIGURE(type, member, ...)                                                             \
    _Generic(found->member,                                                                        \
        struct histogram: same_histogram,                                                          \
        errno_counts: same_errnos,                                                                 \
        request_counts: same_requests,                                                             \
        default: same_bytes)(&expected->member, &found->member, sizeof(type));
// clang-format on

static void invent_slow_calls(slow_calls *list, size_t most, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, most + 1); left; left--) {
        struct slow_call *slow = PUSH(*list);
        slow->op = (enum op)random_below(seed, OP_COUNT);
        slow->pid = (uint32_t)any_number(seed);
        slow->thread = (uint32_t)any_number(seed);
        slow->phase = (uint32_t)any_number(seed);
        SET_TEXT(slow->process, any_name(seed).text);
        slow->path = random_below(seed, 2) ? COPY_TEXT(any_name(seed).text) : NULL;
        slow->start = any_number(seed);
        slow->length = any_number(seed);
        slow->result = (int64_t)any_number(seed);
        slow->requests = any_number(seed);
        invent_split(&slow->split, seed);
        for (uint64_t steps = random_below(seed, PROFILE_MAX_STEPS + 1); steps; steps--) {
            struct step *step = PUSH(slow->steps);
            SET_TEXT(step->server, any_name(seed).text);
            SET_TEXT(step->type, any_name(seed).text);
            invent_role(&step->role, seed);
            step->id = any_number(seed);
            step->start = (int64_t)any_number(seed);
            step->length = any_number(seed);
            invent_split(&step->split, seed);
        }
    }
}

static void same_slow_calls(const slow_calls *expected, const slow_calls *found)
{
    assert_int_equal(found->count, expected->count);
    for (size_t i = 0; i < found->count; i++) {
        struct slow_call one, other;
        memcpy(&one, &expected->items[i], sizeof(one));
        memcpy(&other, &found->items[i], sizeof(other));
        assert_string_equal(other.path ?: "NULL", one.path ?: "NULL");
        SAME_ITEMS(one.steps, other.steps);
        other.path = one.path;
        other.steps = one.steps;
        same_bytes(&one, &other, sizeof(one));
    }
}

static void invent_ops(struct profile *profile, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 20); left; left--) {
        size_t phase = random_below(seed, 4);
        struct op_stats *owner = profile_op(profile, phase, 1 + random_below(seed, OP_COUNT - 1));
        OP_FIGURES(INVENT_FIGURE)
        histogram_add(&owner->latency, 1); /* without a call it would count as absent */
        profile_phase(profile, phase)->fetched = any_number(seed);
    }
}

static void invent_servers_and_groups(struct profile *profile, uint64_t *seed)
{
    for (uint64_t left = random_below(seed, 8); left; left--) {
        struct server_stats *owner = profile_server(profile, any_name(seed).text);
        SERVER_FIGURES(INVENT_FIGURE)
    }
    for (uint64_t left = random_below(seed, 20); left; left--) {
        struct label name = random_below(seed, 8) ? any_name(seed) : (struct label){OTHERS};
        struct group *owner = groups_get(&profile->groups[random_below(seed, GROUPING_COUNT)],
                                         name.text, strlen(name.text));
        GROUP_FIGURES(INVENT_FIGURE)
    }
}

static void invent_profile(struct profile *owner, uint64_t *seed)
{
    PROFILE_FIGURES(INVENT_FIGURE)
    owner->end = any_number(seed);
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++)
        owner->layer_differences[each] = random_below(seed, 8) ? 0 : any_number(seed);
    invent_ops(owner, seed);
    invent_servers_and_groups(owner, seed);
    /* Some have so many that they double in length. */
    for (uint64_t left = random_below(seed, 10) ? random_below(seed, 5) : 1000; left; left--)
        invent_tally(profile_interval(owner, random_below(seed, 3000 * SECOND)), seed);
    invent_slow_calls(&owner->slowest, PROFILE_MAX_SLOWEST, seed);
    invent_slow_calls(&owner->waiting, 3, seed);
}

static void same_phase(const struct phase_stats *one, const struct phase_stats *other)
{
    assert_int_equal(other->fetched, one->fetched);
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_stats *expected = one->ops[op], *found = other->ops[op];
        assert_int_equal(!found, !expected);
        if (expected && found) {
            OP_FIGURES(SAME_FIGURE)
        }
    }
}

static void same_server(const struct server_stats *expected, const struct server_stats *found)
{
    assert_string_equal(found->address, expected->address);
    SERVER_FIGURES(SAME_FIGURE)
}

static void same_groups(const struct group *expected, const struct group *found)
{
    for (; expected && found; expected = expected->hh.next, found = found->hh.next) {
        assert_string_equal(found->name, expected->name);
        GROUP_FIGURES(SAME_FIGURE)
    }
    assert_ptr_equal(found, expected);
}

static void same_profile(const struct profile *expected, const struct profile *found)
{
    PROFILE_FIGURES(SAME_FIGURE)
    SAME_FIGURE(uint64_t, end)
    SAME_FIGURE(uint64_t, interval_length)
    SAME_FIGURE(found->layer_differences, layer_differences)
    assert_int_equal(found->phases.count, expected->phases.count);
    for (size_t i = 0; i < found->phases.count; i++)
        same_phase(&expected->phases.items[i], &found->phases.items[i]);
    assert_int_equal(found->servers.count, expected->servers.count);
    for (size_t i = 0; i < found->servers.count; i++)
        same_server(&expected->servers.items[i], &found->servers.items[i]);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        same_groups(expected->groups[by].first, found->groups[by].first);
    SAME_ITEMS(expected->intervals, found->intervals);
    same_slow_calls(&expected->slowest, &found->slowest);
    same_slow_calls(&expected->waiting, &found->waiting);
}

TEST(any_profile_is_decoded_exactly_as_it_was)
{
    size_t doubled = 0;
    for (uint64_t round = 0; round < 200; round++) {
        CLEANUP(profile_free) struct profile expected = {0};
        CLEANUP(profile_free) struct profile found = {0};
        CLEANUP(allowance_free) struct allowance allowance = {MIB};
        invent_profile(&expected, &(uint64_t){round});
        json_auto_t *written = encode_profile(&expected);
        AUTO_FREE char *text = json_dumps(written, JSON_COMPACT);
        json_auto_t *read = json_loads(text, 0, NULL);
        assert_true(decode_profile(read, &found, &allowance));
        same_profile(&expected, &found);
        doubled += found.interval_length > SECOND;
    }
    assert_true(doubled);
}

TEST(a_client_that_cannot_be_read_is_left_out)
{
    CLEANUP(run_free) struct run run = {0};
    CLEANUP(allowance_free) struct allowance allowance = {0};
    json_auto_t *json = json_pack("{s[{} {s{s{}}}]}", "clients", "run", "replayed");
    assert_false(decode_run(json, &run, &(bool){0}, &allowance));
    assert_int_equal(run.clients.count, 1);
    assert_string_equal(run.clients.items->path, "");
}

int main(void)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(path, sizeof(path), "%s/recording", folder);
    const struct CMUnitTest tests[] = {CASE(a_recording_reports_what_the_live_run_did),
                                       CASE(damage_is_never_taken_for_data),
                                       CASE(a_study_comes_back_run_by_run),
                                       CASE(a_study_that_is_cut_at_the_start_of_a_run_is_partial),
                                       CASE(the_page_of_a_busy_hour_is_under_two_megabytes),
                                       CASE(any_profile_is_decoded_exactly_as_it_was),
                                       CASE(a_client_that_cannot_be_read_is_left_out),
                                       CASE(a_cut_recording_opens_up_to_its_last_whole_chunk)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return remove_tree(AT_FDCWD, folder) < 0 || failed;
}
