/*
 * A profile is what was measured over some time. Profiles merge, so a run is the sum of its
 * intervals, whether they come from live spans or from a recording. Zeroed, a profile is empty.
 * It owns all that it points to, and has no lock: one thread uses it at a time.
 */
#pragma once

#include "base/util.h"
#include "model/address.h"
#include "model/agents.h"
#include "model/culprit.h"
#include "model/group.h"
#include "model/slow_call.h"
#include "model/span.h"
#include "model/symptom.h"
#include "shared/layer_difference.h"

#define PROFILE_MAX_PHASES 4096
#define PROFILE_MAX_GROUPS 1024
#define PROFILE_MAX_INTERVALS 600
#define PROFILE_MAX_SLOWEST 10
#define PROFILE_MAX_WAITING 64

/* The figures of one kind of operation in one phase. model/figure.h explains the rows. */
#define OP_FIGURES(X)                                                                              \
    X(uint64_t, errors, "errors", AS_TOTAL, "errors")                                              \
    X(uint64_t, bytes, "bytes", AS_TOTAL, "bytes")                                                 \
    X(struct histogram, latency, "latency", AS_LATENCIES, "latency_us")                            \
    X(struct split, split, "split", AS_SPLIT, "split_us")                                          \
    /* Those that the calls waited for. */                                                         \
    X(request_counts, requests, "requests", AS_PER_CALL, "requests_per_op")                        \
    /* Calls that waited for no server and no disk. */                                             \
    X(uint64_t, local, "local", AS_PROBED_SHARE, "local_share")                                    \
    /* Calls with O_DIRECT, and the local ones among them. */                                      \
    X(uint64_t, direct, "direct")                                                                  \
    X(uint64_t, direct_local, "direct_local")                                                      \
    /* Calls that were divided on weaker evidence. */                                              \
    X(uint64_t, estimated, "estimated", AS_SHARE, "estimated_share")                               \
    /* Of the requests: how many came one after another, and their bytes in both directions. */    \
    X(uint64_t, round_trips, "round_trips")                                                        \
    X(uint64_t, wire_bytes, "wire_bytes")                                                          \
    /* Of a server's time: that in which the call also waited for one of the other role. */        \
    X(struct split, overlapped, "overlapped")                                                      \
    /* The latencies of the estimated calls, added up. */                                          \
    X(uint64_t, estimated_time, "estimated_time")                                                  \
    /* Of `errors`. An older recording has only their number. */                                   \
    X(errno_counts, errnos, "errnos", AS_ERRNOS, "errors_by_errno")                                \
    /* Under overload: calls that were not divided, and those whose split stands for theirs. */    \
    X(uint64_t, left_out, "left_out", AS_SHARE, "left_out_share")                                  \
    X(uint64_t, sampled, "sampled")

#define SERVER_FIGURES(X)                                                                          \
    X(enum role, role, "role", AS_ROLE, "role")                                                    \
    X(request_counts, requests, "requests", AS_REQUESTS, "requests")                               \
    X(uint64_t, sent, "sent", AS_TOTAL, "bytes_sent")                                              \
    X(uint64_t, received, "received", AS_TOTAL, "bytes_received")                                  \
    X(struct histogram, round_trip, "round_trip", AS_LATENCIES, "round_trip_us")                   \
    X(struct histogram, service, "service", AS_SERVICE, "service_us")                              \
    X(uint64_t, retransmissions, "retransmissions", AS_TOTAL, "retransmissions")                   \
    /* How long calls waited for the server itself. */                                             \
    X(uint64_t, waited, "waited", AS_SECONDS, "waited_seconds")                                    \
    /* Its requests and notices that an agent could be asked about, and those that one knew. */    \
    X(uint64_t, joinable, "joinable")                                                              \
    X(uint64_t, joined, "joined")                                                                  \
    /* Requests that fit one small packet each way, and those of them that had to wait for a */    \
    /* resend; then the packets of all other requests, and how many of those requests had to. */   \
    X(uint64_t, small, "small")                                                                    \
    X(uint64_t, small_resent, "small_resent")                                                      \
    X(uint64_t, large_packets, "large_packets")                                                    \
    X(uint64_t, large_resent, "large_resent")

