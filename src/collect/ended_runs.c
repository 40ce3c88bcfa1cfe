#include "collect/ended_runs.h"

#include "base/clock.h"

#define GROUPS_KEPT 16
#define MOST_GAPS 100

static void weigh(struct ended_run *ended)
{
    struct op_stats total = run_total(&ended->run, OP_NONE);
    ended->calls = total.latency.count + ended->run.profile.waiting.count;
    ended->waiting = total.latency.sum;
    FOR_EACH (call, ended->run.profile.waiting)
        ended->waiting += call->length;
    op_stats_free(&total);
}

static struct ended_run *find(struct ended_runs *ended, const char *name, const struct run *run)
{
    FOR_EACH (each, ended->kept)
        if (equal(each->name, name) && equal(each->run.filesystem, run->filesystem))
            return each;
    return NULL;
}

static void move_incident(struct hindsight *to, struct incident *incident, uint64_t shift)
{
    if (to->incidents.count == MOST_INCIDENTS) {
        to->lesser_incidents++;
        return;
    }
    struct incident *moved = PUSH(to->incidents);
    *moved = *incident;
    moved->time = (struct range){incident->time.from + shift, incident->time.to + shift};
    moved->window = (struct range){incident->window.from + shift, incident->window.to + shift};
    profile_shift(&moved->profile, (int64_t)shift);
    moved->waits = (struct server_waits){0};
    server_waits_merge(&moved->waits, &incident->waits, (int64_t)shift);
    *incident = (struct incident){.waits = incident->waits};
}

/* The time in which it was not mounted is a gap. */
static void append_hindsight(struct run *sum, struct run *later, uint64_t shift)
{
    struct hindsight *own = &sum->hindsight;
    uint64_t end = sum->profile.end;
    if (shift > end && own->gaps.count < MOST_GAPS)
        *PUSH(own->gaps) = (struct gap){end, shift};
    if (own->gaps.count)
        own->covered = (own->covered ?: end) + elapsed(elapsed(shift, end), later->profile.end);
    FOR_EACH (incident, later->hindsight.incidents)
        move_incident(own, incident, shift);
    own->lesser_incidents += later->hindsight.lesser_incidents;
    /* Or it would grow for as long as the mount comes and goes. */
    while (own->waits.interval_length && shift / own->waits.interval_length > PROFILE_MAX_INTERVALS)
        server_waits_merge(&own->waits, &(struct server_waits){2 * own->waits.interval_length}, 0);
    server_waits_merge(&own->waits, &later->hindsight.waits, (int64_t)shift);
}

/* A mount that nobody used says nothing of the next: its daemon may not even have been found. */
static void go_on(struct ended_run *earlier, uint64_t origin, struct run *run)
{
    if (!earlier->calls) {
        run_free(&earlier->run);
        earlier->run = *run;
        earlier->origin = origin;
        return;
    }
    uint64_t end = earlier->run.profile.end, shift = elapsed(earlier->origin, origin);
    append_hindsight(&earlier->run, run, shift);
    earlier->run.profile.end = shift; /* where `run` is to start */
    run_append(&earlier->run, run);
    earlier->run.profile.end = MAX(earlier->run.profile.end, end);
    run_free(run);
}

void ended_runs_add(struct ended_runs *ended, const char *name, uint64_t origin, struct run *run)
{
    struct ended_run *kept = find(ended, name, run);
    if (kept)
        go_on(kept, origin, run);
    else
        *(kept = PUSH(ended->kept)) = (struct ended_run){COPY_TEXT(name), origin, .run = *run};
    *run = (struct run){0};
    weigh(kept);
}

static int worst_first(const void *a, const void *b)
{
    const struct ended_run *first = a, *second = b;
    return COMPARE(second->waiting, first->waiting) ?: strcmp(first->name, second->name);
}

void ended_runs_trim(struct ended_runs *ended, size_t most)
{
    SORT(ended->kept, worst_first);
    for (; ended->kept.count > most; ended->dropped++) {
        struct ended_run *last = &ended->kept.items[--ended->kept.count];
        free(last->name);
        run_free(&last->run);
    }
    FOR_EACH (each, ended->kept)
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            if (HASH_COUNT(each->run.profile.groups[by].first) > GROUPS_KEPT + 1)
                groups_trim(&each->run.profile.groups[by], GROUPS_KEPT);
}

study ended_runs_take(struct ended_runs *ended)
{
    study runs = {0};
    SORT(ended->kept, worst_first);
    FOR_EACH (each, ended->kept) {
        *PUSH(runs) = each->run;
        free(each->name);
    }
    free(ended->kept.items);
    *ended = (struct ended_runs){.dropped = ended->dropped};
    return runs;
}
