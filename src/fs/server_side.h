/*
 * What an agent needs to know of a filesystem's servers. All of it is constant and does no I/O, so
 * any thread may use it.
 */
#pragma once

#include "model/agents.h"
#include "shared/server_events.h"
#include "wire/decoder.h"

struct daemon_type {
    const char *program; /* as /proc/PID/comm has it */
    enum role role;
    bool single_threaded;
    bool lists_sessions; /* on Ceph's admin socket, with its clients' host names */
};

/* What a message shows of a data server's work for the cluster's own sake. */
enum work_sign {
    SHOWS_NO_WORK,
    SHOWS_WORK,
    SHOWS_WORK_IF_RECEIVED, /* clients get such messages too, but no daemon does otherwise */
    SHOWS_WORK_FROM_HERE,   /* and so does all that follows on its connection */
};

/* What a message means to the daemon that gets it or sends it. */
struct server_meaning {
    struct meaning meaning; /* also of the messages that servers send to each other */
    /* Of a request: what a daemon that sends it may have to wait in, or STAGE_UNSEEN. */
    enum stage_kind stage;
    bool needs_journal; /* the daemon sends it, or answers it, only after a journal write */
    uint64_t lineage;   /* a request shares it with those that it leads to; a reply may set it */
    uint64_t settles;   /* the key of a recall that the message answers besides, or 0 */
    bool releases;      /* a request that frees its lineage for other clients */
    uint64_t tag;       /* by which the daemon's marks name the message, or 0 */
    enum work_sign sign;
    enum work_kind work; /* that it would be a part of */
};

/* An event in a request's life, as the daemon itself names it. */
struct mark_meaning {
    uint64_t tag;
    struct entity sender;
    bool counts;           /* all that follows is for those that do */
    enum stage_kind stage; /* that begins here; STAGE_CPU stands for any work */
    bool stored;           /* the local copy is safe */
    bool held;             /* until its object has been recovered or scrubbed */
    bool replies;          /* later marks are of what the daemon does after its reply */
};

struct server_side {
    struct daemon_type daemons[2];
    /* From a daemon's arguments, which end with NULL. It may be NULL, or leave `name` alone. */
    void (*name)(const struct daemon_type *type, char *const *arguments,
                 char name[AGENT_NAME_SIZE]);
    /* It may be NULL, if the filesystem's own decoder says all. OUTBOUND is from who connected. */
    struct server_meaning (*decode)(const struct decoding *decoding);
    /* For a daemon that exports a function which marks its requests' stages. */
    const char *mark_symbol, *mark_library;
    struct mark_meaning (*read_mark)(const struct mark_event *event);
};
