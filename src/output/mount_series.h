/*
 * One mount's metrics as plain numbers. They are quick to take from a run, so its lock is held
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

struct op_series {
    enum op op;
    struct buckets latency;
    struct split split;
    bool measured[PART_COUNT];
    uint64_t errors, bytes, estimated;
};

struct server_series {
    char address[ADDRESS_TEXT_SIZE];
    struct buckets service, round_trip;
    uint64_t requests, retransmissions;
};

struct current_cause {
    const char *id; /* a constant; NULL if there is no cause */
    char *culprit;
    double share;
};

struct mount_series {
    char *path, *filesystem;
    VECTOR(struct op_series) ops;
    VECTOR(struct server_series) servers;
    struct current_cause cause;
    uint64_t waiting, lost_events;
    struct {
        bool needed, attached;
    } probes[PROBE_COUNT];
};

typedef VECTOR(struct mount_series) mount_series_list;

/* All but the cause. */
struct mount_series mount_series_of(const struct run *run);
void mount_series_free(struct mount_series *mount);
