/*
 * Keeps the mounts that are measured in step with the host's mount tables. It owns those mounts,
 * and their runs once they end. Its thread reads the tables soon after each mount system call, and
 * rarely otherwise. It opens no mount, so none that hangs can hold it up. The main thread starts
 * and ends it.
 */
#pragma once

#include "collect/host_collector.h"
#include "collect/trace_config.h"
#include "model/study.h"

/* Gets each run as it ends, on any thread. `archive` is NULL if a folder has its seconds. */
typedef void run_concluder(struct run *run, const struct archive *archive);

/* It borrows all of these. */
struct mount_watch_parts {
    const struct trace_config *config;
    const struct session_config *session_config;
    struct host_probes *probes;
    struct host_collector *collector;
    int ended;                       /* as in struct host_collector_parts */
    struct flight_recorder *folder;  /* or NULL */
    const char *filter;              /* in words, or NULL */
    const struct slow_log *slow_log; /* or NULL */
    run_concluder *conclude;         /* or NULL */
    bool tells_of_mounts;
};

struct mount_watch;

/* Follows the mounts that there are, before it returns. */
struct mount_watch *mount_watch_start(const struct mount_watch_parts *parts);
void mount_watch_stop(struct mount_watch *watch);

/* Once the collector has stopped too: frees the watch, and gives the runs, the worst first. */
study mount_watch_finish(struct mount_watch *watch);
