/* Windows of recordings and of folders: they add up, and say what is missing. */
#include "analyze/incidents.h"
#include "record/period_codec.h"

#include "invented.h"

static struct error error;

static int read_window(struct review *review, const char *path, const char *from, const char *to)
{
    review_free(review);
    *review = (struct review){0};
    return review_read(review, path, &(struct review_request){{from, to}}, &error);
}

static char *screen_for(const char *path, const char *from, const char *to)
{
    CLEANUP(review_free) struct review review = {0};
    assert_int_equal(read_window(&review, path, from, to), 0);
    return screen_of(&review.runs);
}

static void assert_refused(const char *path, const char *from, const char *to, const char *words)
{
    CLEANUP(review_free) struct review review = {0};
    assert_true(read_window(&review, path, from, to) < 0);
    assert_has(error.text, words);
}

/* The windows are at least `shortest` long, and cut at any millisecond. */
static void assert_tiles(const char *path, uint64_t length, uint64_t shortest, uint64_t *seed)
{
    CLEANUP(review_free) struct review review = {0};
    assert_int_equal(read_window(&review, path, NULL, NULL), 0);
    CLEANUP(op_stats_free) struct op_stats whole = run_total(review.runs.items, OP_NONE);
    CLEANUP(op_stats_free) struct op_stats sum = {0};
    for (uint64_t at = 0, next; at < length; at = next) {
        next = at + shortest + random_below(seed, 20 * SECOND);
        AUTO_FREE char *from = format("%llums", (unsigned long long)(at / MILLISECOND));
        AUTO_FREE char *to = format("%llums", (unsigned long long)(next / MILLISECOND));
        int result = read_window(&review, path, from, to);
        assert_true(result == 0 || result == -ERANGE);
        FOR_EACH (run, review.runs) {
            CLEANUP(op_stats_free) struct op_stats part = run_total(run, OP_NONE);
            if (result == 0)
                op_stats_merge(&sum, &part);
        }
    }
    assert_true(whole.latency.count > 0);
    assert_int_equal(sum.latency.count, whole.latency.count);
    assert_int_equal(sum.latency.sum, whole.latency.sum);
    assert_memory_equal(&sum.split, &whole.split, sizeof(sum.split));
}

TEST(windows_side_by_side_add_up_to_the_whole)
{
    struct invention how = {.started = NEW_YEAR + 700 * MILLISECOND,
                            .time = {0, 60},
                            .idle = {20, 29},
                            .stalls = {{40, 44}},
                            .period = 4};
    uint64_t seed = 1;
    invent_file("file", how);
    AUTO_FREE char *segment = COPY_TEXT(invent_segment("folder", how));
    invent_segment("folder",
                   (struct invention){.started = how.started, {60, 90}, .continues = true});
    invent_segment("folder",
                   (struct invention){
                       .started = NEW_YEAR + 115 * SECOND, {0, 30}, .period = 5, .killed = true});
    for (int i = 0; i < 8; i++) {
        assert_tiles("file", 60 * SECOND, SECOND + MILLISECOND, &seed);
        assert_tiles(segment, 60 * SECOND, 5001 * MILLISECOND, &seed);
        assert_tiles("folder", 145 * SECOND, 5001 * MILLISECOND, &seed);
    }
}

TEST(a_window_within_a_period_gets_all_of_it_and_says_so)
{
    const char *segment =
        invent_segment("folder", (struct invention){.time = {0, 20}, .period = 4});
    for (int i = 0; i < 2; i++) {
        AUTO_FREE char *text = screen_for(i ? segment : "folder", "4.2s", "5s");
        assert_has(text, "00:00:04 to 00:00:08 UTC, 400 operations");
    }
}

TEST(a_window_has_its_own_verdict_and_an_incident_leads_to_it)
{
    struct invention how = {.time = {0, 200}, .stalls = {{100, 103}}};
    invent_file("file", how);
    invent_segment("folder", how);
    for (int i = 0; i < 2; i++) {
        const char *path = i ? "file" : "folder";
        AUTO_FREE char *whole = screen_for(path, NULL, NULL);
        AUTO_FREE char *before = screen_for(path, NULL, "90s");
        AUTO_FREE char *during = screen_for(path, "00:01:40", "00:01:44");
        assert_has(whole, "Incident at 00:01:40 UTC, for 3.0s");
        assert_has(whole, "--to 00:01:44");
        assert_lacks(before, "Incident");
        assert_lacks(before, "stopped answering");
        assert_has(during, "Cause: the master at " MASTER " stopped answering");
    }
}

