/* Which requests a kernel client's caller waited for. Times here are in microseconds. */
#include "split/splitter.h"

#include "check.h"

enum { CALLER = 10, OTHER_CALLER };
enum { INODE = 100, ROUND_TRIP = 10 };

static VECTOR(struct span) spans;
static struct profile profile;

static struct span *add(enum span_kind kind, uint32_t thread, uint64_t start, uint64_t end)
{
    struct span *span = PUSH(spans);
    *span = (struct span){SECOND + start * MICROSECOND, SECOND + end * MICROSECOND, thread, kind};
    return span;
}

static void sleep_until_woken(uint32_t thread, uint64_t start, uint64_t end)
{
    struct span *sleep = add(SPAN_SLEEP, thread, start, end);
    sleep->sleep =
        (struct sleep){SLEEP_BLOCKED, .woken = sleep->end, .woken_node = WOKEN_BY_CLIENT};
}

/* A call that does nothing but sleep. */
static void wait_in(enum op op, uint64_t start, uint64_t end)
{
    sleep_until_woken(CALLER, start, end);
    add(SPAN_CALL, CALLER, start, end + 1)->call = (struct call){op, .inode = INODE};
}

static void request(enum role role, uint64_t id, uint64_t start, uint64_t end)
{
    add(SPAN_REQUEST, 0, start, end)->request =
        (struct request){.type = "x",
                         .id = id,
                         .inode = role == ROLE_DATA ? INODE : 0,
                         .answered = true,
                         .role = role,
                         .kind = role == ROLE_METADATA ? REQUEST_FOREGROUND : REQUEST_BACKGROUND};
}

static void request_of(uint32_t thread, enum role role, uint64_t id, uint64_t start, uint64_t end)
{
    request(role, id, start, end);
    spans.items[spans.count - 1].thread = thread;
}

static int by_end(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->end, ((const struct span *)b)->end);
}

static const struct op_stats *split(enum op op, struct conditions conditions)
{
    CLEANUP(servers_free) struct servers servers = {0};
    servers_index(&servers, &(struct address){.port = 1});
    conditions.remote = conditions.sched = conditions.wire = conditions.kernel_client = true;
    for (uint64_t start = 0; start < 5; start++)
        add(SPAN_ROUND_TRIP, 0, start, start + ROUND_TRIP);
    profile_free(&profile);
    struct splitter *splitter = splitter_new(&conditions, &servers);
    SORT(spans, by_end);
    FOR_EACH (span, spans)
        splitter_add(splitter, span, &profile);
    splitter_free(splitter);
    spans.count = 0;
    return profile_op(&profile, 0, op);
}

static const struct conditions ceph = {.nodes_are_inodes = true}, nfs = {0};

static uint64_t time_in(const struct op_stats *stats, enum part part)
{
    return (split_part(&stats->split, part) + MICROSECOND / 2) / MICROSECOND;
}

/* Each hop is a request of its own on the wire, and the first may be the long one. */
TEST(a_forwarded_request_counts_at_each_server)
{
    for (uint64_t turn = 200; turn <= 900; turn += 350) {
        wait_in(OP_MKDIR, 100, 1000);
        request(ROLE_METADATA, 7, 110, turn);
        request(ROLE_METADATA, 7, turn + 10, 990);
        const struct op_stats *mkdir = split(OP_MKDIR, ceph);
        assert_int_equal(time_in(mkdir, PART_METADATA), 870 - 2 * ROUND_TRIP);
        assert_int_equal(requests_total(&mkdir->requests), 2);
    }
}

TEST(several_requests_in_one_sleep_are_all_charged_as_a_guess)
{
    wait_in(OP_OPEN, 100, 60200);
    for (uint64_t i = 0; i < 3; i++)
        request(ROLE_METADATA, 1 + i, 200 + 20000 * i, 20100 + 20000 * i);
    const struct op_stats *open = split(OP_OPEN, nfs);
    assert_int_equal(time_in(open, PART_METADATA), 3 * (19900 - ROUND_TRIP));
    assert_int_equal(open->estimated, 1);
}

