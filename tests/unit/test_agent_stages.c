/* How an agent divides the time that a daemon had a request. Times here are in microseconds. */
#include "agent/stages.h"

#include "check.h"

enum { DAEMON = 1, OTHER_DAEMON };
enum { ASKER = 1, OTHER_CLIENT, NEXT_SERVER };
enum { READER = 10, WORKER, FINISHER };
enum { INODE = 7, OTHER_INODE };

static struct activity activity;
static struct kept_stage stages[VISIT_MAX_STAGES];
static size_t stage_count;

static uint64_t at(uint64_t microseconds)
{
    return SECOND + microseconds * MICROSECOND;
}

static void begin(void)
{
    activity_free(&activity);
    memset(&activity, 0, sizeof(activity));
    activity_init(&activity);
}

static struct off_cpu_event sleep_of(uint32_t thread, uint64_t start, uint64_t end, uint32_t waker)
{
    return (struct off_cpu_event){
        {EVENT_OFF_CPU, thread, at(start), at(end)}, at(end), waker, DAEMON};
}

static void slept(uint32_t thread, uint64_t start, uint64_t end, uint32_t waker)
{
    struct off_cpu_event sleep = sleep_of(thread, start, end, waker);
    activity_add_sleep(&activity, &sleep);
}

static void used_disk(uint16_t daemon, uint32_t thread, uint64_t start, uint64_t end)
{
    activity_add_block_request(
        &activity, &(struct block_event){{EVENT_BLOCK_REQUEST, thread, at(start), at(end)},
                                         .daemon = daemon,
                                         .disk = "sdb"});
}

static void asked(enum stage_kind kind, uint16_t peer, uint64_t lineage, uint64_t start,
                  uint64_t end)
{
    activity_add_dependency(&activity, DAEMON,
                            (struct dependency){at(start), at(end), .lineage = lineage,
                                                .identity.stream = 1, .thread = WORKER,
                                                .peer = peer, .stage = kind});
}

static struct served request(uint64_t arrived, uint64_t read, uint64_t left)
{
    return (struct served){DAEMON,           ASKER,
                           .lineage = INODE, .arrived = at(arrived),
                           .read = at(read), .left = at(left),
                           .reader = READER, .writer = READER};
}

static struct mark mark(uint64_t time, uint32_t thread, enum stage_kind stage)
{
    return (struct mark){at(time), .thread = thread, .stage = stage};
}

static uint64_t all_stages(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < stage_count; i++)
        sum += stages[i].length;
    return sum;
}

static void divide(struct served served, const struct mark *marks, size_t mark_count)
{
    CLEANUP(stage_finder_free) struct stage_finder finder = {0};
    served.marks = marks;
    served.mark_count = mark_count;
    stage_count = find_stages(&finder, &activity, &served, stages);
    assert_true(stage_count <= VISIT_MAX_STAGES);
    if (!served.notice)
        assert_int_equal(all_stages(), served.left - served.arrived + served.refused);
}

static uint64_t time_in(enum stage_kind kind, uint16_t culprit)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < stage_count; i++)
        sum += stages[i].kind == kind && stages[i].culprit == culprit ? stages[i].length : 0;
    return sum / MICROSECOND;
}

#define SDB 1

TEST(the_path_goes_back_through_the_threads_to_the_disk)
{
    begin();
    slept(WORKER, 0, 1200, READER);
    used_disk(DAEMON, WORKER, 1300, 9300);
    slept(WORKER, 1300, 9300, 0);
    slept(READER, 1250, 9500, WORKER);
    divide(request(1000, 1100, 10000), NULL, 0);
    assert_int_equal(time_in(STAGE_DISK, SDB), 8000);
    assert_int_equal(time_in(STAGE_CPU, 0), 900);
    assert_int_equal(time_in(STAGE_QUEUE, 0), 100);
}

TEST(a_sleep_with_no_cause_in_sight_is_unseen_whatever_other_daemons_do)
{
    begin();
    used_disk(OTHER_DAEMON, FINISHER, 1300, 9300);
    asked(STAGE_REPLICA, NEXT_SERVER, OTHER_INODE, 1300, 9300);
    slept(READER, 1300, 9300, 0);
    divide(request(1000, 1000, 10000), NULL, 0);
    assert_int_equal(time_in(STAGE_UNSEEN, 0), 8000);
}

