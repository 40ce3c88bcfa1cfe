/*
 * Collects the totals that the kernel keeps of calls that waited for nothing. There are two sets:
 * the probes add to one while the other is read and cleared. For the thread that takes the events,
 * since it uses the translator.
 */
#pragma once

#include "model/aggregate.h"
#include "probe/translate.h"

struct probes_bpf;

/* Adds to `batch` all since the last time. */
void aggregate_collect(struct probes_bpf *object, struct translator *translator,
                       struct aggregate_batch *batch);

/* The same with --all. `batch_of` gives NULL for a mount that is followed no more. */
void aggregate_collect_each(struct probes_bpf *object, struct translator *translator,
                            struct aggregate_batch *(*batch_of)(void *context, uint32_t mount),
                            void *context);
