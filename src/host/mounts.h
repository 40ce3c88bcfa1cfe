/*
 * The mounts that a process sees, and paths and descriptors on them. This keeps no state of its
 * own, so any thread may call it unless a function says otherwise.
 */
#pragma once

#include <libmount.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

/* A device number as the kernel keeps it. */
static inline uint32_t kernel_device(dev_t device)
{
    return major(device) << 20 | minor(device);
}

struct mounts {
    struct libmnt_table *table;
    struct libmnt_iter *place;
};

/* `viewer` is a process, or 0 for this one. If its mounts cannot be read, there are none. */
struct mounts mounts_of(pid_t viewer);
struct libmnt_fs *mounts_next(struct mounts *mounts); /* NULL after the last, and then again */
void mounts_free(struct mounts *mounts);

bool is_fuse_mount(struct libmnt_fs *mount);

/* An O_PATH descriptor for a directory as `viewer` sees it. `resolve` is openat2's. */
int open_as_seen_by(pid_t viewer, const char *path, unsigned resolve);

/*
 * Whether a look-up of `path` hangs. If the kernel's cache cannot say, a child process tries it,
 * and may stay behind until the filesystem answers. Call it before any thread starts.
 */
bool look_up_hangs(pid_t viewer, const char *path);

/* The mount point that the absolute `path` lies beneath, by its text alone. The caller frees it. */
char *mountpoint_above(pid_t viewer, const char *path);

/* Makes a network filesystem ask a server. A child process does it, and is not waited for long. */
void ask_for_free_space(const char *path);

/*
 * What `print` writes to `out` in a child process, which is not waited for long: the first 4 KiB,
 * as far as it got. The caller frees it.
 */
char *output_unless_it_hangs(void (*print)(int out, const void *context), const void *context);

/* What /proc/PID/mountstats has on the topmost mount at a path, or "". The caller frees it. */
char *mount_statistics(pid_t viewer, const char *mountpoint);

/* A number from /proc/self/fdinfo, which asks nothing of a filesystem that may hang; or 0. */
unsigned long long descriptor_fact(int fd, const char *name);
unsigned long long inode_of_descriptor(int fd); /* without asking a server */
