#include "model/timeline.h"

#include "base/clock.h"
#include "base/units.h"

/* Moving this much takes about as long as a small request does, on a network of 10 Gbit/s. */
#define BYTES_LIKE_A_CALL (128 * KIB)

void timeline_begin_second(struct timeline *timeline, uint64_t end, uint64_t stuck)
{
    *PUSH(timeline->seconds) = (struct timeline_second){
        end - end % MILLISECOND, stuck - stuck % MILLISECOND, (uint32_t)timeline->rows.count};
}

/* Rounded as a recording rounds them, so that a live report and a later one agree. */
void timeline_add_row(struct timeline *timeline, struct timeline_row row)
{
    row.time -= row.time % MICROSECOND;
    row.longest -= row.longest % MICROSECOND;
    *PUSH(timeline->rows) = row;
    timeline->seconds.items[timeline->seconds.count - 1].row_count++;
}

/* A call that a cache answered says nothing of how fast the filesystem is. */
static void add_operations(struct timeline *timeline, const struct profile *second)
{
    for (size_t phase = 0; phase < second->phases.count; phase++)
        FOR_OPS (op, stats, second, phase) {
            uint64_t work =
                elapsed(stats->local, stats->latency.count) + stats->wire_bytes / BYTES_LIKE_A_CALL;
            if (work || stats->latency.max >= MILLISECOND)
                timeline_add_row(timeline,
                                 (struct timeline_row){stats->latency.sum, stats->latency.max,
                                                       (uint32_t)MIN(work, UINT32_MAX),
                                                       (uint16_t)op, (uint16_t)phase});
        }
}

static int most_awaited_first(const void *a, const void *b)
{
    const struct server_stats *first = *(const struct server_stats *const *)a,
                              *second = *(const struct server_stats *const *)b;
    return COMPARE(second->waited, first->waited) ?: strcmp(first->address, second->address);
}

static void add_servers(struct timeline *timeline, const struct profile *second)
{
    VECTOR(const struct server_stats *) awaited = {0};
    FOR_EACH (server, second->servers)
        if (server->waited)
            *PUSH(awaited) = server;
    SORT(awaited, most_awaited_first);
    for (size_t i = 0; i < MIN(awaited.count, TIMELINE_SERVERS_A_SECOND); i++) {
        const struct server_stats *server = awaited.items[i];
        timeline_add_row(timeline, (struct timeline_row){
                                       server->waited, .op = OP_NONE,
                                       .of = names_number(&timeline->servers, server->address)});
    }
    free(awaited.items);
}

void timeline_add_second(struct timeline *timeline, const struct profile *second)
{
    uint64_t stuck = 0;
    FOR_EACH (call, second->waiting)
        stuck = MAX(stuck, call->length);
    timeline_begin_second(timeline, second->end, stuck);
    add_operations(timeline, second);
    add_servers(timeline, second);
    if (!stuck && !timeline->seconds.items[timeline->seconds.count - 1].row_count)
        timeline->seconds.count--;
}

static int earliest_first(const void *a, const void *b)
{
    const struct timeline_second *first = a, *second = b;
    return COMPARE(first->end, second->end) ?: COMPARE(first->first_row, second->first_row);
}

void timeline_sort(struct timeline *timeline)
{
    SORT(timeline->seconds, earliest_first);
}

void timeline_forget_before(struct timeline *timeline, uint64_t time)
{
    struct timeline kept = {.servers = timeline->servers};
    FOR_EACH (second, timeline->seconds) {
        if (second->end <= time)
            continue;
        timeline_begin_second(&kept, second->end, second->stuck);
        FOR_ROWS (row, timeline, second)
            timeline_add_row(&kept, *row);
    }
    free(timeline->seconds.items);
    free(timeline->rows.items);
    *timeline = kept;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->seconds.items);
    free(timeline->rows.items);
    names_free(&timeline->servers);
    *timeline = (struct timeline){0};
}

void period_add_second(struct period *period, const struct profile *second)
{
    profile_merge(&period->profile, second);
    timeline_add_second(&period->timeline, second);
}

void period_free(struct period *period)
{
    period->begin = MAX(period->begin, period->profile.end);
    profile_free(&period->profile);
    timeline_free(&period->timeline);
}
