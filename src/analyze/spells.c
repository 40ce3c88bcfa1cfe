#include "analyze/spells.h"

#include "base/clock.h"
#include "base/error.h"

/* A second is bad at this many times the usual, and its neighbours join it at the second figure. */
#define BAD_FACTOR 3
#define POOR_FACTOR 1.5

/* Both are this much higher with the time on this host, which other work there sways. */
#define HOST_NOISE 1.7

#define LEAST_EXCESS (200 * MILLISECOND) /* in a second */
#define LEAST_TOTAL_EXCESS (800 * MILLISECOND)

/* One call is enough, if it took this long and this many times the usual longest of its kind. */
#define SHORTEST_STALL SECOND
#define STALL_FACTOR 8
#define FEWEST_USUAL_SECONDS 5

/* A stall's backlog, or a fault that comes and goes, is still one incident. */
#define LONGEST_LULL (2500 * MILLISECOND)

/*
 * Medians by calls, not by seconds. Slow seconds have few calls, so even a long spell does not
 * become the usual, and neither does a quiet night.
 */
struct usual {
    struct histogram paces, longests;
    uint64_t seconds, pace, longest;
};

struct usuals {
    VECTOR(struct usual) list;
    struct map places;
    uint64_t trouble; /* for each unit of a second's work */
};

/* A second's rows, added up. */
struct sums {
    uint64_t beyond, usual_beyond; /* this host */
    uint64_t all, usual_all;
    uint64_t trouble, work;
    uint64_t longest; /* of the calls that took unusually long */
};

static struct usual *usual_of(struct usuals *usuals, const struct timeline_row *row)
{
    uint64_t key = (uint64_t)row->op << 16 | row->of;
    uint32_t place = map_get(&usuals->places, key);
    if (place)
        return &usuals->list.items[place - 1];
    map_set(&usuals->places, key, (uint32_t)usuals->list.count + 1);
    return PUSH(usuals->list);
}

static void add_weighted(struct histogram *histogram, uint64_t value, uint64_t weight)
{
    histogram_add_to_bucket(histogram, histogram_bucket(value), weight);
    histogram->max = MAX(histogram->max, value);
}

static struct sums add_up(const struct timeline *timeline, const struct timeline_second *second,
                          struct usuals *usuals)
{
    struct sums sums = {0};
    FOR_ROWS (row, timeline, second) {
        sums.trouble += row->op && row->of == IN_TROUBLE ? row->time : 0;
        if (!row->op || row->of == IN_TROUBLE)
            continue;
        const struct usual *usual = usual_of(usuals, row);
        sums.all += row->time;
        sums.usual_all += row->work * usual->pace;
        if (row->of == ON_THIS_HOST) {
            sums.work = row->work;
            continue;
        }
        sums.beyond += row->time;
        sums.usual_beyond += row->work * usual->pace;
        if (row->longest / STALL_FACTOR >= usual->longest)
            sums.longest = MAX(sums.longest, row->longest);
    }
    return sums;
}

static uint64_t usual_trouble(const struct timeline *timeline)
{
    CLEANUP(histogram_free) struct histogram paces = {0};
    FOR_EACH (second, timeline->seconds) {
        uint64_t trouble = 0, work = 0;
        FOR_ROWS (row, timeline, second) {
            trouble += row->op && row->of == IN_TROUBLE ? row->time : 0;
            work += row->op && row->of == ON_THIS_HOST ? row->work : 0;
        }
        if (work)
            add_weighted(&paces, trouble / work, work);
    }
    return histogram_percentile(&paces, 50);
}

