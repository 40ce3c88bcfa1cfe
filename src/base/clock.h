/*
 * Every time in fsprism is in nanoseconds of CLOCK_MONOTONIC, the clock that BPF reads. Any thread
 * may call these.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t from_timespec(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return from_timespec(time);
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline void clock_sleep(uint64_t ns)
{
    struct timespec time = to_timespec(ns);
    nanosleep(&time, NULL);
}

/* The year 2116, or 146 years. Two times up to this can be added without overflow. */
#define LATEST_TIME ((UINT64_C(1) << 62) - 1)

/* 0 if it would come before that. */
static inline uint64_t shifted(uint64_t time, int64_t shift)
{
    return shift < 0 && time < -(uint64_t)shift ? 0 : time + (uint64_t)shift;
}

/* 0 when `to` is the earlier. */
static inline uint64_t elapsed(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}
