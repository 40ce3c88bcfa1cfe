#include "split/evidence.h"

/* Each listing replaces the one before. Its spans all end at the time when it was made. */
static void note_unanswered(struct evidence *evidence, const struct span *span)
{
    if (evidence->unanswered.count && evidence->unanswered.items[0].end != span->end)
        evidence->unanswered.count = 0;
    if (evidence->unanswered.count < HISTORY_SIZE)
        *PUSH(evidence->unanswered) = *span;
}

/* A running mean that a stall hardly moves. Waits for a lock and notices say nothing of speed. */
static void note_length(struct evidence *evidence, const struct span *span)
{
    const struct request *request = &span->request;
    bool asked = request->kind == REQUEST_FOREGROUND || request->kind == REQUEST_BACKGROUND;
    if (!asked || !request->answered || request->may_wait == WAITS_FOR_FILE_LOCK)
        return;
    uint64_t *usual = &evidence->usual[request->role];
    uint64_t length = MIN(span_length(span), *usual ? 2 * *usual : SURE_STALL);
    *usual = *usual ? *usual - *usual / USUAL_MEMORY + length / USUAL_MEMORY : length;
    *usual = MIN(*usual, SURE_STALL);
}

bool is_stall(const struct evidence *evidence, enum role role, uint64_t length)
{
    uint64_t usual = evidence->usual[role];
    return length >= SURE_STALL ||
           (length >= SHORTEST_STALL && usual && length / STALL_FACTOR >= usual);
}

static void keep_if_stall(struct evidence *evidence, const struct span *span)
{
    struct span copy = *span;
    copy.kind = SPAN_REQUEST;
    if (span->request.role == ROLE_DATA && is_stall(evidence, ROLE_DATA, span_length(span)))
        history_add(&evidence->stalls, &copy);
}

struct contest {
    uint64_t inode, last, recalls;
};

static void note_recall(struct evidence *evidence, const struct span *span)
{
    if (!evidence->contests)
        evidence->contests = must(calloc(CONTEST_SLOTS, sizeof(struct contest)));
    uint64_t inode = span->recall.inode;
    struct contest *contest = &evidence->contests[inode % CONTEST_SLOTS];
    bool goes_on = contest->inode == inode && elapsed(contest->last, span->end) <= LONGEST_TRUCE;
    uint64_t recalls = goes_on ? contest->recalls + 1 : 1;
    *contest = (struct contest){inode, span->end, span->recall.own ? 0 : recalls};
}

bool is_contested(const struct evidence *evidence, uint64_t inode, uint64_t time)
{
    const struct contest *contest =
        evidence->contests ? &evidence->contests[inode % CONTEST_SLOTS] : NULL;
    return contest && contest->inode == inode && contest->recalls >= FEWEST_RECALLS &&
           elapsed(contest->last, time) <= LONGEST_TRUCE;
}

void evidence_add(struct evidence *evidence, const struct span *span)
{
    switch (span->kind) {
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
    case SPAN_STALL:
        keep_if_stall(evidence, span);
        break;
    case SPAN_RECALL:
        note_recall(evidence, span);
        break;
    case SPAN_HOLD:
        history_add(&evidence->holds, span);
        break;
    case SPAN_OUTAGE:
        server_log_refusal(&evidence->log, span);
        break;
    case SPAN_ROLE:
        server_log_role(&evidence->log, span);
        break;
    case SPAN_GAP:
        history_add(&evidence->gaps, span);
        break;
    case SPAN_ROUND_TRIP:
        network_add(&evidence->network, span);
        break;
    case SPAN_UNANSWERED:
        note_unanswered(evidence, span);
        break;
    case SPAN_REQUEST:
    case SPAN_CALL:
    case SPAN_WAITING:
        assert(!"a request has a function of its own, and a call is no evidence");
    }
}

uint64_t heard_since(struct evidence *evidence, const struct span *span)
{
    const struct request *request = &span->request;
    FOR_SPANS (entry, search_key(&evidence->requests, key_of_answers(request),
                                 elapsed(SHORTEST_FREEZE, span->end), span->end))
        if (entry->span.request.server == request->server)
            return entry->heard_since;
    return span->end;
}

struct round_trip_estimate evidence_add_request(struct evidence *evidence, const struct span *span,
                                                struct entry **entry)
{
    struct round_trip_estimate round_trip =
        network_judge(&evidence->network, server_of(evidence, span)->host, span);
    uint64_t since = heard_since(evidence, span);
    *entry = history_add(&evidence->requests, span);
    if (*entry) {
        (*entry)->round_trip = round_trip;
        (*entry)->heard_since = since;
    }
    if (span->request.answered)
        server_log_reply(&evidence->log, span);
    note_length(evidence, span);
    return round_trip;
}

void evidence_note_call(struct evidence *evidence, const struct span *call)
{
    evidence->usual_call += MIN(span_length(call), LONGEST_USUAL_CALL) / CALL_MEMORY;
    evidence->usual_call -= evidence->usual_call / CALL_MEMORY;
    evidence->backing.reach = evidence->fuse.reach = evidence->sleeps.reach =
        evidence->requests.reach = CALLS_REACHED * evidence->usual_call;
}

void evidence_confine(struct evidence *evidence, uint64_t time, size_t waiting)
{
    size_t spare = MAX(waiting ? HISTORY_SIZE / waiting : 0, FEWEST_SPANS);
    history_confine(&evidence->fuse, time, spare);
    history_confine(&evidence->sleeps, time, spare);
    history_confine(&evidence->requests, time, spare);
    history_confine(&evidence->gaps, time, FEWEST_RARE_SPANS);
    history_confine(&evidence->holds, time, MAX(spare, FEWEST_RARE_SPANS));
    history_confine(&evidence->stalls, time, MAX(spare, FEWEST_RARE_SPANS));
    visit_log_confine(&evidence->visits, MAX(spare, FEWEST_VISITS_KEPT));
}

uint64_t evidence_work(const struct evidence *evidence)
{
    return evidence->work + evidence->backing.visited + evidence->fuse.visited +
           evidence->sleeps.visited + evidence->disk.visited + evidence->requests.visited +
           evidence->gaps.visited + evidence->holds.visited + evidence->stalls.visited +
           evidence->log.outages.visited + evidence->log.work;
}

void evidence_free(struct evidence *evidence)
{
    struct history *histories[] = {&evidence->backing, &evidence->fuse,     &evidence->sleeps,
                                   &evidence->disk,    &evidence->requests, &evidence->gaps,
                                   &evidence->holds,   &evidence->stalls};
    for (size_t i = 0; i < LENGTH(histories); i++)
        history_free(histories[i]);
    server_log_free(&evidence->log);
    network_free(&evidence->network);
    visit_log_free(&evidence->visits);
    paces_free(&evidence->paces);
    free(evidence->contests);
    free(evidence->unanswered.items);
}

enum role role_of(const struct evidence *evidence, const struct span *request)
{
    enum role role = server_role_at(&evidence->log, request->request.server, request->start);
    bool named = server_of(evidence, request)->role_named && role != ROLE_BOTH;
    return named || !request->request.role ? role : request->request.role;
}

const struct span *find_gap(struct evidence *evidence, struct range range)
{
    FOR_SPANS (gap, search_all(&evidence->gaps, range.from, UINT64_MAX))
        if (gap->span.start <= range.to)
            return &gap->span;
    return NULL;
}
