#include "output/mount_series.h"

#include "base/clock.h"

#define MOST_SERVERS 64

const uint64_t bucket_bounds_us[BOUND_COUNT] = {
    2,    5,     10,    25,    50,     100,    250,    500,     1000,    2500,
    5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000};

static void buckets_add(struct buckets *sum, const struct histogram *more)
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
    if (sum.latency.count)
        *PUSH(mount->ops) = sum;
}

static void add_server(struct mount_series *mount, const struct server_stats *server)
{
    size_t count = mount->servers.count;
    if (count <= MOST_SERVERS)
        PUSH(mount->servers);
    struct server_series *sum = &mount->servers.items[mount->servers.count - 1];
    SET_TEXT(sum->address, count < MOST_SERVERS ? server->address : OTHERS);
    buckets_add(&sum->service, &server->service);
    buckets_add(&sum->round_trip, &server->round_trip);
    sum->requests += requests_total(&server->requests);
    sum->retransmissions += server->retransmissions;
}

struct mount_series mount_series_of(const struct run *run)
{
    struct mount_series mount = {COPY_TEXT(run->path), COPY_TEXT(run->filesystem),
                                 .waiting = run->profile.waiting.count,
                                 .lost_events = run->profile.lost_events};
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++)
        add_op(&mount, run, op);
    FOR_EACH (server, run->profile.servers)
        add_server(&mount, server);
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
    free(mount->servers.items);
    free(mount->cause.culprit);
}
