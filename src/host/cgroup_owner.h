/*
 * What a cgroup's path says of its owner, by the layouts of the kubelet, the container runtimes,
 * Slurm and systemd. It looks at nothing but the text, and any thread may call it.
 */
#pragma once

#include "model/workload_name.h"

#include <stdbool.h>
#include <sys/types.h>

#define POD_UID_LENGTH 36
#define CONTAINER_ID_LENGTH 64

/* workload_name_free() ends it. */
struct cgroup_owner {
    struct workload_name workload; /* with short ids in place of the names that the path lacks */
    char pod_uid[POD_UID_LENGTH + 1], container_id[CONTAINER_ID_LENGTH + 1]; /* or empty */
    uid_t job_user;                                                          /* or 0 */
};

/* A job counts before a pod, that before a container, and that before a unit. */
struct cgroup_owner cgroup_owner_of(const char *path);

/* Whether it is a job, a pod or a container. */
bool is_confined(const struct workload_name *workload);
