#include "split/visit_log.h"

#include "split/thresholds.h"

struct logged_stage {
    uint64_t length, into_hop, hop_length;
    uint64_t hop; /* the key of its visit, or 0 */
    uint16_t culprit;
    uint8_t kind;
};

static uint64_t key_of(uint32_t stream, uint32_t sequence)
{
    return stream ? (uint64_t)stream << 32 | sequence : 0;
}

static size_t stages_kept(const struct visit_log *log)
{
    return STAGES_A_VISIT * log->visits.capacity;
}

static const struct logged_visit *find(const struct visit_log *log, uint64_t key)
{
    const struct logged_visit *visit = key ? recent_latest(&log->visits, key) : NULL;
    return visit && log->stage_count - visit->first_stage <= stages_kept(log) ? visit : NULL;
}

const struct logged_visit *visit_log_find(const struct visit_log *log,
                                          const struct request *request)
{
    return find(log, key_of(request->stream, request->sequence));
}

static void resize(struct visit_log *log, size_t capacity)
{
    struct visit_log old = *log;
    log->visits = RECENT(struct logged_visit, capacity);
    log->stages = must(calloc(stages_kept(log), sizeof(struct logged_stage)));
    for (size_t back = MIN(old.visits.count, MIN(old.visits.capacity, capacity)); back--;) {
        const struct logged_visit *visit = recent_at(&old.visits, old.visits.count - back);
        if (old.stage_count - visit->first_stage > MIN(stages_kept(&old), stages_kept(log)))
            continue;
        *(struct logged_visit *)recent_add(&log->visits, visit->key) = *visit;
        for (uint64_t i = visit->first_stage; i < visit->first_stage + visit->stage_count; i++)
            log->stages[i % stages_kept(log)] = old.stages[i % stages_kept(&old)];
    }
    recent_free(&old.visits);
    free(old.stages);
}

void visit_log_confine(struct visit_log *log, size_t spare)
{
    size_t enough = MAX(4 * log->added, spare);
    if (log->visits.capacity > 2 * enough)
        resize(log, enough);
    log->spare = spare;
    log->added = 0;
}

static void make_room(struct visit_log *log)
{
    size_t capacity = log->visits.capacity;
    bool crowded =
        3 * log->added++ >= capacity || (capacity < log->spare && log->visits.count >= capacity);
    if (crowded && capacity < VISITS_KEPT)
        resize(log,
               log->spare ? MIN(MAX(2 * capacity, FEWEST_VISITS_KEPT), VISITS_KEPT) : VISITS_KEPT);
}

void visit_log_add(struct visit_log *log, const struct visit *visit)
{
    uint64_t key = key_of(visit->identity.stream, visit->identity.sequence);
    make_room(log);
    struct logged_visit *logged = recent_add(&log->visits, key);
    *logged = (struct logged_visit){key,
                                    visit_length(visit),
                                    log->stage_count,
                                    .host = names_number(&log->names, visit->host),
                                    .daemon = names_number(&log->names, visit->daemon),
                                    .stage_count = (uint8_t)visit->stage_count};
    for (size_t i = 0; i < visit->stage_count; i++) {
        const struct stage *stage = &visit->stages[i];
        const struct query *hop = &stage->hop;
        logged->sending += stage->kind == STAGE_SENDING ? stage->length : 0;
        log->stages[log->stage_count++ % stages_kept(log)] =
            (struct logged_stage){stage->length,
                                  stage->into_hop,
                                  elapsed(hop->start, hop->end),
                                  key_of(hop->identity.stream, hop->identity.sequence),
                                  names_number(&log->names, stage->culprit),
                                  stage->kind};
    }
}

/* What is handed down to the stages of one visit. */
struct placing {
    const struct visit_log *log;
    placed_stages *placed;
    struct range within;
    uint32_t depth;
    enum role role;   /* by which their causes go, if they count */
    enum cause cause; /* of the stage above them, or CAUSE_VARIES if they count */
};

