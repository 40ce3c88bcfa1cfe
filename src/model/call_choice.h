/* Which of a recording's calls are wanted. Zeroed, all are. It borrows its path. */
#pragma once

#include "base/path.h"
#include "shared/op.h"

#include <stdint.h>

struct call_choice {
    uint64_t ops; /* a bit for each */
    uint64_t min_latency;
    const char *path; /* absolute and tidy; or NULL */
};

static inline bool chooses_some(const struct call_choice *choice)
{
    return choice->ops || choice->min_latency || choice->path;
}

static inline bool chooses_op(const struct call_choice *choice, enum op op)
{
    return !choice->ops || choice->ops >> op & 1;
}

static inline bool chooses_call(const struct call_choice *choice, enum op op, const char *path,
                                uint64_t length)
{
    return chooses_op(choice, op) && length >= choice->min_latency &&
           (!choice->path || (path && path_beneath(path, choice->path)));
}
