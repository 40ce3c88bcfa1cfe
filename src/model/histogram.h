/*
 * A log-linear histogram of nanoseconds. A percentile is within 0.8% of a true sample. It owns its
 * rows and has no lock: each thread fills its own, and they are merged.
 */
#pragma once

#include "shared/bucket.h"

#include <stdbool.h>
#include <stdint.h>

#define HISTOGRAM_ROWS (64 - HISTOGRAM_ROW_BITS + 1)
#define HISTOGRAM_BUCKETS (HISTOGRAM_ROWS * HISTOGRAM_ROW)

/* Zeroed, it is empty. Each row covers a power of two and exists only once it is used. */
struct histogram {
    uint64_t count, sum, max;
    uint64_t *rows[HISTOGRAM_ROWS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *sum, const struct histogram *more);

/*
 * Moves the samples of each `width` buckets, a power of two, to the one that has their median. It
 * then packs much smaller, and a percentile is off by at most `width` sixty-fourths.
 */
void histogram_coarsen(struct histogram *histogram, unsigned width);
void histogram_free(struct histogram *histogram);
uint64_t histogram_memory(const struct histogram *histogram); /* the bytes of its rows */

/* For formats that store buckets. Adding leaves `sum` and `max` to the caller. */
uint64_t histogram_bucket_count(const struct histogram *histogram, unsigned bucket);
uint64_t histogram_bucket_middle(unsigned bucket);
void histogram_add_to_bucket(struct histogram *histogram, unsigned bucket, uint64_t count);

/* Moves `bucket` on until it has samples. False if none is left that does. */
bool histogram_find_used(const struct histogram *histogram, unsigned *bucket);

/* By nearest rank. These two give 0 for an empty histogram, which a report must show as null. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
double histogram_mean(const struct histogram *histogram);

/* How many samples are at most `value`, taking each for the middle of its bucket. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value);

/* A small histogram, for things of which there are thousands. A percentile is within 13%. */
struct sketch {
    uint64_t counts[SKETCH_BUCKETS];
};

void sketch_merge(struct sketch *sum, const struct sketch *more);
uint64_t sketch_percentile(const struct sketch *sketch, double percent); /* 0 if it is empty */
