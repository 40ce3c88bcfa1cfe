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
#include "probe/echo.h"
#include "probe/probes.h"
#include "split/splitter.h"

struct second_listener {
    void (*tell)(void *context, const struct profile *second);
    void *context;
};

/* After a short burst of work, the echoes that it set off need this long to come back. */
#define FIRST_ECHOES (120 * MILLISECOND)

struct collector_parts {
    struct run *run; /* others may touch it only under collector_lock() until the collector stops */
    struct inbox *inbox;
    struct live_recording *recording;
    struct archive *archive;       /* or NULL */
    struct probes *probes;         /* or NULL */
    struct echo *echo;             /* or NULL */
    struct agents *agents;         /* or NULL */
    struct anonymizer *anonymizer; /* or NULL */
    uint32_t number;               /* of its mount, where `agents` are shared */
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

/*
 * With --all, one thread drives the collectors of all mounts, and itself attends to the probes and
 * the agents, which they share. Such a collector has no thread, and no `probes` among its parts.
 */
struct collector *collector_new_driven(const struct collector_parts *parts);
struct observer collector_observer(struct collector *collector);
void collector_note_loss(struct collector *collector, uint64_t events);
void collector_set_agents(struct collector *collector, const agent_statuses *statuses);

/* For each tick. `answered` is from agents_answered_until(), or `now`. */
void collector_advance(struct collector *collector, uint64_t now, uint64_t answered);

/* Each second has these two, with the listing of the blocked calls between them. */
bool collector_list_unanswered(struct collector *collector); /* true if there are any */

struct driven_second {
    uint64_t end;
    struct aggregate_batch *aggregates;
    const daemon_loads *loads;
    size_t mounts, waiting_mounts; /* they share the memory */
    bool last;
};

void collector_end_second(struct collector *collector, const struct driven_second *second);

bool collector_is_busy(const struct collector *collector, uint64_t now);
bool collector_has_long_waits(const struct collector *collector, uint64_t now);

/* Not while a thread may still be looking at its threshold. */
void collector_free(struct collector *collector);
