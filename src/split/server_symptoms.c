/* What the client alone sees of trouble in the servers and on the network. */
#include "split/symptoms.h"

static const char *address_of(const struct examiner *examiner, uint32_t server)
{
    return examiner->breakdown->evidence->log.servers->list.items[server].name;
}

static const struct span *find_hold(struct examiner *examiner, enum hold_reason reason)
{
    const struct span *call = examiner->breakdown->call;
    FOR_SPANS (entry, search_all(&examiner->breakdown->evidence->holds, call->start, call->end))
        if (entry->span.hold.reason == reason)
            return &entry->span;
    return NULL;
}

static void note_hold(struct examiner *examiner, const struct request_hold *hold, uint64_t ns)
{
    struct symptom symptom = {.waited = ns};
    char pool[16] = "";
    if (hold->reason == HOLD_REFUSED) {
        symptom.kind = SYMPTOM_NO_DATA_SERVER;
    } else if (hold->role != ROLE_DATA || hold->reason == HOLD_RESENT) {
        /* An OSD also drops a request that its own, newer map does not let it serve. */
        symptom.kind = hold->role == ROLE_DATA ? SYMPTOM_PAUSED : SYMPTOM_FAILOVER;
        symptom.address = hold->role == ROLE_DATA ? NULL : address_of(examiner, hold->server);
    } else {
        symptom.kind = hold->reason == HOLD_BACKOFF ? SYMPTOM_BACKOFF : SYMPTOM_PAUSED;
    }
    if (hold->pool)
        snprintf(pool, sizeof(pool), "%u", hold->pool);
    symptom.object = pool;
    note_stall(examiner, symptom);
}

/* A call may sleep several times in one incident, and counts once. */
static void note_held_back(struct examiner *examiner)
{
    const struct breakdown *breakdown = examiner->breakdown;
    uint64_t ns =
        breakdown->split.ns[CAUSE_METADATA_HELD_BACK] + breakdown->split.ns[CAUSE_DATA_HELD_BACK];
    const struct blamed *longest = NULL;
    if (ns < SHORTEST_STALL)
        return;
    FOR_EACH (each, breakdown->blamed)
        if ((each->evidence->kind == SPAN_OUTAGE || each->evidence->kind == SPAN_HOLD) &&
            (!longest || each->ns > longest->ns))
            longest = each;
    if (!longest)
        return;
    const struct span *refusal = find_hold(examiner, HOLD_REFUSED);
    if (longest->evidence->kind == SPAN_HOLD)
        note_hold(examiner, &longest->evidence->hold, ns);
    else if (refusal && breakdown->split.ns[CAUSE_DATA_HELD_BACK] == ns)
        note_hold(examiner, &refusal->hold, ns);
    else
        note_stall(examiner, (struct symptom){
                                 SYMPTOM_OUTAGE,
                                 .address = address_of(examiner, longest->evidence->outage.server),
                                 .waited = ns});
}

/*
 * An MDS that has confirmed a request may be waiting for another client or for an OSD. That is
 * common for look-ups and flushes, but it answers a change from memory, before it writes anything.
 */
static void note_silence(struct examiner *examiner, const struct span *span,
                         const struct split *split)
{
    const struct request *request = &span->request;
    enum op op = examiner->call->op;
    bool confirmed = request->sign == SIGN_ACKNOWLEDGEMENT && !request->ignored;
    bool changes =
        request->kind == REQUEST_FOREGROUND && (op_changes_folder(op) || op_changes_attributes(op));
    if (request->kind == REQUEST_GRANT || request->kind == REQUEST_CROWDED ||
        (confirmed && !changes))
        return;
    uint64_t of_metadata = split->ns[CAUSE_METADATA], of_data = split->ns[CAUSE_DATA];
    /* A data server answers a write only when the servers with the other copies have. */
    bool passed_on = request->role == ROLE_DATA && !starts_with(request->type, "read");
    bool behind_master = request->role == ROLE_METADATA && of_data > of_metadata;
    note_stall(examiner,
               (struct symptom){
                   confirmed || passed_on || behind_master ? SYMPTOM_STALL_OR_WAIT : SYMPTOM_STALL,
                   .address = behind_master ? NULL : address_of(examiner, request->server),
                   .waited = of_metadata + of_data});
}

