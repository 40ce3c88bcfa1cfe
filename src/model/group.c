#include "model/group.h"

#define MOST_UNTRIMMED 4096

/* Groups are large, so each step along a bucket misses the CPU's caches. uthash allows ten. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 4U

static const struct {
    const char *name, *plural;
} groupings[GROUPING_COUNT] = {
    [BY_PROCESS] = {"process", "processes"},       [BY_CGROUP] = {"cgroup", "cgroups"},
    [BY_DIRECTORY] = {"directory", "directories"}, [BY_FILE] = {"file", "files"},
    [BY_WORKLOAD] = {"workload", "workloads"},
};

const char *grouping_name(enum grouping grouping)
{
    return groupings[grouping].name;
}

const char *grouping_plural(enum grouping grouping)
{
    return groupings[grouping].plural;
}

static struct group *group_new(const char *name, size_t length)
{
    struct group *group = must(calloc(1, sizeof(*group) + length + 1));
    memcpy(group->name, name, length);
    return group;
}

static void insert(struct groups *groups, struct group *group)
{
    HASH_ADD_KEYPTR(hh, groups->first, group->name, strlen(group->name), group);
}

static void group_merge(struct group *sum, const struct group *more)
{
    GROUP_FIGURES(MERGE_FIGURE)
}

static void group_free(struct group *owner)
{
    GROUP_FIGURES(FREE_FIGURE)
    free(owner);
}

struct group *groups_get(struct groups *groups, const char *name, size_t length)
{
    struct group *group;
    HASH_FIND(hh, groups->first, name, length, group);
    if (group)
        return group;
    if (HASH_COUNT(groups->first) >= MOST_UNTRIMMED) {
        groups_trim(groups, MOST_UNTRIMMED / 4);
        return groups_get(groups, name, length);
    }
    group = group_new(name, length);
    insert(groups, group);
    return group;
}

struct ranked {
    uint64_t cost;
    struct group *group;
};

static int costliest_first(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;
    return COMPARE(second->cost, first->cost) ?: strcmp(first->group->name, second->group->name);
}

void groups_trim(struct groups *groups, size_t most)
{
    VECTOR(struct ranked) ranking = {0};
    struct group *others = NULL;
    for (struct group *group = groups->first; group; group = group->hh.next)
        if (equal(group->name, OTHERS))
            others = group;
        else
            *PUSH(ranking) = (struct ranked){split_total(&group->tally.split), group};
    SORT(ranking, costliest_first);
    HASH_CLEAR(hh, groups->first);
    FOR_EACH (ranked, ranking) {
        if (ranked < ranking.items + MIN(most, ranking.count)) {
            insert(groups, ranked->group);
            continue;
        }
        others = others ?: group_new(OTHERS, strlen(OTHERS));
        group_merge(others, ranked->group);
        group_free(ranked->group);
    }
    if (others)
        insert(groups, others);
    free(ranking.items);
}

void group_add_call(struct group *group, enum op op, int64_t result, uint64_t length,
                    const struct split *split)
{
    tally_add(&group->tally, 1, split);
    group->errors += result < 0;
    group->bytes += op_moves_bytes(op) && result > 0 ? (uint64_t)result : 0;
    group->latency.counts[sketch_bucket(histogram_bucket(length))]++;
}

struct groups groups_copy_first(const struct groups *groups, size_t most)
{
    struct groups copy = {0};
    FOR_GROUPS (group, *groups) {
        const char *name = HASH_COUNT(copy.first) < most ? group->name : OTHERS;
        group_merge(groups_get(&copy, name, strlen(name)), group);
    }
    return copy;
}

void groups_merge(struct groups *sum, const struct groups *more)
{
    FOR_GROUPS (group, *more)
        group_merge(groups_get(sum, group->name, strlen(group->name)), group);
}

void groups_free(struct groups *groups)
{
    struct group *group = groups->first;
    HASH_CLEAR(hh, groups->first);
    for (struct group *next; group; group = next) {
        next = group->hh.next;
        group_free(group);
    }
}
