#include "analyze/comparison.h"
#include "analyze/condition.h"
#include "analyze/figures.h"
#include "analyze/findings.h"
#include "model/study.h"

#include "check.h"

#include <math.h>

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(1 - random_fraction(seed)));
    return radius * cos(2 * M_PI * random_fraction(seed));
}

/* Each sample makes 100 reads, of 1 ms in the client and `network` ms there, give or take a tenth.
 */
static struct run invent_run(double network, unsigned samples, uint64_t *seed)
{
    struct run run = {.path = COPY_TEXT("/x"), .command = COPY_TEXT("bench")};
    struct phase *phase = PUSH(run.phases);
    struct op_stats *stats = profile_op(&run.profile, 0, OP_READ);
    phase->name = COPY_TEXT("a.b");
    for (unsigned i = 0; i < samples; i++) {
        double luck = 1 + normal(seed) / 10;
        struct split split = {.ns[CAUSE_KERNEL] = (uint64_t)(luck * MILLISECOND),
                              .ns[CAUSE_ROUND_TRIP] = (uint64_t)(luck * network * MILLISECOND)};
        for (int call = 0; call < 100; call++) {
            histogram_add(&stats->latency, split_total(&split));
            split_add(&stats->split, &split);
        }
        *PUSH(phase->samples) = (struct sample){{100 * split_total(&split), 0, 100},
                                                .calls = 100,
                                                .latency = 100 * split_total(&split)};
    }
    return run;
}

TEST(the_interval_holds_the_true_ratio_as_often_as_it_says)
{
    unsigned held = 0;
    for (uint64_t seed = 1, round = 0; round < 1000; round++) {
        CLEANUP(run_free) struct run first = invent_run(0, 3 + round % 5, &seed);
        CLEANUP(run_free) struct run second = invent_run(13, 3 + round % 3, &seed);
        CLEANUP(comparison_free) struct comparison comparison = compare_runs(&first, &second);
        held += comparison.overall.low <= 14 && comparison.overall.high >= 14;
        assert_true(comparison.overall.part == PART_NETWORK && comparison.overall.share > 0.9);
    }
    assert_in_range(held, 935, 990);
}

static unsigned holds(const char *text, const struct run *run, const struct run *first)
{
    struct condition condition;
    struct error error;
    assert_int_equal(condition_parse(&condition, text, &error), 0);
    struct judgement judgement = condition_judge(&condition, run, first);
    assert_int_equal(judgement.cases, 1);
    return judgement.holding;
}

TEST(conditions_mean_what_they_say)
{
    uint64_t seed = 1;
    CLEANUP(run_free) struct run first = invent_run(0, 20, &seed);
    CLEANUP(run_free) struct run second = invent_run(1, 20, &seed);
    static const char *const true_ones[] = {"slower>50%",    "a.b.slower >= 1.5x", "iops<0.6x",
                                            "a.b.iops>0.4k", "a.b.read.p50>1.5ms", "read.MEAN<3ms",
                                            "p99>+50%"};
    static const char *const false_ones[] = {"slower>150%", "iops>600", "max<1ms", "mean<1x"};
    static const char *const unsound[] = {"",         "iops",    "iops>",    "iops=5", "p50>5",
                                          "iops>5ms", "speed>1", "iops>nan", "iops<5%"};
    for (size_t i = 0; i < LENGTH(true_ones); i++)
        assert_true(holds(true_ones[i], &second, &first));
    for (size_t i = 0; i < LENGTH(false_ones); i++)
        assert_false(holds(false_ones[i], &second, &first));
    for (size_t i = 0; i < LENGTH(unsound); i++)
        assert_int_equal(condition_parse(&(struct condition){0}, unsound[i], &(struct error){0}),
                         -EINVAL);
    assert_false(holds("slower>=0%", &first, &first));
}

/* It lasted `seconds`, and made `calls` reads that each waited 1 ms for a CPU. */
static struct run invent_watched_run(const char *invocation, double seconds, unsigned calls)
{
    struct run run = {.path = COPY_TEXT("/x"), .command = COPY_TEXT("trace")};
    struct op_stats *stats = profile_op(&run.profile, 0, OP_READ);
    settings_put(&run.setup, "command", invocation);
    PUSH(run.phases)->name = COPY_TEXT("all");
    run.profile.end = (uint64_t)(seconds * SECOND);
    for (unsigned call = 0; call < calls; call++)
        histogram_add(&stats->latency, MILLISECOND);
    stats->split.ns[CAUSE_RUN_QUEUE] = stats->latency.sum;
    return run;
}

static void assert_compared(const struct run *first, const struct run *second,
                            enum criterion criterion, double expected)
{
    CLEANUP(comparison_free) struct comparison comparison = compare_runs(first, second);
    assert_int_equal(comparison.overall.criterion, criterion);
    assert_float_equal(comparison.overall.ratio, expected, 0.01);
}

TEST(only_runs_that_end_with_their_work_are_compared_by_elapsed_time)
{
    CLEANUP(run_free) struct run serial = invent_watched_run("fsprism trace /x -- tar ...", 4, 100);
    CLEANUP(run_free) struct run parallel = invent_watched_run("fsprism trace /x -- sh", 1, 200);
    CLEANUP(run_free) struct run timed = invent_watched_run("fsprism trace /x --duration 9", 9, 50);
    assert_compared(&serial, &parallel, BY_ELAPSED, 0.25);
    assert_compared(&serial, &timed, BY_LATENCY, 1);

    struct replayed paced = {.pace = 1}, unpaced = {.pace = 0};
    serial.replayed = &unpaced;
    assert_compared(&serial, &parallel, BY_LATENCY, 1);
    parallel.replayed = &unpaced;
    assert_compared(&serial, &parallel, BY_ELAPSED, 0.25);
    serial.replayed = parallel.replayed = &paced;
    assert_compared(&serial, &parallel, BY_LATENCY, 1);

    serial.replayed = parallel.replayed = NULL;
    parallel.incomplete = COPY_TEXT("interrupted");
    assert_compared(&serial, &parallel, BY_LATENCY, 1);
}

