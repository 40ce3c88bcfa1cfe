/*
 * Reads a folder of segments, also while it is being written. All of its mounts share one time
 * axis, which starts with its earliest file. A reader belongs to one thread, and changes nothing.
 */
#pragma once

#include "record/archive.h"
#include "record/segments.h"

struct folder_reader {
    const char *path; /* borrowed */
    segment_list files;
    VECTOR(uint32_t) mounts; /* their keys */
    uint64_t origin, latest; /* by the clock: the axis' zero, and the end of the newest file */
};

uint64_t folder_origin(const segment_list *files);

/* It fails for a folder that is not ours, and with -ENOMSG for one that has nothing in it yet. */
int folder_reader_open(struct folder_reader *reader, const char *path, struct error *error);
void folder_reader_close(struct folder_reader *reader);

/*
 * Fills an empty archive with the window and the time around it, and an empty run with the mount's
 * circumstances and gaps. Its profile is left to the caller. False if the mount has no part in the
 * window.
 */
bool folder_read_mount(const struct folder_reader *reader, uint32_t mount, struct range window,
                       struct run *run, struct archive *archive);

/* A recording of its own, on another axis. */
struct excerpt {
    char *path;
    int64_t shift;  /* from there to the folder's */
    uint64_t begin; /* on the folder's */
};

typedef VECTOR(struct excerpt) excerpts;

/* The mount's files of that kind that may have a part in the window, in order. */
excerpts folder_excerpts(const struct folder_reader *reader, uint32_t mount, enum segment_kind kind,
                         struct range window);
void excerpts_free(excerpts *list);