/* The other caller is still in its call, so it has not claimed its request yet. */
TEST(a_request_that_ended_another_threads_sleep_is_not_taken)
{
    wait_in(OP_MKDIR, 100, 1500);
    sleep_until_woken(OTHER_CALLER, 190, 410);
    request(ROLE_METADATA, 1, 200, 400);
    request(ROLE_METADATA, 2, 500, 1490);
    assert_int_equal(time_in(split(OP_MKDIR, ceph), PART_METADATA), 990 - ROUND_TRIP);
}

TEST(a_reply_that_only_came_during_the_sleep_is_a_guess)
{
    wait_in(OP_MKDIR, 100, 1500);
    sleep_until_woken(OTHER_CALLER, 190, 410);
    request(ROLE_METADATA, 1, 200, 400);
    assert_int_equal(split(OP_MKDIR, ceph)->estimated, 1);
}

/* As over RDMA, or with the probe on the wrong cgroup. */
TEST(a_wait_with_no_request_in_sight_is_unknown_however_short)
{
    const enum op ops[] = {OP_MKDIR, OP_READ, OP_FSYNC};
    for (size_t i = 0; i < LENGTH(ops); i++) {
        wait_in(ops[i], 100, 130);
        assert_int_equal(time_in(split(ops[i], nfs), PART_UNKNOWN), 30);
    }
}

/* The read asks for a layout, and then a data server that is not followed. */
TEST(under_pnfs_the_rest_of_a_wait_for_data_is_unknown)
{
    const struct conditions pnfs = {.data_unseen = true};
    wait_in(OP_READ, 100, 500);
    request(ROLE_METADATA, 1, 110, 410);
    assert_int_equal(time_in(split(OP_READ, pnfs), PART_UNKNOWN), 100);

    wait_in(OP_MKDIR, 100, 500);
    request(ROLE_METADATA, 1, 110, 410);
    assert_int_equal(time_in(split(OP_MKDIR, pnfs), PART_UNKNOWN), 0);
}

TEST(a_call_waits_for_the_end_of_an_asynchronous_create)
{
    request(ROLE_METADATA, 1, 100, 10100);
    wait_in(OP_FSYNC, 9100, 10110);
    const struct op_stats *fsync = split(OP_FSYNC, ceph);
    assert_int_equal(time_in(fsync, PART_METADATA) + time_in(fsync, PART_NETWORK), 1000);
    assert_int_equal(fsync->estimated, 1);
}

TEST(a_read_does_not_get_the_stat_that_ran_beside_it)
{
    wait_in(OP_READ, 100, 1100);
    request(ROLE_DATA, 1, 110, 1090);
    request(ROLE_METADATA, 2, 200, 900);
    const struct op_stats *read = split(OP_READ, ceph);
    assert_int_equal(time_in(read, PART_DATA), 980 - ROUND_TRIP);
    assert_int_equal(time_in(read, PART_METADATA), 0);
}

/* As with sec=krb5p. */
TEST(requests_that_cannot_be_read_serve_any_call_as_a_guess)
{
    wait_in(OP_MKDIR, 100, 1100);
    request(ROLE_BOTH, 1, 110, 1090);
    const struct op_stats *stats = split(OP_MKDIR, nfs);
    assert_true(time_in(stats, PART_METADATA) == 980 - ROUND_TRIP && stats->estimated);

    wait_in(OP_WRITE, 100, 1100);
    request(ROLE_BOTH, 1, 110, 800);
    request(ROLE_BOTH, 2, 810, 1090);
    stats = split(OP_WRITE, nfs);
    assert_true(time_in(stats, PART_DATA) == 970 - 2 * ROUND_TRIP && stats->estimated);
}

