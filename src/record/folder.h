/*
 * Writes the files of a folder, and removes the oldest to keep it within its limit. It touches only
 * regular files with the names of record/segments.h, and follows no link. All of this waits for the
 * disk, so once the folder is open it belongs to the writer's process.
 */
#pragma once

#include "record/retention.h"
#include "record/segments.h"

struct folder {
    int fd, marker; /* the second holds the lock */
    struct retention limit;
    segment_list files; /* oldest first */
    bool listed;
    uint64_t listed_at; /* by the odometer */
    uint64_t unrepaid;  /* was freed on a full disk, and has not been written again by us */
};

/* Makes it if need be. It must be ours or empty, and no other fsprism may be writing it. */
int folder_open(struct folder *folder, const char *path, struct retention limit,
                struct error *error);

/* The odometer's reading at the end of what the folder holds. */
uint64_t folder_odometer(const struct folder *folder);

struct folder_write {
    struct segment file; /* which an offset of 0 makes */
    uint64_t offset;
    uint64_t now; /* by the odometer */
};

/*
 * Makes room first. It may be repeated after any failure, also by another process. -EIDRM says that
 * the file is gone, or cannot be kept within the limit, so that there is no use in repeating it.
 */
int folder_write(struct folder *folder, const struct folder_write *write, const void *bytes,
                 size_t size);

void folder_close(struct folder *folder);
