#include "base/map.h"

#include "base/random.h"
#include "base/util.h"

#include <sys/auxv.h>

/* Salted anew in each process, so that no input can be made to crowd one place. */
static size_t home_of(const struct map *map, uint64_t key)
{
    static _Thread_local uint64_t salt;
    if (!salt)
        memcpy(&salt, (const void *)getauxval(AT_RANDOM), sizeof(salt)); // NOLINT(*-int-to-ptr)
    return random_mix(key ^ salt) & (map->capacity - 1);
}

static size_t place_of(const struct map *map, uint64_t key)
{
    size_t place = home_of(map, key);
    while (map->values[place] && map->keys[place] != key)
        place = (place + 1) & (map->capacity - 1);
    return place;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map->values[place_of(map, key)] : 0;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(2 * old.capacity, 64);
    map->keys = must(calloc(map->capacity, sizeof(*map->keys)));
    map->values = must(calloc(map->capacity, sizeof(*map->values)));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.values[i]) {
            size_t place = place_of(map, old.keys[i]);
            map->keys[place] = old.keys[i];
            map->values[place] = old.values[i];
        }
    map_free(&old);
}

/* Later entries move back into the gap, if their search would otherwise end at it. */
static void close_gap(struct map *map, size_t gap)
{
    size_t mask = map->capacity - 1;
    for (size_t at = (gap + 1) & mask; map->values[at]; at = (at + 1) & mask)
        if (((at - home_of(map, map->keys[at])) & mask) >= ((at - gap) & mask)) {
            map->keys[gap] = map->keys[at];
            map->values[gap] = map->values[at];
            gap = at;
        }
    map->values[gap] = 0;
    map->count--;
}

void map_set(struct map *map, uint64_t key, uint32_t value)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    size_t place = place_of(map, key);
    if (value) {
        map->count += !map->values[place];
        map->keys[place] = key;
        map->values[place] = value;
    } else if (map->values[place]) {
        close_gap(map, place);
    }
}

void map_free(struct map *map)
{
    free(map->keys);
    free(map->values);
    *map = (struct map){0};
}

uint64_t map_key(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t key = random_mix(random_mix(seed + 1) + size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - at >= sizeof(word))
            memcpy(&word, (const char *)bytes + at, sizeof(word));
        else /* memcpy() would be a call, and the word could not be read until it had landed */
            for (size_t i = size; i-- > at;)
                word = word << 8 | ((const uint8_t *)bytes)[i];
        key = random_mix(key ^ word) + at;
    }
    return key;
}
