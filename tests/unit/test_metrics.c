/* From each second's profile to the page that Prometheus scrapes. */
#include "analyze/last_seconds.h"
#include "collect/resplit.h"
#include "output/metrics_feed.h"
#include "output/prometheus.h"
#include "output/worst_series.h"
#include "record/recording.h"

#include "check.h"

#include <glob.h>

#define MS MILLISECOND
#define MASTER "192.0.2.10:9421"
#define COMMON "{mount=\"/mnt\",filesystem=\"moosefs\""

struct mount {
    struct run run;
    struct metrics_feed *feed;
    struct profile second; /* that is being made up */
};

static struct mount *mount_at(const char *path)
{
    struct mount *mount = NEW(struct mount);
    mount->run = (struct run){.command = COPY_TEXT("trace"),
                              .path = COPY_TEXT(path),
                              .filesystem = COPY_TEXT("moosefs"),
                              .remote = true};
    PUSH(mount->run.phases)->name = COPY_TEXT("all");
    mount->feed = metrics_feed_new(&mount->run);
    return mount;
}

static void unmount(struct mount **mount)
{
    metrics_feed_free((*mount)->feed);
    run_free(&(*mount)->run);
    free(*mount);
}

#define MOUNT(name, path) CLEANUP(unmount) struct mount *(name) = mount_at(path)

static void end_second(struct mount *mount)
{
    mount->second.end = mount->run.profile.end + SECOND;
    profile_merge(&mount->run.profile, &mount->second);
    metrics_feed_put(mount->feed, &mount->second);
    profile_free(&mount->second);
}

static struct server_stats *call(struct mount *mount, const char *address, uint64_t length)
{
    struct op_stats *op = profile_op(&mount->second, 0, OP_MKDIR);
    histogram_add(&op->latency, length);
    op->split.ns[CAUSE_METADATA] += length;
    struct server_stats *server = profile_server(&mount->second, address);
    server->role = ROLE_METADATA;
    server->waited += length;
    requests_add(&server->requests, "mkdir", ROLE_METADATA, 1);
    histogram_add(&server->service, length);
    return server;
}

static void stuck(struct mount *mount, enum op op, const char *address, uint64_t length)
{
    struct slow_call *slow = PUSH(mount->second.waiting);
    *slow = (struct slow_call){op, .path = COPY_TEXT("/mnt/secret"), .length = length};
    struct step *step = PUSH(slow->steps);
    SET_TEXT(step->server, address);
    step->split.ns[op == OP_LOCK ? CAUSE_LOCK : CAUSE_METADATA] = length;
}

static void work(struct mount *mount, const char *workload, uint64_t length)
{
    struct group *group =
        groups_get(&mount->second.groups[BY_WORKLOAD], workload, strlen(workload));
    tally_add(&group->tally, 1, &(struct split){.ns[CAUSE_METADATA] = length});
}

static mount_series_list last_scrape;
static char *page;

static int forget_page(void **state)
{
    mount_series_list_free(&last_scrape);
    free(page);
    page = NULL;
    return 0;
}

static void scrape_all(struct mount *const *mounts)
{
    mount_series_list list = {0};
    for (; *mounts; mounts++)
        *PUSH(list) = metrics_feed_read((*mounts)->feed);
    number_twins(&list, &last_scrape);
    forget_page(NULL);
    last_scrape = list;
    size_t size;
    AUTO_FCLOSE FILE *out = open_memstream(&page, &size);
    prometheus_write(out, &list);
}

#define SCRAPE(...) scrape_all((struct mount *[]){__VA_ARGS__, NULL})

static size_t count_of(const char *text)
{
    size_t count = 0;
    for (const char *at = page; (at = strstr(at, text)); at++)
        count++;
    return count;
}

static double value_of(const char *start)
{
    const char *line = strstr(page, start);
    assert_non_null(line);
    return strtod(strstr(line, "} ") + 2, NULL);
}

TEST(each_family_is_declared_once_for_all_mounts)
{
    MOUNT(first, "/a");
    MOUNT(second, "/b");
    call(first, MASTER, MS);
    call(second, MASTER, 3 * MS);
    end_second(first);
    end_second(second);
    SCRAPE(first, second);
    assert_int_equal(count_of("# TYPE fsprism_operation_duration_seconds "), 1);
    assert_int_equal(count_of("fsprism_operation_duration_seconds_count{"), 2);
    assert_int_equal(count_of("op=\"mkdir\",le=\"0.0025\"} 1\n"), 1);
    assert_int_equal(count_of("op=\"mkdir\",le=\"0.005\"} 1\n"), 2);
    SCRAPE(second);
    assert_int_equal(count_of("mount=\"/a\""), 0);
}

