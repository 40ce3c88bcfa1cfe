/*
 * Names the workload of each call, from its cgroup, its user and the node's files. It remembers a
 * fixed number of cgroups and users, and looks again for names that were missing. A struct
 * workloads belongs to one thread, which it never keeps waiting for long.
 */
#pragma once

#include "base/errand.h"
#include "base/recent.h"

#include <sys/types.h>

#define WORKLOADS_REMEMBERED 2048

struct caller {
    const char *cgroup; /* of version 2 */
    const char *process;
    pid_t pid; /* 0 if it is outside our PID namespace */
    uid_t uid;
    dev_t device;     /* of the filesystem that it called */
    const char *path; /* as it sees that, or NULL */
    uint64_t time;
};

/* Zeroed, it knows none. */
struct workloads {
    struct recent groups, users, processes;
    bool has_version_1;
    struct errand_runner runner;
};

/* In the words of model/workload_name.h. The caller frees it. */
char *workloads_name(struct workloads *workloads, const struct caller *caller);
void workloads_free(struct workloads *workloads);
