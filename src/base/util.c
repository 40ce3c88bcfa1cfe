#include "base/util.h"

#include <stdarg.h>

void *must(void *allocation)
{
    if (!allocation) {
        fputs("fsprism: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

char *format(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

void *vector_reserve(void *items, size_t *capacity, size_t count, size_t size)
{
    if (items && count <= *capacity)
        return items;
    *capacity = MAX(MAX(count, 4), 2 * *capacity);
    return must(reallocarray(items, *capacity, size));
}

void texts_free(text_list *list)
{
    FOR_EACH (text, *list)
        free(*text);
    free(list->items);
    *list = (text_list){0};
}
