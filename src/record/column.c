#include "record/column.h"

#include "base/text.h"

void column_put_bytes(column_bytes *column, const void *bytes, size_t size)
{
    if (!size)
        return;
    column->items = vector_reserve(column->items, &column->capacity, column->count + size, 1);
    memcpy(column->items + column->count, bytes, size);
    column->count += size;
}

void column_put_column(column_bytes *chunk, const column_bytes *column)
{
    column_put_number(chunk, column->count);
    column_put_bytes(chunk, column->items, column->count);
}

uint64_t column_put_text(column_bytes *column, struct map *known, const char *text)
{
    if (!text)
        return 0;
    size_t length = strnlen(text, LONGEST_TEXT);
    uint64_t key = map_key(0, text, length);
    uint32_t number = map_get(known, key);
    if (number)
        return number;
    column_put_bytes(column, text, length);
    column_put_bytes(column, "", 1);
    map_set(known, key, number = (uint32_t)known->count + 1);
    return number;
}

struct column_cursor column_get_column(struct column_cursor *chunk, bool *unsound)
{
    uint64_t size = column_get_number(chunk, unsound);
    *unsound |= size > (uint64_t)(chunk->end - chunk->at);
    const uint8_t *start = chunk->at;
    chunk->at += *unsound ? 0 : size;
    return (struct column_cursor){start, chunk->at};
}

void column_get_texts(struct column_cursor column, text_list *texts, size_t most, bool *unsound)
{
    while (column.at < column.end && !*unsound) {
        const uint8_t *end =
            memchr(column.at, '\0', MIN((size_t)(column.end - column.at), LONGEST_TEXT + 1));
        *unsound = !end || texts->count == most;
        if (end)
            *PUSH(*texts) = text_as_utf8((const char *)column.at);
        column.at = end ? end + 1 : column.end;
    }
}
