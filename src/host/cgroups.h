/*
 * The cgroup2 tree: its top, where the packet probes attach, and the names of its groups. Any
 * thread may open groups. A struct cgroup_names belongs to one thread, and owns the names that it
 * gives.
 */
#pragma once

#include "base/recent.h"

#include <stdint.h>
#include <sys/types.h>

/* Each gives a descriptor or a negative errno. `name` is as /proc shows it, or a folder's path. */
int cgroup_open_root(void);
int cgroup_open(const char *name);

/*
 * In a container with a cgroup namespace of its own, the root is not the top of the host's tree.
 * That can be had only if it is mounted in the container, or if process 1 is the host's.
 */
int cgroup_open_top(void);

#define CGROUP_TOP_CURE                                                                            \
    "mount cgroup2, and run fsprism in the host's cgroup namespace (--cgroupns=host)"

/* `controllers` are those of a tree of version 1, or "". The caller frees it. NULL if not known. */
char *cgroup_of_process(pid_t pid, const char *controllers);
pid_t cgroup_first_member(const char *name); /* or 0 */

/* The latest few thousand. Zeroed, it knows none. */
struct cgroup_names {
    struct recent known;
    int tree;
    /* If set, it is asked for a group that has gone. It gives a name to be freed, or NULL. */
    char *(*name_removed)(void *context, uint64_t id);
    void *context;
};

/* Such as /system.slice/cron.service; it lasts until the next call. `pid` was in the group. */
const char *cgroup_name(struct cgroup_names *names, uint64_t id, pid_t pid);
void cgroup_names_free(struct cgroup_names *names);
