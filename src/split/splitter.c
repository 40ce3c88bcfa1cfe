#include "split/splitter.h"

#include "base/clock.h"
#include "base/text.h"
#include "split/inquiry.h"

#define SAME_LISTING (200 * MILLISECOND)

struct splitter {
    struct evidence evidence;
    struct inquiry inquiry;
    uint64_t slow_threshold;
    VECTOR(struct span) unanswered;
    /* The last process seen, whose name need not be made text again. */
    char raw_name[PROCESS_NAME_SIZE], name[PROCESS_NAME_SIZE];
};

struct splitter *splitter_new(const struct conditions *conditions, const struct servers *servers)
{
    struct splitter *splitter = NEW(struct splitter);
    splitter->evidence.conditions = *conditions;
    splitter->evidence.servers = servers;
    splitter->inquiry.evidence = &splitter->evidence;
    return splitter;
}

static const struct server *server_of(const struct splitter *splitter, const struct span *request)
{
    return &splitter->evidence.servers->list.items[request->request.server];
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
    bool unreadable = request->kind == REQUEST_GUESSED || request->kind == REQUEST_CROWDED;
    return request->role ? request->kind <= REQUEST_BACKGROUND : unreadable;
}

static void count_request(struct splitter *splitter, const struct span *span,
                          struct profile *profile)
{
    const struct request *request = &span->request;
    const struct server *server = server_of(splitter, span);
    struct server_stats *stats = profile_server(profile, server->name);
    stats->role = server->role;
    stats->sent += request->sent;
    stats->received += request->received;
    stats->retransmissions += request->retransmissions;
    if (!is_countable(request))
        return;
    requests_add(&stats->requests, request->type, role_of(&splitter->evidence, request), 1);
    uint64_t round_trip = round_trip_of(&splitter->evidence, span).length;
    if (round_trip)
        histogram_add(&stats->round_trip, round_trip);
    struct split split = divide_request(request, span_length(span), round_trip, CAUSE_DATA);
    if (!split.ns[CAUSE_UNDIVIDED] && request->kind != REQUEST_CROWDED)
        histogram_add(&stats->service, split.ns[CAUSE_DATA]);
}

static struct step make_step(const struct splitter *splitter, const struct span *call,
                             const struct span *request)
{
    struct step step = {
        .role = role_of(&splitter->evidence, &request->request),
        .id = request->request.id,
        .start = (int64_t)(request->start - call->start),
        .length = span_length(request),
    };
    SET_TEXT(step.server, server_of(splitter, request)->name);
    SET_TEXT(step.type, request->request.type);
    return step;
}

static struct story begin_story(struct splitter *splitter, const struct span *span)
{
    const struct call *call = &span->call;
    struct story story = {
        .op = call->op,
        .pid = call->pid,
        .thread = span->thread,
        .phase = call->phase,
        .path = call->path ? COPY_TEXT(call->path) : NULL,
        .start = elapsed(splitter->evidence.conditions.origin, span->start),
        .length = span_length(span),
        .result = call->result,
    };
    SET_TEXT(story.process, process_name(splitter, call));
    return story;
}

static int costliest_first(const void *a, const void *b)
{
    return COMPARE(split_total(&((const struct charge *)b)->split),
                   split_total(&((const struct charge *)a)->split));
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct step *)a)->start, ((const struct step *)b)->start);
}

/* One request can be charged in several pieces. */
static struct step *step_for(struct story *story, const struct step *wanted)
{
    FOR_EACH (step, story->steps)
        if (step->start == wanted->start && step->id == wanted->id &&
            step->length == wanted->length)
            return step;
    if (story->steps.count == PROFILE_MAX_STEPS)
        return NULL;
    struct step *added = PUSH(story->steps);
    *added = *wanted;
    return added;
}

static void keep_story(struct splitter *splitter, const struct span *call, struct profile *profile)
{
    struct inquiry *inquiry = &splitter->inquiry;
    struct story story = begin_story(splitter, call);
    story.split = inquiry->split;
    SORT(inquiry->charges, costliest_first);
    FOR_EACH (charge, inquiry->charges) {
        struct step wanted = make_step(splitter, call, &charge->request->span);
        struct step *step = step_for(&story, &wanted);
        story.requests += charge->own;
        if (step)
            split_add(&step->split, &charge->split);
    }
    story.requests = MAX(story.requests, story.steps.count);
    SORT(story.steps, earliest_first);
    profile_keep_if_slow(profile, &story);
    story_free(&story);
}

