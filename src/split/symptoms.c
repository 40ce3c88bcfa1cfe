#include "split/symptoms.h"

uint64_t time_in_requests(const struct split *split)
{
    return split_part(split, PART_NETWORK) + split_part(split, PART_METADATA) +
           split_part(split, PART_DATA) + split->ns[CAUSE_UNDIVIDED];
}

bool stood_still(struct evidence *evidence, const struct span *request)
{
    return span_length(request) >= SHORTEST_FREEZE &&
           !server_kept_answering(&evidence->log, request) &&
           elapsed(request->start, heard_since(evidence, request)) >= SHORTEST_FREEZE;
}

const struct fuse_request *find_fuse_request(const struct breakdown *breakdown,
                                             enum fuse_opcode opcode)
{
    FOR_EACH (passed, breakdown->passed)
        if ((*passed)->kind == SPAN_FUSE && (*passed)->fuse.opcode == opcode)
            return &(*passed)->fuse;
    return NULL;
}

char *folder_of(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? must(strndup(path, (size_t)MAX(slash - path, 1))) : NULL;
}

static struct symptom of_call(const struct examiner *examiner, struct symptom symptom)
{
    const struct breakdown *breakdown = examiner->breakdown;
    uint64_t origin = breakdown->evidence->conditions.origin;
    symptom.calls = call_weight(examiner->call);
    symptom.longest = symptom.waited;
    symptom.in_requests = MIN(symptom.waited, time_in_requests(&breakdown->split)) * symptom.calls;
    symptom.waited *= symptom.calls;
    symptom.amount *= symptom.calls;
    symptom.op = examiner->call->op;
    symptom.start = elapsed(origin, breakdown->call->start);
    symptom.end = elapsed(origin, breakdown->call->end);
    return symptom;
}

void note_symptom(struct examiner *examiner, struct symptom symptom)
{
    if (!symptom.waited)
        return;
    symptom = of_call(examiner, symptom);
    symptoms_add(examiner->noted, &symptom);
}

void note_stall(struct examiner *examiner, struct symptom symptom)
{
    if (!symptom.waited)
        return;
    symptom = of_call(examiner, symptom);
    symptoms_add(examiner->noted, &symptom);
    examiner->stalled = true;
    const struct symptom *last = examiner->last_stall.items;
    if (last && symptom.waited < last->waited && symptom.start < last->end)
        return; /* a shorter wait in the same stall */
    symptoms_free(&examiner->last_stall);
    symptoms_add(&examiner->last_stall, &symptom);
}

/*
 * When six threads make files in one folder and the server freezes, one waits for the server and
 * five wait for the folder's lock, which that one holds. All six suffer from the freeze.
 */
static void note_wait_behind_stall(struct examiner *examiner)
{
    const struct split *split = &examiner->breakdown->split;
    const struct symptom *stall = examiner->last_stall.items;
    uint64_t blocked =
        split->ns[CAUSE_LOCK] + split->ns[CAUSE_FUSE_QUEUE] + split->ns[CAUSE_UNEXPLAINED];
    if (!stall || blocked < SHORTEST_STALL || examiner->call->op == OP_LOCK)
        return;
    struct symptom own = of_call(examiner, *stall);
    own.waited = MIN(blocked, elapsed(MAX(own.start, stall->start), MIN(own.end, stall->end)));
    if (2 * own.waited < blocked)
        return;
    note_symptom(examiner, own);
    examiner->stalled = true;
}

void examine_call(struct examiner *examiner, struct breakdown *breakdown, const char *process,
                  struct symptoms *noted)
{
    examiner->breakdown = breakdown;
    examiner->call = &breakdown->call->call;
    examiner->process = process;
    examiner->noted = noted;
    examiner->stalled = false;
    note_stage_symptoms(examiner);
    note_server_symptoms(examiner);
    if (!examiner->stalled)
        note_wait_behind_stall(examiner);
    note_client_symptoms(examiner);
    if (examiner->stalled)
        return;
    note_sharing_symptoms(examiner);
    /* A habit shows in a sequence of calls, and a sample is none. */
    if (breakdown->evidence->conditions.paths && examiner->call->path &&
        !examiner->call->stands_for)
        note_habits(examiner);
}

void examiner_free(struct examiner *examiner)
{
    symptoms_free(&examiner->last_stall);
    free(examiner->habits);
    free(examiner->files);
    free(examiner->lock_users);
}
