/*
 * What `top` shows: the rows of one second, and the verdict on the last few. A moment owns all that
 * it holds and borrows nothing from the run, so the collector's thread can make it and hand it to
 * the one that draws.
 */
#pragma once

#include "analyze/last_seconds.h"

/* There is a view for each grouping, from VIEW_GROUPS on. --view and --sort list these in order. */
enum live_view {
    VIEW_OPERATION,
    VIEW_GROUPS,
    VIEW_SERVER = VIEW_GROUPS + GROUPING_COUNT,
    VIEW_COUNT
};
enum live_order { ORDER_TIME, ORDER_RATE, ORDER_THROUGHPUT, ORDER_P99, ORDER_NAME, ORDER_COUNT };

_Static_assert(VIEW_OPERATION == 0 && BY_PROCESS == 0 && BY_CGROUP == 1 && BY_DIRECTORY == 2 &&
                   BY_FILE == 3 && BY_WORKLOAD == 4,
               "the order of --view");
_Static_assert(ORDER_TIME == 0 && ORDER_RATE == 1 && ORDER_THROUGHPUT == 2 && ORDER_P99 == 3 &&
                   ORDER_NAME == 4,
               "the order of --sort");

struct live_row {
    char *name;
    double rate, bytes; /* each second */
    double mean;
    uint64_t p50, p99;
    struct split split;
};

typedef VECTOR(struct live_row) live_rows;

/* Zeroed, it is empty. */
struct moment {
    char *title, *headline, *evidence;
    char *advice, *warning; /* or NULL */
    char *blocked;          /* the calls that have not returned; or NULL */
    uint64_t end, length;
    uint64_t clock; /* at its end, in ns since 1970 */
    bool remote;
    live_rows views[VIEW_COUNT];
    live_rows mounts; /* with --all; the rest is about the first */
};

/* For these two, `recent` must not be empty. */
struct moment moment_of(const struct run *run, const struct last_seconds *recent);
void moment_add_mount(struct moment *moment, const struct run *run,
                      const struct last_seconds *recent);

void moment_sort(struct moment *moment, enum live_view view, enum live_order order);
void moment_free(struct moment *moment);
