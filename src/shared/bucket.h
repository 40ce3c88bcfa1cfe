/* Which bucket of a histogram holds a value. BPF includes this file too. */
#pragma once

#define HISTOGRAM_ROW_BITS 6
#define HISTOGRAM_ROW (1U << HISTOGRAM_ROW_BITS)

/* A sketch has four buckets for each power of two, from 64 ns to four minutes. */
#define SKETCH_BUCKETS 128
#define SKETCH_WIDTH (HISTOGRAM_ROW / 4)

/* The kernel may add up a call that ran for less than the first, and waited for its own block
 * request for less than the second. Under overload it may add up any that is shorter than the last.
 */
#define ON_CPU_LIMIT (1U << 17)
#define DISK_WAIT_LIMIT (1U << 20)
#define AGGREGATE_LIMIT (1U << 25)
#define AGGREGATE_BUCKETS (20ULL * HISTOGRAM_ROW)
#define AGGREGATE_SKETCH_BUCKETS 76

static inline unsigned floor_log2(unsigned long long value)
{
#ifdef __bpf__ /* no such instruction, and branches would multiply the verifier's work */
    unsigned log = 0;
    for (unsigned step = 32; step; step /= 2) {
        unsigned long long high = -(value >> step);
        __asm__("" : "+r"(high));
        unsigned shift = (unsigned)(high >> 63) * step;
        value >>= shift;
        log += shift;
    }
    return log;
#else
    return 63 - (unsigned)__builtin_clzll(value);
#endif
}

static inline unsigned histogram_bucket(unsigned long long value)
{
    if (value < HISTOGRAM_ROW)
        return (unsigned)value;
    unsigned shift = floor_log2(value) - HISTOGRAM_ROW_BITS;
    return shift * HISTOGRAM_ROW + (unsigned)(value >> shift);
}

static inline unsigned sketch_bucket(unsigned histogram_bucket)
{
    unsigned bucket =
        histogram_bucket < HISTOGRAM_ROW ? 0 : (histogram_bucket - HISTOGRAM_ROW) / SKETCH_WIDTH;
    return bucket < SKETCH_BUCKETS ? bucket : SKETCH_BUCKETS - 1;
}
