/*
 * The division of one call, while it is being made. Private to this folder. The splitter owns one
 * breakdown and uses it again for each call, on its own thread. A breakdown points into the
 * evidence, so it holds only until the next span is added.
 *
 * The rules run in a fixed order, the strongest evidence first. Each one blames a range of time,
 * and gets only the part of it that no earlier rule has claimed. Most functions take a `window`,
 * which is the part of the call that they are asked about, and claim nothing outside it.
 */
#pragma once

#include "model/operation.h"
#include "model/slow_call.h"
#include "split/evidence.h"
#include "split/rules.h"

/* A server request that the call waited for. One request can be charged more than once. */
struct charge {
    struct entry *request;
    struct split split;
    bool own;     /* no other call has counted it */
    size_t order; /* among the call's charges; it breaks ties when they are sorted */
};

/* What one rule claimed. Claims are kept only for `report --explain`. */
struct claim {
    enum rule_id rule;
    struct range range; /* earlier claims may have had parts of it */
    const struct span *evidence;
    struct split split;
    struct round_trip_estimate round_trip; /* that a request was divided by */
    bool estimated;
    uint64_t visit; /* how long an agent saw the server have that request, or 0 */
};

/* The little of a claim that is always kept, for the symptoms. Requests have their charges. */
struct blamed {
    enum rule_id rule;
    const struct span *evidence;
    uint64_t ns;
};

/* How long the call waited in one stage of a server. */
struct stage_wait {
    struct placed_stage stage;
    uint64_t ns;
    const struct span *request;
};

struct breakdown {
    struct evidence *evidence;
    const struct span *call;
    uint64_t number; /* of the call, from 1 */
    struct ledger ledger, spare_ledger;
    struct split split;
    VECTOR(struct charge) charges;
    VECTOR(const struct span *) passed; /* the requests to the layer and the daemon */
    VECTOR(struct claim) claims;
    VECTOR(struct blamed) blamed;
    uint64_t throttled; /* for how long the kernel paused it for its dirty pages */
    VECTOR(struct stage_wait) waits;
    placed_stages placed;              /* of the visit that was last placed */
    VECTOR(const struct span *) ahead; /* room for long_queue.c */
    bool estimated, explaining;
};

static inline struct range blocked_part(const struct span *sleep)
{
    return (struct range){sleep->start, sleep->sleep.woken};
}

static inline struct range runnable_part(const struct span *sleep)
{
    return (struct range){sleep->sleep.woken, sleep->end};
}

/* Gives what is still unclaimed in `range` to `cause`, and returns how much that was. */
static inline uint64_t blame_cause(struct breakdown *breakdown, struct range range,
                                   enum rule_id rule, const struct span *evidence, enum cause cause)
{
    uint64_t ns = ledger_claim(&breakdown->ledger, range);
    breakdown->split.ns[cause] += ns;
    if (ns && rule != RULE_ON_CPU && rule != RULE_DAEMON_ON_CPU)
        APPEND(breakdown->blamed, ((struct blamed){rule, evidence, ns}));
    if (breakdown->explaining && ns) {
        struct claim *claim = PUSH(breakdown->claims);
        *claim = (struct claim){rule, range, evidence};
        claim->split.ns[cause] = ns;
    }
    return ns;
}

/* The same for a rule with a cause of its own, over all that is left of `window`. */
static inline uint64_t blame_rest(struct breakdown *breakdown, struct range window,
                                  enum rule_id rule, const struct span *evidence)
{
    assert(split_rules[rule].cause != CAUSE_VARIES);
    return blame_cause(breakdown, window, rule, evidence, split_rules[rule].cause);
}

/* The same over `range`, as far as it lies in `window`. */
static inline uint64_t blame(struct breakdown *breakdown, struct range range, struct range window,
                             enum rule_id rule, const struct span *evidence)
{
    return blame_rest(breakdown, range_within(range, window), rule, evidence);
}

/* Makes the call an estimate, because of the claims since `claims.count` was `first`. */
static inline void mark_estimates(struct breakdown *breakdown, size_t first)
{
    breakdown->estimated = true;
    for (size_t i = first; i < breakdown->claims.count; i++)
        breakdown->claims.items[i].estimated = true;
}

/* The kind of server that the call is likely to need, where nothing shows which it did. */
static inline enum cause likely_server(const struct breakdown *breakdown)
{
    return op_concerns_data(breakdown->call->call.op) ? CAUSE_DATA : CAUSE_METADATA;
}

/* call.c: divides all of a call's time, and fills in the breakdown. */
void attribute_call(struct breakdown *breakdown, const struct span *call);

/*
 * Whether what is unclaimed in `wait` is within `limit`, or within what the load on this host adds
 * to that. Only such a brief rest is taken for the client's own work.
 */
bool is_brief(struct breakdown *breakdown, struct range wait, uint64_t limit);

/* The same, for the rest of a wait of which requests have explained a part. */
bool is_hand_over(struct breakdown *breakdown, struct range wait);

