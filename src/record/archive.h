/*
 * One mount's measurements over time: its timeline, and where the profile of each moment can be
 * had again, so that any window can be added up. Zeroed, an archive is empty. It owns all that it
 * points to, and one thread uses it at a time.
 */
#pragma once

#include "model/ledger.h"
#include "model/run.h"
#include "model/timeline.h"

/* A profile in memory or in a file, or all the periods of a segment. */
struct archive_entry {
    struct range range; /* on the archive's axis */
    char *packed;       /* or NULL if it is in a file */
    size_t packed_size;
    size_t file; /* among `files` */
    long offset; /* of its chunk; in a segment, of the summary, or 0 if there is none */
    bool segment;
    int64_t shift; /* from the file's axis to the archive's */
};

struct archive {
    struct timeline timeline;
    VECTOR(struct archive_entry) entries; /* in the order in which they were measured */
    text_list files;
    uint64_t packed_bytes;
    size_t sharers;           /* how many archives share the memory of one; or 0 */
    uint64_t forgotten_until; /* what came before did not fit in memory */
    bool had_waiting;
    bool only_totals; /* one of its profiles spans the whole run */
};

/* Keeps a copy in memory. The oldest go once there are many. */
void archive_add_second(struct archive *archive, const struct profile *second);

/* The same, for a profile that can be read again at this place in a file. */
void archive_add_chunk(struct archive *archive, const struct profile *second, const char *path,
                       long offset);

/* The same, for a period of a segment that is read by itself. False if its timeline is unsound. */
struct period_head;
bool archive_add_period(struct archive *archive, const struct period_head *head, const char *path,
                        long offset);

/* Idle seconds are not recorded, so a profile is of at most the last second before its end. */
struct range range_of_second(uint64_t previous_end, uint64_t end);
bool is_mostly_within(struct range range, struct range window);

enum window_edges {
    EDGES_NEAREST,  /* a profile counts if most of it is in the window */
    EDGES_TOUCHING, /* or if any of it is */
};

struct window_sum {
    struct profile profile;
    struct range range; /* from the first profile that it has to the last; or zeros */
    uint64_t covered;   /* their lengths, added up */
    bool unsound;       /* a file was damaged, or is gone */
};

#define SEGMENT_UNSOUND "one of its files is damaged or has just been removed"

void window_sum_add(struct window_sum *sum, const struct profile *more, struct range range);

/* The caller frees the profile. */
struct window_sum archive_sum(const struct archive *archive, struct range window,
                              enum window_edges edges);

void archive_free(struct archive *archive);
