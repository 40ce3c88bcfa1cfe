/*
 * Numbers by number, in a sixth of the memory that uthash would take. Zeroed, a map is empty. It
 * has no lock, and belongs to one thread at a time. map_set() aborts when memory runs out;
 * map_key() is pure, so the layer may use it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map {
    uint64_t *keys;
    uint32_t *values; /* 0 marks a free place */
    size_t count, capacity;
};

uint32_t map_get(const struct map *map, uint64_t key);       /* 0 if it is not there */
void map_set(struct map *map, uint64_t key, uint32_t value); /* 0 removes it */
void map_free(struct map *map);

/* A vector (base/util.h) whose rows are also found by key. Zeroed, it is empty. */
#define TABLE(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
        struct map numbers;                                                                        \
    }

/* Finds a row, or adds a zeroed one. Its address holds until the next is added. */
#define TABLE_ROW(table, key)                                                                      \
    ({                                                                                             \
        uint64_t row_key = (key);                                                                  \
        uint32_t row_number = map_get(&(table).numbers, row_key);                                  \
        if (!row_number)                                                                           \
            map_set(&(table).numbers, row_key, (uint32_t)(table).count + 1);                       \
        row_number ? &(table).items[row_number - 1] : PUSH(table);                                 \
    })

#define TABLE_FREE(table) (free((table).items), map_free(&(table).numbers))

/* A key for some bytes. Two are alike only by a chance too small to matter. */
uint64_t map_key(uint64_t seed, const void *bytes, size_t size);
