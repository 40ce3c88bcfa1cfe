/*
 * The measuring process of `mount` and `run`: a fork that holds the session, and so the probes, the
 * collector, the recording and the report. Its main thread talks to the supervisor in the serving
 * process, but for ALIVE, which comes from the collector's thread:
 *
 *     measuring   READY          BEGUN  ALIVE, each second...          REPORTING  exits
 *     supervisor         BEGIN                                 FINISH
 *
 * In place of BEGIN, a hang-up cancels the measurement. Later it means that the layer has died.
 */
#pragma once

#include "base/exit_status.h"
#include "collect/attach_server.h"
#include "collect/session.h"

/* The command's own, for what is to become of the results. */
struct reporter;

/* The measuring process calls these in this order, and the last whatever has failed. */
struct reporter_calls {
    int (*open)(struct reporter *reporter, struct session *session, struct error *error);
    void (*begin)(struct reporter *reporter); /* once the session has begun */
    void (*end)(struct reporter *reporter);   /* before it ends */
    int (*report)(struct reporter *reporter, struct error *error);
    void (*close)(struct reporter *reporter);
};

/* All that it points to stays the caller's, and must outlive the supervisor. */
struct mount_plan {
    const struct session_config *config;
    struct target *target;
    const char *mountpoint; /* absolute and without links */
    const char *given;      /* the same, as the user named it */
    const struct reporter_calls *calls;
    struct reporter *reporter;
    bool is_mount; /* so others may attach, and no working directory is kept */
    bool is_daemon;
};

struct to_supervisor {
    enum { MESSAGE_READY, MESSAGE_BEGUN, MESSAGE_ALIVE, MESSAGE_REPORTING } kind;
    /* READY. If there are hints, it brings the links of the probes and then their map. */
    enum exit_status refusal;
    bool times_calls;
    size_t hints_offset;
};

struct from_supervisor {
    enum { MESSAGE_BEGIN, MESSAGE_FINISH } kind;
    /* BEGIN: */
    bool mounted, listens;
    struct layer_facts layer;
    struct error why_not;
};

/* What the fork inherits. */
struct measuring_process {
    const struct mount_plan *plan;
    pid_t server;
    int socket; /* its own end */
    struct span_ring *ring;
    struct attach_offer *offer;
    struct second_listener each_second; /* the reporter's, if it has one */
};

/* It logs its own failures, since no caller is left to. Returns the exit status. */
enum exit_status measuring_process_run(struct measuring_process *process);
