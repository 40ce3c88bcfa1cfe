/* Makes the record of a slow call: who made it, the requests that it waited for, and why. */
#include "split/breakdown.h"

#include "base/text.h"

static struct step make_step(struct evidence *evidence, const struct span *call,
                             const struct span *request)
{
    uint64_t start = elapsed(request->request.first_try * MICROSECOND, request->start);
    struct step step = {
        .role = role_of(evidence, request),
        .id = request->request.id,
        .start = (int64_t)(start - call->start),
        .length = request->end - start,
    };
    SET_TEXT(step.server, server_of(evidence, request)->name);
    const struct logged_visit *visit = visit_of(evidence, request);
    SET_TEXT(step.name, (visit ? names_text(&evidence->visits.names, visit->daemon) : NULL)
                            ?: server_of(evidence, request)->daemon);
    SET_TEXT(step.type, request->request.type);
    return step;
}

static struct slow_call begin_slow_call(const struct evidence *evidence, const struct span *span)
{
    const struct call *call = &span->call;
    struct slow_call slow = {
        .op = call->op,
        .pid = call->pid,
        .thread = span->thread,
        .phase = call->phase,
        .path = call->path ? COPY_TEXT(call->path) : NULL,
        .workload = call->workload ? COPY_TEXT(call->workload) : NULL,
        .start = elapsed(evidence->conditions.origin, span->start),
        .length = span_length(span),
        .result = call->result,
    };
    text_fit(slow.process, sizeof(slow.process), call->process);
    return slow;
}

static int costliest_first(const void *a, const void *b)
{
    return COMPARE(split_total(&((const struct charge *)b)->split),
                   split_total(&((const struct charge *)a)->split))
               ?: charge_by_end(a, b);
}

/* Finds or adds, in order of their starts. It gives NULL once there is no room. */
static struct step *step_for(struct slow_call *slow, const struct step *wanted)
{
    FOR_EACH (step, slow->steps)
        if (step->start == wanted->start && step->id == wanted->id &&
            step->length == wanted->length)
            return step;
    if (slow->steps.count == PROFILE_MAX_STEPS)
        return NULL;
    struct step *added = PUSH(slow->steps);
    for (; added > slow->steps.items && added[-1].start > wanted->start; added--)
        *added = added[-1];
    *added = *wanted;
    return added;
}

/* A notice has no length of its own, and takes that of the stages that led up to it. */
static void stretch_over_stages(struct step *step, const struct breakdown *breakdown)
{
    int64_t start = (int64_t)(breakdown->placed.items[0].range.from - breakdown->call->start);
    step->length += (uint64_t)MAX(step->start - start, 0);
    step->start = MIN(step->start, start);
}

static void list_inside(struct step *step, const struct breakdown *breakdown)
{
    FOR_EACH (stage, breakdown->placed)
        if (step->inside.count < STEP_MAX_INSIDE)
            *PUSH(step->inside) = (struct inner_stage){
                place_of(stage), (int64_t)(stage->range.from - breakdown->call->start),
                stage->range.to - stage->range.from};
}

static struct stretch stretch_of(struct breakdown *breakdown, const struct claim *claim)
{
    struct stretch stretch = {
        .rule = &split_rules[claim->rule],
        .estimated = claim->estimated,
        .evidence = *claim->evidence,
        .round_trip = claim->round_trip.length,
        .delay = claim->round_trip.delay,
        .doubt = claim->round_trip.doubt,
        .round_trip_source = claim->round_trip.source,
        .visit = claim->visit,
    };
    if (claim->evidence->kind == SPAN_CALL)
        stretch.evidence.call = (struct call){0}; /* what it points to is about to be freed */
    if (claim->evidence->kind == SPAN_REQUEST)
        SET_TEXT(stretch.server, server_of(breakdown->evidence, claim->evidence)->name);
    const struct servers *servers = breakdown->evidence->log.servers;
    if (claim->evidence->kind == SPAN_OUTAGE)
        SET_TEXT(stretch.server, servers->list.items[claim->evidence->outage.server].name);
    if (claim->evidence->kind == SPAN_HOLD)
        SET_TEXT(stretch.server, servers->list.items[claim->evidence->hold.server].name);
    return stretch;
}

