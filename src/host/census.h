/*
 * The network filesystems of this host, in every mount namespace that has a process. It reads the
 * mount tables and opens no mount, so nothing that hangs can hold it up. For any thread.
 */
#pragma once

#include "base/util.h"
#include "host/mounts.h"

struct mount_table {
    pid_t viewer;
    struct mounts mounts;
};

/* A filesystem, by its first mount in our own namespace, or else in process 1's, or in any. */
struct network_mount {
    dev_t device;
    pid_t viewer;
    struct libmnt_fs *entry; /* the census owns it */
};

struct census {
    VECTOR(struct mount_table) tables; /* only those with a network filesystem */
    VECTOR(struct network_mount) filesystems;
    uint64_t fingerprint; /* of all mounts in those tables */
};

struct census census_take(void);
void census_free(struct census *census);

const struct network_mount *census_find(const struct census *census, dev_t device); /* or NULL */

/* Its mount point, as /proc/PID/root/DIR if only a container has it. The caller frees it. */
char *network_mount_name(const struct network_mount *mount);

/* Whether the viewer's table still has it. Its device number may be another filesystem's by now. */
bool network_mount_is_there(const struct network_mount *mount);

bool is_network_mount(struct libmnt_fs *mount);
