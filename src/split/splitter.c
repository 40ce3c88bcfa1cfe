#include "split/splitter.h"

#include "base/error.h"
#include "base/text.h"
#include "split/aggregates.h"
#include "split/symptoms.h"

#define SLOWEST_OF_A_SECOND 3

struct splitter {
    struct evidence evidence;
    struct breakdown breakdown;
    struct examiner examiner;
    struct samples samples;
    uint64_t slow_threshold;
    struct slow_call_listener listener;
    operation_visitor *visit;
    void *visitor;
    struct call_choice choice;
    uint16_t phase; /* of the latest call */
    /* The last process seen, whose name need not be made text again. */
    char raw_name[PROCESS_NAME_SIZE], name[PROCESS_NAME_SIZE];
};

struct splitter *splitter_new(const struct conditions *conditions, const struct servers *servers)
{
    struct splitter *splitter = NEW(struct splitter);
    splitter->evidence.conditions = *conditions;
    splitter->evidence.log.servers = servers;
    splitter->breakdown.evidence = &splitter->evidence;
    log_debug("split: sched %d, fuse %d, wire %d, daemon %d, block %d, layer %d, kernel client %d",
              conditions->sched, conditions->fuse, conditions->wire, conditions->daemon,
              conditions->block, conditions->via_layer, conditions->kernel_client);
    return splitter;
}

static const char *process_name(struct splitter *splitter, const struct call *call)
{
    if (memcmp(splitter->raw_name, call->process, PROCESS_NAME_SIZE) != 0) {
        memcpy(splitter->raw_name, call->process, PROCESS_NAME_SIZE);
        text_fit(splitter->name, sizeof(splitter->name), call->process);
    }
    return splitter->name;
}

/* Handshakes and notices take time, but no server counts them as requests. */
static bool is_countable(const struct request *request)
{
    bool asked = request->kind == REQUEST_FOREGROUND || request->kind == REQUEST_BACKGROUND;
    return request->role ? asked : request_is_unreadable(request);
}

/* An agent's name for a server is the one that its own logs use, so that comes first. */
static void name_server(struct evidence *evidence, const struct span *span,
                        const struct logged_visit *visit, struct server_stats *stats)
{
    const char *name = server_of(evidence, span)->daemon;
    if (visit && !stats->host[0]) {
        SET_TEXT(stats->name, names_text(&evidence->visits.names, visit->daemon) ?: "");
        SET_TEXT(stats->host, names_text(&evidence->visits.names, visit->host) ?: "");
    } else if (name[0] && !stats->name[0]) {
        SET_TEXT(stats->name, name);
    }
}

static void count_losses(const struct request *request, struct server_stats *stats)
{
    if (MAX(request->sent, request->received) <= LARGEST_SMALL_PACKET) {
        stats->small++;
        stats->small_resent += request->stalled > 0;
    } else {
        stats->large_packets += ((uint64_t)request->sent + request->received) / FULL_PACKET + 1;
        stats->large_resent += request->stalled > 0;
    }
}

static void count_request(struct splitter *splitter, const struct span *span,
                          struct profile *profile)
{
    const struct request *request = &span->request;
    struct entry *entry;
    struct round_trip_estimate round_trip = evidence_add_request(&splitter->evidence, span, &entry);
    const struct server *server = server_of(&splitter->evidence, span);
    struct server_stats *stats = profile_server(profile, server->name);
    enum role role = role_of(&splitter->evidence, span);
    const struct logged_visit *visit = visit_of(&splitter->evidence, span);
    name_server(&splitter->evidence, span, visit, stats);
    stats->role = server_role_at(&splitter->evidence.log, request->server, span->end);
    stats->sent += request->sent;
    stats->received += request->received;
    stats->retransmissions += request->retransmissions;
    if (role != ROLE_METADATA && request->received >= SMALLEST_DATA_REPLY)
        profile_phase(profile, splitter->phase)->fetched += request->received;
    if (!is_countable(request))
        return;
    requests_add(&stats->requests, request->type, role, 1);
    count_losses(request, stats);
    stats->joinable += request->stream != 0;
    stats->joined += visit != NULL;
    uint64_t service = visit ? MIN(visit->length - visit->sending, span_length(span))
                             : service_time(request, span_length(span), &round_trip);
    if (round_trip.length)
        histogram_add(&stats->round_trip, round_trip.length);
    if (!service || was_kept_waiting(&splitter->evidence, span))
        return;
    histogram_add(&stats->service, service);
    if (entry && request->role)
        entry->lag = judge_lag(&splitter->evidence.paces, span, service);
}

