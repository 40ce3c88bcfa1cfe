/*
 * Opens a recording and reads its chunks, taking nothing in it on trust. These keep no state.
 * Private to this folder.
 */
#pragma once

#include "base/error.h"
#include "record/allowance.h"

#define RUN_MARK "{\"run\":"
#define NEXT_MARK "{\"next\":"

enum outcome { CHUNK_READ, CHUNK_NEXT_RUN, CHUNK_NONE, CHUNK_CUT, CHUNK_DAMAGED };

/* Leaves the file at its first chunk. The caller closes it, also after a failure. */
int open_recording(FILE **file, const char *path, struct error *error);

struct allowance allowance_for(FILE *file);
int check_allowance(const struct allowance *allowance, const char *path, struct error *error);

/* The caller frees `text`, whatever the outcome. A chunk beyond the allowance counts as damaged. */
enum outcome read_chunk(FILE *file, struct allowance *allowance, char **text, size_t *text_size);

bool has_mark(const char *text, size_t size, const char *mark);
