/*
 * Recordings: append-only files of checksummed chunks. man/fsprism-recording.5.scd has the format.
 * A recorder belongs to one thread at a time, and copies whatever it is given. Readers run on the
 * caller's thread, and take nothing in a file on trust.
 */
#pragma once

#include "base/error.h"
#include "base/spool.h"
#include "model/observation.h"
#include "model/operation.h"
#include "model/study.h"
#include "record/archive.h"
#include "record/format.h"

struct recorder;

/* Replaces an earlier recording, but no other file. */
int recorder_open(struct recorder **out, const char *path, struct error *error);

/* Takes over an empty file. */
struct recorder *recorder_on(int fd);

struct byte_sink {
    int (*append)(void *context, const void *bytes, size_t size);
    void *context;
};

/* Hands the bytes of a new recording to `sink`, a chunk at a time. */
struct recorder *recorder_to(struct byte_sink sink);

/*
 * From now on, adding never waits for the disk: see base/spool.h. While more than `most_bytes` wait
 * for it, profiles and operations are refused with -ENOBUFS. Not for recorder_write_study().
 */
int recorder_start_spool(struct recorder *recorder, uint64_t most_bytes);
struct spool *recorder_spool(const struct recorder *recorder); /* or NULL */

/* The circumstances may be written any number of times; the last counts. */
int recorder_add_run(struct recorder *recorder, const struct run *run, bool finished);
int recorder_add_profile(struct recorder *recorder, const struct profile *profile);

/*
 * A run that is a `segment` has periods in place of profiles, each beginning where the last ended.
 * The summary is their sum, and must be the file's last chunk. It stands for the finished run too.
 */
int recorder_add_period(struct recorder *recorder, const struct period *period);
int recorder_add_summary(struct recorder *recorder, const struct run *run,
                         const struct period *whole);

/* These are written with the next profile, if not sooner. The second needs a captured run. */
int recorder_add_operation(struct recorder *recorder, const struct operation *operation);
int recorder_add_observation(struct recorder *recorder, struct observation observation);

/* A chunk of observations that were packed earlier, as in record/capture.h. */
int recorder_add_packed(struct recorder *recorder, const char *chunk, size_t size);

/*
 * In place of whatever it held. Unless `samples` is NULL, each run takes the evidence of the
 * recordings in its list there, in their order.
 */
int recorder_write_study(struct recorder *recorder, const study *runs, const text_list *samples,
                         bool finished);

/*
 * The same for a file that is written again and again, with these operations or none. A new file
 * takes its place, so that being killed leaves the earlier one whole. In a folder that allows no
 * new file, only the finished runs are written.
 */
int recorder_replace(struct recorder *recorder, const study *runs,
                     const struct operation_source *operations, bool finished);

/* A recording to which nothing was added leaves the file as it was found. It does not wait for a
 * spool. */
int recorder_close(struct recorder *recorder);

/* A cut or damaged file is read up to its last whole chunk, and `run->incomplete` says so. */
int recording_read_study(const char *path, study *runs, struct error *error); /* adds to `runs` */
int recording_read(const char *path, struct run *run, struct error *error); /* the first of those */

/* The same, and it fills an empty archive with the first run's seconds. */
int recording_read_archive(const char *path, study *runs, struct archive *archive,
                           struct error *error);

/* Only the circumstances with which it began, into an empty run. */
int recording_peek(const char *path, struct run *run, struct error *error);

/* A run as text, for another process. The caller frees it. */
char *run_pack(const struct run *run);
bool run_unpack(const char *text, struct run *run);

/* Its operations, as far as it is sound. `path` must outlive the source. */
struct operation_source recording_operations(const char *path);

/* What a visitor has made of a capture. The reader stops if that is out of proportion to the file.
 */
struct capture_cost {
    uint64_t memory;              /* held now */
    uint64_t work;                /* for this observation, as in record/allowance.h */
    const struct profile *merged; /* the sum that it has just added to, or NULL */
};

/* `run` counts from 0. */
typedef struct capture_cost capture_visitor(void *context, size_t run,
                                            struct observation observation);

/* Its observations, up to the last whole chunk. */
int recording_read_capture(const char *path, capture_visitor *visit, void *context,
                           struct error *error);

/* The chunks that hold them, unread. It ends at the first result of `visit` that is not 0. */
typedef int chunk_visitor(void *context, const char *chunk, size_t size);
int recording_read_capture_chunks(const char *path, chunk_visitor *visit, void *context);
