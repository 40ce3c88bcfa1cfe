#include "model/profile.h"

#include "check.h"

#include <math.h>

#define SAMPLES 5000

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t any_magnitude(uint64_t *seed)
{
    return random_next(seed) >> (14 + random_below(seed, 50));
}

TEST(percentiles_are_within_the_stated_error)
{
    static uint64_t values[SAMPLES];
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        CLEANUP(histogram_free) struct histogram histogram = {0};
        size_t count = 1 + random_below(&seed, SAMPLES);
        for (size_t i = 0; i < count; i++)
            histogram_add(&histogram, values[i] = any_magnitude(&seed));
        qsort(values, count, sizeof(values[0]), by_value);
        for (size_t permille = 1; permille <= 1000; permille += 9) {
            size_t rank = (permille * count + 999) / 1000;
            double exact = (double)values[rank - 1];
            double found = (double)histogram_percentile(&histogram, (double)permille / 10);
            assert_true(fabs(found - exact) <= exact * 0.008);
        }
        assert_int_equal(histogram_percentile(&histogram, 100), values[count - 1]);
    }
}

TEST(buckets_never_go_backwards_or_out_of_range)
{
    for (uint64_t seed = 2, i = 0; i < 100000; i++) {
        uint64_t value = random_next(&seed) >> random_below(&seed, 64) | 1;
        assert_in_range(histogram_bucket(value) - histogram_bucket(value - 1), 0, 1);
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

TEST(merging_equals_adding_everything_to_one)
{
    CLEANUP(histogram_free) struct histogram whole = {0};
    CLEANUP(histogram_free) struct histogram merged = {0};
    for (uint64_t seed = 3, piece = 0; piece < 8; piece++) {
        CLEANUP(histogram_free) struct histogram part = {0};
        for (uint64_t i = 0; i < piece * 300; i++) {
            uint64_t value = any_magnitude(&seed);
            histogram_add(&part, value);
            histogram_add(&whole, value);
        }
        histogram_merge(&merged, &part);
    }
    assert_memory_equal(&merged, &whole, offsetof(struct histogram, rows));
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        assert_int_equal(histogram_bucket_count(&merged, bucket),
                         histogram_bucket_count(&whole, bucket));
}

TEST(a_long_run_keeps_its_totals_in_bounded_lists)
{
    CLEANUP(profile_free) struct profile profile = {0};
    for (uint64_t second = 0; second < 10000; second++) {
        AUTO_FREE char *name = format("/file%u", (unsigned)second);
        profile_interval(&profile, second * SECOND)->count++;
        groups_get(&profile.groups[BY_FILE], name, strlen(name))->tally.count++;
        groups_get(&profile.groups[BY_FILE], "hot", 3)->tally.split.ns[CAUSE_DISK]++;
    }
    uint64_t by_time = 0, by_file = 0;
    FOR_EACH (interval, profile.intervals)
        by_time += interval->tally.count;
    groups_trim(&profile.groups[BY_FILE], 100);
    FOR_GROUPS (group, profile.groups[BY_FILE])
        by_file += group->tally.count;
    assert_int_equal(by_time, 10000);
    assert_int_equal(by_file, 10000);
    assert_in_range(profile.intervals.count, PROFILE_MAX_INTERVALS / 2, PROFILE_MAX_INTERVALS + 1);
    assert_int_equal(HASH_COUNT(profile.groups[BY_FILE].first), 101);
    assert_string_equal(profile.groups[BY_FILE].first->name, "hot");
    assert_int_equal(split_total(&profile.groups[BY_FILE].first->tally.split), 10000);
}

static struct profile with_a_call_each_second(uint64_t seconds)
{
    struct profile profile = {.end = seconds * SECOND};
    for (uint64_t second = 0; second < seconds; second++)
        profile_interval(&profile, second * SECOND)->count++;
    return profile;
}

TEST(a_sum_has_the_longer_of_two_intervals)
{
    static const uint64_t lengths[][2] = {{0, 700}, {10, 700}, {700, 10}, {10, 1400}};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        CLEANUP(profile_free) struct profile sum = with_a_call_each_second(lengths[i][0]);
        CLEANUP(profile_free) struct profile more = with_a_call_each_second(lengths[i][1]);
        uint64_t longer = MAX(lengths[i][0], lengths[i][1]), seconds = longer < 1200 ? 2 : 4;
        profile_merge(&sum, &more);
        assert_int_equal(sum.interval_length, seconds * SECOND);
        assert_int_equal(sum.intervals.count, longer / seconds);
        assert_int_equal(sum.intervals.items[0].tally.count, lengths[i][0] ? 2 * seconds : seconds);
    }
}

TEST(a_sketch_is_within_its_stated_error)
{
    for (uint64_t seed = 9, round = 0; round < 5000; round++) {
        uint64_t value = 64 + random_below(&seed, UINT64_C(1) << random_below(&seed, 38));
        struct sketch sketch = {0};
        sketch.counts[sketch_bucket(histogram_bucket(value))]++;
        assert_in_range(sketch_percentile(&sketch, 99), value - value * 13 / 100,
                        value * 113 / 100);
    }
    assert_int_equal(histogram_bucket(AGGREGATE_LIMIT - 1), AGGREGATE_BUCKETS - 1);
    assert_int_equal(sketch_bucket(AGGREGATE_BUCKETS - 1), AGGREGATE_SKETCH_BUCKETS - 1);
}

TEST(a_coarse_histogram_keeps_its_count_and_is_within_its_stated_error)
{
    for (uint64_t seed = 3, round = 0; round < 200; round++) {
        CLEANUP(histogram_free) struct histogram fine = {0}, coarse = {0};
        unsigned width = 2U << random_below(&seed, 3);
        for (uint64_t count = 1 + random_below(&seed, 2000); count; count--)
            histogram_add(&fine, random_below(&seed, UINT64_C(1) << random_below(&seed, 34)));
        histogram_merge(&coarse, &fine);
        histogram_coarsen(&coarse, width);
        assert_int_equal(histogram_count_up_to(&coarse, UINT64_MAX), fine.count);
        for (unsigned percent = 1; percent <= 100; percent += 11) {
            uint64_t exact = histogram_percentile(&fine, percent), error = exact * width / 64;
            assert_in_range(histogram_percentile(&coarse, percent), exact - error, exact + error);
        }
    }
}

RUN(CASE(a_coarse_histogram_keeps_its_count_and_is_within_its_stated_error),
    CASE(a_sum_has_the_longer_of_two_intervals), CASE(a_sketch_is_within_its_stated_error),
    CASE(percentiles_are_within_the_stated_error), CASE(buckets_never_go_backwards_or_out_of_range),
    CASE(merging_equals_adding_everything_to_one),
    CASE(a_long_run_keeps_its_totals_in_bounded_lists))
