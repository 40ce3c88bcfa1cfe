/* Charges a call for the time that it waited for one server request. */
#include "split/breakdown.h"

void add_charge(struct breakdown *breakdown, struct entry *entry, struct split split)
{
    struct charge charge = {entry, split, !entry->charged_to, breakdown->charges.count};
    APPEND(breakdown->charges, charge);
    entry->charged_to = breakdown->number;
}

/* From one round trip after its first packet until its last was acknowledged. */
static struct range upload_of(const struct span *span, uint64_t round_trip)
{
    return (struct range){span->start + MIN(round_trip, span_length(span)),
                          span->start + MIN(span->request.upload * MICROSECOND, span_length(span))};
}

void charge_upload(struct breakdown *breakdown, struct entry *entry, struct range window)
{
    const struct span *span = &entry->span;
    struct range upload = upload_of(span, entry->round_trip.length);
    const struct logged_visit *visit = visit_of(breakdown->evidence, span);
    if (visit) /* the last ACK may come well after the server has begun */
        upload.to = MIN(upload.to, stay_of(entry, visit, range_of(span)).from);
    uint64_t ns = blame(breakdown, upload, window, RULE_FILE_UPLOAD, span);
    if (ns)
        add_charge(breakdown, entry, (struct split){.ns[CAUSE_TRANSFER] = ns});
}

/* A monitor tells clients about the cluster, which is metadata as far as they are concerned. */
static enum cause server_cause(const struct breakdown *breakdown, enum role role)
{
    if (role == ROLE_UNKNOWN || role == ROLE_BOTH)
        return likely_server(breakdown);
    return role == ROLE_DATA ? CAUSE_DATA : CAUSE_METADATA;
}

static bool is_estimate(const struct request *request, enum role role,
                        struct round_trip_estimate round_trip)
{
    bool role_guessed = role == ROLE_UNKNOWN || role == ROLE_BOTH;
    return request_is_unreadable(request) || (round_trip.weak && round_trip.length) ||
           round_trip.inferred || request->loss_inferred ||
           (role_guessed && request->kind != REQUEST_HANDSHAKE);
}

/*
 * Moves what the server spent waiting out of its time, and then out of what may be its time. An MDS
 * marks the wait for a file lock as it does that for its own locks.
 */
static bool move_parked(struct split *split, enum cause server, struct parked parked)
{
    const enum cause sources[] = {server, CAUSE_UNDIVIDED, CAUSE_METADATA_LOCK};
    uint64_t wanted = parked.ns;
    for (size_t i = 0; i < LENGTH(sources) - (parked.cause != CAUSE_LOCK); i++) {
        uint64_t ns = MIN(parked.ns, split->ns[sources[i]]);
        split->ns[sources[i]] -= ns;
        split->ns[parked.cause] += ns;
        parked.ns -= ns;
    }
    return parked.ns < wanted;
}

/* A notice has no start of its own. Nor has a grant, but a visit tells what led up to it. */
static struct range life_of(const struct breakdown *breakdown, const struct span *span,
                            struct range window)
{
    bool open = span->request.kind == REQUEST_CROWDED ||
                (span->request.kind == REQUEST_GRANT && visit_of(breakdown->evidence, span));
    return (struct range){open ? MIN(window.from, span->end) : span->start, span->end};
}

/* A call's part in one request. */
struct division {
    struct split share;
    enum rule_id rule;
    bool estimated;
};

static struct parked parked_for_call(const struct breakdown *breakdown, const struct span *span,
                                     uint64_t length)
{
    return parked_time(breakdown->evidence, span, length, breakdown->call->call.op == OP_LOCK);
}

/*
 * The client sees when a request left and when its reply came, but not when it was at the server.
 * So the whole request is divided first, and the call gets those proportions of the time that it
 * claims. If a write of 10 ms had a round trip of 1 ms, and a close waited for its last 5 ms, the
 * close is charged 0.5 ms of network and 4.5 ms of server.
 */