TEST(mounts_with_one_path_keep_their_own_series)
{
    MOUNT(first, "/mnt");
    MOUNT(second, "/mnt");
    MOUNT(third, "/mnt");
    first->run.profile.lost_events = 1;
    second->run.profile.lost_events = 2;
    third->run.profile.lost_events = 3;
    SCRAPE(first, second);
    assert_int_equal(count_of("lost_events_total" COMMON "} 1\n"), 1);
    assert_int_equal(count_of("lost_events_total" COMMON ",twin=\"2\"} 2\n"), 1);
    SCRAPE(second);
    assert_int_equal(count_of("lost_events_total" COMMON ",twin=\"2\"} 2\n"), 1);
    SCRAPE(third, second);
    assert_int_equal(count_of("lost_events_total" COMMON "} 3\n"), 1);
}

TEST(a_stuck_call_shows_while_it_is_stuck_and_the_cause_clears)
{
    MOUNT(mount, "/mnt");
    struct server_stats *master = call(mount, MASTER, MS);
    SET_TEXT(master->name, "mfsmaster");
    SET_TEXT(master->host, "master1");
    end_second(mount);
    for (uint64_t seconds = 1; seconds <= 30; seconds++) {
        stuck(mount, OP_MKDIR, MASTER, seconds * SECOND);
        end_second(mount);
        SCRAPE(mount);
        assert_true(value_of("fsprism_cause_share" COMMON ",cause=\"server-stalled\",culprit=\""
                             "mfsmaster on master1 (" MASTER ")\",server=\"" MASTER "\"}") > 0.99);
        assert_int_equal(value_of("fsprism_waiting_operations{"), 1);
        assert_int_equal(
            value_of("longest_wait_seconds" COMMON ",op=\"mkdir\",server=\"" MASTER "\"}"),
            seconds);
        assert_int_equal(value_of("fsprism_wait_seconds_total{"), seconds);
    }
    end_second(mount); /* it has returned, and is not divided yet */
    SCRAPE(mount);
    assert_int_equal(value_of("fsprism_wait_seconds_total{"), 30);
    call(mount, MASTER, 31 * SECOND);
    symptoms_add(&mount->second.symptoms,
                 &(struct symptom){SYMPTOM_STALL, .address = MASTER, .calls = 1,
                                   .waited = 31 * SECOND, .longest = 31 * SECOND});
    for (int seconds = 1; seconds <= 11; seconds++) {
        end_second(mount);
        SCRAPE(mount);
        assert_int_equal(count_of("fsprism_cause_share{"), seconds <= 10);
    }
    assert_int_equal(value_of("fsprism_wait_seconds_total{"), 31);
    assert_int_equal(count_of("fsprism_longest_wait_seconds{"), 0);
}

TEST(the_cause_clears_under_healthy_load)
{
    MOUNT(mount, "/mnt");
    stuck(mount, OP_MKDIR, MASTER, SECOND);
    for (int seconds = 0; seconds < 4; seconds++) {
        call(mount, MASTER, MS);
        end_second(mount);
        SCRAPE(mount);
        assert_true(seconds || count_of("fsprism_cause_share{"));
    }
    assert_int_equal(count_of("fsprism_cause_share{"), 0);
}

TEST(the_waiting_goes_on_growing_after_a_stuck_call_was_lost)
{
    MOUNT(mount, "/mnt");
    stuck(mount, OP_MKDIR, MASTER, 3600 * SECOND);
    for (int seconds = 0; seconds < 30; seconds++) {
        end_second(mount);
        call(mount, MASTER, SECOND);
    }
    end_second(mount);
    SCRAPE(mount);
    assert_in_range(value_of("fsprism_wait_seconds_total{"), 3615, 3630);
}

TEST(an_old_wait_for_a_lock_names_no_file_and_hides_no_stall)
{
    MOUNT(mount, "/mnt");
    for (uint64_t seconds = 1; seconds <= 20; seconds++) {
        stuck(mount, OP_LOCK, MASTER, (86400 + seconds) * SECOND);
        for (int calls = 0; seconds > 10 && calls < 2; calls++)
            stuck(mount, OP_MKDIR, MASTER, (seconds - 10) * SECOND);
        end_second(mount);
        SCRAPE(mount);
        assert_true(seconds > 10 || count_of("cause=\"file-lock\"} 1.000"));
        assert_int_equal(count_of("secret"), 0);
    }
    assert_int_equal(count_of("cause=\"server-stalled\""), 1);
}

