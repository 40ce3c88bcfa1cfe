/*
 * Plays a recording in a harness: the engine of `replay`. It owns the harness and the replay, and
 * is for the main thread. Threads that are stuck in the filesystem may outlive the command, so it
 * must not be on a stack.
 */
#pragma once

#include "load/harness.h"
#include "replay/replay.h"
#include "review/review.h"

struct playback_config {
    double pace; /* or 0 for as fast as possible */
    uint64_t copies;
    struct window_wish window; /* of the recording */
};

struct playback {
    struct review review; /* which has the operations */
    const struct playback_config *config;
    struct harness harness;
    struct replay *replay;
    struct replayed *outcome; /* until the run takes it over */
    struct replay_needs needs;
};

/* These follow in this order. After the first, the caller opens `harness`. */
int playback_read(struct playback *playback, const struct playback_config *config, const char *path,
                  struct error *error);
int playback_check(const struct playback *playback, struct error *error); /* space and limits */
int playback_prepare(struct playback *playback, struct error *error); /* makes the work folder */
int playback_measure(struct playback *playback, struct error *error); /* as harness_measure() */
void playback_close(struct playback *playback);