static struct usuals learn_usuals(const struct timeline *timeline)
{
    struct usuals usuals = {.trouble = usual_trouble(timeline)};
    FOR_EACH (row, timeline->rows) {
        if (!row->op)
            continue;
        struct usual *usual = usual_of(&usuals, row);
        usual->seconds++;
        add_weighted(&usual->longests, row->longest, MAX(row->work, 1));
        if (row->work)
            add_weighted(&usual->paces, row->time / row->work, row->work);
    }
    FOR_EACH (usual, usuals.list) {
        usual->pace = histogram_percentile(&usual->paces, 50);
        if (usual->seconds >= FEWEST_USUAL_SECONDS)
            usual->longest = histogram_percentile(&usual->longests, 50);
        histogram_free(&usual->paces);
        histogram_free(&usual->longests);
    }
    return usuals;
}

/* Each is also its weight. A spell must weigh as much as a stall, so one bad second is a blip. */
enum grade { FINE = 0, POOR = 1, BAD = 2, VERY_BAD = 3, STALLED = 4 };

struct judged {
    enum grade grade;
    uint64_t waited, expected;
    uint64_t longest; /* of the calls that took unusually long */
};

static enum grade grade_of(uint64_t waited, uint64_t expected)
{
    double factor = (double)waited / (double)MAX(expected, 1);
    if (elapsed(expected, waited) < LEAST_EXCESS || factor < POOR_FACTOR)
        return FINE;
    if (factor >= 2 * BAD_FACTOR)
        return VERY_BAD;
    return factor >= BAD_FACTOR ? BAD : POOR;
}

/*
 * Much time on this host would hide a change beyond it, so that is also judged alone. Calls that a
 * cache usually answers have no usual time in the cluster, and only their symptoms can give them
 * away.
 */
static struct judged judge(const struct timeline *timeline, const struct timeline_second *second,
                           struct usuals *usuals)
{
    struct sums sums = add_up(timeline, second, usuals);
    uint64_t usual_trouble = sums.work * usuals->trouble, trouble = MIN(sums.trouble, sums.all);
    log_debug("second to %.1f: beyond this host %.3f s for %.3f s, in all %.3f s for %.3f s, in "
              "trouble %.3f s",
              (double)second->end / SECOND, (double)sums.beyond / SECOND,
              (double)sums.usual_beyond / SECOND, (double)sums.all / SECOND,
              (double)sums.usual_all / SECOND, (double)trouble / SECOND);
    enum grade beyond = grade_of(sums.beyond, sums.usual_beyond),
               all = grade_of(sums.all, (uint64_t)(HOST_NOISE * (double)sums.usual_all));
    struct judged judged = {MAX(beyond, all), sums.all, sums.usual_all, sums.longest};
    enum grade of_trouble = grade_of(trouble, usual_trouble);
    if (of_trouble >= BAD && trouble >= sums.all / 5) {
        judged.grade = MAX(judged.grade, trouble >= sums.all / 2 ? VERY_BAD : POOR);
        judged.expected = MIN(judged.expected, sums.all - trouble + usual_trouble);
    }
    if (beyond)
        judged.expected = MIN(judged.expected, sums.all - sums.beyond + sums.usual_beyond);
    judged.grade = sums.longest >= SHORTEST_STALL ? STALLED : judged.grade;
    return judged;
}

/* Its calls ended within the second before the lag. A poor second was bad for about half of that.
 */
static struct spell spell_of(const struct timeline_second *second, const struct judged *judged)
{
    uint64_t last = elapsed(PROFILE_LAG, second->end), middle = elapsed(SECOND / 2, last);
    struct spell spell = {{elapsed(MAX(judged->longest, SECOND / 2), middle), last},
                          .excess = elapsed(judged->expected, judged->waited),
                          .expected = judged->expected};
    if (judged->grade == POOR)
        spell.time = (struct range){middle, middle};
    if (judged->grade == STALLED) {
        spell.time.to = middle;
        spell.excess = MAX(spell.excess, judged->longest);
        spell.begins_with_stall = spell.ends_with_stall = true;
    }
    spell.window = (struct range){
        MIN(spell.time.from + PROFILE_LAG, elapsed(SECOND / 2, second->end)), second->end};
    return spell;
}

/* What is found so far, with how much speaks for each. */
struct candidate {
    struct spell spell;
    unsigned weight;
};

