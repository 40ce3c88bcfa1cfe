/*
 * What the reading of one recording may cost. A few compressed bytes can stand for millions of
 * values, so each step asks before it allocates or computes. The limits grow with the file's size:
 * measured times do not compress, so a real recording is large when it holds much.
 * man/fsprism-recording.5.scd states them. Private to this folder.
 */
#pragma once

#include "base/map.h"
#include "model/run.h"

#include <jansson.h>

#define REPORTED_ROW                                                                               \
    UINT64_C(2048) /* what a report builds for a phase, an operation or a server                   \
                    */

/* All but `file_size` start as zeros. */
struct allowance {
    uint64_t file_size, bytes_read;
    uint64_t memory;     /* held now. Whoever frees something lowers it. */
    uint64_t work;       /* done so far, as the bytes of memory that take as long to build */
    uint64_t operations; /* of events, with long paths counting for more */
    struct map request_types;
    char exceeded[96]; /* the limit that was passed, in words; or empty */
};

void allowance_free(struct allowance *allowance);

/* Each is false once any limit has been passed. */
bool allow(struct allowance *allowance, uint64_t memory, uint64_t work);
bool allow_operations(struct allowance *allowance, uint64_t count);
bool allow_request_type(struct allowance *allowance, const char *type, enum role role);
bool allow_merge(struct allowance *allowance, const struct profile *sum,
                 const struct profile *more);
bool allow_report(struct allowance *allowance, const struct run *run);

/* NULL if it is no JSON, or too much. The caller lowers `memory` again when it frees the result. */
json_t *parse_allowed(const char *text, size_t size, struct allowance *allowance);

/* The memory that these take, with a margin for what a report makes of them. */
uint64_t op_stats_memory(const struct op_stats *owner);
uint64_t server_stats_memory(const struct server_stats *owner);
uint64_t group_memory(const struct group *owner);
uint64_t symptom_memory(const struct symptom *symptom);
uint64_t profile_memory(const struct profile *owner);