static struct division divide_alone(struct breakdown *breakdown, const struct entry *entry,
                                    struct range window, enum rule_id rule)
{
    const struct span *span = &entry->span;
    struct request request = span->request;
    struct range life = life_of(breakdown, span, window);
    uint64_t length = life.to - life.from;
    /* An upload that has been charged already must not weigh in the rest. */
    struct range upload = upload_of(span, entry->round_trip.length);
    if (request.kind != REQUEST_CROWDED && entry->round_trip.length &&
        !ledger_unclaimed(&breakdown->ledger, range_within(upload, window))) {
        length -= elapsed(upload.from, upload.to);
        request.upload = 0;
    }
    enum role role = role_of(breakdown->evidence, span);
    enum cause server = server_cause(breakdown, role);
    struct split whole = divide_request(&request, length, &entry->round_trip, server);
    struct parked parked = parked_for_call(breakdown, span, length);
    bool moved = parked.ns && move_parked(&whole, server, parked);
    return (struct division){
        split_scaled(&whole, ledger_unclaimed(&breakdown->ledger, range_within(life, window))),
        moved ? parked.rule : rule, moved || is_estimate(&request, role, entry->round_trip)};
}

static struct division divide_with_agent(struct breakdown *breakdown, const struct entry *entry,
                                         const struct logged_visit *visit, struct range window,
                                         enum rule_id rule)
{
    const struct span *span = &entry->span;
    struct range life = life_of(breakdown, span, window);
    enum role role = role_of(breakdown->evidence, span);
    enum cause server = server_cause(breakdown, role);
    size_t first_wait = breakdown->waits.count;
    struct division division = {
        share_of_visit(breakdown, entry, visit, life, range_within(life, window), server), rule,
        role == ROLE_BOTH};
    struct parked parked = parked_for_call(breakdown, span, life.to - life.from);
    if (!parked.ns || (parked.cause != CAUSE_LOCK && is_seen_inside(breakdown, entry, life)) ||
        !move_parked(&division.share, server, parked))
        return division;
    breakdown->waits.count = first_wait; /* its stages are not the server's after all */
    return (struct division){division.share, parked.rule, true};
}

static uint64_t divide_and_charge(struct breakdown *breakdown, struct entry *entry,
                                  struct range window, enum rule_id rule)
{
    const struct span *span = &entry->span;
    struct range range = range_within(life_of(breakdown, span, window), window);
    if (!ledger_unclaimed(&breakdown->ledger, range))
        return 0;
    const struct logged_visit *visit = visit_of(breakdown->evidence, span);
    struct division division = visit ? divide_with_agent(breakdown, entry, visit, window, rule)
                                     : divide_alone(breakdown, entry, window, rule);
    split_add(&breakdown->split, &division.share);
    add_charge(breakdown, entry, division.share);
    breakdown->estimated |= division.estimated;
    if (breakdown->explaining)
        *PUSH(breakdown->claims) = (struct claim){division.rule,
                                                  range,
                                                  span,
                                                  division.share,
                                                  entry->round_trip,
                                                  division.estimated,
                                                  visit ? visit->length : 0};
    return ledger_claim(&breakdown->ledger, range);
}

void place_charged(struct breakdown *breakdown, const struct entry *entry)
{
    const struct span *span = &entry->span;
    const struct logged_visit *visit = visit_of(breakdown->evidence, span);
    breakdown->placed.count = 0;
    if (visit)
        place_visit_of(breakdown, entry, visit, life_of(breakdown, span, range_of(breakdown->call)),
                       server_cause(breakdown, role_of(breakdown->evidence, span)));
}

/* A client asks a monitor for maps and gets them when they change, but only statfs waits for one.
 */
bool may_wait_for(struct breakdown *breakdown, const struct span *request)
{
    return role_of(breakdown->evidence, request) != ROLE_MONITOR ||
           breakdown->call->call.op == OP_STATFS;
}

uint64_t charge_request(struct breakdown *breakdown, struct entry *entry, struct range window,
                        enum rule_id rule)
{
    const struct span *span = &entry->span;
    if (!may_wait_for(breakdown, span))
        return 0;
    struct range life = life_of(breakdown, span, window);
    uint64_t behind = charge_data_behind(breakdown, entry, life, window);
    uint64_t own = divide_and_charge(breakdown, entry, window, rule);
    if (behind && !own) /* the call did wait for it, so it is listed beside the other */
        add_charge(breakdown, entry, (struct split){0});
    return behind + own;
}

uint64_t charge_borrowed(struct breakdown *breakdown, struct entry *entry, struct range window,
                         enum rule_id rule)
{
    uint64_t owner = entry->charged_to;
    entry->charged_to = breakdown->number;
    uint64_t ns = charge_request(breakdown, entry, window, rule);
    entry->charged_to = owner;
    return ns;
}
