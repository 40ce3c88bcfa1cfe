#include "output/mount_series.h"

#include "analyze/findings.h"
#include "base/clock.h"
#include "base/text.h"

const uint64_t bucket_bounds_us[BOUND_COUNT] = {
    2,    5,     10,    25,    50,     100,    250,    500,     1000,    2500,
    5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000};

void buckets_add(struct buckets *sum, const struct histogram *more)
{
    size_t bound = 0;
    for (unsigned bucket = 0; histogram_find_used(more, &bucket); bucket++) {
        uint64_t middle = histogram_bucket_middle(bucket);
        while (bound < BOUND_COUNT && middle > bucket_bounds_us[bound] * MICROSECOND)
            bound++;
        if (bound < BOUND_COUNT)
            sum->within[bound] += histogram_bucket_count(more, bucket);
    }
    sum->count += more->count;
    sum->sum += more->sum;
}

struct current_cause current_cause_of(const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    const struct finding *first = list.items;
    if (!list.count || !can_lead(first))
        return (struct current_cause){0};
    struct current_cause cause = {first->id, .share = first->share};
    text_fit(cause.culprit, sizeof(cause.culprit), first->public_culprit);
    SET_TEXT(cause.server, first->server);
    return cause;
}

static void add_op(struct mount_series *mount, const struct run *run, enum op op)
{
    struct op_series sum = {op};
    for (size_t phase = 0; phase < run->profile.phases.count; phase++) {
        const struct op_stats *stats = profile_find_op(&run->profile, phase, op);
        if (!stats)
            continue;
        buckets_add(&sum.latency, &stats->latency);
        split_add(&sum.split, &stats->split);
        sum.errors += stats->errors;
        sum.bytes += stats->bytes;
        sum.estimated += stats->estimated;
    }
    for (enum part part = 0; part < PART_COUNT; part++)
        sum.measured[part] = run_measures(run, &sum.split, part);
    split_add(&mount->split, &sum.split);
    if (sum.latency.count)
        *PUSH(mount->ops) = sum;
}

static void add_waiting(struct mount_series *mount, const struct slow_call *call)
{
    struct longest_wait *longest = NULL;
    FOR_EACH (wait, mount->longest_waits)
        if (wait->op == call->op)
            longest = wait;
    if (longest && longest->length >= call->length)
        return;
    longest = longest ?: PUSH(mount->longest_waits);
    *longest = (struct longest_wait){call->op, call->length};
    if (call->steps.count)
        SET_TEXT(longest->server, call->steps.items[0].server);
}

struct mount_series mount_series_of(const struct run *run)
{
    struct mount_series mount = {
        COPY_TEXT(run->path), COPY_TEXT(run->filesystem), .has_agents = run->agents.count,
        .waiting = run->profile.waiting.count, .lost_events = run->profile.lost_events};
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++)
        add_op(&mount, run, op);
    FOR_EACH (call, run->profile.waiting)
        add_waiting(&mount, call);
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        mount.probes[probe].attached = run->probes[probe].attached;
        mount.probes[probe].needed = run->probes[probe].attached || run->probes[probe].reason;
    }
    return mount;
}

void mount_series_free(struct mount_series *mount)
{
    free(mount->path);
    free(mount->filesystem);
    free(mount->ops.items);
    free(mount->longest_waits.items);
    free(mount->servers.items);
    free(mount->stages.items);
    FOR_EACH (workload, mount->workloads)
        free(workload->name);
    free(mount->workloads.items);
}

void mount_series_list_free(mount_series_list *mounts)
{
    FOR_EACH (mount, *mounts)
        mount_series_free(mount);
    free(mounts->items);
    *mounts = (mount_series_list){0};
}

#define UNNUMBERED UINT_MAX

static bool is_taken(const mount_series_list *mounts, const char *path, unsigned twin)
{
    FOR_EACH (other, *mounts)
        if (other->twin == twin && equal(other->path, path))
            return true;
    return false;
}

void number_twins(mount_series_list *mounts, const mount_series_list *before)
{
    FOR_EACH (mount, *mounts) {
        mount->twin = UNNUMBERED;
        FOR_EACH (earlier, *before)
            if (earlier->serial == mount->serial && equal(earlier->path, mount->path))
                mount->twin = earlier->twin;
    }
    FOR_EACH (mount, *mounts)
        for (unsigned twin = 0; mount->twin == UNNUMBERED; twin++)
            if (!is_taken(mounts, mount->path, twin))
                mount->twin = twin;
}
