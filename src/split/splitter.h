/*
 * Joins spans into divided operations, and adds those to a profile. It does no I/O and reads no
 * clock, so the same spans in the same order always give the same figures. A splitter is used by
 * one thread, which also runs its listener and its visitor. Those only borrow what they are given.
 */
#pragma once

#include "model/aggregate.h"
#include "model/call_choice.h"
#include "model/conditions.h"
#include "model/operation.h"
#include "model/profile.h"
#include "split/thresholds.h"

struct splitter;

/* `servers` must outlive the splitter, and may grow meanwhile. */
struct splitter *splitter_new(const struct conditions *conditions, const struct servers *servers);

/*
 * Spans should come in the order of their ends, but for those of which splitter_wants_early()
 * holds: the sooner they come, the better. Evidence that comes late is put in its place, but is of
 * no use to calls that have been divided already. It takes over a call's path and detail.
 */
void splitter_add(struct splitter *splitter, const struct span *span, struct profile *profile);
bool splitter_wants_early(const struct span *span);

/* It is of use to the requests that are added, and the calls that are divided, after it. */
void splitter_add_visit(struct splitter *splitter, const struct visit *visit);

/* `time` is when they happened, as near as is known. */
void splitter_add_aggregates(struct splitter *splitter, const struct aggregate_batch *batch,
                             uint64_t time, struct profile *profile);

/* Is told of each call that took at least `slower`, as soon as that is divided. */
struct slow_call_listener {
    void (*tell)(void *context, const struct slow_call *slow);
    void *context;
    uint64_t slower;
};

void splitter_set_listener(struct splitter *splitter, struct slow_call_listener listener);

/* Is told of every call. */
void splitter_set_visitor(struct splitter *splitter, operation_visitor *visit, void *context);

/* Only calls at least this slow can be among the slowest. */
void splitter_set_slow_threshold(struct splitter *splitter, uint64_t ns);

/*
 * For one of many splitters in a process, about once a second. If `waiting` is 0, no call that is
 * still to come began before `time`. Otherwise that many splitters have older calls, and share the
 * memory of one for those. A call gets `unknown` for what was forgotten.
 */
void splitter_confine(struct splitter *splitter, uint64_t time, size_t waiting);

/* Slow calls then carry their stretches: which rule claimed each moment, and on what evidence. */
void splitter_set_explaining(struct splitter *splitter, bool explaining);

/* How long calls have waited for requests to a host, since this was last asked. */
uint64_t splitter_take_wait(struct splitter *splitter, uint32_t host);

/* A running count of the steps that its searches have taken, as a measure of its cost. */
uint64_t splitter_work(const struct splitter *splitter);

void splitter_free(struct splitter *splitter);

/* Only these calls are counted. It borrows the path. */
void splitter_set_choice(struct splitter *splitter, struct call_choice choice);