/* daemon.c: what the client daemon did while the call waited for it. */
void attribute_fuse_request(struct breakdown *breakdown, const struct span *fuse,
                            struct range window);

/* The same for another call's request, which the handler had from `taken` while this call queued.
 */
void attribute_turn_of(struct breakdown *breakdown, const struct span *earlier, uint64_t taken,
                       struct range window);

/* With no FUSE request to go by. `waiter` is the caller's sleep, or else the call itself. */
void attribute_unknown_request(struct breakdown *breakdown, const struct span *waiter,
                               struct range window);

/* The same, from the background requests for one file, or for any file if `inode` is 0. */
void attribute_wait_for_file(struct breakdown *breakdown, const struct span *waiter, uint64_t inode,
                             struct range window);

/* long_queue.c: divides the wait behind many other requests, if any, and returns when it ended. */
uint64_t attribute_long_queue(struct breakdown *breakdown, const struct span *fuse,
                              struct range window);

/* kernel.c: what a client in the kernel did while the call waited for it. */
void attribute_kernel_wait(struct breakdown *breakdown, const struct span *sleep,
                           struct range wait);
void attribute_kernel_asynchronous(struct breakdown *breakdown, struct range whole);

/* charge.c: the time that servers and the network took. The first returns what it claimed. */
uint64_t charge_request(struct breakdown *breakdown, struct entry *entry, struct range window,
                        enum rule_id rule);
/* The same for another call's request, which is left for that call to count. */
uint64_t charge_borrowed(struct breakdown *breakdown, struct entry *entry, struct range window,
                         enum rule_id rule);
void charge_upload(struct breakdown *breakdown, struct entry *entry, struct range window);

/* Fills in `placed` with the stages of a request that the call has been charged for. */
void place_charged(struct breakdown *breakdown, const struct entry *entry);

bool may_wait_for(struct breakdown *breakdown, const struct span *request);

/* Lists a request among those that the call waited for. It claims no time. */
void add_charge(struct breakdown *breakdown, struct entry *entry, struct split split);

/* joined.c: the requests that an agent has seen too. The first gives NULL for any other. */
const struct logged_visit *visit_of(const struct evidence *evidence, const struct span *request);

/* When, within its life, the request was in the server. */
struct range stay_of(const struct entry *entry, const struct logged_visit *visit,
                     struct range life);

/* Fills in `placed`, and returns when the server had the request. It was awaited for `life`. */
struct range place_visit_of(struct breakdown *breakdown, const struct entry *entry,
                            const struct logged_visit *visit, struct range life, enum cause server);

/* Divides what is unclaimed in `range`, and adds to `waits`. It claims nothing. */
struct split share_of_visit(struct breakdown *breakdown, const struct entry *entry,
                            const struct logged_visit *visit, struct range life, struct range range,
                            enum cause server);

bool is_seen_inside(struct breakdown *breakdown, const struct entry *entry, struct range life);

/*
 * held_back.c: the time in which the client could not send. `wait` is a sleep, and `life` is the
 * time in which the requests that it waited for can have left. `inode` may be 0.
 */
void charge_absences(struct breakdown *breakdown, struct range wait, struct range life);
void charge_holds(struct breakdown *breakdown, struct range wait, struct range life,
                  uint64_t inode);
const struct span *find_reconnect(struct evidence *evidence, struct range range);

/* parked.c: the time in which a server was itself waiting. */
struct parked {
    uint64_t ns; /* of the request's length; 0 if it was not parked */
    enum cause cause;
    enum rule_id rule;
};

struct parked parked_time(const struct evidence *evidence, const struct span *span, uint64_t length,
                          bool for_file_lock);

/* For a wait that lasted all of `life`, and that `awaited` ended. It returns what it claimed. */
uint64_t charge_data_behind(struct breakdown *breakdown, const struct entry *awaited,
                            struct range life, struct range window);

/* Whether the request's length says nothing about its server's speed. */
bool was_kept_waiting(struct evidence *evidence, const struct span *request);

/* slow_call.c: the caller frees these. */
struct slow_call slow_call_of_breakdown(struct breakdown *breakdown);
struct slow_call slow_call_of_waiting(struct evidence *evidence, const struct span *call);

struct subrequests {
    struct subrequest items[OPERATION_MAX_SUBREQUESTS];
    char places[OPERATION_MAX_SUBREQUESTS][PLACE_TEXT_SIZE];
    size_t count;
};

/* subrequests.c: it borrows from the breakdown and from `room`. Its process is left out. */
struct operation operation_of_breakdown(struct breakdown *breakdown, struct subrequests *room);

/* How many of its requests came one after another. Each would wait for a longer round trip. */
uint64_t count_round_trips(struct breakdown *breakdown);

/* Of the time given to a server, that in which a request of the other role was awaited too. */
void add_overlapped_time(struct breakdown *breakdown, struct split *sum);

/* Puts the charges in order of their requests' ends. */
int charge_by_end(const void *a, const void *b);
