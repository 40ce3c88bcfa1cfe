/*
 * The recording of a measurement that is under way. Its disk may freeze, fill up or fail: the user
 * is told, and the measurement never waits. While the collector runs, only its thread adds.
 */
#pragma once

#include "collect/segmenter.h"

/* Zeroed, it records nothing. */
struct live_recording {
    /* In a folder: */
    struct flight_recorder *folder;
    struct segmenter *segmenter;
    bool owns_folder;

    /* In a file: */
    struct recorder *recorder;
    const char *path;
    int error;          /* the first, after which nothing more is added */
    bool told_stall;    /* and not yet that it is over */
    bool owes_ending;   /* the file does not say yet why it stops early */
    bool still_writing; /* the disk had not taken all of it at the end */
};

/* `path` must outlive it. */
int live_recording_open(struct live_recording *recording, const char *path, struct error *error);

/* In a folder of its own, for --retain. */
int live_recording_open_folder(struct live_recording *recording, const char *path,
                               struct retention limit, struct error *error);

/*
 * In a folder that other mounts share. Its owner settles, finishes and checks that, so those three
 * do nothing here. It takes no I/O, so any thread may open and close such a recording.
 */
void live_recording_open_in(struct live_recording *recording, struct flight_recorder *folder);

/* If so it needs every observation, with the messages redacted, and every second's profile. */
bool live_recording_is_retained(const struct live_recording *recording);

/* The process that writes it, or 0. */
pid_t live_recording_writer(const struct live_recording *recording);

/* To be called often. The circumstances are written if they have `changed`, and at the end. */
void live_recording_update(struct live_recording *recording, const struct run *run, bool changed,
                           bool finished);
void live_recording_add_profile(struct live_recording *recording, const struct profile *profile);
void live_recording_add_observation(struct live_recording *recording,
                                    struct observation observation);

/* An operation_visitor, with the recording as its context. It always returns 0. */
int live_recording_add_operation(void *context, const struct operation *operation);

/* Gives the disk a moment to take what has been added, so that others can open the file. */
void live_recording_settle(const struct live_recording *recording);

/* Waits until the disk has taken all of it, with the patience of spool_finish(). */
void live_recording_finish(struct live_recording *recording, uint64_t patience);

/* After that: fails unless the file is whole. */
int live_recording_check(const struct live_recording *recording, struct error *error);

void live_recording_close(struct live_recording *recording);
