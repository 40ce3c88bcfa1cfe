/*
 * The node's own files, also from a container that shares its PID namespace. Only what lies on a
 * local filesystem is opened, since the network filesystem that is being watched may hang. A node
 * belongs to one thread at a time. Its functions may wait for a local disk.
 */
#pragma once

#include "host/mounts.h"

struct node {
    const char *root;     /* what goes before each path: "" or /proc/1/root */
    struct mounts mounts; /* as the node sees them */
};

struct node node_find(void);
void node_free(struct node *node);

/* A descriptor for reading, or a negative errno. It is -EREMOTE for a path that is not local. */
int node_open(struct node *node, const char *path);

/* The first name in a folder that ends so, without that ending; or NULL. The caller frees it. */
char *node_name_before(struct node *node, const char *folder, const char *ending);

/* From /etc/passwd alone, since NSS may ask a server. NULL if not there. The caller frees it. */
char *node_user_name(struct node *node, uid_t uid);

/* What Docker or Podman calls the container with this whole id, or NULL. The caller frees it. */
char *node_container_name(struct node *node, const char *id);
