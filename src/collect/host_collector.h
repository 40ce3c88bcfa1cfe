/*
 * The one thread that runs the measurements of all mounts, for --all. It takes the shared probes'
 * events and the agents' answers, and drives a collector for each mount. Like any collector's
 * thread, it waits for no disk, terminal or pipe. It holds its lock whenever it is not asleep, and
 * that covers every mount's run.
 */
#pragma once

#include "collect/session.h"
#include "probe/host_probes.h"

#include <stdatomic.h>

/* Whoever shows the mounts while they run. Any member may be NULL, and all are called locked. */
struct mount_listener {
    void *(*joined)(void *context, const struct run *run); /* gives the feed for the next two */
    void (*tell)(void *feed, const struct profile *second);
    void (*left)(void *context, void *feed);
    void (*all_told)(void *context); /* each second */
    void *context;
};

/* Its owner fills in the session's description and prepares `probed`, and then adds it. */
struct collected_mount {
    struct probed_mount probed;
    struct session session;
    uint64_t left;       /* when it was let go, or 0 */
    uint64_t last_visit; /* when an agent last knew one of its requests, or 0 */
    atomic_bool ended;   /* its run is complete, and it is the owner's again */
};

/* It borrows all of these. */
struct host_collector_parts {
    struct host_probes *probes;
    struct agents *agents;          /* or NULL */
    struct flight_recorder *folder; /* or NULL */
    struct mount_listener listener;
    int ended; /* an eventfd, which it signals when a mount has ended */
};

struct host_collector;

struct host_collector *host_collector_start(const struct host_collector_parts *parts);

/* These take the lock, and are for the thread that finds the mounts. */
void host_collector_add(struct host_collector *host, struct collected_mount *mount);
void host_collector_let_go(struct host_collector *host, struct collected_mount *mount);
void host_collector_describe_client(struct host_collector *host, struct collected_mount *mount);

/* Visits the feed of each mount that has not been let go, under the lock. For any thread. */
void host_collector_visit(struct host_collector *host, void (*visit)(void *context, void *feed),
                          void *context);

/* Ends every mount's run. */
void host_collector_stop(struct host_collector *host);
void host_collector_free(struct host_collector *host);

/* Frees all of a mount that has ended or was never added, but not the struct itself. */
void collected_mount_close(struct collected_mount *mount);
