/*
 * Plays a recording's operations in a folder. Of the recording it keeps a byte for each operation,
 * and a few for each thread.
 *
 * replay_prepare() reads the recording once, on the caller's thread, to learn what it needs.
 * replay_begin() starts the coordinator, a thread that builds the initial files, reads the
 * recording again, and deals each call to a player. There is one player for each lane (lanes.h) in
 * each copy, and turns keep them in order (turns.h).
 *
 * One thread of the caller's owns the replay, and calls all of these. The source and `outcome` stay
 * the caller's, but are the replay's to use until replay_end().
 */
#pragma once

#include "model/operation.h"
#include "model/progress.h"
#include "replay/options.h"

struct replay;

/* What one copy takes. */
struct replay_needs {
    uint64_t operations, length;  /* the second as recorded */
    uint64_t threads, open_files; /* at one time */
    uint64_t initial_files;       /* files and folders that are made beforehand */
    double space;
};

/* The most that it has open at once. */
uint64_t replay_descriptors(const struct replay_needs *needs, uint64_t copies);

/*
 * Reads the recording once. `outcome->original` is its run, whose profile is made anew. The size
 * of its file limits how much it may describe. Call replay_free() even if it fails.
 */
int replay_prepare(struct replay **out, struct operation_source source, uint64_t recording_size,
                   struct replayed *outcome, struct replay_needs *needs, struct error *error);

/* Starts it. After a success, call replay_end() before replay_free(). */
int replay_begin(struct replay *replay, const struct replay_options *options, struct error *error);

/* Readable once it has finished. */
int replay_done_fd(const struct replay *replay);
struct progress replay_progress(const struct replay *replay);
void replay_cancel(struct replay *replay);

/* Only once it is done. It was playing from `start` to `end`, and `outcome` is now complete. */
int replay_end(struct replay *replay, uint64_t *start, uint64_t *end, struct error *error);
void replay_free(struct replay *replay);
