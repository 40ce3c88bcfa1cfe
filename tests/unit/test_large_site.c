/* The split must stay right, and take no more steps for each event, as a site grows. */
#include "collect/pipeline.h"

#include "check.h"
#include "site.h"

struct outcome {
    struct site_truth truth;
    struct split split;
    uint64_t calls, servers, stalled;
    double steps; /* for each event */
};

static void add_interval(void *sum, const struct profile *interval)
{
    profile_merge(sum, interval);
}

static void add_observation(void *pipeline, struct observation observation)
{
    pipeline_observe(pipeline, observation);
}

static struct outcome split_site(struct site_shape shape)
{
    CLEANUP(servers_free) struct servers servers = {0};
    CLEANUP(profile_free) struct profile sum = {0};
    struct run_start start = site_start(&shape);
    struct pipeline *pipeline = pipeline_new(
        &start,
        &(struct pipeline_setup){&servers, &sum, .interval_ended = add_interval, .context = &sum});
    struct outcome outcome = {invent_site(shape, (struct observer){add_observation, pipeline})};
    outcome.steps = (double)pipeline_status(pipeline).work / (double)outcome.truth.events;
    outcome.servers = sum.servers.count;
    FOR_OPS (op, stats, &sum, 0) {
        split_add(&outcome.split, &stats->split);
        outcome.calls += stats->latency.count;
    }
    FOR_EACH (row, sum.symptoms)
        if (row->kind == SYMPTOM_STALL || row->kind == SYMPTOM_STALL_OR_WAIT)
            outcome.stalled += row->waited;
    pipeline_free(pipeline);
    return outcome;
}

/* Each part to within a fiftieth of all the time, and a thousandth unknown. */
static void assert_right(const struct outcome *outcome)
{
    uint64_t total = split_total(&outcome->split);
    assert_int_equal(outcome->calls, outcome->truth.calls);
    assert_in_range(split_part(&outcome->split, PART_UNKNOWN), 0, total / 1000);
    for (enum part part = PART_NETWORK; part <= PART_DATA; part++)
        assert_in_range(split_part(&outcome->split, part),
                        elapsed(total / 50, outcome->truth.ns[part]),
                        outcome->truth.ns[part] + total / 50);
}

TEST(ten_thousand_threads_on_a_large_site_take_no_more_steps)
{
    for (enum site_client client = CEPH_FUSE; client <= MOOSEFS; client++) {
        struct outcome small = split_site((struct site_shape){client, 4, 4, 2, 5000, 1});
        struct outcome large = split_site((struct site_shape){client, 2000, 10000, 128, 20000, 2});
        assert_right(&small);
        assert_right(&large);
        assert_int_equal(large.servers, 2000);
        assert_true(large.steps < 1.5 * small.steps);
    }
}

TEST(a_long_fuse_queue_goes_to_what_the_handlers_wait_for)
{
    for (enum site_client client = CEPH_FUSE; client <= MOOSEFS; client += MOOSEFS - CEPH_FUSE) {
        struct outcome outcome = split_site((struct site_shape){client, 4, 2000, 2, 5000, 1, 10});
        assert_right(&outcome);
        assert_true(outcome.steps < 200);
    }
}

TEST(the_order_in_which_cpus_report_changes_nothing)
{
    struct outcome one = split_site((struct site_shape){CEPH_FUSE, 4, 500, 1, 5000, 1});
    struct outcome many = split_site((struct site_shape){CEPH_FUSE, 4, 500, 128, 5000, 1});
    assert_memory_equal(&one.split, &many.split, sizeof(one.split));
}

TEST(round_trips_stay_known_while_each_of_many_hosts_waits_long_for_its_echo)
{
    struct outcome outcome = split_site((struct site_shape){CEPH_FUSE, 1000, 1, 1, 100, 150});
    assert_right(&outcome);
}

/* Only its first requests, before any reply, look like a stall. */
TEST(a_server_that_works_through_a_long_queue_has_not_stalled)
{
    struct outcome outcome = split_site((struct site_shape){CEPH_FUSE, 4, 500, 2, 500, 20});
    assert_in_range(outcome.stalled, 0, split_total(&outcome.split) / 10);
}

RUN(CASE(a_server_that_works_through_a_long_queue_has_not_stalled),
    CASE(ten_thousand_threads_on_a_large_site_take_no_more_steps),
    CASE(a_long_fuse_queue_goes_to_what_the_handlers_wait_for),
    CASE(the_order_in_which_cpus_report_changes_nothing),
    CASE(round_trips_stay_known_while_each_of_many_hosts_waits_long_for_its_echo))
