#include "model/profile.h"

#include "base/clock.h"

#include <assert.h>

struct phase_stats *profile_phase(struct profile *profile, size_t phase)
{
    while (profile->phases.count <= phase)
        PUSH(profile->phases);
    return &profile->phases.items[phase];
}

struct op_stats *profile_op(struct profile *profile, size_t phase, enum op op)
{
    assert(op < OP_COUNT);
    struct op_stats **stats = &profile_phase(profile, phase)->ops[op];
    if (!*stats)
        *stats = NEW(struct op_stats);
    return *stats;
}

const struct op_stats *profile_find_op(const struct profile *profile, size_t phase, enum op op)
{
    const struct op_stats *stats =
        phase < profile->phases.count ? profile->phases.items[phase].ops[op] : NULL;
    return stats && stats->latency.count ? stats : NULL;
}

static uint64_t key_of(const char *address)
{
    return map_key(0, address, strlen(address));
}

struct server_stats *profile_server(struct profile *profile, const char *address)
{
    struct map *numbers = &profile->servers.numbers;
    /* Those that were read from a recording have no numbers yet. */
    for (size_t i = numbers->count ? SIZE_MAX : 0; i < profile->servers.count; i++)
        map_set(numbers, key_of(profile->servers.items[i].address), (uint32_t)i + 1);
    struct server_stats *server = TABLE_ROW(profile->servers, key_of(address));
    if (!server->address[0])
        SET_TEXT(server->address, address);
    return server;
}

static void double_intervals(struct profile *profile)
{
    profile->interval_length *= 2;
    size_t kept = 0;
    FOR_EACH (interval, profile->intervals) {
        interval->start -= interval->start % profile->interval_length;
        struct interval *next = &profile->intervals.items[kept];
        if (kept && next[-1].start == interval->start)
            tally_merge(&next[-1].tally, &interval->tally);
        else
            profile->intervals.items[kept++] = *interval;
    }
    profile->intervals.count = kept;
}

struct tally *profile_interval(struct profile *profile, uint64_t time)
{
    if (!profile->interval_length)
        profile->interval_length = SECOND;
    while (profile->intervals.count > PROFILE_MAX_INTERVALS)
        double_intervals(profile);
    uint64_t start = time - time % profile->interval_length;
    size_t place = profile->intervals.count;
    while (place && profile->intervals.items[place - 1].start > start)
        place--;
    if (place && profile->intervals.items[place - 1].start == start)
        return &profile->intervals.items[place - 1].tally;
    PUSH(profile->intervals);
    struct interval *interval = &profile->intervals.items[place];
    memmove(interval + 1, interval, (profile->intervals.count - 1 - place) * sizeof(*interval));
    *interval = (struct interval){.start = start};
    return &interval->tally;
}

void profile_add_to_intervals(struct profile *profile, uint64_t calls, uint64_t end,
                              uint64_t length, const struct split *split)
{
    struct split rest = *split;
    uint64_t total = split_total(split);
    profile_interval(profile, end);
    /* What a call waited before the run began has no interval, and goes to the first. */
    for (uint64_t at = elapsed(length, end), next; length >= SECOND && total; at = next) {
        next = at - at % profile->interval_length + profile->interval_length;
        if (next > end)
            break;
        uint64_t left =
            (uint64_t)((double)split_total(split) * (double)(end - next) / (double)length);
        struct split part = split_scaled(&rest, elapsed(left, total));
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            rest.ns[cause] -= part.ns[cause] = MIN(part.ns[cause], rest.ns[cause]);
        total = split_total(&rest);
        tally_add(profile_interval(profile, at), 0, &part);
    }
    tally_add(profile_interval(profile, end), calls, &rest);
}

static void shift_calls(slow_calls *calls, int64_t shift)
{
    FOR_EACH (call, *calls)
        call->start = shifted(call->start, shift);
}

/* An interval goes to the one that its middle falls in, when it is next merged. */
void profile_shift(struct profile *profile, int64_t shift)
{
    FOR_EACH (interval, profile->intervals) {
        uint64_t middle = shifted(interval->start + profile->interval_length / 2, shift);
        interval->start = middle - middle % profile->interval_length;
    }
    shift_calls(&profile->slowest, shift);
    shift_calls(&profile->waiting, shift);
    FOR_EACH (symptom, profile->symptoms) {
        symptom->start = shifted(symptom->start, shift);
        symptom->end = shifted(symptom->end, shift);
    }
    profile->end = shifted(profile->end, shift);
}

uint64_t profile_slow_threshold(const struct profile *profile)
{
    bool full = profile->slowest.count == PROFILE_MAX_SLOWEST;
    return full ? profile->slowest.items[PROFILE_MAX_SLOWEST - 1].length + 1 : 0;
}

static int slowest_first(const void *a, const void *b)
{
    const struct slow_call *first = a, *second = b;
    return COMPARE(second->length, first->length) ?: COMPARE(first->start, second->start);
}

void profile_keep_if_slow(struct profile *profile, const struct slow_call *slow)
{
    if (slow->length < profile_slow_threshold(profile))
        return;
    if (profile->slowest.count == PROFILE_MAX_SLOWEST)
        slow_call_free(&profile->slowest.items[--profile->slowest.count]);
    *PUSH(profile->slowest) = slow_call_copy(slow);
    SORT(profile->slowest, slowest_first);
}