#define SERVERS 200

/* What the scrapes have shown of each server, with OTHERS last. */
struct watch {
    uint64_t requests[SERVERS + 1];
    bool listed[SERVERS + 1];
    size_t changes;
};

static void serve_a_second(struct mount *mount, uint64_t *seed, size_t slow)
{
    for (size_t i = 0; i < SERVERS; i++) {
        AUTO_FREE char *address = format("192.0.2.%zu:9422", i);
        call(mount, address, i == slow ? 700 * MS : 1 + random_below(seed, 20 * MS));
    }
    end_second(mount);
}

/* Returns how much the series that were there last time have grown. */
static uint64_t look(struct watch *watch, struct mount *mount)
{
    CLEANUP(mount_series_free) struct mount_series series = metrics_feed_read(mount->feed);
    assert_int_equal(series.servers.count, MOST_SERVER_SERIES + 1);
    bool listed[SERVERS + 1] = {0};
    uint64_t growth = 0;
    FOR_EACH (server, series.servers) {
        size_t i =
            equal(server->address, OTHERS) ? SERVERS : strtoul(server->address + 8, NULL, 10);
        assert_true(server->requests >= watch->requests[i]);
        growth += watch->listed[i] ? server->requests - watch->requests[i] : 0;
        watch->changes += !watch->listed[i];
        watch->requests[i] = server->requests;
        listed[i] = true;
    }
    memcpy(watch->listed, listed, sizeof(listed));
    return growth;
}

TEST(a_server_that_turns_bad_after_days_gets_in_and_equals_do_not_take_turns)
{
    MOUNT(mount, "/mnt");
    struct watch watch = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < SERVERS; i++) { /* each was bad once */
        AUTO_FREE char *address = format("192.0.2.%zu:9422", i);
        call(mount, address, (1000 - i) * SECOND);
    }
    end_second(mount);
    look(&watch, mount);
    mount->run.profile.end += SECOND * 3 * 86400;
    for (int seconds = 0; seconds < 900; seconds++) {
        serve_a_second(mount, &seed, SERVERS);
        assert_int_equal(look(&watch, mount), SERVERS);
    }
    assert_int_equal(watch.changes, MOST_SERVER_SERIES + 1);
    assert_false(watch.listed[SERVERS - 1]);
    for (int seconds = 0; seconds < 60; seconds++) {
        serve_a_second(mount, &seed, SERVERS - 1);
        look(&watch, mount);
        assert_true(seconds < 10 || watch.listed[SERVERS - 1]);
    }
    assert_int_equal(watch.changes, MOST_SERVER_SERIES + 2);
    SCRAPE(mount);
    assert_int_equal(count_of("cause=\"slow-server\",culprit=\"192.0.2.199:9422\""), 1);
}

TEST(a_server_that_has_frozen_gets_in_without_an_answer)
{
    MOUNT(mount, "/mnt");
    uint64_t seed = 1;
    serve_a_second(mount, &seed, SERVERS);
    for (uint64_t seconds = 1; seconds <= 2; seconds++) {
        stuck(mount, OP_MKDIR, MASTER, seconds * SECOND);
        end_second(mount);
    }
    SCRAPE(mount);
    assert_int_equal(count_of("server_requests_total" COMMON ",server=\"" MASTER "\"} 0\n"), 1);
}

TEST(endless_workloads_make_few_series_and_the_worst_is_one)
{
    MOUNT(mount, "/mnt");
    for (int seconds = 0; seconds < 100; seconds++) {
        for (int i = 0; i < 100; i++) {
            AUTO_FREE char *name = format("Slurm job %d", 100 * seconds + i);
            work(mount, name, MS);
        }
        if (seconds >= 50)
            work(mount, "pod shop/db-0", 100 * MS);
        end_second(mount);
    }
    SCRAPE(mount);
    assert_int_equal(count_of("fsprism_workload_wait_seconds_total{"), MOST_WORKLOAD_SERIES + 1);
    assert_int_equal(value_of("wait_seconds_total" COMMON ",workload=\"pod shop/db-0\"}"), 5);
    assert_true(value_of("operations_total" COMMON ",workload=\"(others)\"}") > 9900);
}