static struct placed_stage *place(const struct placing *placing, const struct logged_visit *visit,
                                  enum stage_kind kind, struct range range)
{
    range = range_within(range, placing->within);
    if (range.from >= range.to)
        return NULL;
    bool counts = placing->cause == CAUSE_VARIES;
    /* The network between two servers is not the client's. */
    enum stage_kind counted = placing->depth && kind == STAGE_SENDING ? STAGE_REPLICA : kind;
    struct placed_stage *stage = PUSH(*placing->placed);
    *stage = (struct placed_stage){range,
                                   names_text(&placing->log->names, visit->host) ?: "",
                                   names_text(&placing->log->names, visit->daemon) ?: "",
                                   .kind = kind,
                                   .depth = placing->depth,
                                   .cause = counts ? cause_of_stage(placing->role, counted)
                                                   : placing->cause,
                                   .counts = counts};
    return stage;
}

static void place_visit(const struct placing *placing, const struct logged_visit *visit,
                        uint64_t end);

/* Nothing tells the way there from the way back, so each gets half of what the visit leaves. */
static void place_hop(struct placing placing, const struct logged_stage *stage, uint64_t start,
                      const struct logged_visit *hop)
{
    uint64_t end = start + elapsed(stage->into_hop, stage->hop_length);
    uint64_t left = elapsed(elapsed(hop->length, stage->hop_length) / 2, end);
    placing.depth++;
    place(&placing, hop, STAGE_SENDING, (struct range){0, elapsed(hop->length, left)});
    place_visit(&placing, hop, left);
    place(&placing, hop, STAGE_SENDING, (struct range){left, UINT64_MAX});
}

static void place_stage(const struct placing *placing, const struct logged_visit *visit,
                        const struct logged_stage *stage, struct range range)
{
    struct placed_stage *placed = place(placing, visit, stage->kind, range);
    if (!placed)
        return;
    bool goes_on = placing->depth < VISIT_MAX_HOPS && placing->placed->count < MOST_PLACED_STAGES;
    const struct logged_visit *hop = goes_on ? find(placing->log, stage->hop) : NULL;
    struct placing inner = {placing->log,   placing->placed, placed->range,
                            placing->depth, ROLE_DATA,       placed->cause};
    placed->culprit = names_text(&placing->log->names, stage->culprit);
    placed->culprits_daemon = hop ? names_text(&placing->log->names, hop->daemon) : NULL;
    /* A master that waits for a chunk's copies to be made is waiting for the data servers. */
    if (placed->cause == CAUSE_METADATA_REPLICA) {
        placed->cause = CAUSE_DATA;
        placed->counts = !hop;
        inner.cause = CAUSE_VARIES;
    }
    if (hop)
        place_hop(inner, stage, range.from, hop);
}

static void place_visit(const struct placing *placing, const struct logged_visit *visit,
                        uint64_t end)
{
    uint64_t remaining = visit->length;
    for (size_t i = 0; i < visit->stage_count; i++) {
        const struct logged_stage *stage =
            &placing->log->stages[(visit->first_stage + i) % stages_kept(placing->log)];
        uint64_t start = elapsed(remaining, end);
        remaining -= stage->length;
        place_stage(placing, visit, stage, (struct range){start, elapsed(remaining, end)});
    }
}

void place_stages(const struct visit_log *log, const struct logged_visit *visit, enum role role,
                  struct range within, placed_stages *placed)
{
    placed->count = 0;
    place_visit(&(struct placing){log, placed, within, 0, role, CAUSE_VARIES}, visit, within.to);
}

/* An agent may know the next server only by its address, and the agent there knows its name. */
struct server_place place_of(const struct placed_stage *stage)
{
    struct server_place place = {.kind = stage->kind, .depth = stage->depth};
    const char *culprit = stage->culprit ?: "";
    SET_TEXT(place.host, stage->host);
    SET_TEXT(place.daemon, stage->daemon);
    SET_TEXT(place.culprit, culprit);
    if (stage->culprits_daemon && culprit[0] && !strchr(culprit, '(') &&
        strlen(stage->culprits_daemon) + strlen(culprit) + strlen(" ()") < AGENT_NAME_SIZE)
        stpcpy(stpcpy(stpcpy(stpcpy(place.culprit, stage->culprits_daemon), " ("), culprit), ")");
    return place;
}

void visit_log_free(struct visit_log *log)
{
    recent_free(&log->visits);
    free(log->stages);
    names_free(&log->names);
}
