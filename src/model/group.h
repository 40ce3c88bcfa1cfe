/*
 * Operations added up by process, cgroup, directory, file or workload. There can be millions of
 * those, so a table keeps the groups that took the most time, and folds the rest into one named
 * "(others)". The table owns its groups, and one thread uses it at a time.
 */
#pragma once

#include "model/figure.h"

#include <uthash.h>

#define OTHERS "(others)"

enum grouping { BY_PROCESS, BY_CGROUP, BY_DIRECTORY, BY_FILE, BY_WORKLOAD, GROUPING_COUNT };

const char *grouping_name(enum grouping grouping);   /* process */
const char *grouping_plural(enum grouping grouping); /* processes */

/* model/figure.h explains the rows. There are thousands of groups, so each should stay small. */
#define GROUP_FIGURES(X)                                                                           \
    X(struct tally, tally, "split", AS_TALLY)                                                      \
    X(uint64_t, errors, "errors", AS_TOTAL, "errors")                                              \
    X(uint64_t, bytes, "bytes", AS_TOTAL, "bytes")                                                 \
    X(struct sketch, latency, "sketch", AS_LATENCIES)

struct group {
    GROUP_FIGURES(DECLARE_FIGURE)
    UT_hash_handle hh;
    char name[];
};

/* Zeroed, it is empty. */
struct groups {
    struct group *first;
};

#define FOR_GROUPS(group, groups)                                                                  \
    for (const struct group *(group) = (groups).first; (group); (group) = (group)->hh.next)

/* Finds or adds. The address holds until the next call. */
struct group *groups_get(struct groups *groups, const char *name, size_t length);

void group_add_call(struct group *group, enum op op, int64_t result, uint64_t length,
                    const struct split *split);

/* Keeps at most `most` besides the others, and puts the costliest first and the others last. */
void groups_trim(struct groups *groups, size_t most);

/* What groups_trim() would leave of a table that is in its order, at less cost. */
struct groups groups_copy_first(const struct groups *groups, size_t most);
void groups_merge(struct groups *sum, const struct groups *more);
void groups_free(struct groups *groups);
