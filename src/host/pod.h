/*
 * The names of a Kubernetes pod, its container and its volumes, from what the kubelet leaves on the
 * node: the names in /var/log, and the mount tables. No volume is touched. All of it belongs to one
 * thread at a time.
 */
#pragma once

#include "base/util.h"
#include "host/cgroup_owner.h"
#include "host/node.h"

struct volume_mount {
    dev_t device;
    char *origin; /* the folder of the filesystem that is mounted */
    char *point;  /* in the container, or NULL if its mounts are not known */
    char *volume; /* or NULL for another mount of a volume's filesystem, such as a hostPath */
};

typedef VECTOR(struct volume_mount) volume_mounts;

/* Whether this is the table of one of the pod's containers, and the runtime has finished it. */
bool pod_has_mounts(const struct cgroup_owner *owner, struct mounts *mounts);

/* Puts in the names that it finds, and is true if that is all. `inside` is such a table, or NULL.
 */
bool pod_find_names(struct cgroup_owner *owner, struct node *node, struct mounts *inside);
volume_mounts pod_find_volumes(const struct cgroup_owner *owner, struct node *node,
                               struct mounts *inside);

/* The volume that a call was on, or NULL if none or in doubt. `path` is the caller's, or NULL. */
const char *volume_of_call(const volume_mounts *mounts, dev_t device, const char *path);
void volume_mounts_free(volume_mounts *mounts);