TEST(a_wait_for_a_cpu_is_no_work)
{
    begin();
    struct off_cpu_event sleep = sleep_of(READER, 2000, 8000, 0);
    sleep.woken = sleep.event.start;
    activity_add_sleep(&activity, &sleep);
    divide(request(1000, 1000, 10000), NULL, 0);
    assert_int_equal(time_in(STAGE_RUN_QUEUE, 0), 6000);
    assert_int_equal(time_in(STAGE_CPU, 0), 3000);
}

TEST(an_only_thread_with_four_requests_in_hand_keeps_each_queueing)
{
    begin();
    struct served served = request(0, 2000, 10000);
    served.has_one_thread = true;
    served.sharing = 4;
    divide(served, NULL, 0);
    assert_int_equal(time_in(STAGE_CPU, 0), 2000);
    assert_int_equal(time_in(STAGE_QUEUE, 0), 8000);
}

TEST(a_replica_counts_only_if_it_was_done_after_the_local_copy)
{
    const struct mark marks[] = {mark(0, WORKER, STAGE_CPU), mark(6000, FINISHER, STAGE_CPU)};
    for (uint64_t replied = 4000; replied <= 9000; replied += 5000) {
        begin();
        used_disk(DAEMON, WORKER, 1000, 5900);
        asked(STAGE_REPLICA, NEXT_SERVER, INODE, 500, replied);
        slept(WORKER, 1000, 5900, 0);
        slept(FINISHER, 0, 5950, WORKER);
        struct served served = request(0, 0, MAX(replied, 6000) + 100);
        served.stored = at(6000);
        divide(served, marks, LENGTH(marks));
        assert_int_equal(time_in(STAGE_REPLICA, NEXT_SERVER), replied > 6000 ? 8500 : 0);
        assert_int_equal(time_in(STAGE_DISK, SDB), replied > 6000 ? 0 : 4900);
    }
}

TEST(a_wait_for_the_journal_names_its_server_and_leads_there)
{
    const struct mark marks[] = {mark(0, WORKER, STAGE_JOURNAL), mark(9000, FINISHER, STAGE_CPU)};
    begin();
    asked(STAGE_JOURNAL, NEXT_SERVER, 0, 1000, 9000);
    divide(request(0, 0, 9000), marks, LENGTH(marks));
    assert_int_equal(time_in(STAGE_JOURNAL, 0), 1000);
    assert_int_equal(time_in(STAGE_JOURNAL, NEXT_SERVER), 8000);
    assert_int_equal(stages[1].dependency, 1);
}

static void wait_for_lock(uint16_t holder, uint64_t inode, uint64_t start, uint64_t end)
{
    const struct mark marks[] = {mark(0, WORKER, STAGE_LOCK), mark(20000, WORKER, STAGE_CPU)};
    begin();
    asked(STAGE_OTHER_CLIENT, holder, inode, start, end);
    divide(request(0, 0, 20000), marks, LENGTH(marks));
}

TEST(only_a_recall_that_fits_the_wait_names_another_client)
{
    wait_for_lock(OTHER_CLIENT, INODE, 5000, 12000);
    assert_int_equal(time_in(STAGE_OTHER_CLIENT, OTHER_CLIENT), 7000);
    wait_for_lock(OTHER_CLIENT, OTHER_INODE, 0, 19900);
    assert_int_equal(time_in(STAGE_OTHER_CLIENT, OTHER_CLIENT), 19900);
    wait_for_lock(OTHER_CLIENT, OTHER_INODE, 5000, 12000);
    assert_int_equal(time_in(STAGE_LOCK, 0), 20000);
    wait_for_lock(ASKER, INODE, 0, 19900);
    assert_int_equal(time_in(STAGE_LOCK, 0), 20000);
}

TEST(a_grant_goes_back_to_the_recall_that_led_to_it)
{
    begin();
    asked(STAGE_OTHER_CLIENT, OTHER_CLIENT, INODE, 0, 5000);
    asked(STAGE_OTHER_CLIENT, OTHER_CLIENT, INODE, 50000, 60000);
    struct served served = request(60100, 60100, 60100);
    served.notice = true;
    divide(served, NULL, 0);
    assert_int_equal(time_in(STAGE_OTHER_CLIENT, OTHER_CLIENT), 10000);
    assert_int_equal(all_stages(), 10100 * MICROSECOND);
}

