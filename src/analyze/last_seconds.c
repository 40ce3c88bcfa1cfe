#include "analyze/last_seconds.h"

#include "base/clock.h"

void last_seconds_add(struct last_seconds *recent, const struct profile *second, uint64_t start)
{
    size_t place = recent->added++ % KEPT_SECONDS;
    profile_free(&recent->seconds[place]);
    profile_merge(&recent->seconds[place], second);
    recent->starts[place] = start;
}

/* Of all the groups, a cause asks only how many bytes went to a file that was synced. */
static struct groups synced_files(const struct profile *second)
{
    struct groups files = {0};
    FOR_EACH (symptom, second->symptoms) {
        struct group *file = NULL;
        if (symptom->kind == SYMPTOM_SYNC && symptom->object)
            HASH_FIND_STR(second->groups[BY_FILE].first, symptom->object, file);
        if (file)
            groups_get(&files, file->name, strlen(file->name))->bytes = file->bytes;
    }
    return files;
}

/* A histogram for each kind of call would be most of the memory, and causes look at their sum. */
static struct profile without_kinds(const struct profile *second)
{
    struct profile sum = {0};
    for (size_t phase = 0; phase < second->phases.count; phase++) {
        profile_phase(&sum, phase)->fetched = second->phases.items[phase].fetched;
        FOR_OPS (op, stats, second, phase)
            op_stats_merge(profile_op(&sum, phase, OP_NONE), stats);
    }
    return sum;
}

void last_seconds_add_evidence(struct last_seconds *recent, const struct profile *second,
                               uint64_t start)
{
    CLEANUP(profile_free) struct profile own = without_kinds(second);
    own.groups[BY_FILE] = synced_files(second);
    struct profile evidence = *second; /* borrows all that it holds */
    memcpy(evidence.groups, own.groups, sizeof(own.groups));
    evidence.phases = own.phases;
    evidence.slowest.count = evidence.intervals.count = 0;
    last_seconds_add(recent, &evidence, start);
}

void last_seconds_free(struct last_seconds *recent)
{
    for (size_t i = 0; i < MIN(recent->added, KEPT_SECONDS); i++)
        profile_free(&recent->seconds[i]);
    recent->added = 0;
}

/* A server that has frozen is in none of the last seconds, but it still has its role and names. */
static void recall_server(struct profile *sum, const struct profile *whole, const char *address)
{
    FOR_EACH (known, whole->servers)
        if (equal(known->address, address)) {
            struct server_stats *server = profile_server(sum, address);
            server->role = known->role;
            SET_TEXT(server->name, known->name);
            SET_TEXT(server->host, known->host);
        }
}

struct run run_lately(const struct run *run, const struct last_seconds *recent)
{
    struct profile sum = {0};
    size_t first = recent->added - MIN(recent->added, KEPT_SECONDS);
    for (size_t i = first; i < recent->added; i++)
        profile_merge(&sum, &recent->seconds[i % KEPT_SECONDS]);
    sum.end = elapsed(recent->starts[first % KEPT_SECONDS], sum.end); /* for rates and shares */
    FOR_EACH (call, sum.waiting) {
        /* Or a call that has waited all day for a lock would outweigh any trouble of today's. */
        uint64_t earlier = elapsed(sum.end, call->length);
        call->start += earlier;
        call->length -= earlier;
        if (call->steps.count)
            recall_server(&sum, &run->profile, call->steps.items[0].server);
    }
    struct run lately = *run;
    lately.profile = sum;
    return lately;
}

uint64_t last_seconds_waiting(const struct last_seconds *recent)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < KEPT_SECONDS; i++)
        FOR_OPS (op, stats, &recent->seconds[i], 0)
            ns += stats->latency.sum;
    FOR_EACH (call, recent->seconds[(recent->added - 1) % KEPT_SECONDS].waiting)
        ns += call->length;
    return ns;
}
