/*
 * Divides a request that an agent has seen too. The agent says how long the server had it, so the
 * rest of the client's wait was the network's, with no estimate and no common clock:
 *
 *     client   |---------------- request ----------------|
 *     agent           |== queue ==|= cpu =|== disk ==|
 *              |- up -|                              |down|
 *
 * Only the place of the visit within the request is estimated. That matters to a call that waited
 * for just a part of the request, and to the waterfall.
 */
#include "split/breakdown.h"

static bool is_notice(const struct request *request)
{
    return request->kind == REQUEST_CROWDED || request->kind == REQUEST_GRANT;
}

const struct logged_visit *visit_of(const struct evidence *evidence, const struct span *request)
{
    const struct logged_visit *visit = visit_log_find(&evidence->visits, &request->request);
    return visit && (visit->length || !is_notice(&request->request)) ? visit : NULL;
}

/*
 * Before a notice, the visit is not all that happened at that end. Then the echoes say what the
 * network took, and what they leave over is the server's, though unseen.
 */
static struct split outside_visit(const struct entry *entry, const struct logged_visit *visit,
                                  uint64_t length, enum cause server)
{
    const struct request *request = &entry->span.request;
    uint64_t rest = elapsed(visit->length, length);
    if (!is_notice(request))
        return divide_network(request, rest, &entry->round_trip);
    struct split split = divide_request(request, length, &entry->round_trip, server);
    uint64_t seen = length - rest, from_server = MIN(seen, split.ns[server]);
    split.ns[server] -= from_server;
    split.ns[CAUSE_UNDIVIDED] -= MIN(seen - from_server, split.ns[CAUSE_UNDIVIDED]);
    return rest ? split_scaled(&split, rest) : (struct split){0};
}

struct range stay_of(const struct entry *entry, const struct logged_visit *visit, struct range life)
{
    const struct request *request = &entry->span.request;
    uint64_t length = elapsed(life.from, life.to);
    uint64_t way_down =
        entry->round_trip.length / 2 + ((uint64_t)request->download + request->late) * MICROSECOND;
    uint64_t end =
        life.to - MIN(way_down, is_notice(request) ? length : elapsed(visit->length, length));
    return (struct range){MAX(elapsed(visit->length, end), life.from), end};
}

struct range place_visit_of(struct breakdown *breakdown, const struct entry *entry,
                            const struct logged_visit *visit, struct range life, enum cause server)
{
    struct range stay = stay_of(entry, visit, life);
    place_stages(&breakdown->evidence->visits, visit,
                 server == CAUSE_DATA ? ROLE_DATA : ROLE_METADATA, stay, &breakdown->placed);
    breakdown->evidence->work += breakdown->placed.count;
    return stay;
}

struct split share_of_visit(struct breakdown *breakdown, const struct entry *entry,
                            const struct logged_visit *visit, struct range life, struct range range,
                            enum cause server)
{
    struct range stay = place_visit_of(breakdown, entry, visit, life, server);
    struct logged_visit seen = *visit;
    struct split share = {0};
    FOR_EACH (stage, breakdown->placed) {
        uint64_t ns = ledger_unclaimed(&breakdown->ledger, range_within(stage->range, range));
        share.ns[stage->cause] += stage->counts ? ns : 0;
        if (ns)
            *PUSH(breakdown->waits) = (struct stage_wait){*stage, ns, &entry->span};
    }
    seen.length = stay.to - stay.from;
    uint64_t rest = ledger_unclaimed(&breakdown->ledger, range) - split_total(&share);
    if (!rest)
        return share;
    struct split outside = outside_visit(entry, &seen, life.to - life.from, server);
    outside = split_scaled(&outside, rest);
    split_add(&share, &outside);
    return share;
}

bool is_seen_inside(struct breakdown *breakdown, const struct entry *entry, struct range life)
{
    const struct logged_visit *visit = visit_of(breakdown->evidence, &entry->span);
    uint64_t seen = 0;
    if (!visit)
        return false;
    place_visit_of(breakdown, entry, visit, life, CAUSE_METADATA);
    FOR_EACH (stage, breakdown->placed)
        if (!stage->depth && stage->kind != STAGE_UNSEEN)
            seen += stage->range.to - stage->range.from;
    return seen > elapsed(life.from, life.to) / SEEN_INSIDE_DIVISOR;
}