static void count_charges(struct splitter *splitter, struct op_stats *stats,
                          struct profile *profile)
{
    FOR_EACH (charge, splitter->inquiry.charges) {
        const struct span *span = &charge->request->span;
        uint64_t waited = charge->split.ns[CAUSE_METADATA] + charge->split.ns[CAUSE_DATA];
        if (waited)
            profile_server(profile, server_of(splitter, span)->name)->waited += waited;
        if (charge->own && is_countable(&span->request))
            requests_add(&stats->requests, span->request.type,
                         role_of(&splitter->evidence, &span->request), 1);
    }
}

static void count_call(struct splitter *splitter, const struct span *span, struct profile *profile)
{
    const struct call *call = &span->call;
    const struct inquiry *inquiry = &splitter->inquiry;
    explain_call(&splitter->inquiry, span);

    struct op_stats *stats = profile_op(profile, call->phase, call->op);
    bool local = !inquiry->charges.count && !inquiry->split.ns[CAUSE_DISK] &&
                 inquiry->split.ns[CAUSE_UNEXPLAINED] < span_length(span) / 2;
    histogram_add(&stats->latency, span_length(span));
    split_add(&stats->split, &inquiry->split);
    stats->errors += call->result < 0;
    stats->bytes += op_moves_bytes(call->op) && call->result > 0 ? (uint64_t)call->result : 0;
    stats->local += local;
    stats->direct += call->direct;
    stats->direct_local += call->direct && local;
    stats->estimated += inquiry->estimated;
    count_charges(splitter, stats, profile);

    uint64_t time = elapsed(splitter->evidence.conditions.origin, span->end);
    tally_add(profile_process(profile, process_name(splitter, call)), 1, &inquiry->split);
    tally_add(profile_interval(profile, time), 1, &inquiry->split);
    if (span_length(span) >= MAX(splitter->slow_threshold, profile_slow_threshold(profile)))
        keep_story(splitter, span, profile);
}

/* The request for the call's own file; or else the first sent after it began; or else any. */
static const struct span *awaited_request(const struct splitter *splitter, const struct span *call)
{
    const struct span *best = NULL;
    uint64_t best_distance = UINT64_MAX;
    FOR_EACH (request, splitter->unanswered) {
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

static void list_waiting(struct splitter *splitter, const struct span *call,
                         struct profile *profile)
{
    if (profile->waiting.count == PROFILE_MAX_WAITING || span_length(call) < SPLITTER_STUCK_AFTER)
        return;
    struct story *story = PUSH(profile->waiting);
    *story = begin_story(splitter, call);
    const struct span *request = awaited_request(splitter, call);
    if (request) {
        story->requests = 1;
        *PUSH(story->steps) = make_step(splitter, call, request);
    }
}

static void note_unanswered(struct splitter *splitter, const struct span *span)
{
    if (splitter->unanswered.count && splitter->unanswered.items[0].end != span->end)
        splitter->unanswered.count = 0;
    *PUSH(splitter->unanswered) = *span;
}

bool splitter_wants_early(const struct span *span)
{
    return span->kind >= SPAN_ROUND_TRIP;
}

void splitter_add(struct splitter *splitter, const struct span *span, struct profile *profile)
{
    struct evidence *evidence = &splitter->evidence;
    switch (span->kind) {
    case SPAN_CALL:
        count_call(splitter, span, profile);
        free(span->call.path);
        break;
    case SPAN_BACKING:
        history_add(&evidence->backing, span);
        break;
    case SPAN_FUSE:
        history_add(&evidence->fuse, span);
        break;
    case SPAN_SLEEP:
        history_add(&evidence->sleeps, span);
        break;
    case SPAN_DISK:
        history_add(&evidence->disk, span);
        break;
    case SPAN_REQUEST:
        history_add(&evidence->requests, span);
        count_request(splitter, span, profile);
        break;
    case SPAN_ROUND_TRIP:
        network_add(&evidence->network, span);
        break;
    case SPAN_BLIND:
        history_add(&evidence->blind, span);
        break;
    case SPAN_WAITING:
        list_waiting(splitter, span, profile);
        free(span->call.path);
        break;
    case SPAN_UNANSWERED:
        note_unanswered(splitter, span);
        break;
    }
}

void splitter_set_slow_threshold(struct splitter *splitter, uint64_t ns)
{
    splitter->slow_threshold = ns;
}

void splitter_free(struct splitter *splitter)
{
    struct evidence *evidence = &splitter->evidence;
    struct history *histories[] = {&evidence->backing, &evidence->fuse,     &evidence->sleeps,
                                   &evidence->disk,    &evidence->requests, &evidence->blind};
    for (size_t i = 0; i < LENGTH(histories); i++)
        history_free(histories[i]);
    network_free(&evidence->network);
    free(splitter->inquiry.ledger.open.items);
    free(splitter->inquiry.charges.items);
    free(splitter->unanswered.items);
    free(splitter);
}
