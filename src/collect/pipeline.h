/*
 * The way from observations to figures: decoding packets, ordering spans, the split, and the
 * profile of each interval. It reads no clock and does no I/O, so a live run and its capture come
 * out the same. A pipeline belongs to one thread.
 */
#pragma once

#include "model/observation.h"
#include "split/splitter.h"

struct echo;

/* The pipeline borrows all of these. */
struct pipeline_setup {
    struct servers *servers;
    const struct profile *so_far; /* the sum of the earlier intervals */
    struct echo *echo;            /* is told of the servers' hosts; NULL unless the run is live */
    struct slow_call_listener slow;
    operation_visitor *visit; /* is told of every call; or NULL */
    void *visitor;
    bool explains;
    struct call_choice choice;
    /* Gets the profile of each interval as it ends, and adds it to `so_far`. */
    void (*interval_ended)(void *context, const struct profile *interval);
    /*
     * Asks the agents about a request; or NULL. It must not call the pipeline. An answer is of use
     * if it is observed before a watermark passes the end of the client's request.
     */
    void (*ask)(void *context, const struct query *query);
    void *context;
};

struct pipeline;

struct pipeline *pipeline_new(const struct run_start *start, const struct pipeline_setup *setup);
void pipeline_free(struct pipeline *pipeline);

/* For any observation that follows the start. */
void pipeline_observe(struct pipeline *pipeline, struct observation observation);

/* Adds calls that need no split to `totals`, for the end of the interval. */
void pipeline_count_aggregates(struct pipeline *pipeline, const struct aggregate_batch *batch,
                               uint64_t time, struct profile *totals);

struct pipeline_status {
    size_t queued;           /* spans that wait for a watermark */
    size_t queued_bytes;     /* their memory, with their paths */
    size_t unanswered;       /* requests in the latest listing */
    uint64_t activity;       /* a running count of spans but sleeps, which an idle daemon has too */
    uint64_t slow_threshold; /* only calls this slow can still be among the slowest */
    uint64_t work;           /* a running count of the steps of its searches */
};

struct pipeline_status pipeline_status(const struct pipeline *pipeline);

/* See splitter_confine(). */
void pipeline_confine(struct pipeline *pipeline, uint64_t time, size_t waiting);

/* Gives back the memory of a burst that is over. True if there was any. */
bool pipeline_shrink(struct pipeline *pipeline);