void op_stats_count_errors(struct op_stats *stats, int64_t result, uint64_t calls)
{
    if (result >= 0)
        return;
    stats->errors += calls;
    errnos_add(&stats->errnos, -(uint64_t)result, calls);
}

void op_stats_merge(struct op_stats *sum, const struct op_stats *more)
{
    OP_FIGURES(MERGE_FIGURE)
}

void profile_add_totals(struct profile *profile, size_t phase, enum op op,
                        const struct op_stats *totals, uint64_t time)
{
    struct group *own = groups_get(&profile->groups[BY_PROCESS], "fsprism", strlen("fsprism"));
    op_stats_merge(profile_op(profile, phase, op), totals);
    tally_add(profile_interval(profile, time), totals->latency.count, &totals->split);
    tally_add(&own->tally, totals->latency.count, &totals->split);
    own->errors += totals->errors;
    own->bytes += totals->bytes;
    for (unsigned bucket = 0; bucket <= histogram_bucket(totals->latency.max); bucket++)
        own->latency.counts[sketch_bucket(bucket)] +=
            histogram_bucket_count(&totals->latency, bucket);
}

void op_stats_free(struct op_stats *owner)
{
    OP_FIGURES(FREE_FIGURE)
}

void server_stats_merge(struct server_stats *sum, const struct server_stats *more)
{
    if (more->name[0] && (more->host[0] || !sum->host[0])) /* an agent's name for it comes first */
        SET_TEXT(sum->name, more->name);
    if (more->host[0])
        SET_TEXT(sum->host, more->host);
    SERVER_FIGURES(MERGE_FIGURE)
}

void server_stats_free(struct server_stats *owner)
{
    SERVER_FIGURES(FREE_FIGURE)
}

void profile_merge(struct profile *sum, const struct profile *more)
{
    sum->end = MAX(sum->end, more->end);
    PROFILE_FIGURES(MERGE_FIGURE)
    for (enum layer_difference each = 0; each < DIFFERS_COUNT; each++)
        sum->layer_differences[each] += more->layer_differences[each];
    for (size_t phase = 0; phase < more->phases.count; phase++) {
        profile_phase(sum, phase)->fetched += more->phases.items[phase].fetched;
        FOR_OPS (op, stats, more, phase)
            op_stats_merge(profile_op(sum, phase, op), stats);
    }
    FOR_EACH (server, more->servers)
        server_stats_merge(profile_server(sum, server->address), server);
    FOR_EACH (load, more->loads)
        daemon_loads_add(&sum->loads, load);
    FOR_EACH (culprit, more->culprits)
        culprits_add(&sum->culprits, culprit);
    FOR_EACH (symptom, more->symptoms)
        symptoms_add(&sum->symptoms, symptom);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        if (more->groups[by].first) {
            groups_merge(&sum->groups[by], &more->groups[by]);
            groups_trim(&sum->groups[by], PROFILE_MAX_GROUPS);
        }
    sum->interval_length = sum->interval_length ?: more->interval_length;
    while (sum->interval_length < more->interval_length)
        double_intervals(sum);
    FOR_EACH (interval, more->intervals)
        tally_merge(profile_interval(sum, interval->start), &interval->tally);
    FOR_EACH (slow, more->slowest)
        profile_keep_if_slow(sum, slow);
    slow_calls_free(&sum->waiting);
    FOR_EACH (slow, more->waiting)
        *PUSH(sum->waiting) = slow_call_copy(slow);
}

void profile_trim(struct profile *profile, const struct profile_limits *most)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_trim(&profile->groups[by],
                    by == BY_FILE || by == BY_DIRECTORY ? most->paths : most->groups);
    symptoms_trim(&profile->symptoms, most->symptoms);
    while (most->intervals && profile->intervals.count > most->intervals)
        double_intervals(profile);
    for (size_t phase = 0; most->op_buckets && phase < profile->phases.count; phase++)
        FOR_OPS (op, stats, profile, phase)
            histogram_coarsen(&profile_op(profile, phase, op)->latency, most->op_buckets);
    for (size_t i = 0; most->server_buckets && i < profile->servers.count; i++)
        histogram_coarsen(&profile->servers.items[i].service, most->server_buckets);
    while (profile->slowest.count > most->calls)
        slow_call_free(&profile->slowest.items[--profile->slowest.count]);
}

void profile_free(struct profile *owner)
{
    FOR_EACH (phase, owner->phases)
        for (enum op op = 0; op < OP_COUNT; op++) {
            if (phase->ops[op])
                op_stats_free(phase->ops[op]);
            free(phase->ops[op]);
        }
    FOR_EACH (server, owner->servers)
        server_stats_free(server);
    free(owner->phases.items);
    TABLE_FREE(owner->servers);
    daemon_loads_free(&owner->loads);
    culprits_free(&owner->culprits);
    symptoms_free(&owner->symptoms);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_free(&owner->groups[by]);
    free(owner->intervals.items);
    slow_calls_free(&owner->slowest);
    slow_calls_free(&owner->waiting);
    PROFILE_FIGURES(FREE_FIGURE)
    *owner = (struct profile){0};
}
