/*
 * What a directory is on: its filesystem, the daemon that serves it, and its disks. A target owns
 * its strings and its descriptor until target_free(). Once it is found, any thread may read it.
 */
#pragma once

#include "base/error.h"
#include "fs/fs_type.h"
#include "host/daemon.h"

#include <sys/types.h>

struct target {
    const struct fs_type *fs; /* NULL only in a target that was not found */
    char *path;               /* absolute, without links */
    char *filesystem;         /* cephfs, moosefs, glusterfs, nfs, or the kernel's name for it */
    char *mountpoint, *mount_root; /* the second is the folder of the filesystem that is mounted */
    char *options;                 /* all that the mount table shows, so not fit for a report */
    pid_t viewer;                  /* the process that sees it at `mountpoint`, or 0 for this one */
    int fd;                        /* O_PATH. It keeps the mount busy, so a long run closes it. */
    dev_t device;
    bool untouched; /* it is known from the mount table alone, and nothing may open it */
    bool fuse;
    bool stat_shows_device;           /* not on btrfs or overlayfs */
    enum kernel_client kernel_client; /* none, on FUSE */
    pid_t client;                     /* the FUSE daemon, or 0 if it was not found */
    char *client_name;
    struct unseen_traffic unseen;
    VECTOR(dev_t) disks; /* whole disks, beneath any partitions and device mapper */
    bool nvme_multipath; /* one of them hands its requests on to hidden disks, one for each path */
};

/* As the process `viewer` sees it, or with 0 this one. It asks nothing of a mount's own root. */
int target_find(struct target *target, const char *path, pid_t viewer, struct error *error);

/* The same, for a directory that is open already. Takes over `fd`. */
int target_describe(struct target *target, int fd, pid_t viewer, struct error *error);

/* The same, from a line of the viewer's mount table. `daemons` is from fuse_daemons(). */
struct libmnt_fs;
void target_of_mount(struct target *target, struct libmnt_fs *mount, pid_t viewer,
                     const pid_list *daemons);

void target_free(struct target *target);
