/*
 * The folder of --retain, for all the mounts that are recorded into it. One process writes it, so
 * nothing here waits for its disk but opening and finishing. While the disk is full or frozen, what
 * is added waits in memory. Any thread may call these; it must outlive its recordings.
 */
#pragma once

#include "record/recording.h"
#include "record/retention.h"
#include "record/segments.h"

struct flight_recorder;

/* `path` must outlive it. It forks the writer, so open it before much memory is in use. */
int flight_recorder_open(struct flight_recorder **out, const char *path, struct retention limit,
                         struct error *error);

/* The process that writes it. */
pid_t flight_recorder_writer(struct flight_recorder *folder);

/* Gives the disk a moment to take what has been added. */
void flight_recorder_settle(struct flight_recorder *folder);

/* After the last recording has ended. It has the patience of spool_finish(). */
void flight_recorder_finish(struct flight_recorder *folder, uint64_t patience);

/* After that: fails unless the disk has taken all that was waiting. */
int flight_recorder_check(struct flight_recorder *folder, struct error *error);

void flight_recorder_close(struct flight_recorder *folder);

/* The rest is for the recordings in it. */

struct retention flight_recorder_limit(const struct flight_recorder *folder);

/* A key that no other mount has at present, and its return. */
uint32_t flight_recorder_join(struct flight_recorder *folder, const struct run *run);
void flight_recorder_leave(struct flight_recorder *folder, uint32_t mount);

/* To be called every second. It replaces a killed writer, and tells the user of trouble. */
void flight_recorder_tend(struct flight_recorder *folder);

/* Changes the memory that all mounts' recent evidence takes, and says what that is now. */
uint64_t flight_recorder_hold(struct flight_recorder *folder, int64_t bytes);

/* A file that is being written. Zeroed, it is closed. It must not move while it is open. */
struct folder_file {
    struct recorder *recorder; /* its calls fail with -ENOBUFS if the file can take no more */
    struct flight_recorder *folder;
    struct segment segment;
    uint64_t folder_size; /* all that had been added to the folder when it began */
};

/* It holds `run` from `run->begin`, which is the time `begin`. False if there is no room for it. */
bool folder_file_open(struct folder_file *file, struct flight_recorder *folder, uint32_t mount,
                      const struct run *run, uint64_t begin);

/* The folder has grown so much that the next segment should begin. */
bool folder_file_is_due(const struct folder_file *file);

/* It may have been removed, so that what is added to it would be lost. */
bool folder_file_is_lost(const struct folder_file *file);

void folder_file_close(struct folder_file *file);