TEST(a_gap_shows_at_either_edge_of_a_window_however_long_it_is)
{
    invent_segment("folder", (struct invention){.time = {0, 20}, .killed = true});
    invent_segment("folder", (struct invention){.started = NEW_YEAR + 5 * HOUR, {0, 20}});
    const char *const windows[][2] = {{NULL, NULL}, {"04:59", NULL}, {"10s", "00:01"}};
    for (size_t i = 0; i < LENGTH(windows); i++) {
        AUTO_FREE char *text = screen_for("folder", windows[i][0], windows[i][1]);
        assert_has(text, "Nothing was recorded from 00:00:20 to 05:00:00 UTC.");
    }
    AUTO_FREE char *beside = screen_for("folder", "05:00:05", NULL);
    assert_lacks(beside, "Nothing was recorded");
    assert_refused("folder", "02:00", "03:00", "that is a gap");
    assert_refused("folder", "06:00", NULL, "it runs from 2027-01-01 00:00:00 UTC to");
}

TEST(a_step_of_the_clock_loses_no_call_and_is_no_gap)
{
    const int64_t steps[] = {10, -10, 7200, -7200, INT64_C(400) * 86400, INT64_C(-400) * 86400};
    for (size_t i = 0; i < LENGTH(steps); i++) {
        AUTO_FREE char *folder = format("folder%zu", i);
        uint64_t stepped = shifted(NEW_YEAR, steps[i] * (int64_t)SECOND);
        CLEANUP(review_free) struct review review = {0};
        invent_segment(folder, (struct invention){.time = {0, 30}});
        invent_segment(folder, (struct invention){.started = stepped, {30, 60}, .continues = true});
        assert_int_equal(read_window(&review, folder, NULL, NULL), 0);
        AUTO_FREE char *text = screen_of(&review.runs);
        assert_has(text, "The clock went from");
        assert_lacks(text, "Incident");
        assert_int_equal(calls_in(review.runs.items), 60 * CALLS_A_SECOND);
        assert_int_equal(run_length(review.runs.items), 60 * SECOND);
        assert_int_equal(read_window(&review, folder, "-5s", NULL), 0);
        assert_true(calls_in(review.runs.items) >= UINT64_C(5) * CALLS_A_SECOND);
        assert_int_equal(read_window(&review, folder, "-5s", "+5s"), 0);
        assert_int_equal(calls_in(review.runs.items), 5 * CALLS_A_SECOND);
    }
}

TEST(a_segment_that_is_gone_is_a_gap_and_no_step_of_the_clock)
{
    invent_segment("folder", (struct invention){.time = {0, 10}});
    invent_segment("folder", (struct invention){.time = {20, 30}, .continues = true});
    AUTO_FREE char *text = screen_for("folder", NULL, NULL);
    assert_has(text, "Nothing was recorded from 00:00:10 to 00:00:20 UTC.");
}

TEST(a_segment_that_vanishes_while_it_is_read_is_missed)
{
    CLEANUP(folder_reader_close) struct folder_reader reader = {0};
    CLEANUP(archive_free) struct archive archive = {0};
    CLEANUP(run_free) struct run run = {0};
    AUTO_FREE char *oldest =
        COPY_TEXT(invent_segment("folder", (struct invention){.time = {0, 9}}));
    invent_segment("folder", (struct invention){.time = {9, 20}, .continues = true});
    assert_int_equal(folder_reader_open(&reader, "folder", &error), 0);
    assert_true(folder_read_mount(&reader, reader.mounts.items[0], ALL_TIME, &run, &archive));
    unlink(oldest);
    struct window_sum sum = archive_sum(&archive, ALL_TIME, EDGES_NEAREST);
    assert_true(sum.unsound);
    assert_int_equal(sum.range.from, 9 * SECOND);
    profile_free(&sum.profile);
}