static void count_charges(struct splitter *splitter, struct op_stats *stats,
                          struct profile *profile)
{
    uint64_t weight = call_weight(&splitter->breakdown.call->call);
    FOR_EACH (charge, splitter->breakdown.charges) {
        const struct span *span = &charge->request->span;
        const struct server *server = server_of(&splitter->evidence, span);
        path_to(&splitter->evidence.network, server->host)->awaited += split_total(&charge->split);
        /* What a master waited for its chunkservers is not its own. */
        uint64_t waited = split_inside(&charge->split, PART_METADATA) +
                          (span->request.may_wait == WAITS_FOR_NEW_CHUNK ||
                                   span->request.may_wait == WAITS_FOR_CHUNK
                               ? 0
                               : split_inside(&charge->split, PART_DATA));
        if (waited)
            profile_server(profile, server->name)->waited += waited * weight;
        stats->wire_bytes +=
            charge->own ? ((uint64_t)span->request.sent + span->request.received) * weight : 0;
        if (charge->own && is_countable(&span->request))
            requests_add(&stats->requests, span->request.type, role_of(&splitter->evidence, span),
                         weight);
    }
    FOR_EACH (wait, splitter->breakdown.waits)
        culprits_add(&profile->culprits, &(struct culprit){place_of(&wait->stage),
                                                           wait->stage.cause, wait->ns * weight});
}

/* The groups that a call belongs to. The list ends with NULL. */
static void find_groups(struct splitter *splitter, const struct call *call, struct profile *profile,
                        struct group *found[GROUPING_COUNT + 1])
{
    const char *process = process_name(splitter, call), *path = call->path;
    *found++ = groups_get(&profile->groups[BY_PROCESS], process, strlen(process));
    if (call->cgroup)
        *found++ = groups_get(&profile->groups[BY_CGROUP], call->cgroup, strlen(call->cgroup));
    if (call->workload)
        *found++ =
            groups_get(&profile->groups[BY_WORKLOAD], call->workload, strlen(call->workload));
    const char *slash = splitter->evidence.conditions.paths && path ? strrchr(path, '/') : NULL;
    if (slash) {
        *found++ = groups_get(&profile->groups[BY_DIRECTORY], path, (size_t)MAX(slash - path, 1));
        *found++ = groups_get(&profile->groups[BY_FILE], path, strlen(path));
    }
    *found = NULL;
}

/* Each second keeps a few calls of its own, so that any window of a recording has its slowest. */
static uint64_t slow_enough(const struct splitter *splitter, const struct profile *profile)
{
    const slow_calls *kept = &profile->slowest;
    if (kept->count < SLOWEST_OF_A_SECOND)
        return 0;
    return MAX(MIN(splitter->slow_threshold, kept->items[SLOWEST_OF_A_SECOND - 1].length + 1),
               profile_slow_threshold(profile));
}

/* The calls that a slower one has pushed down are dropped, unless the whole run may want them. */
static void drop_surplus(const struct splitter *splitter, slow_calls *kept)
{
    while (kept->count > SLOWEST_OF_A_SECOND &&
           kept->items[kept->count - 1].length < splitter->slow_threshold)
        slow_call_free(&kept->items[--kept->count]);
}

static void keep_slow_call(struct splitter *splitter, struct profile *profile)
{
    const struct slow_call_listener *listener = &splitter->listener;
    uint64_t length = span_length(splitter->breakdown.call);
    bool told = listener->tell && length >= listener->slower;
    if (!told && length < slow_enough(splitter, profile))
        return;
    CLEANUP(slow_call_free) struct slow_call slow = slow_call_of_breakdown(&splitter->breakdown);
    profile_keep_if_slow(profile, &slow);
    drop_surplus(splitter, &profile->slowest);
    if (told)
        listener->tell(listener->context, &slow);
}

static void tell_visitor(struct splitter *splitter)
{
    struct subrequests room;
    struct operation operation = operation_of_breakdown(&splitter->breakdown, &room);
    operation.process = process_name(splitter, &splitter->breakdown.call->call);
    splitter->visit(splitter->visitor, &operation);
}

