/*
 * For how long a cgroup's CPU limit has held a process back, on cgroup v1 or v2. A meter belongs to
 * one thread, and zeroed, it has read nothing yet.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct throttle_meter {
    char *membership; /* the process's /proc/PID/cgroup, as last read */
    char *folder;     /* of its group, or NULL if that is out of sight */
    size_t root_length;
    uint64_t total;
};

/* The time since the last reading, in the group that it was in then and in those above that. */
uint64_t throttle_meter_read(struct throttle_meter *meter, pid_t pid);
void throttle_meter_free(struct throttle_meter *meter);
