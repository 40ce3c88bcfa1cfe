/* How much of the past a folder keeps. This is plain arithmetic, for any thread. */
#pragma once

#include "base/error.h"

/* Either may be 0, for no such limit. */
struct retention {
    uint64_t time, size;
};

static inline bool retains(struct retention limit)
{
    return limit.time || limit.size;
}

/* Sets one of the two from a text such as 24h or 500M. */
int retention_parse(const char *text, struct retention *limit, struct error *error);

/* A segment ends when it is this long, or when this many bytes have gone to the folder since. */
uint64_t retention_segment_time(struct retention limit);
uint64_t retention_segment_size(struct retention limit);

/* The most that the evidence of stalls may take of the disk. */
uint64_t retention_evidence_size(struct retention limit);
