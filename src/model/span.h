/*
 * A span is one timed thing at one place. The generator, the layer, the probes and the wire all
 * make them, each on its own thread, and hand them on by value. Only a call owns any memory.
 */
#pragma once

#include "model/cause.h"
#include "model/detail.h"
#include "shared/op.h"
#include "shared/sleep.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define PROCESS_NAME_SIZE 16

enum span_kind {
    SPAN_CALL,       /* an operation of the application; `thread` made it */
    SPAN_BACKING,    /* the layer's calls to the backing directory; `thread` is the application's */
    SPAN_FUSE,       /* a request to the backing client's daemon; `thread` sent it */
    SPAN_SLEEP,      /* `thread` was off the CPU */
    SPAN_DISK,       /* a block request; `thread` issued it */
    SPAN_REQUEST,    /* from a request's first packet to its reply's last; `thread` sent it, or 0 */
    SPAN_ROUND_TRIP, /* one sample of the network alone */
    SPAN_GAP,        /* evidence is missing: events were lost, or a connection broke */
    SPAN_WAITING,    /* a call that has not returned yet */
    SPAN_UNANSWERED, /* a request that has no reply yet */
    SPAN_ROLE,       /* the moment at which a server first showed a role, or a new one */
    SPAN_OUTAGE, /* a server's host ended or refused a connection; the split extends it to a reply
                  */
    SPAN_HOLD, /* the client may have kept a request back; it starts at 0 if its start is unknown */
    SPAN_RECALL, /* a server took an inode back, or said that another client has changed it */
    SPAN_STALL,  /* a copy of a long SPAN_REQUEST, which the split gets ahead of its turn */
};

struct call {
    enum op op;
    uint32_t pid;
    int64_t result;          /* a negative errno, or what the call returned */
    uint64_t inode, offset;  /* these find its requests where no thread does; or 0 */
    char *path;              /* or NULL; owned by whoever holds the span */
    struct detail *detail;   /* the same, with --events */
    char *cgroup, *workload; /* the same; model/workload_name.h has the words of the second */
    uint64_t backlog;        /* how much of the span passed before it was made */
    uint64_t unseen;         /* how much of it was a wait that began before the probes did */
    uint16_t phase;
    uint16_t stands_for; /* under overload: how many calls were left out for each one like this */
    bool asynchronous;
    bool estimated; /* it may have ended earlier than was seen */
    bool direct;    /* O_DIRECT */
    char process[PROCESS_NAME_SIZE];
};

/* For the figures that the kernel does not add up for the calls that it leaves out. */
static inline uint64_t call_weight(const struct call *call)
{
    return 1 + (uint64_t)call->stands_for;
}

static inline void call_free(const struct call *call)
{
    free(call->path);
    free(call->cgroup);
    free(call->workload);
    if (call->detail)
        free(call->detail->other);
    free(call->detail);
}

struct backing {
    uint32_t worker;
    uint64_t inode, offset, size; /* of reads and writes */
};

struct fuse_request {
    uint32_t handler; /* the daemon's thread that replied */
    uint16_t opcode;
    bool background;
    uint64_t node;
    uint64_t offset, size; /* of reads and writes */
};

const char *fuse_request_name(const struct fuse_request *request);

struct sleep {
    enum sleep_reason reason;
    enum waker waker;
    uint64_t woken;      /* from here on it waited for a CPU */
    uint64_t woken_node; /* the FUSE node whose request ended the sleep, or 0 */
};

struct disk_request {
    uint32_t pid;
    bool by_kernel; /* a journal or writeback thread */
};

enum request_kind {
    REQUEST_FOREGROUND, /* someone waits for the whole of it */
    REQUEST_BACKGROUND, /* may be writeback or read-ahead */
    REQUEST_HANDSHAKE,  /* a TCP handshake: network alone */
    REQUEST_GRANT,      /* not a request: the server handed out a capability */
    REQUEST_GUESSED,    /* unreadable traffic, out and then in */
    REQUEST_CROWDED,    /* the same, among others: only its end means anything */
};

/* What a server may keep a request waiting for, other than its own work. */
enum request_wait {
    WAITS_FOR_NOTHING,
    WAITS_FOR_STORAGE,   /* the server keeps its own state on the data servers */
    WAITS_FOR_FILE_LOCK, /* if that is held, there is no reply until it is free */
    WAITS_FOR_CHUNK,     /* for data servers to prepare it, or for another client to leave it */
    WAITS_FOR_NEW_CHUNK, /* the same, but no other client can have had it */
};

