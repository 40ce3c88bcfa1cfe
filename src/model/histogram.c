#include "model/histogram.h"

#include "base/util.h"

#include <math.h>

uint64_t histogram_bucket_middle(unsigned bucket)
{
    if (bucket < HISTOGRAM_ROW)
        return bucket;
    unsigned shift = bucket / HISTOGRAM_ROW - 1;
    uint64_t lowest = (uint64_t)(HISTOGRAM_ROW + bucket % HISTOGRAM_ROW) << shift;
    return lowest + (UINT64_C(1) << shift) / 2;
}

uint64_t histogram_bucket_count(const struct histogram *histogram, unsigned bucket)
{
    const uint64_t *row = histogram->rows[bucket / HISTOGRAM_ROW];
    return row ? row[bucket % HISTOGRAM_ROW] : 0;
}

bool histogram_find_used(const struct histogram *histogram, unsigned *bucket)
{
    unsigned at = *bucket;
    while (at < HISTOGRAM_BUCKETS && !histogram_bucket_count(histogram, at))
        at = histogram->rows[at / HISTOGRAM_ROW] ? at + 1 : roundup(at + 1, HISTOGRAM_ROW);
    *bucket = at;
    return at < HISTOGRAM_BUCKETS;
}

static uint64_t *make_row(struct histogram *histogram, unsigned row)
{
    if (!histogram->rows[row])
        histogram->rows[row] = must(calloc(HISTOGRAM_ROW, sizeof(uint64_t)));
    return histogram->rows[row];
}

void histogram_add_to_bucket(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    make_row(histogram, bucket / HISTOGRAM_ROW)[bucket % HISTOGRAM_ROW] += count;
    histogram->count += count;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram_add_to_bucket(histogram, histogram_bucket(value), 1);
    histogram->sum += value;
    histogram->max = MAX(histogram->max, value);
}

void histogram_merge(struct histogram *sum, const struct histogram *more)
{
    for (unsigned row = 0; row < HISTOGRAM_ROWS; row++) {
        const uint64_t *from = more->rows[row];
        uint64_t *to = from ? make_row(sum, row) : NULL;
        for (unsigned column = 0; from && column < HISTOGRAM_ROW; column++)
            to[column] += from[column];
    }
    sum->count += more->count;
    sum->sum += more->sum;
    sum->max = MAX(sum->max, more->max);
}

static void gather_at_median(uint64_t *counts, unsigned width)
{
    uint64_t all = 0;
    unsigned median = 0;
    for (unsigned i = 0; i < width; i++)
        all += counts[i];
    for (uint64_t seen = counts[0]; seen < all - all / 2;)
        seen += counts[++median];
    memset(counts, 0, width * sizeof(*counts));
    counts[median] = all;
}

void histogram_coarsen(struct histogram *histogram, unsigned width)
{
    for (unsigned row = 1; row < HISTOGRAM_ROWS; row++)
        for (unsigned column = 0; histogram->rows[row] && column < HISTOGRAM_ROW; column += width)
            gather_at_median(histogram->rows[row] + column, width);
}

void histogram_free(struct histogram *histogram)
{
    for (unsigned row = 0; row < HISTOGRAM_ROWS; row++)
        free(histogram->rows[row]);
    *histogram = (struct histogram){0};
}

/* The small term keeps 99.9% of 1,000 at rank 999 despite rounding. */
static double rank_of(double percent, uint64_t count)
{
    return MAX(1, ceil(percent / 100 * (double)count - 1e-6));
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    double rank = rank_of(percent, histogram->count);
    if (rank >= (double)histogram->count)
        return histogram->max;
    uint64_t seen = 0;
    for (unsigned bucket = 0; histogram_find_used(histogram, &bucket); bucket++) {
        seen += histogram_bucket_count(histogram, bucket);
        if ((double)seen >= rank)
            return MIN(histogram_bucket_middle(bucket), histogram->max);
    }
    return histogram->max;
}

double histogram_mean(const struct histogram *histogram)
{
    return ratio((double)histogram->sum, (double)histogram->count);
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; histogram_find_used(histogram, &bucket); bucket++)
        if (histogram_bucket_middle(bucket) <= value)
            count += histogram_bucket_count(histogram, bucket);
    return count;
}

void sketch_merge(struct sketch *sum, const struct sketch *more)
{
    for (unsigned bucket = 0; bucket < SKETCH_BUCKETS; bucket++)
        sum->counts[bucket] += more->counts[bucket];
}

uint64_t sketch_percentile(const struct sketch *sketch, double percent)
{
    uint64_t count = 0, seen = 0;
    for (unsigned bucket = 0; bucket < SKETCH_BUCKETS; bucket++)
        count += sketch->counts[bucket];
    double rank = rank_of(percent, count);
    for (unsigned bucket = 0; count && bucket < SKETCH_BUCKETS; bucket++) {
        seen += sketch->counts[bucket];
        if ((double)seen >= rank)
            return histogram_bucket_middle(HISTOGRAM_ROW + bucket * SKETCH_WIDTH +
                                           SKETCH_WIDTH / 2 - 1);
    }
    return 0;
}

uint64_t histogram_memory(const struct histogram *histogram)
{
    uint64_t rows = 0;
    for (unsigned row = 0; row < HISTOGRAM_ROWS; row++)
        rows += histogram->rows[row] != NULL;
    return rows * HISTOGRAM_ROW * sizeof(uint64_t);
}
