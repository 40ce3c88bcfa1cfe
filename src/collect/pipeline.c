#include "collect/pipeline.h"

#include "collect/reorder.h"
#include "collect/sockets.h"

#include <assert.h>

#define MOST_GROUPS_AN_INTERVAL 512
#define MOST_SYMPTOMS_AN_INTERVAL 32

struct pipeline {
    struct pipeline_setup setup;
    uint64_t origin;
    struct sockets sockets;
    struct reorder_queue queue;
    struct splitter *splitter;
    struct profile interval;
    struct pipeline_status status;
};

static size_t memory_of(const struct span *span)
{
    const char *path = span->kind == SPAN_CALL ? span->call.path : NULL;
    return sizeof(*span) + (path ? strlen(path) : 0);
}

static void split_queued(void *context, const struct span *span)
{
    struct pipeline *pipeline = context;
    pipeline->status.queued_bytes -= memory_of(span);
    splitter_add(pipeline->splitter, span, &pipeline->interval);
}

static void add_span(void *context, const struct span *span)
{
    struct pipeline *pipeline = context;
    pipeline->status.activity += span->kind != SPAN_SLEEP;
    if (splitter_wants_early(span)) {
        splitter_add(pipeline->splitter, span, &pipeline->interval);
        return;
    }
    pipeline->status.queued_bytes += memory_of(span);
    reorder_add(&pipeline->queue, span);
}

static void ask(void *context, const struct query *query)
{
    const struct pipeline *pipeline = context;
    pipeline->setup.ask(pipeline->setup.context, query);
}

/* Times that were read on different CPUs, or come from a file, need not be in order. */
static void add_observed_span(struct pipeline *pipeline, struct span span)
{
    span.end = MAX(span.start, span.end);
    if (span.kind == SPAN_SLEEP)
        span.sleep.woken = MIN(MAX(span.sleep.woken, span.start), span.end);
    if (span.kind == SPAN_CALL || span.kind == SPAN_WAITING) {
        span.call.backlog = MIN(span.call.backlog, span_length(&span));
        span.call.unseen = MIN(span.call.unseen, span_length(&span) - span.call.backlog);
    }
    add_span(pipeline, &span);
}

static void add_echo(struct pipeline *pipeline, const struct echo_reply *echo)
{
    struct span span = {.kind = SPAN_ROUND_TRIP, .start = echo->start, .end = echo->end};
    if (servers_find_host(pipeline->setup.servers, &echo->host, &span.round_trip.host))
        add_observed_span(pipeline, span);
}

static void release(struct pipeline *pipeline, uint64_t time)
{
    reorder_release(&pipeline->queue, time, &(struct span_sink){split_queued, pipeline});
    pipeline->status.slow_threshold = MAX(profile_slow_threshold(&pipeline->interval),
                                          profile_slow_threshold(pipeline->setup.so_far));
    splitter_set_slow_threshold(pipeline->splitter, pipeline->status.slow_threshold);
}

static void tell_echo_of_waits(struct pipeline *pipeline, uint64_t now)
{
    for (uint32_t host = 0; host < pipeline->setup.servers->hosts.count; host++) {
        uint64_t ns = splitter_take_wait(pipeline->splitter, host);
        if (ns)
            echo_host_awaited(pipeline->setup.echo, host, ns, now);
    }
}

static void end_interval(struct pipeline *pipeline, const struct interval_end *end)
{
    struct profile *interval = &pipeline->interval;
    /* A merge replaces the list of waiting calls, and the totals have none. */
    slow_calls waiting = interval->waiting;
    interval->waiting = (slow_calls){0};
    if (end->totals)
        profile_merge(interval, end->totals);
    slow_calls_free(&interval->waiting);
    interval->waiting = waiting;
    interval->end = elapsed(pipeline->origin, end->time);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_trim(&interval->groups[by], MOST_GROUPS_AN_INTERVAL);
    symptoms_trim(&interval->symptoms, MOST_SYMPTOMS_AN_INTERVAL);
    pipeline->setup.interval_ended(pipeline->setup.context, interval);
    profile_free(interval);
    if (pipeline->setup.echo)
        tell_echo_of_waits(pipeline, end->time);
}

void pipeline_observe(struct pipeline *pipeline, struct observation observation)
{
    struct sockets *sockets = &pipeline->sockets;
    switch (observation.kind) {
    case OBSERVED_SPAN:
        add_observed_span(pipeline, *observation.span);
        break;
    case OBSERVED_ECHO:
        add_echo(pipeline, observation.echo);
        break;
    case OBSERVED_SOCKET:
        sockets_opened(sockets, observation.socket);
        break;
    case OBSERVED_SOCKET_CLOSED:
        sockets_closed(sockets, observation.socket);
        break;
    case OBSERVED_PACKET:
        sockets_packet(sockets, observation.packet);
        break;
    case OBSERVED_MESSAGE:
        sockets_message(sockets, observation.message);
        break;
    case OBSERVED_WATERMARK:
        release(pipeline, *observation.time);
        break;
    case OBSERVED_LISTING:
        pipeline->status.unanswered = sockets_list_unanswered(
            sockets, elapsed(SPLITTER_UNANSWERED_AFTER, *observation.time), *observation.time);
        break;
    case OBSERVED_INTERVAL_END:
        end_interval(pipeline, observation.interval_end);
        break;
    case OBSERVED_VISIT:
        splitter_add_visit(pipeline->splitter, observation.visit);
        break;
    case OBSERVED_NAMED_ROLE:
    case OBSERVED_START:
        assert(!"the run has begun already");
    }
}

void pipeline_count_aggregates(struct pipeline *pipeline, const struct aggregate_batch *batch,
                               uint64_t time, struct profile *totals)
{
    splitter_add_aggregates(pipeline->splitter, batch, time, totals);
}

struct pipeline_status pipeline_status(const struct pipeline *pipeline)
{
    struct pipeline_status status = pipeline->status;
    status.queued = reorder_count(&pipeline->queue);
    status.work = splitter_work(pipeline->splitter) + pipeline->sockets.wire.work;
    return status;
}

void pipeline_confine(struct pipeline *pipeline, uint64_t time, size_t waiting)
{
    splitter_confine(pipeline->splitter, time, waiting);
}

bool pipeline_shrink(struct pipeline *pipeline)
{
    return reorder_shrink(&pipeline->queue);
}

struct pipeline *pipeline_new(const struct run_start *start, const struct pipeline_setup *setup)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    pipeline->setup = *setup;
    pipeline->origin = start->conditions.origin;
    pipeline->sockets.fs = fs_type_named(start->filesystem);
    pipeline->sockets.echo = setup->echo;
    pipeline->sockets.wire = (struct wire){pipeline->sockets.fs->decode,
                                           setup->servers,
                                           {add_span, pipeline},
                                           setup->ask ? ask : NULL,
                                           .in_kernel = start->conditions.kernel_client};
    pipeline->splitter = splitter_new(&start->conditions, setup->servers);
    splitter_set_listener(pipeline->splitter, setup->slow);
    splitter_set_visitor(pipeline->splitter, setup->visit, setup->visitor);
    splitter_set_explaining(pipeline->splitter, setup->explains);
    splitter_set_choice(pipeline->splitter, setup->choice);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    sockets_free(&pipeline->sockets);
    reorder_free(&pipeline->queue);
    splitter_free(pipeline->splitter);
    profile_free(&pipeline->interval);
    free(pipeline);
}
