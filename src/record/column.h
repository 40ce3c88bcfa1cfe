/*
 * Columns of numbers and texts, which the chunks of events and of captures are made of. Like values
 * stand together in a column, where they compress best. An agent's stream is made of the same.
 */
#pragma once

#include "base/map.h"
#include "base/util.h"

#define LONGEST_TEXT 16384

typedef VECTOR(uint8_t) column_bytes;

void column_put_bytes(column_bytes *column, const void *bytes, size_t size);

/* As an unsigned LEB128. A capture has a dozen numbers for each event, so these are inline. */
static inline void column_put_number(column_bytes *column, uint64_t value)
{
    if (column->count + 10 > column->capacity)
        column->items = vector_reserve(column->items, &column->capacity, column->count + 10, 1);
    uint8_t *start = column->items + column->count, *at = start;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    column->count += (size_t)(at - start);
}

/* Zigzag-coded. */
static inline void column_put_change(column_bytes *column, uint64_t from, uint64_t to)
{
    uint64_t change = to - from;
    column_put_number(column, change << 1 ^ -(change >> 63));
}

/* Adds `column` to `chunk`, with its length first. */
void column_put_column(column_bytes *chunk, const column_bytes *column);

/* The number of a text, from 1, or 0 for NULL. One that `known` lacks is added to `column`. */
uint64_t column_put_text(column_bytes *column, struct map *known, const char *text);

/* A place in a column. Reading beyond its end gives zeros, and sets `*unsound`. */
struct column_cursor {
    const uint8_t *at, *end;
};

static inline uint64_t column_get_number(struct column_cursor *cursor, bool *unsound)
{
    if (cursor->at < cursor->end && *cursor->at < 0x80)
        return *cursor->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        value |= (uint64_t)(*cursor->at & 0x7f) << shift;
        if (*cursor->at++ < 0x80)
            return value;
    }
    *unsound = true;
    return 0;
}

static inline uint64_t column_get_changed(struct column_cursor *cursor, uint64_t from,
                                          bool *unsound)
{
    uint64_t change = column_get_number(cursor, unsound);
    return from + (change >> 1 ^ -(change & 1));
}

struct column_cursor column_get_column(struct column_cursor *chunk, bool *unsound);

/* Adds all the texts of a column to `texts`, as valid UTF-8. More than `most` are unsound. */
void column_get_texts(struct column_cursor column, text_list *texts, size_t most, bool *unsound);
