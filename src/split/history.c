#include "split/history.h"

#include "base/util.h"

#include <assert.h>

static bool is_kept(const struct history *history, uint64_t number)
{
    return number && history->count - number < history->kept;
}

static struct entry *entry_at(const struct history *history, uint64_t number)
{
    size_t back = history->count - number, latest = history->latest;
    size_t place = back <= latest ? latest - back : latest + history->capacity - back;
    return (struct entry *)(history->entries + place * history->entry_size);
}

static bool ends_after(const struct history *history, uint64_t number, uint64_t time)
{
    return is_kept(history, number) && entry_at(history, number)->span.end > time;
}

/* False if the span is not on that chain. Each chain has only the spans that a rule looks for. */
static bool find_key(const struct span *span, enum chain chain, struct key *key)
{
    if (span->kind == SPAN_FUSE && chain != CHAIN_THREAD) {
        *key = chain == CHAIN_FILE ? key_of_file(span->fuse.node, false)
                                   : key_of_handler(span->fuse.handler);
        return chain != CHAIN_FILE || span->fuse.background;
    }
    *key = key_of_thread(span->thread);
    if (span->kind != SPAN_REQUEST)
        return chain == CHAIN_THREAD;
    bool foreground = span->request.kind == REQUEST_FOREGROUND;
    if (chain == CHAIN_THREAD)
        return span->thread;
    if (foreground && span->thread && chain != CHAIN_ANSWERER)
        return false;
    *key = chain == CHAIN_FILE ? key_of_file(span->request.inode, foreground)
                               : key_of_answers(&span->request);
    return chain == CHAIN_FILE || (chain == CHAIN_ANSWERER && span->request.answered);
}

static uint64_t *head_of(const struct history *history, struct key key)
{
    uint64_t hash = key.value * UINT64_C(0x9e3779b97f4a7c15); /* Fibonacci hashing */
    return &history->heads[key.chain][hash >> (64 - history->head_bits)];
}

static uint64_t before_on_chain(const struct entry *entry, uint64_t number, enum chain chain)
{
    return entry->back[chain] ? number - entry->back[chain] : 0;
}

static void link_entry(struct history *history, uint64_t number)
{
    struct entry *entry = entry_at(history, number);
    struct key key;
    for (enum chain chain = 0; chain < CHAIN_COUNT; chain++) {
        if (!find_key(&entry->span, chain, &key))
            continue;
        if (!history->heads[chain])
            history->heads[chain] = must(calloc((size_t)1 << history->head_bits, sizeof(uint64_t)));
        uint64_t *head = head_of(history, key);
        entry->back[chain] = is_kept(history, *head) ? (uint32_t)(number - *head) : 0;
        *head = number;
    }
}

/* It must be the latest on its chains. */
static void unlink_entry(struct history *history, uint64_t number)
{
    const struct entry *entry = entry_at(history, number);
    struct key key;
    for (enum chain chain = 0; chain < CHAIN_COUNT; chain++)
        if (find_key(&entry->span, chain, &key))
            *head_of(history, key) = before_on_chain(entry, number, chain);
}

static void free_chains(struct history *history)
{
    for (enum chain chain = 0; chain < CHAIN_COUNT; chain++) {
        free(history->heads[chain]);
        history->heads[chain] = NULL;
    }
}

/* The number of chains follows the capacity, so that few keys share one. */
static void fit_chains(struct history *history)
{
    unsigned bits = 63 - (unsigned)__builtin_clzll(MAX(history->capacity / SPANS_A_CHAIN, 2));
    if (bits == history->head_bits)
        return;
    free_chains(history);
    history->head_bits = bits;
    for (size_t left = history->kept; left; left--)
        link_entry(history, history->count - left + 1);
}

static uint64_t oldest_end(const struct history *history)
{
    return entry_at(history, history->count - history->kept + 1)->span.end;
}

/* Most spans are of these two kinds, and need a third of an entry. */
static size_t entry_size_of(enum span_kind kind)
{
    if (kind == SPAN_SLEEP)
        return offsetof(struct entry, span.sleep) + sizeof(struct sleep);
    if (kind == SPAN_FUSE)
        return offsetof(struct entry, span.fuse) + sizeof(struct fuse_request);
    return sizeof(struct entry);
}

/* There is room to spare at the end, so that any entry's span can be copied as a whole. */
static char *reallocate(const struct history *history, char *entries, size_t capacity)
{
    return must(realloc(entries, capacity * history->entry_size + sizeof(struct entry)));
}

/* Of a full ring. A large one gets its new pages with no copy, and only the older part moves. */
static void grow(struct history *history, size_t capacity)
{
    size_t older = history->capacity ? history->capacity - 1 - history->latest : 0;
    size_t size = history->entry_size;
    history->entries = reallocate(history, history->entries, capacity);
    memmove(history->entries + (capacity - older) * size,
            history->entries + (history->capacity - older) * size, older * size);
    history->latest = history->capacity ? history->latest : capacity - 1;
    history->capacity = capacity;
    fit_chains(history);
}

static void shrink(struct history *history, size_t capacity)
{
    char *entries = reallocate(history, NULL, capacity);
    for (; history->kept > capacity; history->kept--)
        history->forgotten = MAX(history->forgotten, oldest_end(history));
    for (size_t i = 0; i < history->kept; i++)
        memcpy(entries + i * history->entry_size,
               entry_at(history, history->count - history->kept + 1 + i), history->entry_size);
    free(history->entries);
    history->entries = entries;
    history->capacity = capacity;
    history->latest = (history->kept ?: capacity) - 1;
    fit_chains(history);
}

