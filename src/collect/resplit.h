/*
 * Divides a capture's calls again, by feeding its observations to a pipeline as the collector did.
 * It needs no privileges, and runs on the caller's thread.
 */
#pragma once

#include "base/error.h"
#include "model/call_choice.h"
#include "model/operation.h"
#include "model/study.h"
#include "record/archive.h"

/*
 * `runs` were read from the recording at `path`. Each gets a new profile, in which the slowest
 * calls have their stretches if `explains` is set.
 */
int resplit_study(const char *path, study *runs, bool explains, struct error *error);

struct resplit_options {
    bool explains;
    struct range window; /* on the capture's axis */
    struct call_choice choice;
    struct archive *archive; /* gets every second, also outside the window; or NULL */
};

/* For a capture of one measurement. The caller frees the sum's profile. */
int resplit_window(const char *path, const struct resplit_options *options, struct window_sum *sum,
                   struct error *error);

/* These always fail: the recording is no capture, or has less than it says. */
int refuse_resplit(const char *path, struct error *error);
int refuse_missing_evidence(const char *path, struct error *error);

/* Every call of the capture, newly divided. `path` must outlive the source. */
struct operation_source resplit_operations(const char *path);