/* Those of the whole profile, for the run in the JSON report. That has the first among `probes`. */
#define PROFILE_FIGURES(X)                                                                         \
    X(uint64_t, lost_events, "lost_events")                                                        \
    /* For how long a cgroup's CPU limit held the client daemon back. */                           \
    X(uint64_t, client_throttled, "client_throttled", AS_SECONDS, "client_throttled_seconds")

struct op_stats {
    OP_FIGURES(DECLARE_FIGURE)
};

struct phase_stats {
    struct op_stats *ops[OP_COUNT];
    uint64_t fetched; /* bytes that data servers sent meanwhile */
};

struct server_stats {
    char address[ADDRESS_TEXT_SIZE];
    char name[AGENT_NAME_SIZE]; /* such as osd.3; or empty */
    char host[AGENT_NAME_SIZE]; /* as its agent calls it; or empty */
    SERVER_FIGURES(DECLARE_FIGURE)
};

struct interval {
    uint64_t start; /* since the run began */
    struct tally tally;
};

struct profile {
    uint64_t end; /* since the run began */
    PROFILE_FIGURES(DECLARE_FIGURE)
    uint64_t layer_differences[DIFFERS_COUNT]; /* calls of each kind */
    VECTOR(struct phase_stats) phases;
    TABLE(struct server_stats) servers; /* by address; none may move or go */
    daemon_loads loads;
    struct culprits culprits;
    struct symptoms symptoms;
    struct groups groups[GROUPING_COUNT];
    VECTOR(struct interval) intervals;
    uint64_t interval_length; /* doubles as the run grows */
    slow_calls slowest;       /* slowest first */
    slow_calls waiting;       /* at `end` */
};

/* These find or add. Addresses hold until the next addition of the same kind. */
struct op_stats *profile_op(struct profile *profile, size_t phase, enum op op);
struct server_stats *profile_server(struct profile *profile, const char *address);
struct tally *profile_interval(struct profile *profile, uint64_t time);

/* A call counts where it ended. The time of a long one goes to the intervals that it spanned. */
void profile_add_to_intervals(struct profile *profile, uint64_t calls, uint64_t end,
                              uint64_t length, const struct split *split);

/* Moves all of its times along the run's axis. */
void profile_shift(struct profile *profile, int64_t shift);

struct phase_stats *profile_phase(struct profile *profile, size_t phase);

/* Adds calls of this process that were added up elsewhere. */
void profile_add_totals(struct profile *profile, size_t phase, enum op op,
                        const struct op_stats *totals, uint64_t time);

/* NULL if there was no such operation. */
const struct op_stats *profile_find_op(const struct profile *profile, size_t phase, enum op op);

/* Each kind of operation that a phase has. It is two loops, so `break` does not leave it. */
#define FOR_OPS(kind, stats, profile, phase)                                                       \
    for (enum op kind = 0; (kind) < OP_COUNT; (kind)++)                                            \
        for (const struct op_stats *(stats) = profile_find_op(profile, phase, kind); stats;        \
             (stats) = NULL)

/* How slow an operation must be to enter `slowest`. */
uint64_t profile_slow_threshold(const struct profile *profile);
void profile_keep_if_slow(struct profile *profile, const struct slow_call *slow);

/* `more` is the later one: its waiting calls replace the sum's. */
void profile_merge(struct profile *sum, const struct profile *more);

/* How many rows to keep. The rest lose their names but not their time, and calls are left out. */
struct profile_limits {
    size_t paths, groups; /* of the files and of the folders, and of each other grouping */
    size_t symptoms, calls;
    size_t intervals;                    /* or 0 for all */
    unsigned op_buckets, server_buckets; /* the widths for histogram_coarsen(), or 0 */
};

void profile_trim(struct profile *profile, const struct profile_limits *most);
void profile_free(struct profile *owner);

/* Counts this many calls as failed, if their result is an error. */
void op_stats_count_errors(struct op_stats *stats, int64_t result, uint64_t calls);
void op_stats_merge(struct op_stats *sum, const struct op_stats *more);
void op_stats_free(struct op_stats *owner);
void server_stats_merge(struct server_stats *sum, const struct server_stats *more);
void server_stats_free(struct server_stats *owner);
