#include "split/history.h"

#include "base/util.h"

static bool is_kept(const struct history *history, uint64_t number)
{
    return number && history->count - number < HISTORY_SIZE;
}

static struct entry *entry_at(const struct history *history, uint64_t number)
{
    return &history->entries[number % HISTORY_SIZE];
}

static bool ends_after(const struct history *history, uint64_t number, uint64_t time)
{
    return is_kept(history, number) && entry_at(history, number)->span.end > time;
}

static uint64_t *chain_of(struct history *history, const struct entry *entry)
{
    return &history->chains[entry->span.thread % HISTORY_CHAINS];
}

/* False if the history is full and the span is older than all of it, so that it gives way itself.
 */
static bool make_room(struct history *history, const struct span *span)
{
    if (!history->entries)
        history->entries = must(calloc(HISTORY_SIZE, sizeof(struct entry)));
    if (history->count < HISTORY_SIZE)
        return true;
    uint64_t oldest = entry_at(history, history->count + 1)->span.end;
    history->forgotten = MAX(history->forgotten, MIN(oldest, span->end));
    return span->end >= oldest;
}

struct entry *history_add(struct history *history, const struct span *span)
{
    if (!make_room(history, span))
        return NULL;
    /* Entries that end later leave their chains and move up by one. As a rule there are none. */
    uint64_t place = ++history->count;
    for (; ends_after(history, place - 1, span->end); place--) {
        const struct entry *later = entry_at(history, place - 1);
        *chain_of(history, later) = later->previous;
        *entry_at(history, place) = *later;
        history->visited++;
    }
    struct entry *added = entry_at(history, place);
    added->span = *span;
    added->charged_to = 0;
    added->lag = (struct lag){0};
    for (; place <= history->count; place++) {
        struct entry *entry = entry_at(history, place);
        entry->previous = *chain_of(history, entry);
        *chain_of(history, entry) = place;
    }
    return added;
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
