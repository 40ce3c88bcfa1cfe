/* What a recorded workload found already there, as far as its calls show. Private to this folder.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

struct relic {
    char *name;
    uint64_t size;   /* of a folder: the bytes of its listing */
    uint32_t parent; /* the first relic is the top folder */
    uint16_t mode;
    bool is_folder : 1;
    bool is_link : 1;  /* its name is a symbolic link's */
    bool reached : 1;  /* something lies behind that name */
    bool has_data : 1; /* it was read or written */
    bool removed : 1;
    bool not_empty : 1;
};

struct relic_xattr {
    uint32_t relic, size;
    char *name;
};

struct relics {
    VECTOR(struct relic) list; /* each after its parent */
    VECTOR(struct relic_xattr) xattrs;
};

/* The bytes that a name takes in a listing. */
static inline uint64_t listed_size(size_t name_length)
{
    return roundup(20 + name_length, 8);
}

/* Once all are known. Leaves as each folder's size the number of entries that no call named. */
void relics_settle(struct relics *relics);
double relics_space(const struct relics *relics);

struct building {
    int folder;
    const atomic_bool *cancelled;
    _Atomic uint64_t *steps, *done; /* the second counts relics */
};

int relics_build(const struct relics *relics, const struct building *building, struct error *error);
void relics_free(struct relics *relics);
