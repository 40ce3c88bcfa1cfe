/*
 * What the split remembers in order to divide the calls that are still to come: the latest spans
 * of each kind, the round trips, and the log of the servers. Private to this folder. The splitter
 * owns it, and only the splitter's thread uses it. Zeroed, it is empty.
 */
#pragma once

#include "model/address.h"
#include "model/conditions.h"
#include "model/ledger.h"
#include "split/history.h"
#include "split/network.h"
#include "split/server_log.h"
#include "split/visit_log.h"

#include <assert.h>

struct evidence {
    struct conditions conditions;
    struct server_log log;
    struct history backing, fuse, sleeps, disk, requests, gaps;
    struct history holds;       /* these two are known ahead of the others */
    struct history stalls;      /* copies of the data requests that took far longer than usual */
    uint64_t usual[ROLE_COUNT]; /* how long a request has been taking of late, or 0 */
    uint64_t usual_call;        /* the same for a call */
    struct network network;
    struct visit_log visits;
    struct paces paces;
    struct contest *contests;       /* by inode; NULL until the first recall */
    VECTOR(struct span) unanswered; /* as last listed */
    uint64_t work;                  /* the steps of searches outside the histories */
};

/* Keeps a copy of any span but a call or a request. */
void evidence_add(struct evidence *evidence, const struct span *span);

/* The same for a request. Returns what the network did to it, and its entry or NULL. */
struct round_trip_estimate evidence_add_request(struct evidence *evidence, const struct span *span,
                                                struct entry **entry);

/* Makes the histories reach back far enough for calls like this one. */
void evidence_note_call(struct evidence *evidence, const struct span *call);

/*
 * Since when, up to the request's end, its server had been answering requests for the same inode
 * with no pause of SHORTEST_FREEZE.
 */
uint64_t heard_since(struct evidence *evidence, const struct span *span);

/* As splitter_confine() describes. */
void evidence_confine(struct evidence *evidence, uint64_t time, size_t waiting);

uint64_t evidence_work(const struct evidence *evidence);
void evidence_free(struct evidence *evidence);

static inline struct range range_of(const struct span *span)
{
    return (struct range){span->start, span->end};
}

static inline const struct server *server_of(const struct evidence *evidence,
                                             const struct span *request)
{
    assert(request->request.server < evidence->log.servers->list.count);
    return &evidence->log.servers->list.items[request->request.server];
}

/* The role in which its server was asked. An NFS server has both, and each request needs one. */
enum role role_of(const struct evidence *evidence, const struct span *request);

/* A time without evidence that touches `range`, or NULL. */
const struct span *find_gap(struct evidence *evidence, struct range range);

/* Whether another client kept wanting this inode, or changing it, around that time. */
bool is_contested(const struct evidence *evidence, uint64_t inode, uint64_t time);

/* Whether a request of this role and length took far longer than usual. */
bool is_stall(const struct evidence *evidence, enum role role, uint64_t length);
