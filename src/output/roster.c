#include "output/roster.h"

#include "base/clock.h"

#include <math.h>

#define HALF_LIFE (300 * SECOND)

/* To take another's place, an entry needs this many times its weight, and this much more. */
#define WINNING_FACTOR 2
#define WINNING_MARGIN SECOND

struct roster_entry *roster_find(const struct roster *roster, const char *name)
{
    struct roster_entry *entry;
    HASH_FIND_STR(roster->first, name, entry);
    return entry;
}

static void insert(struct roster *roster, struct roster_entry *entry)
{
    HASH_ADD_KEYPTR(hh, roster->first, entry->name, strlen(entry->name), entry);
}

struct roster_entry *roster_weigh(struct roster *roster, const char *name, uint64_t waited)
{
    struct roster_entry *entry = roster_find(roster, name);
    if (!entry) {
        entry = must(calloc(1, sizeof(*entry) + roster->size));
        entry->name = COPY_TEXT(name);
        insert(roster, entry);
    }
    entry->fresh += waited;
    return entry;
}

static void age(struct roster *roster, uint64_t now)
{
    double kept = exp2(-(double)elapsed(roster->reviewed, now) / HALF_LIFE);
    for (struct roster_entry *entry = roster->first; entry; entry = entry->hh.next) {
        entry->weight = entry->weight * kept + (double)entry->fresh;
        entry->fresh = 0;
    }
    roster->reviewed = now;
}

/* False if the worst of those that are not listed has to stay out, or there is none. */
static bool list_worst(struct roster *roster)
{
    struct roster_entry *worst = NULL, *mildest = NULL;
    for (struct roster_entry *entry = roster->first; entry; entry = entry->hh.next)
        if (entry->listed && (!mildest || entry->weight < mildest->weight))
            mildest = entry;
        else if (!entry->listed && (!worst || entry->weight > worst->weight))
            worst = entry;
    if (!worst)
        return false;
    if (roster->listed < roster->places)
        roster->listed++;
    else if (mildest && worst->weight > WINNING_FACTOR * mildest->weight + WINNING_MARGIN)
        mildest->listed = false;
    else
        return false;
    worst->listed = true;
    return true;
}

static int listed_and_heavy_first(const struct roster_entry *a, const struct roster_entry *b)
{
    return COMPARE(b->listed, a->listed) ?: COMPARE(b->weight, a->weight);
}

static void keep_first(struct roster *roster, size_t most)
{
    struct roster_entry *entry = roster->first;
    HASH_CLEAR(hh, roster->first);
    for (struct roster_entry *next; entry; entry = next) {
        next = entry->hh.next;
        if (HASH_COUNT(roster->first) < most) {
            insert(roster, entry);
            continue;
        }
        free(entry->name);
        free(entry);
    }
}

void roster_review(struct roster *roster, uint64_t now)
{
    age(roster, now);
    while (list_worst(roster))
        continue;
    if (HASH_COUNT(roster->first) <= roster->most_known)
        return;
    /* Half of them go at once, so that a new entry has time to grow before it is judged. */
    HASH_SORT(roster->first, listed_and_heavy_first);
    keep_first(roster, MAX(roster->most_known / 2, roster->places));
}

void roster_free(struct roster *roster)
{
    keep_first(roster, 0);
}