static void count_call(struct splitter *splitter, const struct span *span, struct profile *profile)
{
    const struct call *call = &span->call;
    const struct breakdown *breakdown = &splitter->breakdown;
    const struct split *split = &breakdown->split;
    attribute_call(&splitter->breakdown, span);
    splitter->phase = call->phase;

    struct op_stats *stats = profile_op(profile, call->phase, call->op);
    uint64_t bytes = op_moves_bytes(call->op) && call->result > 0 ? (uint64_t)call->result : 0;
    bool local =
        !breakdown->charges.count && !split->ns[CAUSE_DISK] && !split_part(split, PART_METADATA) &&
        !split_part(split, PART_DATA) &&
        split->ns[CAUSE_UNEXPLAINED] + call->unseen < span_length(span) / LOCAL_CALL_DIVISOR;
    histogram_add(&stats->latency, span_length(span));
    split_add(&stats->split, split);
    op_stats_count_errors(stats, call->result, 1);
    stats->bytes += bytes;
    stats->local += local;
    stats->direct += call->direct;
    stats->direct_local += call->direct && local;
    stats->estimated += breakdown->estimated;
    stats->estimated_time += breakdown->estimated ? span_length(span) : 0;
    stats->round_trips += count_round_trips(&splitter->breakdown) * call_weight(call);
    stats->sampled += call->stands_for != 0;
    if (call->stands_for)
        samples_add(&splitter->samples, call, split, local);
    count_charges(splitter, stats, profile);
    add_overlapped_time(&splitter->breakdown, &stats->overlapped);
    examine_call(&splitter->examiner, &splitter->breakdown, process_name(splitter, call),
                 &profile->symptoms);

    struct group *groups[GROUPING_COUNT + 1];
    find_groups(splitter, call, profile, groups);
    for (struct group **group = groups; *group; group++)
        group_add_call(*group, call->op, call->result, span_length(span), split);
    uint64_t time = elapsed(splitter->evidence.conditions.origin, span->end);
    profile_add_to_intervals(profile, 1, time, span_length(span), split);
    keep_slow_call(splitter, profile);
    if (splitter->visit)
        tell_visitor(splitter);
}

/* The names that the kernel had no room for go to the others. */
static void find_aggregates_groups(struct splitter *splitter, const struct aggregated_calls *calls,
                                   struct profile *profile, struct group *found[GROUPING_COUNT + 1])
{
    struct call call = calls->call;
    char others[] = OTHERS;
    if (calls->naming == NAMED_BY_OP) {
        SET_TEXT(call.process, OTHERS);
        call.cgroup = call.cgroup ? others : NULL;
        call.workload = call.workload ? others : NULL;
    }
    find_groups(splitter, &call, profile, found);
    if (calls->naming == NAMED_BY_FILE || !splitter->evidence.conditions.paths)
        return;
    while (*found)
        found++;
    *found++ = groups_get(&profile->groups[BY_DIRECTORY], OTHERS, strlen(OTHERS));
    *found++ = groups_get(&profile->groups[BY_FILE], OTHERS, strlen(OTHERS));
    *found = NULL;
}

static void count_aggregates(struct splitter *splitter, const struct aggregated_calls *calls,
                             uint64_t time, struct profile *profile)
{
    struct sample divided = divide_aggregates(&splitter->samples, calls);
    struct split split = divided.tally.split;
    uint64_t count = divided.tally.count;
    struct op_stats *stats = profile_op(profile, 0, calls->call.op);
    split_add(&stats->split, &split);
    stats->latency.sum += calls->ns;
    op_stats_count_errors(stats, calls->call.result, calls->errors);
    stats->bytes += calls->bytes;
    stats->local += divided.local;
    stats->left_out += calls->kind == AGGREGATE_LEFT_OUT ? count : 0;
    stats->direct += calls->call.direct ? count : 0;
    stats->direct_local += calls->call.direct ? divided.local : 0;

    struct group *groups[GROUPING_COUNT + 1];
    find_aggregates_groups(splitter, calls, profile, groups);
    for (struct group **group = groups; *group; group++) {
        tally_add(&(*group)->tally, count, &split);
        (*group)->errors += calls->errors;
        (*group)->bytes += calls->bytes;
        for (size_t i = 0; i < AGGREGATE_SKETCH_BUCKETS; i++)
            (*group)->latency.counts[i] += calls->sketch[i];
    }
    tally_add(profile_interval(profile, time), count, &split);
}