static void note_lag(struct examiner *examiner, const struct entry *entry, uint64_t inside)
{
    static const enum symptom_kind kinds[] = {[LAG_BEHIND_PEERS] = SYMPTOM_BEHIND_PEERS,
                                              [LAG_STEADY] = SYMPTOM_SLOWED_DOWN,
                                              [LAG_ERRATIC] = SYMPTOM_ERRATIC};
    if (entry->lag.kind &&
        !is_contested(examiner->breakdown->evidence, entry->span.request.inode, entry->span.end))
        note_symptom(examiner, (struct symptom){
                                   kinds[entry->lag.kind],
                                   .address = address_of(examiner, entry->span.request.server),
                                   .waited = inside, .amount = entry->lag.usual_us * MICROSECOND});
}

/* Adds up one kind of wait over a call's requests, and puts it down to the worst one's server. */
struct wait_for_server {
    uint64_t ns, most;
    const struct entry *worst;
};

static void add_wait(struct wait_for_server *sum, const struct charge *charge, uint64_t ns)
{
    sum->ns += ns;
    if (ns > sum->most) {
        sum->most = ns;
        sum->worst = charge->request;
    }
}

static void note_wait(struct examiner *examiner, enum symptom_kind kind,
                      struct wait_for_server wait, uint64_t amount)
{
    if (wait.worst)
        note_symptom(
            examiner,
            (struct symptom){kind, .address = address_of(examiner, wait.worst->span.request.server),
                             .waited = wait.ns, .amount = amount});
}

static void note_network(struct examiner *examiner)
{
    struct wait_for_server spikes = {0}, loss = {0}, transfer = {0};
    uint64_t bytes = 0;
    FOR_EACH (charge, examiner->breakdown->charges) {
        const uint64_t *ns = charge->split.ns;
        const struct request *request = &charge->request->span.request;
        bool moves_bulk = (uint64_t)request->sent + request->received >= SMALLEST_BULK;
        /* What queues behind a request's own bulk is that bulk's wait for the link. */
        if (moves_bulk && ns[CAUSE_TRANSFER] >= ns[CAUSE_QUEUEING])
            add_wait(&transfer, charge, ns[CAUSE_TRANSFER] + ns[CAUSE_QUEUEING]);
        else if (ns[CAUSE_QUEUEING] >= SHORTEST_SPIKE)
            add_wait(&spikes, charge, ns[CAUSE_QUEUEING]);
        add_wait(&loss, charge, ns[CAUSE_RETRANSMISSION]);
        bytes += charge->own && moves_bulk ? (uint64_t)request->sent + request->received : 0;
    }
    note_wait(examiner, SYMPTOM_SPIKE, spikes, 0);
    note_wait(examiner, SYMPTOM_LOSS, loss, 0);
    note_wait(examiner, SYMPTOM_TRANSFER, transfer, bytes);
}

static uint64_t time_inside(const struct split *split)
{
    return split_inside(split, PART_METADATA) + split_inside(split, PART_DATA);
}

void note_server_symptoms(struct examiner *examiner)
{
    struct wait_for_server silent = {0}, lagging = {0};
    struct split in_silence = {0};
    FOR_EACH (charge, examiner->breakdown->charges) {
        const struct entry *entry = charge->request;
        if ((charge->split.ns[CAUSE_METADATA] || charge->split.ns[CAUSE_DATA]) &&
            stood_still(examiner->breakdown->evidence, &entry->span)) {
            add_wait(&silent, charge, time_inside(&charge->split));
            split_add(&in_silence, &charge->split);
        } else if (entry->lag.kind) {
            add_wait(&lagging, charge, time_inside(&charge->split));
        }
    }
    bool unseen = in_silence.ns[CAUSE_METADATA] + in_silence.ns[CAUSE_DATA] >= SHORTEST_STALL;
    if (silent.worst && unseen && !examiner->stalled)
        note_silence(examiner, &silent.worst->span, &in_silence);
    if (lagging.worst && !examiner->stalled)
        note_lag(examiner, lagging.worst, lagging.ns);
    note_held_back(examiner);
    note_network(examiner);
}
