/*
 * What agents saw of a call's waits inside the servers. Take an fsync that waits 20 ms for the
 * MDS's journal, of which 19 ms are a disk of the OSD that holds the journal. The outermost stage
 * says what kind of trouble it is, a slow journal, and the innermost says where: that OSD and its
 * disk.
 */
#include "split/symptoms.h"

#define MOST_PLACES 8 /* of one call. Any further ones are minor, and are left out. */

/* One wait, with the stages that it lies within. path[0] is in the server that was asked. */
struct nested_wait {
    const struct stage_wait *path[VISIT_MAX_HOPS + 1];
    uint32_t depth;
    uint64_t ns; /* that no deeper stage accounts for */
};

struct places {
    struct {
        struct symptom symptom;
        char address[AGENT_NAME_SIZE], daemon[AGENT_NAME_SIZE];
    } items[MOST_PLACES];
    size_t count;
};

/* An agent calls the next server "osd.3 (10.0.0.7:6800)", or just "10.0.0.7:9422". */
static void read_culprit(const struct placed_stage *stage, char *address, char *daemon)
{
    const char *culprit = stage->culprit ?: "", *bracket = strstr(culprit, " (");
    const char *start = bracket ? bracket + strlen(" (") : culprit;
    snprintf(address, AGENT_NAME_SIZE, "%.*s", (int)strcspn(start, ")"), start);
    if (bracket)
        snprintf(daemon, AGENT_NAME_SIZE, "%.*s", (int)(bracket - culprit), culprit);
    else
        snprintf(daemon, AGENT_NAME_SIZE, "%s", stage->culprits_daemon ?: "");
}

static bool has_same_texts(const struct symptom *a, const struct symptom *b)
{
    for (enum symptom_text text = 0; text < TEXT_COUNT; text++)
        if (!equal(a->texts[text] ?: "", b->texts[text] ?: ""))
            return false;
    return true;
}

/* `asker` is the stage that names the server, or NULL if the symptom has its names already. */
static void add_place(struct places *places, struct symptom symptom,
                      const struct placed_stage *asker)
{
    if (places->count == MOST_PLACES)
        return;
    __auto_type next = &places->items[places->count];
    if (asker) {
        read_culprit(asker, next->address, next->daemon);
        symptom.address = next->address;
        symptom.daemon = next->daemon;
    }
    for (size_t i = 0; i < places->count; i++) {
        struct symptom *known = &places->items[i].symptom;
        if (known->kind == symptom.kind && has_same_texts(known, &symptom)) {
            known->waited += symptom.waited;
            return;
        }
    }
    next->symptom = symptom;
    places->count++;
}

static bool is_idle_wait(enum stage_kind kind)
{
    return kind == STAGE_QUEUE || kind == STAGE_RUN_QUEUE;
}

/* A server that freezes leaves its request in the socket, or in the middle of any work. */
static bool is_freeze(const struct placed_stage *stage)
{
    bool own = is_idle_wait(stage->kind) || stage->kind == STAGE_CPU ||
               (stage->kind == STAGE_UNSEEN && stage->depth);
    return own && stage->range.to - stage->range.from >= SHORTEST_FREEZE;
}

static void classify(const struct examiner *examiner, const struct nested_wait *wait,
                     struct places *places)
{
    const struct placed_stage *outer = &wait->path[0]->stage,
                              *inner = &wait->path[wait->depth]->stage,
                              *asker = wait->depth ? &wait->path[wait->depth - 1]->stage : NULL;
    struct symptom here = {
        .address = server_of(examiner->breakdown->evidence, wait->path[0]->request)->name,
        .daemon = inner->daemon,
        .host = inner->host,
        .object = inner->kind == STAGE_DISK ? inner->culprit : NULL,
        .waited = wait->ns};
    struct symptom of_outer = {.daemon = outer->daemon, .host = outer->host, .waited = wait->ns};
    if (is_freeze(inner) && stood_still(examiner->breakdown->evidence, wait->path[0]->request)) {
        here.kind = SYMPTOM_STALL;
        add_place(places, here, asker);
    } else if (outer->kind == STAGE_FETCH) {
        of_outer.kind = SYMPTOM_FETCH;
        add_place(places, of_outer, NULL);
    } else if (outer->kind == STAGE_JOURNAL && !outer->culprit) {
        of_outer.kind = SYMPTOM_JOURNAL_TICK;
        add_place(places, of_outer, NULL);
    } else if (outer->kind == STAGE_JOURNAL) {
        here.kind = SYMPTOM_JOURNAL;
        here.host = here.object ? here.host : NULL;
        add_place(places, here, here.object && asker ? asker : outer);
    } else if (inner->kind == STAGE_DISK) {
        here.kind = SYMPTOM_DISK;
        here.address = NULL;
        add_place(places, here, NULL);
    } else if (is_idle_wait(inner->kind)) {
        here.kind = SYMPTOM_QUEUE;
        add_place(places, here, asker);
    } else if (asker && inner->kind == STAGE_SENDING) {
        add_place(places,
                  (struct symptom){SYMPTOM_BACK_LINK, .host = asker->host, .waited = wait->ns},
                  asker);
    } else if (inner->kind == STAGE_REPLICA || asker) {
        add_place(places, (struct symptom){SYMPTOM_REPLICA, .waited = wait->ns},
                  inner->kind == STAGE_REPLICA ? inner : asker);
    }
}

static uint64_t time_of_own(const struct stage_wait *wait, const struct stage_wait *end)
{
    uint64_t deeper = 0;
    for (const struct stage_wait *next = wait + 1;
         next < end && next->stage.depth > wait->stage.depth; next++)
        deeper += next->stage.depth == wait->stage.depth + 1 ? next->ns : 0;
    return elapsed(deeper, wait->ns);
}

/* Every request spends a moment in these stages. Only a fetch is news however short it is. */
static uint64_t least_wait(enum symptom_kind kind)
{
    if (kind == SYMPTOM_JOURNAL_TICK)
        return SHORTEST_STALL;
    if (kind == SYMPTOM_FETCH)
        return 0;
    return kind == SYMPTOM_QUEUE ? SHORTEST_QUEUE : SHORTEST_SLOW_STAGE;
}

void note_stage_symptoms(struct examiner *examiner)
{
    const struct breakdown *breakdown = examiner->breakdown;
    struct nested_wait nested = {0};
    struct places places;
    places.count = 0;
    FOR_EACH (wait, breakdown->waits) {
        if (wait->stage.depth > nested.depth + 1 || (wait->stage.depth && !nested.path[0]))
            continue;
        nested.path[nested.depth = wait->stage.depth] = wait;
        nested.ns = time_of_own(wait, breakdown->waits.items + breakdown->waits.count);
        if (nested.ns > span_length(breakdown->call) / MINOR_STAGE_DIVISOR)
            classify(examiner, &nested, &places);
    }
    for (size_t i = 0; i < places.count; i++) {
        const struct symptom *symptom = &places.items[i].symptom;
        if (symptom->kind == SYMPTOM_STALL)
            note_stall(examiner, *symptom);
        else if (symptom->waited >= least_wait(symptom->kind))
            note_symptom(examiner, *symptom);
    }
}
