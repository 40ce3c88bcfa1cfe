#include "base/recent.h"

#include "base/random.h"
#include "base/util.h"

#define RECORDS_IN_A_CHAIN 2 /* on average, if all keys differ */

struct slot {
    uint64_t key, previous;
    uint64_t record[];
};

static size_t slot_size(const struct recent *recent)
{
    return sizeof(struct slot) + roundup(recent->size, sizeof(uint64_t));
}

static struct slot *slot_at(const struct recent *recent, uint64_t number)
{
    if (!number || number > recent->count || recent->count - number >= recent->capacity)
        return NULL;
    return (struct slot *)(recent->slots + number % recent->capacity * slot_size(recent));
}

static uint64_t *chain_of(const struct recent *recent, uint64_t key)
{
    return &recent->chains[random_mix(key) % howmany(recent->capacity, RECORDS_IN_A_CHAIN)];
}

void *recent_add(struct recent *recent, uint64_t key)
{
    if (!recent->slots) {
        recent->slots = must(calloc(recent->capacity, slot_size(recent)));
        recent->chains =
            must(calloc(howmany(recent->capacity, RECORDS_IN_A_CHAIN), sizeof(uint64_t)));
    }
    uint64_t *chain = chain_of(recent, key);
    struct slot *slot = must(slot_at(recent, ++recent->count));
    slot->key = key;
    slot->previous = *chain;
    *chain = recent->count;
    return memset(slot->record, 0, recent->size);
}

void *recent_at(const struct recent *recent, uint64_t number)
{
    struct slot *slot = slot_at(recent, number);
    return slot ? slot->record : NULL;
}

void *recent_next_to_go(const struct recent *recent)
{
    return recent->count < recent->capacity
               ? NULL
               : recent_at(recent, recent->count + 1 - recent->capacity);
}

static void *search(const struct recent *recent, uint64_t number, uint64_t key)
{
    for (struct slot *slot; (slot = slot_at(recent, number)); number = slot->previous)
        if (slot->key == key)
            return slot->record;
    return NULL;
}

void *recent_latest(const struct recent *recent, uint64_t key)
{
    return recent->count ? search(recent, *chain_of(recent, key), key) : NULL;
}

void *recent_earlier(const struct recent *recent, const void *record)
{
    const struct slot *slot = (const struct slot *)record - 1;
    return search(recent, slot->previous, slot->key);
}

void recent_free(struct recent *recent)
{
    free(recent->slots);
    free(recent->chains);
    *recent = (struct recent){recent->size, recent->capacity};
}
