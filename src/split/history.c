#include "split/history.h"

#include "base/util.h"

static bool is_kept(const struct history *history, uint64_t number)
{
    return number && history->count - number < history->kept;
}

static struct entry *entry_at(const struct history *history, uint64_t number)
{
    size_t back = history->count - number, latest = history->latest;
    return &history->entries[back <= latest ? latest - back : latest + history->capacity - back];
}

static bool ends_after(const struct history *history, uint64_t number, uint64_t time)
{
    return is_kept(history, number) && entry_at(history, number)->span.end > time;
}

static uint64_t *chain_of(struct history *history, const struct entry *entry)
{
    return &history->chains[entry->span.thread % HISTORY_CHAINS];
}

static uint64_t oldest_end(const struct history *history)
{
    return entry_at(history, history->count - history->kept + 1)->span.end;
}

/* Of a full ring. A large one gets its new pages with no copy, and only the older part moves. */
static void grow(struct history *history, size_t capacity)
{
    size_t older = history->capacity ? history->capacity - 1 - history->latest : 0;
    history->entries = must(reallocarray(history->entries, capacity, sizeof(struct entry)));
    memmove(history->entries + capacity - older, history->entries + history->capacity - older,
            older * sizeof(struct entry));
    history->latest = history->capacity ? history->latest : capacity - 1;
    history->capacity = capacity;
}

static void shrink(struct history *history, size_t capacity)
{
    struct entry *entries = must(reallocarray(NULL, capacity, sizeof(*entries)));
    for (; history->kept > capacity; history->kept--)
        history->forgotten = MAX(history->forgotten, oldest_end(history));
    for (size_t i = 0; i < history->kept; i++)
        entries[i] = *entry_at(history, history->count - history->kept + 1 + i);
    free(history->entries);
    history->entries = entries;
    history->capacity = capacity;
    history->latest = (history->kept ?: capacity) - 1;
}

/* Left to itself it takes all its room at once, which costs nothing until it is used. */
static size_t next_capacity(const struct history *history)
{
    size_t more = MAX(history->capacity + history->capacity / 4, FEWEST_SPANS);
    return history->spare ? MIN(more, HISTORY_SIZE) : HISTORY_SIZE;
}

/* False if the history is full and the span is older than all of it, so that it gives way itself.
 */
static bool make_room(struct history *history, const struct span *span)
{
    if (history->kept < history->capacity)
        return true;
    uint64_t oldest = history->kept ? oldest_end(history) : UINT64_MAX;
    bool needed = oldest >= history->needed_from || history->capacity < history->spare;
    if (needed && history->capacity < HISTORY_SIZE) {
        grow(history, next_capacity(history));
        return true;
    }
    history->forgotten = MAX(history->forgotten, MIN(oldest, span->end));
    return span->end >= oldest;
}

struct entry *history_add(struct history *history, const struct span *span)
{
    if (!make_room(history, span))
        return NULL;
    /* Entries that end later leave their chains and move up by one. As a rule there are none. */
    uint64_t place = ++history->count;
    history->latest = history->latest + 1 < history->capacity ? history->latest + 1 : 0;
    history->kept += history->kept < history->capacity;
    for (; ends_after(history, place - 1, span->end); place--) {
        const struct entry *later = entry_at(history, place - 1);
        *chain_of(history, later) = later->previous;
        *entry_at(history, place) = *later;
        history->visited++;
    }
    struct entry *added = entry_at(history, place);
    added->span = *span;
    added->charged_to = 0;
    added->round_trip = (struct round_trip_estimate){0};
    added->lag = (struct lag){0};
    for (; place <= history->count; place++) {
        struct entry *entry = entry_at(history, place);
        entry->previous = *chain_of(history, entry);
        *chain_of(history, entry) = place;
    }
    return added;
}

void history_confine(struct history *history, uint64_t time, size_t spare)
{
    history->spare = spare;
    history->needed_from = time;
    if (history->capacity <= spare + spare / 4)
        return;
    size_t needed = history->count - search_all(history, 0, time).next;
    if (history->capacity >= 3 * needed)
        shrink(history, MAX(needed + needed / 2, spare));
}

void history_free(struct history *history)
{
    free(history->entries);
}

struct search search_all(struct history *history, uint64_t from, uint64_t to)
{
    /* Most searches end near the present, so gallop back from there before halving. */
    uint64_t low = history->count, high = history->count;
    for (uint64_t step = 1; ends_after(history, low, to); step *= 2) {
        high = low - 1;
        low -= MIN(step, low);
    }
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (ends_after(history, middle, to))
            high = middle - 1;
        else
            low = middle;
    }
    return (struct search){.history = history, .next = low, .from = from, .to = to};
}

struct search search_thread(struct history *history, uint32_t thread, uint64_t from, uint64_t to)
{
    return (struct search){history, history->chains[thread % HISTORY_CHAINS], from, to, thread,
                           true};
}

struct entry *search_next(struct search *search)
{
    while (ends_after(search->history, search->next, search->from)) {
        struct entry *entry = entry_at(search->history, search->next);
        search->history->visited++;
        search->next = search->by_thread ? entry->previous : search->next - 1;
        if (entry->span.end <= search->to &&
            (!search->by_thread || entry->span.thread == search->thread))
            return entry;
    }
    return NULL;
}
