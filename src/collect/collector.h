/*
 * The thread that runs a live measurement. It gathers what the probes, the layer and the generator
 * have observed, adds the ticks of its own clock, and feeds all of that to a pipeline. With
 * --capture the same observations go to the recording. Each interval's profile is added to the run
 * and to the recording.
 *
 * Events pile up in memory while it waits, so neither it nor its listeners may wait for a disk, a
 * terminal or a pipe. It borrows all of its parts until collector_free().
 */
#pragma once

#include "collect/agents.h"
#include "collect/inbox.h"
#include "collect/live_recording.h"
#include "collect/span_ring.h"
#include "model/anonymize.h"
#include "probe/probes.h"
#include "split/splitter.h"

struct second_listener {
    void (*tell)(void *context, const struct profile *second);
    void *context;
};

struct collector_parts {
    struct run *run; /* others may touch it only under collector_lock() until the collector stops */
    struct inbox *inbox;
    struct live_recording *recording;
    struct archive *archive;       /* or NULL */
    struct probes *probes;         /* or NULL */
    struct agents *agents;         /* or NULL */
    struct anonymizer *anonymizer; /* or NULL */
    struct servers *servers;
    struct conditions conditions;
    struct span_reader layer_spans; /* of a layer in another process, or zeroed */
    struct slow_call_listener slow;
    struct second_listener each_second; /* both are called from the collector's thread */
};

struct collector;

struct collector *collector_start(const struct collector_parts *parts);

void collector_lock(struct collector *collector);
void collector_unlock(struct collector *collector, bool run_changed);

/* For a struct totals_sink, from any thread. */
void collector_add_totals(void *context, uint16_t phase, enum op op, const struct op_stats *totals);

/* Waits until the run has every call that has ended. */
void collector_flush(struct collector *collector);

const _Atomic uint64_t *collector_slow_threshold(const struct collector *collector);

/* Finishes the profile, and adds the last of it to the recording. */
void collector_stop(struct collector *collector);

/* Not while a thread may still be looking at its threshold. */
void collector_free(struct collector *collector);
