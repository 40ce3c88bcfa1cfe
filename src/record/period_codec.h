/*
 * The chunks that only a segment has. Each starts with its times and its timeline as plain numbers,
 * so that a reader can place it without parsing the JSON that follows. These keep no state. Private
 * to this folder.
 */
#pragma once

#include "model/ledger.h"
#include "model/run.h"
#include "model/timeline.h"
#include "record/column.h"

#define PERIOD_MARK 'P' /* their first byte */
#define SUMMARY_MARK 'S'

/* A summary's chunk ends in a skippable zstd frame, which holds the length of that whole chunk. */
struct summary_trailer {
    uint32_t magic, size, chunk_length; /* little-endian */
};

struct period_head {
    struct range range; /* since the run began */
    uint64_t started;   /* this and the next are a summary's: the run's, in ns since 1970 */
    bool continues;
    struct column_cursor timeline;
    const char *json;
    size_t json_size;
};

/* All but the JSON. With `run`, of a summary. The caller frees the items. */
column_bytes period_pack(const struct period *period, const struct run *run);

/* Both are false if the chunk is not as it should be. The head points into the chunk. */
bool period_unpack_head(const char *chunk, size_t size, struct period_head *head);
bool period_unpack_timeline(const struct period_head *head, int64_t shift, struct timeline *sum);

/* The most that its timeline can take, once it is unpacked. */
uint64_t period_timeline_memory(const struct period_head *head);