TEST(a_roster_forgets_those_that_matter_least)
{
    struct roster roster = ROSTER(uint64_t, 2, 8);
    for (uint64_t i = 0; i < 1000; i++) {
        AUTO_FREE char *name = format("%zu", (size_t)i);
        roster_weigh(&roster, name, MS);
        roster_weigh(&roster, "steady", 2 * MS);
        roster_review(&roster, i * SECOND);
        assert_in_range(HASH_COUNT(roster.first), 2, 8);
    }
    assert_true(roster_find(&roster, "steady")->listed);
    roster_free(&roster);
}

TEST(a_stage_has_one_series_whatever_it_was_charged_as)
{
    MOUNT(mount, "/mnt");
    struct server_place disk = {"osd1", "osd.1", STAGE_DISK, "sdb", 1};
    culprits_add(&mount->second.culprits, &(struct culprit){disk, CAUSE_DATA_REPLICA, SECOND});
    culprits_add(&mount->second.culprits, &(struct culprit){disk, CAUSE_METADATA_JOURNAL, SECOND});
    call(mount, MASTER, MS);
    end_second(mount);
    SCRAPE(mount);
    assert_int_equal(count_of("fsprism_daemon_stage_seconds_total{"), 1);
    assert_int_equal(value_of(",daemon=\"osd.1\",daemon_host=\"osd1\",stage=\"disk\","
                              "culprit=\"sdb\",depth=\"1\"}"),
                     2);
    assert_int_equal(count_of("fsprism_stage_seconds_total{"), 1); /* no agent measures the rest */
}

TEST(any_bytes_stay_text_in_a_label)
{
    MOUNT(mount, "/\"}\\ 1\nx");
    work(mount, "user a\"\n\xff", MS);
    end_second(mount);
    SCRAPE(mount);
    assert_int_equal(count_of("{mount=\"/\\\"}\\\\ 1\\nx\",filesystem=\"moosefs\","
                              "workload=\"user a\\\"\\n\\\\xff\"}"),
                     2);
}

/* True if the capture has a cause. */
static bool check_evidence_of(const char *path)
{
    CLEANUP(study_free) study runs = {0};
    struct error error;
    assert_int_equal(recording_read_study(path, &runs, &error), 0);
    assert_int_equal(resplit_study(path, &runs, false, &error), 0);
    CLEANUP(last_seconds_free) struct last_seconds recent = {0};
    last_seconds_add_evidence(&recent, &runs.items->profile, 0);
    struct run lately = run_lately(runs.items, &recent);
    struct current_cause whole = current_cause_of(runs.items), kept = current_cause_of(&lately);
    profile_free(&lately.profile);
    assert_string_equal(kept.id ?: path, whole.id ?: path);
    assert_string_equal(kept.culprit, whole.culprit);
    assert_float_equal(kept.share, whole.share, 0.001);
    return whole.id;
}

TEST(what_is_kept_of_a_second_gives_the_verdict_that_all_of_it_would)
{
    CLEANUP(globfree) glob_t captures = {0};
    glob("corpus/*.fsprism", 0, NULL, &captures);
    glob("corpus/*/*.fsprism", GLOB_APPEND, NULL, &captures);
    size_t causes = 0;
    for (size_t i = 0; i < captures.gl_pathc; i++)
        causes += check_evidence_of(captures.gl_pathv[i]);
    assert_true(causes > 50);
}

#define SCRAPING(name) cmocka_unit_test_teardown(name, forget_page)

RUN(SCRAPING(each_family_is_declared_once_for_all_mounts),
    SCRAPING(mounts_with_one_path_keep_their_own_series),
    SCRAPING(a_stuck_call_shows_while_it_is_stuck_and_the_cause_clears),
    SCRAPING(the_cause_clears_under_healthy_load),
    SCRAPING(the_waiting_goes_on_growing_after_a_stuck_call_was_lost),
    SCRAPING(an_old_wait_for_a_lock_names_no_file_and_hides_no_stall),
    SCRAPING(a_server_that_turns_bad_after_days_gets_in_and_equals_do_not_take_turns),
    SCRAPING(a_server_that_has_frozen_gets_in_without_an_answer),
    SCRAPING(endless_workloads_make_few_series_and_the_worst_is_one),
    CASE(what_is_kept_of_a_second_gives_the_verdict_that_all_of_it_would),
    CASE(a_roster_forgets_those_that_matter_least),
    SCRAPING(a_stage_has_one_series_whatever_it_was_charged_as),
    SCRAPING(any_bytes_stay_text_in_a_label))
