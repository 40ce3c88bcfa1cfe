/*
 * One mount's recording in a flight recorder's folder. It gathers seconds into periods, within a
 * budget of bytes, and periods into segments. The evidence around a stall goes to files of its own.
 * It belongs to the collector's thread, and never waits for the disk.
 */
#pragma once

#include "collect/flight_recorder.h"

struct segmenter;

struct segmenter *segmenter_new(struct flight_recorder *folder);

/* These four are as in collect/live_recording.h. Files begin and end in the first. */
void segmenter_update(struct segmenter *segmenter, const struct run *run, bool changed,
                      bool finished);
void segmenter_add_second(struct segmenter *segmenter, const struct profile *second);
void segmenter_add_observation(struct segmenter *segmenter, struct observation observation);
void segmenter_add_operation(struct segmenter *segmenter, const struct operation *operation);

void segmenter_free(struct segmenter *segmenter);

/* Once it is unmounted: a mount in its place goes on under its key, while it writes its last. */
void segmenter_make_way(struct segmenter *segmenter);
