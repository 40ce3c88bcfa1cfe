#include "model/study.h"
#include "report/comparison.h"
#include "report/condition.h"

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

RUN(CASE(the_interval_holds_the_true_ratio_as_often_as_it_says),
    CASE(conditions_mean_what_they_say))
