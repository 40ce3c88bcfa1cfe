/*
 * One mount's metrics as plain numbers. They are quick to take, so the lock of its run is held
 * briefly and the text is made afterwards. A mount_series borrows nothing from the run, and one
 * thread uses it at a time.
 */
#pragma once

#include "model/run.h"

#define BOUND_COUNT 20

extern const uint64_t bucket_bounds_us[BOUND_COUNT];

/* A histogram as Prometheus has it. */
struct buckets {
    uint64_t within[BOUND_COUNT]; /* above the bound before, and at most this one */
    uint64_t count, sum;
};

void buckets_add(struct buckets *sum, const struct histogram *more);

struct op_series {
    enum op op;
    struct buckets latency;
    struct split split;
    bool measured[PART_COUNT];
    uint64_t errors, bytes, estimated;
};

struct server_series {
    char address[ADDRESS_TEXT_SIZE];                   /* or OTHERS */
    char name[AGENT_NAME_SIZE], host[AGENT_NAME_SIZE]; /* either may be empty */
    enum role role;
    struct buckets service, round_trip;
    uint64_t requests, retransmissions, waited;
};

struct workload_series {
    char *name;
    uint64_t calls, waited;
};

/* The oldest call of one kind that has not returned. */
struct longest_wait {
    enum op op;
    uint64_t length;
    char server[ADDRESS_TEXT_SIZE]; /* that owes it an answer; or empty */
};

struct current_cause {
    const char *id; /* a constant; NULL if there is no cause */
    char culprit[PLACE_TEXT_SIZE], server[ADDRESS_TEXT_SIZE];
    double share;
};

struct current_cause current_cause_of(const struct run *run);

struct mount_series {
    char *path, *filesystem;
    uint64_t serial; /* no other mount of this process has had it */
    unsigned twin;   /* 0 unless it has to be told from another mount with the same path */
    VECTOR(struct op_series) ops;
    struct split split; /* of them all */
    bool has_agents;
    uint64_t waiting, lost_events;
    VECTOR(struct longest_wait) longest_waits;
    struct {
        bool needed, attached;
    } probes[PROBE_COUNT];

    /* A feed adds the rest. */
    VECTOR(struct server_series) servers;
    VECTOR(struct culprit) stages;
    VECTOR(struct workload_series) workloads;
    struct current_cause cause;
    uint64_t waited;
};

typedef VECTOR(struct mount_series) mount_series_list;

struct mount_series mount_series_of(const struct run *run);
void mount_series_free(struct mount_series *mount);
void mount_series_list_free(mount_series_list *mounts);

/*
 * Mount namespaces can each have a mount at one path, and Prometheus refuses a series that comes
 * twice. So all but one get a number. A mount that is in `before` keeps the number that it had.
 */
void number_twins(mount_series_list *mounts, const mount_series_list *before);