TEST(load_is_compared_by_rate_unless_its_work_was_the_same)
{
    uint64_t seed = 1;
    CLEANUP(run_free) struct run first = invent_run(0, 1, &seed);
    CLEANUP(run_free) struct run second = invent_run(0, 1, &seed);
    struct amounts *other = &second.phases.items->samples.items->all;
    first.phases.items->samples.items->all = (struct amounts){SECOND, 0, 1024, 4 * MIB};
    *other = (struct amounts){SECOND, 0, 256, MIB};
    assert_compared(&first, &second, BY_RATE, 4);
    *other = (struct amounts){SECOND / 2, 0, 4, 4 * MIB}; /* fewer calls, but larger ones */
    assert_compared(&first, &second, BY_ELAPSED, 0.5);

    *other = (struct amounts){SECOND, 0, 256, 256 * MIB};
    CLEANUP(comparison_free) struct comparison comparison = compare_runs(&first, &second);
    assert_true(comparison.overall.criterion == BY_RATE && comparison.overall.other_work);
}

static bool can_judge(const char *text, const struct run *run)
{
    struct condition condition;
    assert_int_equal(condition_parse(&condition, text, &(struct error){0}), 0);
    return !condition_judge(&condition, run, run).obstacle[0];
}

TEST(a_condition_is_not_judged_where_calls_may_be_missing)
{
    CLEANUP(run_free) struct run run = invent_watched_run("", 1, 100);
    assert_true(can_judge("p99>1s", &run));
    PUSH(run.profile.waiting)->op = OP_MKDIR;
    assert_true(can_judge("read.p99>1s", &run));
    assert_false(can_judge("p99>1s", &run) || can_judge("mkdir.p99>1s", &run));

    run.probes[PROBE_SYSCALLS].attached = true;
    run_probe_missing(&run, PROBE_IO_URING, "", "");
    assert_true(can_judge("stat.p99>1s", &run));
    assert_false(can_judge("read.p99>1s", &run));

    CLEANUP(run_free) struct run late = invent_watched_run("", 1, 1);
    profile_op(&late.profile, 0, OP_READ)->split.ns[CAUSE_ALREADY_BLOCKED] = 1;
    assert_false(can_judge("max>1s", &late));

    CLEANUP(run_free) struct run idle = invent_watched_run("", 1, 0);
    assert_false(can_judge("iops<5", &idle));

    CLEANUP(run_free) struct run generated = invent_run(0, 1, &(uint64_t){1});
    generated.profile.lost_events = 1;
    assert_true(can_judge("p99>1s", &generated) && can_judge("later-phase.p99>1s", &generated));
    generated.incomplete = COPY_TEXT("it was cut short");
    assert_false(can_judge("later-phase.p99>1s", &generated));

    CLEANUP(run_free) struct run without_phases = {.incomplete = COPY_TEXT("it was cut short")};
    assert_false(can_judge("p99>1s", &without_phases));
}

static bool finds(const struct run *run, const char *id)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    FOR_EACH (finding, list)
        if (equal(finding->id, id))
            return true;
    return false;
}

static bool advises_more_cpu(double seconds, unsigned calls)
{
    CLEANUP(run_free) struct run run = invent_watched_run("", seconds, calls);
    return finds(&run, "client-cpu-bound");
}

TEST(no_advice_is_given_about_a_trivial_amount_of_time)
{
    assert_false(advises_more_cpu(3, 30) || advises_more_cpu(0.04, 30) ||
                 advises_more_cpu(60, 500));
    assert_true(advises_more_cpu(1, 500) && advises_more_cpu(3600, 5000));
}

TEST(writes_that_never_left_the_client_are_warned_of)
{
    CLEANUP(run_free) struct run run = invent_run(0, 1, &(uint64_t){1});
    histogram_add(&profile_op(&run.profile, 0, OP_WRITE)->latency, 1);
    profile_op(&run.profile, 0, OP_WRITE)->bytes = 400 * MIB;
    profile_server(&run.profile, "a")->sent = 20 * MIB;
    assert_true(finds(&run, "writes-cached"));
    profile_server(&run.profile, "b")->sent = 380 * MIB;
    assert_false(finds(&run, "writes-cached"));
}

TEST(a_few_slow_requests_do_not_stand_for_a_server)
{
    CLEANUP(server_stats_free) struct server_stats server = {0};
    requests_add(&server.requests, "write", ROLE_DATA, 4);
    histogram_add(&server.service, SECOND);
    assert_int_equal(known_service(&server)->count, 0);
    histogram_add(&server.service, SECOND);
    assert_int_equal(known_service(&server)->count, 2);
}

RUN(CASE(the_interval_holds_the_true_ratio_as_often_as_it_says),
    CASE(conditions_mean_what_they_say),
    CASE(only_runs_that_end_with_their_work_are_compared_by_elapsed_time),
    CASE(load_is_compared_by_rate_unless_its_work_was_the_same),
    CASE(a_condition_is_not_judged_where_calls_may_be_missing),
    CASE(no_advice_is_given_about_a_trivial_amount_of_time),
    CASE(writes_that_never_left_the_client_are_warned_of),
    CASE(a_few_slow_requests_do_not_stand_for_a_server))