typedef VECTOR(struct candidate) candidates;

static void absorb(struct candidate *sum, const struct candidate *later)
{
    struct spell *spell = &sum->spell;
    const struct spell *more = &later->spell;
    if (more->time.from < spell->time.from) {
        spell->time.from = more->time.from;
        spell->begins_with_stall = more->begins_with_stall;
    }
    if (more->time.to >= spell->time.to) {
        spell->time.to = more->time.to;
        spell->ends_with_stall = more->ends_with_stall;
    }
    spell->window = (struct range){MIN(spell->window.from, more->window.from),
                                   MAX(spell->window.to, more->window.to)};
    spell->excess += more->excess;
    spell->expected += more->expected;
    spell->ongoing |= more->ongoing;
    sum->weight += later->weight;
}

/* A long call reaches back over what was found while it waited. */
static void add_candidate(candidates *list, struct candidate next)
{
    while (list->count) {
        struct candidate *last = &list->items[list->count - 1];
        if (elapsed(last->spell.time.to, next.spell.time.from) > LONGEST_LULL)
            break;
        absorb(last, &next);
        next = *last;
        list->count--;
    }
    *PUSH(*list) = next;
}

/* A stall has its exact times, and takes in no poor neighbour. */
static bool is_slow(const struct judged *judged)
{
    return judged->grade == BAD || judged->grade == VERY_BAD;
}

static bool are_neighbours(const struct timeline_second *first)
{
    return first[1].end - first->end < SECOND * 3 / 2;
}

/* Calls that were stuck when the recording ended, or broke off, are never counted as ended. */
static void add_unreturned(candidates *list, const struct timeline_second *second, uint64_t end)
{
    struct range time = {elapsed(second->stuck, second->end), second->end};
    add_candidate(list, (struct candidate){{time,
                                            {MIN(time.from + PROFILE_LAG, time.to), time.to},
                                            second->stuck,
                                            .ongoing = elapsed(second->end, end) < SECOND},
                                           STALLED});
}

static candidates find_candidates(const struct timeline *timeline, const struct judged *judged,
                                  uint64_t end)
{
    candidates list = {0};
    for (size_t i = 0, count = timeline->seconds.count; i < count; i++) {
        const struct timeline_second *second = &timeline->seconds.items[i];
        bool has_next = i + 1 < count && are_neighbours(second);
        bool beside_bad = (i && is_slow(&judged[i - 1]) && are_neighbours(second - 1)) ||
                          (has_next && is_slow(&judged[i + 1]));
        if (judged[i].grade >= BAD || (judged[i].grade == POOR && beside_bad)) {
            struct spell spell = spell_of(second, &judged[i]);
            spell.ongoing = is_slow(&judged[i]) && elapsed(second->end, end) < SECOND / 2;
            add_candidate(&list, (struct candidate){spell, judged[i].grade});
        }
        /* A call is no longer listed from when it returns, and is counted a moment later. */
        bool returned = i + 1 < count && second[1].end - second->end < LONGEST_LULL &&
                        judged[i + 1].longest >= second->stuck;
        if (second->stuck && !has_next && !returned)
            add_unreturned(&list, second, end);
    }
    return list;
}

spells spells_of(const struct timeline *timeline, uint64_t end)
{
    struct usuals usuals = learn_usuals(timeline);
    AUTO_FREE struct judged *judged = must(calloc(timeline->seconds.count + 1, sizeof(*judged)));
    for (size_t i = 0; i < timeline->seconds.count; i++)
        judged[i] = judge(timeline, &timeline->seconds.items[i], &usuals);
    candidates found = find_candidates(timeline, judged, end);
    spells list = {0};
    FOR_EACH (each, found)
        if (each->weight >= STALLED && each->spell.excess >= LEAST_TOTAL_EXCESS)
            *PUSH(list) = each->spell;
    free(found.items);
    free(usuals.list.items);
    map_free(&usuals.places);
    return list;
}