TEST(damage_to_a_segment_never_passes_for_a_quiet_time)
{
    uint64_t seed = 3, noticed = 0;
    invent_segment("folder", (struct invention){.time = {0, 4}});
    for (int i = 0; i < 150; i++) {
        struct invention middle = {.time = {4, 10}, .continues = true, .killed = i % 2};
        AUTO_FREE char *path = COPY_TEXT(invent_segment("folder", middle));
        AUTO_FREE char *last = COPY_TEXT(
            invent_segment("folder", (struct invention){.time = {10, 12}, .continues = true}));
        AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
        off_t at = (off_t)random_below(&seed, (uint64_t)lseek(fd, 0, SEEK_END));
        uint8_t byte = (uint8_t)random_below(&seed, 256);
        assert_true(i % 3 ? pwrite(fd, &byte, 1, at) == 1 : ftruncate(fd, at) == 0);
        CLEANUP(review_free) struct review review = {0};
        assert_int_equal(read_window(&review, "folder", NULL, i % 4 < 2 ? NULL : "9s"), 0);
        const struct run *run = review.runs.items;
        bool whole = calls_in(run) == (uint64_t)(i % 4 < 2 ? 12 : 9) * CALLS_A_SECOND;
        assert_true(whole || run->incomplete || run->hindsight.gaps.count);
        assert_false(run->hindsight.gaps.count && run->hindsight.gaps.items->clock_step);
        noticed += !whole;
        free(screen_of(&review.runs));
        unlink(path);
        unlink(last);
    }
    assert_true(noticed > 50);
}

TEST(a_folder_of_many_mounts_gaps_and_incidents_fits_the_screen)
{
    for (uint64_t mount = 0; mount < 6; mount++) {
        AUTO_FREE char *path =
            format("/var/lib/kubelet/plugins/kubernetes.io/csi/cephfs.csi.ceph.com/"
                   "%064d/globalmount",
                   (int)mount);
        for (uint64_t day = 0; day < 5; day++)
            invent_segment("folder", (struct invention){.path = path,
                                                        .started = NEW_YEAR + day * DAY,
                                                        {0, 20},
                                                        .stalls = {{5, 7 + mount}}});
    }
    CLEANUP(review_free) struct review review = {0};
    assert_int_equal(read_window(&review, "folder", NULL, NULL), 0);
    AUTO_FREE char *text = screen_of(&review.runs);
    assert_int_equal(review.runs.count, 6);
    assert_has(review.runs.items->path, "05/globalmount");
    assert_has(text, "It has 4 gaps. The longest began at 2027-01-01 00:00:20 UTC.");
    assert_has(text, "--from '2027-01-01 00:00:05' --to 00:00:13");
}

TEST(an_incident_in_the_hour_that_repeats_is_named_with_its_zone)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    invent_file("file", (struct invention){.started = NEW_YEAR + 303 * DAY + HOUR - 30 * SECOND,
                                           {0, 60},
                                           .stalls = {{10, 13}}});
    AUTO_FREE char *text = screen_for("file", NULL, NULL);
    assert_has(text, "02:59:30 CEST to 02:00:30 CET");
    assert_has(text, "--from '02:59:40 CEST' --to '02:59:44 CEST'");
}

static struct period invent_period(uint64_t *seed)
{
    struct period period = {random_below(seed, DAY)};
    period.profile.end = period.begin;
    for (uint64_t seconds = random_below(seed, 6); seconds; seconds--) {
        timeline_begin_second(&period.timeline, period.profile.end += SECOND,
                              random_below(seed, 2) * random_below(seed, HOUR));
        for (uint64_t rows = random_below(seed, 5); rows; rows--) {
            AUTO_FREE char *address = format("192.0.2.%d:1", (int)random_below(seed, 3));
            struct timeline_row row = {random_below(seed, HOUR)};
            if (rows % 2)
                row.of = names_number(&period.timeline.servers, address);
            else
                row = (struct timeline_row){row.time, random_below(seed, HOUR),
                                            (uint32_t)random_below(seed, UINT32_MAX),
                                            (uint16_t)(1 + random_below(seed, OP_COUNT - 1)),
                                            (uint16_t)random_below(seed, ON_THIS_HOST + 1)};
            timeline_add_row(&period.timeline, row);
        }
    }
    return period;
}

static void assert_same_timeline(const struct timeline *read, const struct timeline *written)
{
    assert_int_equal(read->seconds.count, written->seconds.count);
    assert_int_equal(read->rows.count, written->rows.count);
    for (size_t i = 0; i < read->seconds.count; i++)
        assert_memory_equal(&read->seconds.items[i], &written->seconds.items[i],
                            sizeof(struct timeline_second));
    for (size_t i = 0; i < read->rows.count; i++)
        assert_memory_equal(&read->rows.items[i], &written->rows.items[i],
                            sizeof(struct timeline_row));
    for (size_t i = 0; i < read->servers.texts.count; i++)
        assert_string_equal(read->servers.texts.items[i], written->servers.texts.items[i]);
}

