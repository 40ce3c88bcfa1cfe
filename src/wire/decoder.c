#include "wire/decoder.h"

#include "base/random.h"
#include "base/util.h"

static size_t slot_of(uint64_t key)
{
    return random_mix(key) % ((size_t)MEMO_PAGES * MEMO_PAGE_SLOTS);
}

void memo_put(struct memo *memo, uint64_t key, uint64_t value)
{
    size_t slot = slot_of(key);
    struct memo_slot **page = &memo->pages[slot / MEMO_PAGE_SLOTS];
    if (!*page)
        *page = must(calloc(MEMO_PAGE_SLOTS, sizeof(**page)));
    (*page)[slot % MEMO_PAGE_SLOTS] = (struct memo_slot){key, value};
}

uint64_t memo_get(const struct memo *memo, uint64_t key)
{
    size_t slot = slot_of(key);
    const struct memo_slot *page = memo->pages[slot / MEMO_PAGE_SLOTS];
    return page && page[slot % MEMO_PAGE_SLOTS].key == key ? page[slot % MEMO_PAGE_SLOTS].value : 0;
}

void memo_free(struct memo *memo)
{
    for (size_t i = 0; i < MEMO_PAGES; i++)
        free(memo->pages[i]);
    *memo = (struct memo){0};
}

const char *request_name(const struct request_name *table, uint32_t code)
{
    while (table->code && table->code != code)
        table++;
    return table->name;
}
