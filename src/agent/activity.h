/*
 * What the daemons have lately waited for: their threads' sleeps, their disks, and their own
 * requests to other servers and to clients. Each list is in the order of its records' ends. Private
 * to this folder, and for the watcher's thread.
 */
#pragma once

#include "agent/recovery.h"
#include "base/names.h"
#include "base/recent.h"
#include "model/visit.h"
#include "shared/server_events.h"

struct block_request {
    uint64_t start, end;
    uint32_t thread;
    uint16_t daemon; /* or 0 for the kernel's own */
    uint16_t disk;   /* among the names */
    bool stacked;
};

/* A request of a daemon's own that has had its reply. */
struct dependency {
    uint64_t start, end; /* the start is 0 for a release that nobody asked for */
    uint64_t number;     /* in its list */
    uint64_t lineage;
    struct request_identity identity; /* zeroed if no agent can know more of it */
    uint32_t thread;                  /* that sent it, or 0 */
    uint16_t peer, port;
    enum stage_kind stage;
};

struct thread_totals {
    uint64_t run_queue, disk;
    uint64_t disk_busy_until;
};

struct activity {
    struct recent sleeps;         /* of struct off_cpu_event, by thread */
    struct recent block_requests; /* by number */
    struct recent dependencies;   /* by daemon */
    struct names disks;
    uint64_t complete_from; /* nothing before this time can be relied on */
    struct thread_totals totals[MAX_DAEMONS];
    struct recovery_watch recovery[MAX_DAEMONS];
};

void activity_init(struct activity *activity);
void activity_add_sleep(struct activity *activity, const struct off_cpu_event *event);
void activity_add_block_request(struct activity *activity, const struct block_event *event);
void activity_add_dependency(struct activity *activity, uint16_t daemon,
                             struct dependency dependency);

/* From this time on, a thread of which no sleep is kept was running. */
uint64_t activity_sleeps_known_from(const struct activity *activity);

void activity_free(struct activity *activity);
