/* What a directory is on: its filesystem, the daemon that serves it, and its disks. */
#pragma once

#include "base/error.h"
#include "wire/packet.h"

#include <sys/types.h>

struct target {
    char *path;       /* absolute, without links */
    char *filesystem; /* cephfs, moosefs, glusterfs, nfs, or the kernel's name for it */
    dev_t device;
    bool fuse, remote;
    bool in_memory;
    bool stacked;          /* on another filesystem, as overlayfs is */
    bool inodes_flush;     /* fsync on any descriptor covers the writes made through all others */
    bool nodes_are_inodes; /* its FUSE node ids are its inode numbers */
    enum protocol protocol;
    pid_t client; /* the FUSE daemon, or 0 if it was not found */
    char *client_name;
    VECTOR(dev_t) disks; /* whole disks, beneath any partitions and device mapper */
};

int target_find(struct target *target, const char *path, struct error *error);
void target_free(struct target *target);