/* A claim may have got several stretches, between those of earlier ones. They share its causes. */
static void add_stretches(struct slow_call *slow, struct breakdown *breakdown,
                          const struct claim *claim)
{
    struct stretch stretch = stretch_of(breakdown, claim);
    for (struct split left = claim->split; split_total(&left);) {
        struct range range = ledger_first_unclaimed(&breakdown->ledger, claim->range);
        stretch.start = range.from - breakdown->call->start;
        stretch.split = split_scaled(&left, ledger_claim(&breakdown->ledger, range));
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            left.ns[cause] -= stretch.split.ns[cause];
        *PUSH(slow->stretches) = stretch;
    }
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct stretch *)a)->start, ((const struct stretch *)b)->start);
}

/* Makes the call's claims again, to see where each one fell. Only slow calls pay for that. */
static void list_stretches(struct slow_call *slow, struct breakdown *breakdown)
{
    ledger_reset(&breakdown->ledger, range_of(breakdown->call));
    FOR_EACH (claim, breakdown->claims)
        add_stretches(slow, breakdown, claim);
    assert(!ledger_unclaimed(&breakdown->ledger, range_of(breakdown->call)));
    SORT(slow->stretches, by_start);
}

struct slow_call slow_call_of_breakdown(struct breakdown *breakdown)
{
    struct slow_call slow = begin_slow_call(breakdown->evidence, breakdown->call);
    slow.split = breakdown->split;
    SORT(breakdown->charges, costliest_first);
    FOR_EACH (charge, breakdown->charges) {
        struct step wanted =
            make_step(breakdown->evidence, breakdown->call, &charge->request->span);
        place_charged(breakdown, charge->request);
        if (breakdown->placed.count)
            stretch_over_stages(&wanted, breakdown);
        struct step *step = step_for(&slow, &wanted);
        slow.requests += charge->own;
        if (step)
            split_add(&step->split, &charge->split);
        if (step && !step->inside.count)
            list_inside(step, breakdown);
    }
    slow.requests = MAX(slow.requests, slow.steps.count);
    if (breakdown->explaining)
        list_stretches(&slow, breakdown);
    return slow;
}

/* The request for the call's own file; or else the first sent after it began; or else any. */
static const struct span *awaited_request(struct evidence *evidence, const struct span *call)
{
    const struct span *best = NULL;
    uint64_t best_distance = UINT64_MAX;
    evidence->work += evidence->unanswered.count;
    FOR_EACH (request, evidence->unanswered) {
        if (elapsed(request->end, call->end) > SAME_LISTING)
            continue;
        if (call->call.inode && request->request.inode == call->call.inode)
            return request;
        uint64_t distance = request->start >= call->start
                                ? request->start - call->start
                                : UINT64_MAX / 2 + (call->start - request->start);
        if (distance < best_distance) {
            best = request;
            best_distance = distance;
        }
    }
    return best;
}

/*
 * An unanswered request is known to be in a stalled server if that server's host has acknowledged
 * it, and the server has since sent none of what it owes.
 */
static struct split split_so_far(const struct span *span)
{
    const struct request *request = &span->request;
    struct split split = {0};
    if (request->delivered && request->ignored)
        split.ns[request->role == ROLE_DATA ? CAUSE_DATA : CAUSE_METADATA] = span_length(span);
    else if (request->delivered && request->may_wait == WAITS_FOR_FILE_LOCK)
        split.ns[CAUSE_LOCK] = span_length(span);
    return split;
}

struct slow_call slow_call_of_waiting(struct evidence *evidence, const struct span *call)
{
    struct slow_call slow = begin_slow_call(evidence, call);
    /* The request of a call that was blocked before the probes began is none that they saw. */
    const struct span *request = call->call.unseen ? NULL : awaited_request(evidence, call);
    slow.split.ns[CAUSE_ALREADY_BLOCKED] = call->call.unseen;
    if (request) {
        slow.requests = 1;
        *PUSH(slow.steps) = make_step(evidence, call, request);
        slow.steps.items[0].split = split_so_far(request);
    }
    return slow;
}