TEST(without_its_marks_a_busy_threads_time_is_not_taken_for_work_on_the_request)
{
    begin();
    asked(STAGE_OTHER_CLIENT, OTHER_CLIENT, INODE, 2000, 5000);
    struct served served = request(0, 1000, 10000);
    served.marks_expected = true;
    divide(served, NULL, 0);
    assert_int_equal(time_in(STAGE_QUEUE, 0), 1000);
    assert_int_equal(time_in(STAGE_OTHER_CLIENT, OTHER_CLIENT), 3000);
    assert_int_equal(time_in(STAGE_UNSEEN, 0), 6000);
}

TEST(a_request_during_a_loss_of_events_is_unseen)
{
    begin();
    activity.complete_from = at(5000);
    divide(request(1000, 1000, 10000), NULL, 0);
    assert_int_equal(time_in(STAGE_UNSEEN, 0), 9000);
}

static uint64_t seed = 15;

static uint64_t below(uint64_t bound)
{
    return random_below(&seed, bound);
}

static uint32_t any_thread(void)
{
    return READER + (uint32_t)below(3);
}

/* The lists are in the order of their records' ends, as the probes deliver them. */
static void act_at_random(uint64_t until)
{
    static const enum stage_kind kinds[] = {STAGE_JOURNAL, STAGE_FETCH, STAGE_REPLICA,
                                            STAGE_OTHER_CLIENT};
    for (uint64_t end = 1; end < until; end += 1 + below(400)) {
        uint64_t start = end - 1 - below(MIN(end, 3000));
        struct off_cpu_event sleep =
            sleep_of(any_thread(), start, end, below(2) ? any_thread() : 0);
        sleep.woken = at(start + below(end - start + 1));
        sleep.uninterruptible = below(2);
        if (below(2))
            activity_add_sleep(&activity, &sleep);
        else if (below(2))
            used_disk((uint16_t)below(3), any_thread(), start, end);
        else
            asked(kinds[below(4)], (uint16_t)(1 + below(3)), INODE + below(2), start, end);
    }
}

TEST(any_activity_gives_few_stages_that_add_up)
{
    static const enum stage_kind kinds[] = {STAGE_QUEUE, STAGE_CPU, STAGE_LOCK, STAGE_JOURNAL,
                                            STAGE_UNSEEN};
    for (int round = 0; round < 500; round++) {
        uint64_t left = 1 + below(60000), arrived = below(left), time = arrived;
        struct served served = request(arrived, arrived + below(left - arrived), left);
        struct mark marks[MOST_MARKS];
        size_t count = below(2) ? below(MOST_MARKS + 1) : 0;
        begin();
        act_at_random(left);
        for (size_t i = 0; i < count; i++)
            marks[i] = mark(time += below((left - time) / 4 + 1), any_thread(), kinds[below(5)]);
        served.notice = !below(8);
        served.needs_journal = below(2);
        served.has_one_thread = below(2);
        served.sharing = (double)below(40) / 10;
        served.refused = below(2) * below(MILLISECOND);
        served.backlogged = below(2) * below(10 * MILLISECOND);
        divide(served, marks, count);
    }
}

RUN(CASE(the_path_goes_back_through_the_threads_to_the_disk),
    CASE(a_sleep_with_no_cause_in_sight_is_unseen_whatever_other_daemons_do),
    CASE(a_wait_for_a_cpu_is_no_work),
    CASE(an_only_thread_with_four_requests_in_hand_keeps_each_queueing),
    CASE(a_replica_counts_only_if_it_was_done_after_the_local_copy),
    CASE(a_wait_for_the_journal_names_its_server_and_leads_there),
    CASE(only_a_recall_that_fits_the_wait_names_another_client),
    CASE(a_grant_goes_back_to_the_recall_that_led_to_it),
    CASE(without_its_marks_a_busy_threads_time_is_not_taken_for_work_on_the_request),
    CASE(a_request_during_a_loss_of_events_is_unseen),
    CASE(any_activity_gives_few_stages_that_add_up))
