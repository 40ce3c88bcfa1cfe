/*
 * The files of a folder that --retain keeps. A marker says that the folder is ours, and a name says
 * all that is needed to choose a file or to remove it:
 *
 *     20270101T030000Z-5f3a09c1-86400250.fsprism           a segment: an ordinary recording
 *     20270101T030212Z-5f3a09c1-86532250.evidence.fsprism  a capture of the time around a stall
 *
 * Files with other names are not ours. Nothing here keeps any state, or changes a folder.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"

#define FOLDER_MARKER "fsprism-folder"
#define FOLDER_MARKER_TEXT "fsprism folder 1\n" /* its first line */
#define SEGMENT_LONGEST (300 * SECOND)          /* give or take a second */

enum segment_kind { SEGMENT_FIGURES, SEGMENT_EVIDENCE };

struct segment {
    enum segment_kind kind;
    uint32_t mount; /* see segment_mount_key() */
    int64_t begins; /* by the clock, in whole seconds since 1970 */
    /* For how long the folder had been recorded when it began: in ns, but whole milliseconds. */
    uint64_t odometer;
    uint64_t size, disk_size; /* when it was listed; the second as du counts */
};

typedef VECTOR(struct segment) segment_list;

struct segment_name {
    char text[72];
};

struct segment_name segment_name(const struct segment *segment);
bool segment_parse_name(const char *name, struct segment *segment);

/* Of two mounts that are recorded at once and have the same key, the later takes the next number.
 */
uint32_t segment_mount_key(const char *path, const char *filesystem);

/*
 * Fills an empty list, oldest first by the odometer, which no step of the clock disturbs. It fails
 * if the folder is not ours. A listed file may be removed at any time, or still be empty.
 */
int segments_list(const char *folder, segment_list *list, struct error *error);

/* The two halves of that, for a folder that is open. `path` is only for the message. */
int segments_check_marker(int folder, const char *path, struct error *error);
int segments_list_at(int folder, segment_list *list);
