/*
 * A few figures for each second of a run: enough to find its bad spells and to draw them, at a
 * hundredth of the size of that second's profile. Zeroed, a timeline is empty. It owns all that it
 * points to, and one thread uses it at a time.
 */
#pragma once

#include "base/clock.h"
#include "base/names.h"
#include "model/profile.h"

#define TIMELINE_SERVERS_A_SECOND 8 /* those that calls waited for most */

/* In place of a phase, for rows about calls of all kinds. */
enum {
    ON_THIS_HOST = PROFILE_MAX_PHASES, /* the time that they spent there */
    IN_TROUBLE,                        /* and that with a symptom which no healthy cluster shows */
};

/* A call is in the profile that ends between this long and a second more after it did. */
#define PROFILE_LAG (300 * MILLISECOND)

/* What the calls that ended in a second waited: those of one kind beyond this host, or all for one
 * server. */
struct timeline_row {
    uint64_t time, longest; /* both in whole microseconds, as ns */
    uint32_t work; /* calls that had to wait, and one more for each 128 KiB that they moved */
    uint16_t op;   /* OP_NONE for a server */
    uint16_t of;   /* the phase, or the server's number in `servers` */
};

struct timeline_second {
    uint64_t end;   /* of its profile, since the run began */
    uint64_t stuck; /* for how long the oldest call that had not returned had waited then */
    uint32_t first_row, row_count;
};

struct timeline {
    VECTOR(struct timeline_second) seconds; /* in order; idle ones are left out */
    VECTOR(struct timeline_row) rows;
    struct names servers; /* their addresses */
};

#define FOR_ROWS(row, timeline, second)                                                            \
    for (const struct timeline_row *(row) = (timeline)->rows.items + (second)->first_row;          \
         (row) < (timeline)->rows.items + (second)->first_row + (second)->row_count; (row)++)

/* For the profile of one second. */
void timeline_add_second(struct timeline *timeline, const struct profile *second);

/* These two build a second by hand. A row goes to the last one. */
void timeline_begin_second(struct timeline *timeline, uint64_t end, uint64_t stuck);
void timeline_add_row(struct timeline *timeline, struct timeline_row row);

void timeline_sort(struct timeline *timeline); /* after seconds were added out of order */
void timeline_forget_before(struct timeline *timeline, uint64_t time);
void timeline_free(struct timeline *timeline);

/* Some seconds on end, as a flight recorder writes them. Zeroed but for `begin`, it is empty. */
struct period {
    uint64_t begin; /* since the run began; its end is the profile's */
    struct profile profile;
    struct timeline timeline;
};

void period_add_second(struct period *period, const struct profile *second);

/* Leaves it empty, and beginning where it ended. */
void period_free(struct period *period);
