/*
 * Clock times as people type and read them, in ns since 1970 and in this process's time zone. Any
 * thread may call these.
 */
#pragma once

#include "base/units.h"

#include <stdbool.h>

#define MINUTE (60 * UINT64_C(1000000000))
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define WHEN_EXAMPLES                                                                              \
    "90s from the start, -10m from the end, 03:00, 'yesterday 3am' or '2027-01-31 03:00 UTC'"

/* What a typed time is relative to. */
struct when_context {
    uint64_t first, last; /* of the recording */
    uint64_t now;
    uint64_t after; /* the window's start, when its end is being read; or 0 */
};

/*
 * A time of day without a date is the latest one in the recording, or else the one nearest to it;
 * with `after`, it is the next one from then. False if the text is no time.
 */
bool parse_when(const char *text, const struct when_context *context, uint64_t *when);

enum clock_style {
    CLOCK_WITH_DATE = 1 << 0,
    CLOCK_WITH_MILLISECONDS = 1 << 1,
    CLOCK_WITH_ZONE = 1 << 2,
};

struct label show_clock(uint64_t when, unsigned styles); /* 2027-01-31 03:00:12.250 CET */
struct label show_iso_time(uint64_t when);               /* 2027-01-31T03:00:12.250+01:00 */

/* CLOCK_WITH_DATE, unless both are on one day. */
unsigned date_unless_same_day(uint64_t one, uint64_t other);

/* CLOCK_WITH_ZONE, if the clocks were changed between the two, as for summer time. */
unsigned zone_unless_same(uint64_t one, uint64_t other);

/* CLOCK_WITH_ZONE, if the clocks show this time twice, since they are set back. */
unsigned zone_if_ambiguous(uint64_t when);