/* Left to itself it takes its usual room at once, which costs nothing until it is used. */
static size_t next_capacity(const struct history *history)
{
    size_t more = MAX(history->capacity + history->capacity / 4, FEWEST_SPANS);
    if (history->capacity >= HISTORY_SIZE)
        return MIN(more, LARGEST_HISTORY);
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
    bool too_short = elapsed(oldest, span->end) < history->reach;
    if (needed && history->capacity < (too_short ? LARGEST_HISTORY : HISTORY_SIZE)) {
        grow(history, next_capacity(history));
        return true;
    }
    history->forgotten = MAX(history->forgotten, MIN(oldest, span->end));
    return span->end >= oldest;
}

struct entry *history_add(struct history *history, const struct span *span)
{
    history->entry_size = history->entry_size ?: entry_size_of(span->kind);
    assert(history->entry_size == entry_size_of(span->kind));
    if (!make_room(history, span))
        return NULL;
    /* Entries that end later leave their chains and move up by one. As a rule there are none. */
    uint64_t place = ++history->count;
    history->latest = history->latest + 1 < history->capacity ? history->latest + 1 : 0;
    history->kept += history->kept < history->capacity;
    for (; ends_after(history, place - 1, span->end); place--) {
        unlink_entry(history, place - 1);
        memcpy(entry_at(history, place), entry_at(history, place - 1), history->entry_size);
        history->visited++;
    }
    struct entry *added = entry_at(history, place);
    if (history->entry_size < sizeof(*added))
        memcpy(&added->span, span, history->entry_size - offsetof(struct entry, span));
    else
        *added = (struct entry){.span = *span};
    for (; place <= history->count; place++)
        link_entry(history, place);
    return added;
}

void history_confine(struct history *history, uint64_t time, size_t spare)
{
    history->spare = spare;
    history->needed_from = time;
    if (history->capacity <= spare + spare / 4)
        return;
    size_t needed = history->count - search_all(history, 0, time).next[0];
    if (history->capacity >= 3 * needed)
        shrink(history, MAX(needed + needed / 2, spare));
}

void history_free(struct history *history)
{
    free(history->entries);
    free_chains(history);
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
    return (struct search){history, from, to, .next = {low}};
}

static uint64_t latest_with(const struct history *history, struct key key)
{
    return history->heads[key.chain] ? *head_of(history, key) : 0;
}

void search_add_key(struct search *search, struct key key)
{
    assert(search->key_count < MOST_KEYS);
    search->next[search->key_count] = latest_with(search->history, key);
    search->keys[search->key_count++] = key;
}

struct search search_key(struct history *history, struct key key, uint64_t from, uint64_t to)
{
    struct search
        search; /* to zero the room for more keys would double the cost of most searches */
    search.history = history;
    search.from = from;
    search.to = to;
    search.key_count = 1;
    search.passed = 0;
    search.next[0] = latest_with(history, key);
    search.keys[0] = key;
    return search;
}

static bool has_key(const struct entry *entry, struct key sought)
{
    struct key key;
    return find_key(&entry->span, sought.chain, &key) && key.value == sought.value;
}

/*
 * A chain may have many entries that are too late for the search, as that of a folder which all
 * calls use does. Then it is quicker to go by time to the first with the key. But that may be far
 * too, so each try goes only as far as the chain has been followed in vain.
 */
static void pass_late_entry(struct search *search, struct key key, uint64_t *next)
{
    struct history *history = search->history;
    if (++search->passed < FEWEST_SPANS_PASSED || !powerof2(search->passed))
        return;
    uint64_t number = search_all(history, search->from, search->to).next[0];
    for (uint32_t left = SCANNED_FOR_EACH_PASSED * search->passed; left; left--, number--) {
        history->visited++;
        bool found = ends_after(history, number, search->from);
        if (!found || has_key(entry_at(history, number), key)) {
            *next = found ? number : 0;
            return;
        }
    }
}

/* Moves on each chain that has come to this entry, and tells whether that is wanted. */
static bool pass_entry(struct search *search, const struct entry *entry, uint64_t number)
{
    bool late = entry->span.end > search->to, wanted = false;
    for (size_t i = 0; i < search->key_count; i++) {
        struct key key = search->keys[i];
        if (search->next[i] != number)
            continue;
        bool own = has_key(entry, key);
        search->next[i] = before_on_chain(entry, number, key.chain);
        if (own && late)
            pass_late_entry(search, key, &search->next[i]);
        wanted |= own && !late;
    }
    return wanted;
}

struct entry *search_next(struct search *search)
{
    for (;;) {
        uint64_t number = search->next[0];
        for (size_t i = 1; i < search->key_count; i++)
            number = MAX(number, search->next[i]);
        if (!ends_after(search->history, number, search->from))
            return NULL;
        struct entry *entry = entry_at(search->history, number);
        search->history->visited++;
        if (search->key_count) {
            if (pass_entry(search, entry, number))
                return entry;
        } else if (entry->span.end > search->to) {
            *search = search_all(search->history, search->from, search->to);
        } else {
            search->next[0]--;
            return entry;
        }
    }
}
