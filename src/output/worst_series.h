/*
 * The counters of a mount's servers, stages and workloads. There can be thousands of each, so only
 * the worst get series, and what the other servers and workloads do meanwhile is counted as OTHERS.
 * No counter ever falls. One thread uses this at a time.
 */
#pragma once

#include "output/mount_series.h"
#include "output/roster.h"

#define MOST_SERVER_SERIES 64
#define MOST_STAGE_SERIES 64
#define MOST_WORKLOAD_SERIES 32

struct worst_series {
    struct roster servers, stages, workloads;
    struct server_series other_servers;
    struct workload_series other_workloads;
};

struct worst_series worst_series_empty(void);
void worst_series_add(struct worst_series *worst, const struct profile *second);
void worst_series_copy_to(const struct worst_series *worst, struct mount_series *mount);
void worst_series_free(struct worst_series *worst);
