#include "model/timeline.h"

#include "base/clock.h"
#include "base/units.h"

/* Moving this much takes about as long as a small request does, on a network of 10 Gbit/s. */
#define BYTES_LIKE_A_CALL (128 * KIB)
#define FROM_MEMORY (10 * MICROSECOND) /* no trip to a daemon or a server is this short */
#define LONGEST_WAIT_FOR_LOCK (300 * SECOND)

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

static uint32_t work_of(uint64_t calls, uint64_t bytes)
{
    return (uint32_t)MIN(calls + bytes / BYTES_LIKE_A_CALL, UINT32_MAX);
}

/* Some programs stand by on a lock for days, which would make one incident of all that time. */
static bool stands_by(enum op op, uint64_t length)
{
    return op == OP_LOCK && length > LONGEST_WAIT_FOR_LOCK;
}

/* A stall shows by its length, and a slow disk by its pace, so neither is among these. */
static uint64_t time_in_trouble(const struct symptoms *symptoms)
{
    uint64_t ns = 0;
    FOR_EACH (row, *symptoms)
        if (row->kind == SYMPTOM_SHARED_SIZE || row->kind == SYMPTOM_SHARED_FILE ||
            row->kind == SYMPTOM_SHARED_FOLDER || row->kind == SYMPTOM_BEHIND_PEERS ||
            row->kind == SYMPTOM_SPIKE || row->kind == SYMPTOM_LOSS)
            ns += row->waited;
    return ns;
}

/*
 * How many calls a cache answers changes from second to second, and says nothing of the
 * filesystem's health. So the time beyond this host is held against only the calls that went there.
 */
static void add_operations(struct timeline *timeline, const struct profile *second)
{
    uint64_t own_time = 0, own_calls = 0, own_bytes = 0;
    for (size_t phase = 0; phase < second->phases.count; phase++)
        FOR_OPS (op, stats, second, phase) {
            const struct histogram *latency = &stats->latency;
            uint64_t beyond = time_beyond_host(&stats->split);
            if (stands_by(op, latency->max))
                continue;
            own_time += elapsed(beyond, latency->sum);
            own_calls += latency->count - histogram_count_up_to(latency, FROM_MEMORY);
            own_bytes += stats->bytes;
            if (beyond || latency->max >= MILLISECOND)
                timeline_add_row(
                    timeline, (struct timeline_row){
                                  beyond, latency->max,
                                  work_of(elapsed(stats->local, latency->count), stats->wire_bytes),
                                  (uint16_t)op, (uint16_t)phase});
        }
    uint64_t trouble = time_in_trouble(&second->symptoms) + MIN(second->client_throttled, own_time);
    if (own_calls)
        timeline_add_row(timeline, (struct timeline_row){own_time, 0, work_of(own_calls, own_bytes),
                                                         OP_OTHER, ON_THIS_HOST});
    if (own_calls && trouble >= MILLISECOND)
        timeline_add_row(timeline, (struct timeline_row){trouble, .op = OP_OTHER, IN_TROUBLE});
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
        stuck = MAX(stuck, stands_by(call->op, call->length) ? 0 : call->length);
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
