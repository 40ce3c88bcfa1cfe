/*
 * Small things that every file needs: limits, scope clean-up and allocation. Nothing here has a
 * lock: a vector belongs to one thread at a time.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_fd)
#define AUTO_FCLOSE CLEANUP(close_file)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Hands a descriptor over, so that its scope no longer closes it. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* A system call's result, with failure as a negative errno. */
static inline long or_errno(long result)
{
    return result < 0 ? -errno : result;
}

/* 0 when `whole` is. */
static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static inline bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#define SET_TEXT(array, text) snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)

/* These end the process when memory runs out. The layer, which must not, does not use them. */
void *must(void *allocation) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
#define NEW(type) ((type *)must(calloc(1, sizeof(type))))
#define COPY_TEXT(text) ((char *)must(strdup(text)))

/* A growing array. Zeroed, it is empty; free(items) ends it. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

void *vector_reserve(void *items, size_t *capacity, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* Adds a zeroed item and gives its address, which holds until the next push. */
#define PUSH(vector)                                                                               \
    ((vector).items = vector_reserve((vector).items, &(vector).capacity, (vector).count + 1,       \
                                     sizeof((vector).items[0])),                                   \
     (__typeof__((vector).items))memset(&(vector).items[(vector).count++], 0,                      \
                                        sizeof((vector).items[0])))

/* Quicker than to assign to PUSH(), where that matters. `item` must not be in the vector. */
#define APPEND(vector, item)                                                                       \
    do {                                                                                           \
        if ((vector).count == (vector).capacity)                                                   \
            (vector).items = vector_reserve((vector).items, &(vector).capacity,                    \
                                            (vector).count + 1, sizeof((vector).items[0]));        \
        (vector).items[(vector).count] = (item);                                                   \
        (vector).count++;                                                                          \
    } while (0)

#define FOR_EACH(item, vector)                                                                     \
    for (__typeof__((vector).items[0]) *(item) = (vector).items;                                   \
         (item) && (item) < (vector).items + (vector).count; (item)++)

#define SORT(vector, compare)                                                                      \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof((vector).items[0]), compare)    \
                    : (void)0)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef VECTOR(char *) text_list;

void texts_free(text_list *list); /* and each text */