/* By time alone the other would fit better, and either choice would be a guess. */
TEST(a_request_that_names_its_thread_goes_to_that_thread)
{
    const enum op ops[] = {OP_MKDIR, OP_READ};
    const enum role roles[] = {ROLE_METADATA, ROLE_DATA};
    for (size_t i = 0; i < LENGTH(ops); i++) {
        wait_in(ops[i], 100, 1100);
        request_of(CALLER, roles[i], 1, 150, 1050);
        request_of(OTHER_CALLER, roles[i], 2, 110, 1090);
        const struct op_stats *stats = split(ops[i], nfs);
        assert_int_equal(time_in(stats, i ? PART_DATA : PART_METADATA), 900 - ROUND_TRIP);
        assert_int_equal(requests_total(&stats->requests), 1);
        assert_int_equal(stats->estimated, 0);
    }
}

TEST(a_thread_gets_each_of_its_requests_in_one_sleep_with_no_guess)
{
    wait_in(OP_MKDIR, 100, 1000);
    request_of(CALLER, ROLE_METADATA, 7, 110, 500);
    request_of(CALLER, ROLE_METADATA, 7, 510, 990);
    const struct op_stats *mkdir = split(OP_MKDIR, ceph);
    assert_int_equal(time_in(mkdir, PART_METADATA), 870 - 2 * ROUND_TRIP);
    assert_int_equal(mkdir->estimated, 0);
}

TEST(a_call_can_wait_for_the_asynchronous_create_of_another_thread)
{
    request_of(OTHER_CALLER, ROLE_METADATA, 1, 100, 10100);
    wait_in(OP_CHMOD, 9100, 10110);
    const struct op_stats *chmod = split(OP_CHMOD, ceph);
    assert_int_equal(time_in(chmod, PART_METADATA) + time_in(chmod, PART_NETWORK), 1000);
    assert_int_equal(chmod->estimated, 1);
}

/* The same pause follows a reply that says that the server is still recovering. */
TEST(a_pause_between_tries_for_a_lock_is_the_holders_only_after_a_denial)
{
    for (int denied = 0; denied < 2; denied++) {
        sleep_until_woken(CALLER, 100, 200);
        request_of(CALLER, ROLE_METADATA, 1, 110, 190);
        spans.items[spans.count - 1].request.lock_denied = denied;
        struct span *pause = add(SPAN_SLEEP, CALLER, 210, 100210);
        pause->sleep = (struct sleep){SLEEP_BLOCKED, .woken = pause->end};
        add(SPAN_CALL, CALLER, 100, 100220)->call = (struct call){OP_LOCK};
        const struct op_stats *lock = split(OP_LOCK, nfs);
        assert_int_equal(lock->split.ns[CAUSE_LOCK], denied ? 100 * MILLISECOND : 0);
    }
}

RUN(CASE(a_pause_between_tries_for_a_lock_is_the_holders_only_after_a_denial),
    CASE(a_request_that_names_its_thread_goes_to_that_thread),
    CASE(a_thread_gets_each_of_its_requests_in_one_sleep_with_no_guess),
    CASE(a_call_can_wait_for_the_asynchronous_create_of_another_thread),
    CASE(a_forwarded_request_counts_at_each_server),
    CASE(several_requests_in_one_sleep_are_all_charged_as_a_guess),
    CASE(a_request_that_ended_another_threads_sleep_is_not_taken),
    CASE(a_reply_that_only_came_during_the_sleep_is_a_guess),
    CASE(a_wait_with_no_request_in_sight_is_unknown_however_short),
    CASE(under_pnfs_the_rest_of_a_wait_for_data_is_unknown),
    CASE(a_call_waits_for_the_end_of_an_asynchronous_create),
    CASE(a_read_does_not_get_the_stat_that_ran_beside_it),
    CASE(requests_that_cannot_be_read_serve_any_call_as_a_guess))
