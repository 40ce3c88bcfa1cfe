/*
 * Operations added up by process, cgroup, directory or file. There can be millions of those, so a
 * table keeps the groups that took the most time, and folds the rest into one named "(others)".
 */
#pragma once

#include "base/util.h"
#include "model/cause.h"
#include "model/histogram.h"

#include <uthash.h>

#define OTHERS "(others)"

/* A count of operations and where their time went. */
struct tally {
    uint64_t count;
    struct split split;
};

void tally_add(struct tally *sum, uint64_t count, const struct split *split);

enum grouping { BY_PROCESS, BY_CGROUP, BY_DIRECTORY, BY_FILE, GROUPING_COUNT };

const char *grouping_name(enum grouping grouping);   /* process */
const char *grouping_plural(enum grouping grouping); /* processes */

struct group {
    struct tally tally;
    uint64_t errors, bytes;
    struct sketch latency;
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

/* Keeps at most `most` besides the others, and puts the costliest first and the others last. */
void groups_trim(struct groups *groups, size_t most);
void groups_merge(struct groups *sum, const struct groups *more);
void groups_free(struct groups *groups);
