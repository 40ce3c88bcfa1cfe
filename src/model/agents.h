/*
 * What agents say of themselves, and of the load on the daemons that they watch. Each struct owns
 * all that it points to, and one thread uses it at a time. Zeroed, each is empty.
 */
#pragma once

#include "model/visit.h"

#define MOST_AGENTS 200 /* of a run; each takes four of the usual 1024 descriptors */
#define MOST_DAEMON_LOADS 4096
#define DAEMON_MAX_CLIENTS 16 /* the busiest; the rest are added up as OTHERS */

/* Something that an agent cannot see. */
struct agent_gap {
    char *reason, *cure;
};

struct agent_facts {
    char *host;
    text_list daemons; /* their names */
    VECTOR(struct agent_gap) gaps;
};

/* One --agent of a run. */
struct agent_status {
    char *command;
    struct agent_facts facts; /* `host` is NULL if it never spoke */
    char *reason, *cure;      /* set if it failed, ended early or fell behind */
};

typedef VECTOR(struct agent_status) agent_statuses;

struct client_load {
    char name[AGENT_NAME_SIZE]; /* such as builder7 (client.4312), osd.2 or 10.0.0.9 */
    bool own;                   /* it is the client that asked */
    uint64_t requests, bytes;
    uint64_t time; /* that its requests spent in the daemon, added up */
};

/* What a daemon does for the cluster's own sake. The agent's stream has them in this order. */
enum work_kind {
    WORK_RECOVERY,    /* Ceph's recovery and backfill, which send the same messages */
    WORK_SCRUB,       /* Ceph's */
    WORK_REPLICATION, /* MooseFS's copying of chunks */
    WORK_COUNT,
};

const char *work_name(enum work_kind kind);

struct work_load {
    uint64_t messages;
    uint64_t bytes; /* sent and received; of a scrub, all that was read from disks meanwhile */
    uint64_t time;  /* for which it went on */
};

struct recovery_load {
    struct work_load work[WORK_COUNT];
    uint64_t requests, bytes, time; /* of those of its clients' requests that met any such work */
    uint64_t held; /* of that time, what they waited for their object to be recovered or scrubbed */
};

/* One daemon over some time, with all of its clients. */
struct daemon_load {
    char host[AGENT_NAME_SIZE], name[AGENT_NAME_SIZE];
    enum role role;
    uint64_t watched;             /* for how long */
    uint64_t cpu, run_queue;      /* of all its threads */
    uint64_t disk;                /* for how long its disks had a request */
    uint64_t stages[STAGE_COUNT]; /* of all requests; only in an agent's own report */
    struct recovery_load recovery;
    VECTOR(struct client_load) clients;
};

typedef VECTOR(struct daemon_load) daemon_loads;

/* A gap that is there already is not added again. Both copy their texts. */
void agent_facts_add_gap(struct agent_facts *facts, const char *reason, const char *cure);
void agent_facts_remove_gap(struct agent_facts *facts, const char *reason);

struct agent_facts agent_facts_copy(const struct agent_facts *facts);
void agent_facts_free(struct agent_facts *facts);
struct agent_status agent_status_copy(const struct agent_status *status);
void agent_status_free(struct agent_status *status);
void agent_statuses_free(agent_statuses *statuses);

/* For another run with the same agents. Each keeps its first trouble. */
void agent_statuses_merge(agent_statuses *sum, const agent_statuses *more);

bool has_recovery(const struct recovery_load *load);

/* Adds to the daemon of the same host and name, and leaves its busiest clients first. */
void daemon_loads_add(daemon_loads *sum, const struct daemon_load *more);
void daemon_loads_free(daemon_loads *loads);
