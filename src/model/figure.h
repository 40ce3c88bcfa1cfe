/*
 * A figure is a member that adds up when profiles merge. Each is declared once, as a row in a list
 * such as OP_FIGURES in model/profile.h:
 *
 *     X(uint64_t, sent, "sent", AS_TOTAL, "bytes_sent")
 *
 * The row has the member's type and name, its key in recordings, and then, if the JSON report is to
 * show it, how and under which key. The struct, merging, freeing, the memory estimate, the
 * recording and the JSON report all expand the list, so only the line that counts it is left to
 * write. Rows give the order of the keys, so a new one goes last.
 *
 * The struct that has a figure owns it, and one thread uses that struct at a time.
 */
#pragma once

#include "base/util.h"
#include "model/cause.h"
#include "model/errno_counts.h"
#include "model/histogram.h"
#include "model/slow_call.h"

/* How the JSON report shows a figure. man/fsprism-json.5.scd describes the shapes. */
enum figure_style {
    AS_NOTHING,      /* for a row that names no style */
    AS_TOTAL,        /* a counter, as it is */
    AS_SECONDS,      /* a counter of nanoseconds */
    AS_SHARE,        /* a counter of calls, over all the calls */
    AS_PROBED_SHARE, /* the same, but null if the run could not see requests */
    AS_LATENCIES,    /* a histogram; of a sketch, just p50_us and p99_us */
    AS_SERVICE,      /* the same, but null unless most requests are in it */
    AS_SPLIT,        /* the mean of each part, and of each cause within them */
    AS_TALLY,        /* count, mean_us and split_us */
    AS_PER_CALL,     /* requests by role, and by type */
    AS_REQUESTS,     /* requests in all, and by type */
    AS_ROLE,
    AS_ERRNOS, /* a count for each errno, and unexpected_errors */
};

/* A count of operations and where their time went. */
struct tally {
    uint64_t count;
    struct split split;
};

void tally_add(struct tally *sum, uint64_t count, const struct split *split);
void tally_merge(struct tally *sum, const struct tally *more);

struct request_count {
    char type[REQUEST_TYPE_SIZE];
    enum role role;
    uint64_t count;
};

typedef VECTOR(struct request_count) request_counts;

void requests_add(request_counts *counts, const char *type, enum role role, uint64_t count);
uint64_t requests_of_role(const request_counts *counts, enum role role);
uint64_t requests_total(const request_counts *counts);
void requests_merge(request_counts *sum, const request_counts *more);
uint64_t requests_memory(const request_counts *counts);
void requests_free(request_counts *counts);

static inline void counter_merge(uint64_t *sum, const uint64_t *more)
{
    *sum += *more;
}

static inline void role_merge(enum role *sum, const enum role *more)
{
    *sum = *more ?: *sum;
}

/* For freeing and for measuring a figure that has no memory of its own. */
static inline uint64_t owns_nothing(const void *figure)
{
    return 0;
}

/* Each of these is an X for a list. They expect variables of the names that they use. */
// clang-format off
#define DECLARE_FIGURE(type, member, ...) type member;

#define MERGE_FIGURE(type, member, ...)                                                            \
    _Generic(sum->member,                                                                          \
        uint64_t: counter_merge,                                                                   \
        enum role: role_merge,                                                                     \
        struct histogram: histogram_merge,                                                         \
        struct sketch: sketch_merge,                                                               \
        struct split: split_add,                                                                   \
        struct tally: tally_merge,                                                                 \
        errno_counts: errnos_merge,                                                                \
        request_counts: requests_merge)(&sum->member, &more->member);

#define FREE_FIGURE(type, member, ...)                                                             \
    _Generic(owner->member,                                                                        \
        struct histogram: histogram_free,                                                          \
        errno_counts: errnos_free,                                                                 \
        request_counts: requests_free,                                                             \
        default: owns_nothing)(&owner->member);

#define MEASURE_FIGURE(type, member, ...)                                                          \
    memory += _Generic(owner->member,                                                              \
        struct histogram: histogram_memory,                                                        \
        errno_counts: errnos_memory,                                                               \
        request_counts: requests_memory,                                                           \
        default: owns_nothing)(&owner->member);
// clang-format on
