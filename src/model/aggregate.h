/*
 * Calls that the kernel adds up, and sends no span for: shared/aggregate_kind.h says which. The
 * collector's thread takes a batch of them for each interval, and frees it.
 */
#pragma once

#include "base/util.h"
#include "model/histogram.h"
#include "model/span.h"
#include "shared/aggregate_kind.h"

/* Of one kind, by one process, on one file, and with the same errno or none. */
struct aggregated_calls {
    struct call call; /* what they have in common; the batch owns its texts */
    uint64_t errors, bytes, ns;
    uint32_t sketch[AGGREGATE_SKETCH_BUCKETS];
    uint64_t disk_ns, runnable_ns;
    enum aggregate_kind kind;
    enum aggregate_naming naming; /* what it lacks of `call` is only the first call's */
};

struct aggregate_batch {
    VECTOR(struct aggregated_calls) groups;
    struct histogram latency[OP_COUNT]; /* of the same calls, more finely, and without `sum` */
};

static inline void aggregate_batch_free(struct aggregate_batch *batch)
{
    FOR_EACH (group, batch->groups)
        call_free(&group->call);
    free(batch->groups.items);
    for (enum op op = 0; op < OP_COUNT; op++)
        histogram_free(&batch->latency[op]);
}
