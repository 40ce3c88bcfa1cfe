/*
 * Where time goes. The split finds causes; reports add them up into parts.
 * These are plain values and constant tables, which any thread may use. Recordings store names, so
 * the order of these enums sets only the order in which reports list them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum part {
    PART_LAYER,
    PART_CLIENT,
    PART_NETWORK,
    PART_METADATA,
    PART_DATA,
    PART_DISK,
    PART_UNKNOWN,
    PART_COUNT,
};

enum cause {
    CAUSE_LAYER,
    CAUSE_KERNEL,     /* on a CPU, in the call */
    CAUSE_FUSE_QUEUE, /* until the client daemon picked the request up */
    CAUSE_DAEMON,
    CAUSE_RUN_QUEUE,
    CAUSE_LOCK, /* a lock or a capability */
    CAUSE_ROUND_TRIP,
    CAUSE_TRANSFER,
    CAUSE_RETRANSMISSION,
    CAUSE_QUEUEING,           /* held up on the way, by a spike or behind other traffic */
    CAUSE_METADATA_HELD_BACK, /* not sent, because the cluster could not take it */
    CAUSE_METADATA_QUEUE,     /* this and the next seven are the stages of model/visit.h */
    CAUSE_METADATA_CPU,
    CAUSE_METADATA_LOCK,
    CAUSE_METADATA_OTHER_CLIENT,
    CAUSE_METADATA_JOURNAL,
    CAUSE_METADATA_FETCH,
    CAUSE_METADATA_DISK,
    CAUSE_METADATA_REPLICA,
    CAUSE_METADATA, /* inside the server, where no agent saw what it did */
    CAUSE_DATA_HELD_BACK,
    CAUSE_DATA_QUEUE,
    CAUSE_DATA_CPU,
    CAUSE_DATA_LOCK,
    CAUSE_DATA_OTHER_CLIENT,
    CAUSE_DATA_JOURNAL,
    CAUSE_DATA_FETCH,
    CAUSE_DATA_DISK,
    CAUSE_DATA_REPLICA,
    CAUSE_DATA,
    CAUSE_DISK,
    CAUSE_UNDIVIDED,       /* the network or a server, with nothing to tell which */
    CAUSE_BACKLOG,         /* a paced call was due, but earlier ones had not made way */
    CAUSE_ALREADY_BLOCKED, /* a wait that began before the probes, which missed its request */
    CAUSE_UNEXPLAINED,
    CAUSE_COUNT,
};

/* What a server does, or what one request asks of it. */
enum role { ROLE_UNKNOWN, ROLE_METADATA, ROLE_DATA, ROLE_MONITOR, ROLE_BOTH, ROLE_COUNT };

const char *part_name(enum part part);
const char *cause_name(enum cause cause); /* no other cause has it */
const char *cause_key(enum cause cause);  /* what it is called within its part */
enum cause cause_named(const char *name); /* one of a later release is unexplained */
const char *role_name(enum role role);
enum role role_named(const char *name);
enum part part_of(enum cause cause);

/* Whether a server had the request then, as opposed to its being held back or on its way. */
static inline bool is_inside_server(enum cause cause)
{
    enum part part = part_of(cause);
    return (part == PART_METADATA || part == PART_DATA) && cause != CAUSE_METADATA_HELD_BACK &&
           cause != CAUSE_DATA_HELD_BACK;
}

/* In place of a rule's cause: it depends on the request, the server or the call. */
#define CAUSE_VARIES CAUSE_COUNT

/* One reason for giving time to a cause. The table of them is in split/rules.c. */
struct rule {
    const char *id;
    enum cause cause;
    const char *meaning; /* one sentence */
};

/* Nanoseconds for each cause. */
struct split {
    uint64_t ns[CAUSE_COUNT];
};

void split_add(struct split *sum, const struct split *more);
uint64_t split_part(const struct split *split, enum part part);
uint64_t split_inside(const struct split *split, enum part part); /* as is_inside_server() */
uint64_t time_beyond_host(const struct split *split); /* on the network, in servers and disks */
uint64_t split_total(const struct split *split);
enum part split_largest_part(const struct split *split);

/* The same proportions, adding up to `total` exactly. `whole` must not be empty. */
struct split split_scaled(const struct split *whole, uint64_t total);
