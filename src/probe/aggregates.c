#include "probe/aggregates.h"

#include "base/clock.h"

#include <bpf/bpf.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "probes.skel.h"

#define AT_A_TIME 128

typedef struct aggregate_batch *batch_finder(void *context, uint32_t mount);

/* A probe that began before the switch may still be adding to the old totals. */
static void wait_for_probes(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) < 0)
        clock_sleep(10 * MILLISECOND);
}

static void add_entry(struct translator *translator, const struct aggregate_entry *entry,
                      struct aggregate_batch *batch)
{
    const struct aggregate_totals *totals = &entry->totals;
    if (!batch)
        return;
    struct aggregated_calls *calls = PUSH(batch->groups);
    *calls = (struct aggregated_calls){translate_call(translator, &entry->call, totals->name_bytes),
                                       totals->errors,
                                       totals->bytes,
                                       totals->ns,
                                       .disk_ns = totals->disk_ns,
                                       .runnable_ns = totals->runnable_ns,
                                       .kind = totals->kind,
                                       .naming = totals->naming};
    memcpy(calls->sketch, totals->sketch, sizeof(calls->sketch));
}

static void take_entries(int table, struct translator *translator, batch_finder *batch_of,
                         void *context)
{
    AUTO_FREE struct aggregate_entry *entries = must(calloc(AT_A_TIME, sizeof(*entries)));
    uint64_t keys[AT_A_TIME], place = 0;
    for (int result = 0; result == 0;) {
        uint32_t count = AT_A_TIME;
        result =
            bpf_map_lookup_and_delete_batch(table, &place, &place, keys, entries, &count, NULL);
        for (uint32_t i = 0; (result == 0 || result == -ENOENT) && i < count; i++)
            add_entry(translator, &entries[i], batch_of(context, entries[i].call.mount));
    }
}

static void add_histogram(struct histogram *sum, const struct aggregate_histogram *more)
{
    sum->max = MAX(sum->max, more->max);
    for (unsigned bucket = 0; more->max && bucket < AGGREGATE_BUCKETS; bucket++)
        if (more->counts[bucket])
            histogram_add_to_bucket(sum, bucket, more->counts[bucket]);
}

static void take_histogram(int map, uint32_t key, struct histogram *sum)
{
    size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), 1);
    AUTO_FREE struct aggregate_histogram *each = must(calloc(cpus, sizeof(*each)));
    bpf_map_lookup_elem(map, &key, each);
    for (size_t cpu = 0; cpu < cpus; cpu++)
        add_histogram(sum, &each[cpu]);
    bpf_map_update_elem(map, &key, memset(each, 0, cpus * sizeof(*each)), BPF_ANY);
}

/* Sets the probes to the other epoch, and takes the entries of this one. False if it has none. */
static bool take_epoch(struct probes_bpf *object, uint32_t epoch, struct translator *translator,
                       batch_finder *batch_of, void *context)
{
    if (!__atomic_load_n(&object->bss->aggregate_entries[epoch], __ATOMIC_RELAXED))
        return false;
    __atomic_store_n(&object->bss->aggregate_epoch, !epoch, __ATOMIC_SEQ_CST);
    wait_for_probes();
    object->bss->aggregate_entries[epoch] = 0;
    take_entries(bpf_map__fd(epoch ? object->maps.aggregate_odd : object->maps.aggregate_even),
                 translator, batch_of, context);
    return true;
}

static struct aggregate_batch *only_batch(void *batch, uint32_t mount)
{
    return batch;
}

void aggregate_collect_each(struct probes_bpf *object, struct translator *translator,
                            batch_finder *batch_of, void *context)
{
    uint32_t epoch = object->bss->aggregate_epoch & 1;
    if (!take_epoch(object, epoch, translator, batch_of, context))
        return;
    int map = bpf_map__fd(object->maps.mount_histograms);
    VECTOR(uint64_t) keys = {0};
    uint64_t next;
    for (const void *last = NULL; bpf_map_get_next_key(map, last, &next) == 0; last = &next)
        if (next % 2 == epoch)
            *PUSH(keys) = next;
    FOR_EACH (key, keys) {
        struct aggregate_batch *batch = batch_of(context, (uint32_t)(*key >> 32));
        struct aggregate_histogram histogram;
        if (batch && bpf_map_lookup_elem(map, key, &histogram) == 0)
            add_histogram(&batch->latency[(uint32_t)*key / 2], &histogram);
        bpf_map_delete_elem(map, key);
    }
    free(keys.items);
}

void aggregate_collect(struct probes_bpf *object, struct translator *translator,
                       struct aggregate_batch *batch)
{
    uint32_t epoch = object->bss->aggregate_epoch & 1;
    if (!take_epoch(object, epoch, translator, only_batch, batch))
        return;
    bool seen[OP_COUNT] = {0};
    FOR_EACH (calls, batch->groups)
        seen[calls->call.op] = true;
    for (enum op op = 0; op < OP_COUNT; op++)
        if (seen[op])
            take_histogram(bpf_map__fd(object->maps.aggregate_histograms), 2 * op + epoch,
                           &batch->latency[op]);
}