TEST(a_period_is_read_as_it_was_written_and_a_damaged_one_stays_in_bounds)
{
    uint64_t seed = 4;
    CLEANUP(run_free) struct run run = invent_run(&(struct invention){.continues = true});
    for (int i = 0; i < 2000; i++) {
        CLEANUP(period_free) struct period period = invent_period(&seed);
        CLEANUP(timeline_free) struct timeline read = {0};
        column_bytes chunk = period_pack(&period, i % 2 ? &run : NULL);
        struct period_head head;
        assert_true(period_unpack_head((char *)chunk.items, chunk.count, &head) &&
                    period_unpack_timeline(&head, 0, &read));
        assert_true(head.range.from == period.begin && head.range.to == period.profile.end);
        assert_true(head.started == (i % 2 ? NEW_YEAR : 0) && head.continues == i % 2);
        assert_same_timeline(&read, &period.timeline);
        timeline_free(&read);
        chunk.items[random_below(&seed, chunk.count)] = (uint8_t)random_below(&seed, 256);
        if (period_unpack_head((char *)chunk.items, chunk.count, &head)) {
            period_unpack_timeline(&head, 0, &read);
            assert_true((read.rows.count + read.seconds.count) * sizeof(struct timeline_row) <=
                        period_timeline_memory(&head) + sizeof(struct timeline_row));
        }
        FOR_EACH (row, read.rows)
            assert_true(row->op < OP_COUNT && (row->op || row->of <= read.servers.texts.count));
        free(chunk.items);
    }
}

TEST(a_long_call_is_spread_over_its_intervals_and_loses_nothing)
{
    uint64_t seed = 5;
    for (int i = 0; i < 200; i++) {
        CLEANUP(profile_free) struct profile profile = {0};
        struct tally added = {0}, found = {0};
        for (int call = 0; call < 5; call++) {
            struct split split = {0};
            for (int part = 0; part < 3; part++)
                split.ns[random_below(&seed, CAUSE_COUNT)] +=
                    random_below(&seed, i % 10 ? 5 * SECOND : HOUR);
            profile_add_to_intervals(&profile, 1, random_below(&seed, 2 * HOUR),
                                     split_total(&split), &split);
            tally_add(&added, 1, &split);
        }
        FOR_EACH (interval, profile.intervals)
            tally_merge(&found, &interval->tally);
        assert_memory_equal(&found, &added, sizeof(found));
    }
    CLEANUP(profile_free) struct profile profile = {0};
    profile_add_to_intervals(&profile, 1, 13500 * MILLISECOND, 3 * SECOND,
                             &(struct split){.ns[CAUSE_METADATA] = 3 * SECOND});
    assert_int_equal(profile.intervals.count, 4);
    for (size_t i = 0; i < 4; i++)
        assert_in_range(split_total(&profile.intervals.items[i].tally.split),
                        SECOND / (i % 3 ? 1 : 2) - 2, SECOND / (i % 3 ? 1 : 2) + 2);
}

RUN(IN_SCRATCH(windows_side_by_side_add_up_to_the_whole),
    IN_SCRATCH(a_window_within_a_period_gets_all_of_it_and_says_so),
    IN_SCRATCH(a_window_has_its_own_verdict_and_an_incident_leads_to_it),
    IN_SCRATCH(a_gap_shows_at_either_edge_of_a_window_however_long_it_is),
    IN_SCRATCH(a_step_of_the_clock_loses_no_call_and_is_no_gap),
    IN_SCRATCH(a_segment_that_is_gone_is_a_gap_and_no_step_of_the_clock),
    IN_SCRATCH(a_segment_that_vanishes_while_it_is_read_is_missed),
    IN_SCRATCH(damage_to_a_segment_never_passes_for_a_quiet_time),
    IN_SCRATCH(a_folder_of_many_mounts_gaps_and_incidents_fits_the_screen),
    IN_SCRATCH(an_incident_in_the_hour_that_repeats_is_named_with_its_zone),
    CASE(a_period_is_read_as_it_was_written_and_a_damaged_one_stays_in_bounds),
    CASE(a_long_call_is_spread_over_its_intervals_and_loses_nothing))
