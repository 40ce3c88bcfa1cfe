#include "review/look_back.h"

#include "analyze/spells.h"
#include "base/clock.h"
#include "review/window.h"

#define MOST_INTERVALS_OF_A_SERVER 300
#define AROUND_AN_INCIDENT (10 * SECOND)
#define STEADY_SHARE 0.9
#define MOST_GROUPS_OF_AN_INCIDENT 16

static uint64_t longest_call(const struct timeline *timeline, const struct timeline_second *second)
{
    uint64_t longest = 0;
    FOR_ROWS (row, timeline, second)
        longest = MAX(longest, row->longest);
    return longest;
}

/* A server's time is known only once the call has ended, so that of a stall is spread back. */
static struct server_waits waits_within(const struct timeline *timeline, struct range within)
{
    struct server_waits waits = {SECOND};
    while (elapsed(within.from, within.to) / waits.interval_length > MOST_INTERVALS_OF_A_SERVER)
        waits.interval_length *= 2;
    FOR_EACH (second, timeline->seconds) {
        if (second->end <= within.from)
            continue;
        uint64_t longest = longest_call(timeline, second),
                 middle = elapsed(PROFILE_LAG + SECOND / 2, second->end);
        uint64_t last = MIN(MAX(middle, within.from), elapsed(1, within.to));
        if (elapsed(longest, middle) >= within.to)
            continue;
        FOR_ROWS (row, timeline, second) {
            bool stalled = longest >= SECOND && row->time >= longest / 2;
            if (!row->op && row->of && (stalled || middle < within.to))
                server_waits_add(&waits, names_text(&timeline->servers, row->of), row->time,
                                 stalled ? (struct range){elapsed(longest, middle), middle + 1}
                                         : (struct range){last, last + 1},
                                 within);
        }
    }
    return waits;
}

static void note_use(struct usage *usage, struct range time)
{
    struct range *last = usage->times.count ? &usage->times.items[usage->times.count - 1] : NULL;
    if (last && time.from < last->to + SECOND / 2)
        last->to = time.to;
    else
        *PUSH(usage->times) = time;
}

static struct usage usage_within(const struct timeline *timeline, struct range within)
{
    struct usage usage = {0};
    const text_list *servers = &timeline->servers.texts;
    AUTO_FREE uint64_t *seconds_of = must(calloc(servers->count + 1, sizeof(*seconds_of)));
    uint64_t seconds = 0;
    FOR_EACH (second, timeline->seconds) {
        if (second->end <= within.from || second->end > within.to + SECOND / 2)
            continue;
        bool used = false;
        FOR_ROWS (row, timeline, second) {
            used |= !row->op || (row->of < ON_THIS_HOST && row->time);
            if (!row->op)
                seconds_of[row->of]++;
        }
        seconds += used;
        if (used)
            note_use(&usage, (struct range){elapsed(SECOND + PROFILE_LAG, second->end),
                                            elapsed(PROFILE_LAG, second->end)});
    }
    for (size_t i = 0; i < servers->count && seconds; i++)
        if ((double)seconds_of[i + 1] >= STEADY_SHARE * (double)seconds)
            *PUSH(usage.steady_servers) = COPY_TEXT(servers->items[i]);
    return usage;
}

static struct range exact_time(const struct spell *spell, const slow_calls *slowest)
{
    struct range stalls = {UINT64_MAX, 0}, time = spell->time;
    FOR_EACH (call, *slowest)
        if (call->length >= SECOND)
            stalls = (struct range){MIN(stalls.from, call->start),
                                    MAX(stalls.to, call->start + call->length)};
    if (spell->begins_with_stall && stalls.from < time.from + SECOND)
        time.from = stalls.from;
    if (spell->ends_with_stall && stalls.to + SECOND > time.to && stalls.to > time.from)
        time.to = stalls.to;
    return time;
}

static void add_incident(struct run *run, const struct archive *archive, const struct spell *spell)
{
    struct window_sum sum = archive_sum(archive, spell->window, EDGES_TOUCHING);
    struct range time = exact_time(spell, &sum.profile.slowest);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        groups_trim(&sum.profile.groups[by], MOST_GROUPS_OF_AN_INCIDENT);
    add_awaited_servers(&sum.profile);
    sum.profile.end = time.to;
    struct range around = {elapsed(AROUND_AN_INCIDENT, time.from), time.to + AROUND_AN_INCIDENT};
    *PUSH(run->hindsight.incidents) = (struct incident){time,
                                                        spell->window,
                                                        spell->excess,
                                                        spell->expected,
                                                        spell->ongoing,
                                                        sum.profile,
                                                        waits_within(&archive->timeline, around)};
    struct incident *added = &run->hindsight.incidents.items[run->hindsight.incidents.count - 1];
    if (spell->ongoing)
        server_waits_add_unreturned(&added->waits, &added->profile.waiting, around);
}

static int worst_first(const void *a, const void *b)
{
    const struct spell *first = a, *second = b;
    return COMPARE(second->excess, first->excess) ?: COMPARE(first->time.from, second->time.from);
}

static uint64_t end_of(const struct archive *archive)
{
    uint64_t end = 0;
    FOR_EACH (entry, archive->entries)
        end = MAX(end, entry->range.to);
    return end;
}

void look_back(struct run *run, const struct archive *archive)
{
    struct hindsight *hindsight = &run->hindsight;
    struct range window = {run->begin, run->profile.end};
    if (archive->only_totals)
        return;
    spells all = spells_of(&archive->timeline, MAX(end_of(archive), window.to)), touching = {0};
    FOR_EACH (spell, all)
        if (spell->time.from < window.to && spell->time.to > window.from)
            *PUSH(touching) = *spell;
    SORT(touching, worst_first);
    for (size_t i = 0; i < MIN(touching.count, MOST_INCIDENTS); i++)
        add_incident(run, archive, &touching.items[i]);
    incidents_sort(&hindsight->incidents);
    hindsight->lesser_incidents = touching.count - hindsight->incidents.count;
    hindsight->searched = true;
    hindsight->searched_from = archive->forgotten_until;
    hindsight->waits = waits_within(&archive->timeline, window);
    hindsight->usage = usage_within(&archive->timeline, window);
    if (window.to >= end_of(archive)) /* else the timeline has them from when they returned */
        server_waits_add_unreturned(&hindsight->waits, &run->profile.waiting, window);
    free(all.items);
    free(touching.items);
}

void count_unreturned_in_intervals(struct profile *profile, uint64_t begin)
{
    FOR_EACH (call, profile->waiting) {
        struct split split = call->steps.count ? call->steps.items->split : (struct split){0};
        uint64_t end = MIN(call->start + call->length, profile->end),
                 length = elapsed(MAX(call->start, begin), end);
        split.ns[CAUSE_UNEXPLAINED] += elapsed(split_total(&split), call->length);
        if (!length || !split_total(&split))
            continue;
        split = split_scaled(&split, length);
        profile_add_to_intervals(profile, 0, end - 1, length - 1, &split);
    }
}

void spread_slowest_calls(struct profile *profile)
{
    FOR_EACH (call, profile->slowest) {
        uint64_t end = call->start + call->length;
        if (call->length < SECOND || !call->start || end > profile->end)
            continue;
        struct split *own = &profile_interval(profile, end)->split, taken = {0};
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            own->ns[cause] -= taken.ns[cause] = MIN(own->ns[cause], call->split.ns[cause]);
        profile_add_to_intervals(profile, 0, end, call->length, &taken);
    }
}