/* How a server shows that it is running while it keeps a request waiting. */
enum life_sign {
    SIGN_NONE,            /* only by its replies to other requests */
    SIGN_ACKNOWLEDGEMENT, /* it confirms each request as that arrives */
    SIGN_HEARTBEAT,       /* it is never silent for longer than LONGEST_HEARTBEAT */
    SIGN_SLOW_HEARTBEAT,  /* the same, with LONGEST_SLOW_HEARTBEAT */
};

struct request {
    const char *type; /* static */
    uint64_t id;      /* as the server's log shows it */
    uint64_t inode;   /* or 0 */
    uint32_t server;  /* an index into the run's servers */
    uint32_t sent, received;
    uint32_t stream, sequence; /* as in struct request_identity; 0 if no agent can know it */
    /* What the packets showed of the network, in microseconds: */
    uint32_t queued;       /* before the span, behind other data in the socket */
    uint32_t upload;       /* until its bulk was acknowledged, so with one round trip in it */
    uint32_t download;     /* while its reply was arriving */
    uint32_t late;         /* by which its reply was held up on the way, as TCP's timestamps show */
    uint32_t acknowledged; /* until the server was known to have it, with one round trip in it */
    uint32_t unplaced;     /* in which a lost reply may or may not have been sent already */
    uint32_t stalled;      /* until lost packets were sent again */
    uint32_t reading;   /* after it arrived, while the server may have been reading the next ones */
    uint32_t first_try; /* microseconds before the span, if it was sent again on one connection */
    /* Of one that may wait for a lock or a chunk, in microseconds: */
    uint32_t silence; /* the longest time for which the server sent nothing */
    uint32_t stopped; /* all the time for which it sent less than a running server would have */
    uint8_t may_wait; /* enum request_wait */
    uint8_t sign;     /* enum life_sign */
    uint16_t retransmissions;
    uint8_t role;           /* enum role */
    uint8_t kind;           /* enum request_kind */
    bool loss_inferred : 1; /* `stalled` rests on a gap in IP ids, and on no resent packet */
    bool answered : 1;      /* a reply ended it, not the end of its connection */
    bool delivered : 1;     /* the server's host acknowledged all of it */
    bool lock_denied : 1;   /* the reply says that another owner has the file lock */
    bool ignored : 1;       /* for most of its life, the server sent nothing at all */
};

static inline bool request_is_unreadable(const struct request *request)
{
    return request->kind == REQUEST_GUESSED || request->kind == REQUEST_CROWDED;
}

struct round_trip {
    uint32_t host;
    bool passive; /* read off the connection's own packets, not from an echo */
};

struct server_role {
    uint32_t server;
    enum role role;
};

struct outage {
    uint32_t server;
    uint64_t last_refusal; /* the split fills this in */
};

/* What shows that a request could not be sent any sooner. */
enum hold_reason {
    HOLD_NONE,
    HOLD_NEW_MAP,   /* it left as soon as a new map of the cluster had come, and has its epoch */
    HOLD_RESENT,    /* it says that it was sent before */
    HOLD_BACKOFF,   /* it left as soon as its server had lifted a backoff */
    HOLD_REFUSED,   /* the last try was refused for want of a data server */
    HOLD_RECONNECT, /* not one request: the client made a new connection to a metadata server */
};

struct request_hold {
    uint64_t inode;    /* of the request, or 0 */
    uint32_t server;   /* that it went to in the end */
    uint32_t pool;     /* Ceph's number for it, or 0 */
    uint32_t greeting; /* its last nanoseconds, in which the client was free and was connecting */
    enum role role;    /* of the servers that could not take it */
    enum hold_reason reason;
    bool skipped_map; /* the client sent nothing under the map before the one that released it */
    uint64_t epochs_since; /* from when on the requests have shown which map the client had */
};

struct recall {
    uint64_t inode;
    bool own; /* for this client's own request, which shows that it had the inode to itself */
};

struct span {
    uint64_t start, end;
    uint32_t thread;
    enum span_kind kind;
    union {
        struct call call; /* also SPAN_WAITING */
        struct backing backing;
        struct fuse_request fuse;
        struct sleep sleep;
        struct disk_request disk;
        struct request request; /* also SPAN_UNANSWERED and SPAN_STALL */
        struct round_trip round_trip;
        struct server_role role;
        struct outage outage;
        struct request_hold hold;
        struct recall recall;
    };
};

static inline uint64_t span_length(const struct span *span)
{
    return span->end - span->start;
}

/* Where a source puts its spans. `put` copies the span and takes over what it owns. */
struct span_sink {
    void (*put)(void *context, const struct span *span);
    void *context;
};

static inline void sink_put(const struct span_sink *sink, const struct span *span)
{
    sink->put(sink->context, span);
}
