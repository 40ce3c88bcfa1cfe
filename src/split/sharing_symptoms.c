/*
 * Calls that waited because another client uses the same file or folder. An agent sees the server
 * wait for that client. The client alone sees the other half of the exchange: the server keeps
 * taking its own capabilities back, or telling it that a chunk has changed.
 */
#include "split/symptoms.h"

static const struct stage_wait *longest_wait_for_client(const struct breakdown *breakdown)
{
    const struct stage_wait *longest = NULL;
    FOR_EACH (wait, breakdown->waits)
        if (wait->stage.kind == STAGE_OTHER_CLIENT && (!longest || wait->ns > longest->ns))
            longest = wait;
    return longest;
}

/* A request may name only the folder, so the call's FUSE requests say which file it was for. */
static bool concerns_contested_inode(const struct breakdown *breakdown)
{
    const struct evidence *evidence = breakdown->evidence;
    uint64_t time = breakdown->call->end;
    if (!evidence->contests)
        return false;
    bool found = is_contested(evidence, breakdown->call->call.inode, time);
    FOR_EACH (charge, breakdown->charges)
        found |= is_contested(evidence, charge->request->span.request.inode, time);
    const struct span *last = NULL;
    FOR_EACH (passed, breakdown->passed)
        if ((*passed)->kind == SPAN_FUSE && (!last || (*passed)->end > last->end))
            last = *passed;
    return found || (last && evidence->conditions.nodes_are_inodes &&
                     is_contested(evidence, last->fuse.node, time));
}

/*
 * Having to ask at all is a part of the cost, and so is the journal write that follows a recall.
 * The time of data servers is not, since the data has to be moved anyway, nor is a wait for a
 * metadata server that is busy.
 */
static uint64_t cost_of_sharing(const struct breakdown *breakdown)
{
    uint64_t ns = 0;
    FOR_EACH (charge, breakdown->charges)
        if (charge->request->span.request.role == ROLE_METADATA)
            ns += split_total(&charge->split) - charge->split.ns[CAUSE_METADATA_QUEUE] -
                  charge->split.ns[CAUSE_METADATA_CPU];
    FOR_EACH (each, breakdown->blamed)
        ns += each->rule == RULE_CAPABILITY_WAIT || each->rule == RULE_DAEMON_TIMER ? each->ns : 0;
    return ns;
}

void note_sharing_symptoms(struct examiner *examiner)
{
    const struct breakdown *breakdown = examiner->breakdown;
    const struct stage_wait *recall = longest_wait_for_client(breakdown);
    enum op op = examiner->call->op;
    if (op == OP_LOCK || (!recall && !concerns_contested_inode(breakdown)))
        return;
    /* An open that may create makes no name if the file is there. */
    bool makes_name = op_changes_folder(op) && !find_fuse_request(breakdown, FUSE_OPEN);
    AUTO_FREE char *folder = makes_name ? folder_of(examiner->call->path) : NULL;
    struct symptom symptom = {op_reads_attributes(op) ? SYMPTOM_SHARED_SIZE : SYMPTOM_SHARED_FILE,
                              .object = folder ?: examiner->call->path,
                              .actor = recall ? recall->stage.culprit : NULL,
                              .waited = cost_of_sharing(breakdown)};
    if (makes_name || op == OP_READDIR)
        symptom.kind = SYMPTOM_SHARED_FOLDER;
    note_symptom(examiner, symptom);
}
