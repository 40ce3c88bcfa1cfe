/*
 * Small jobs on files and descriptors. They keep no state and never abort, so any thread may call
 * them, the layer's too. A descriptor stays the caller's. Those that return a number give a
 * negative errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reads the start of a small file, such as one in /proc, and ends it with a zero byte. */
ssize_t read_text_at(int directory, const char *path, char *buffer, size_t size);

int write_all(int fd, const void *bytes, size_t size);
int write_text(const char *path, const char *text);

/* Removes a folder and all in it. It follows no link and enters no mount but that of `parent`. */
int remove_tree(int parent, const char *name);
int empty_folder(int parent, const char *name); /* the same, but the folder stays */

/*
 * Gives this thread a table of descriptors of its own, with these and the standard streams. If it
 * shared the layer's, a kill while it waited for the layer would keep /dev/fuse open, and the two
 * would wait for each other for ever.
 */
void keep_only_descriptors(int *fds, size_t count);

/*
 * Makes the table of descriptors this large now, as far as the limit allows. Each time that a
 * shared table doubles, the open that caused it waits some 10 ms for an RCU grace period, which
 * would pass for the filesystem's time. `fd` is any open descriptor.
 */
void reserve_descriptors(int fd, size_t count);

/* Takes a file's pages out of the cache. Dirty ones are written first, or they would stay. */
void forget_cached(int fd);

/* The caller frees it. NULL on failure. */
char *descriptor_path(int fd);

/* False if either is NULL or missing. */
bool is_same_file(const char *one, const char *other);