void splitter_add_aggregates(struct splitter *splitter, const struct aggregate_batch *batch,
                             uint64_t time, struct profile *profile)
{
    FOR_EACH (calls, batch->groups)
        count_aggregates(splitter, calls, elapsed(splitter->evidence.conditions.origin, time),
                         profile);
    for (enum op op = 0; op < OP_COUNT; op++)
        if (batch->latency[op].count)
            histogram_merge(&profile_op(profile, 0, op)->latency, &batch->latency[op]);
    samples_age(&splitter->samples);
}

static void list_waiting(struct splitter *splitter, const struct span *call,
                         struct profile *profile)
{
    if (profile->waiting.count < PROFILE_MAX_WAITING && span_length(call) >= SPLITTER_STUCK_AFTER)
        *PUSH(profile->waiting) = slow_call_of_waiting(&splitter->evidence, call);
}

/*
 * A round trip, a role or a gap also bears on calls that ended shortly before it, and a listing is
 * about the present.
 */
bool splitter_wants_early(const struct span *span)
{
    return span->kind == SPAN_ROUND_TRIP || span->kind == SPAN_ROLE || span->kind == SPAN_GAP ||
           span->kind == SPAN_WAITING || span->kind == SPAN_UNANSWERED || span->kind == SPAN_HOLD ||
           span->kind == SPAN_STALL || span->kind == SPAN_RECALL;
}

/* A call that is left out is still divided, since that marks the requests that were its own. */
static void take_call(struct splitter *splitter, const struct span *span, struct profile *profile)
{
    bool chosen =
        chooses_call(&splitter->choice, span->call.op, span->call.path, span_length(span));
    if (span->kind == SPAN_CALL)
        evidence_note_call(&splitter->evidence, span);
    if (chosen)
        (span->kind == SPAN_CALL ? count_call : list_waiting)(splitter, span, profile);
    else if (span->kind == SPAN_CALL)
        attribute_call(&splitter->breakdown, span);
    call_free(&span->call);
}

void splitter_add(struct splitter *splitter, const struct span *span, struct profile *profile)
{
    if (span->kind == SPAN_CALL || span->kind == SPAN_WAITING)
        take_call(splitter, span, profile);
    else if (span->kind == SPAN_REQUEST)
        count_request(splitter, span, profile);
    else
        evidence_add(&splitter->evidence, span);
}

void splitter_add_visit(struct splitter *splitter, const struct visit *visit)
{
    visit_log_add(&splitter->evidence.visits, visit);
}

void splitter_set_listener(struct splitter *splitter, struct slow_call_listener listener)
{
    splitter->listener = listener;
}

void splitter_set_visitor(struct splitter *splitter, operation_visitor *visit, void *context)
{
    splitter->visit = visit;
    splitter->visitor = context;
}

void splitter_set_slow_threshold(struct splitter *splitter, uint64_t ns)
{
    splitter->slow_threshold = ns;
}

void splitter_set_choice(struct splitter *splitter, struct call_choice choice)
{
    splitter->choice = choice;
}

void splitter_confine(struct splitter *splitter, uint64_t time, size_t waiting)
{
    evidence_confine(&splitter->evidence, time, waiting);
}

void splitter_set_explaining(struct splitter *splitter, bool explaining)
{
    splitter->breakdown.explaining = explaining;
}

uint64_t splitter_take_wait(struct splitter *splitter, uint32_t host)
{
    struct host_path *path = path_to(&splitter->evidence.network, host);
    uint64_t ns = path->awaited;
    path->awaited = 0;
    return ns;
}

uint64_t splitter_work(const struct splitter *splitter)
{
    return evidence_work(&splitter->evidence) + splitter->breakdown.ledger.work +
           splitter->breakdown.spare_ledger.work;
}

void splitter_free(struct splitter *splitter)
{
    evidence_free(&splitter->evidence);
    free(splitter->breakdown.ledger.open.items);
    free(splitter->breakdown.spare_ledger.open.items);
    free(splitter->breakdown.charges.items);
    free(splitter->breakdown.passed.items);
    free(splitter->breakdown.claims.items);
    free(splitter->breakdown.blamed.items);
    examiner_free(&splitter->examiner);
    samples_free(&splitter->samples);
    free(splitter->breakdown.waits.items);
    free(splitter->breakdown.placed.items);
    free(splitter->breakdown.ahead.items);
    free(splitter);
}
