#include "analyze/findings.h"

#include "analyze/finders/finders.h"

#define CALL_FINDER(name) find_##name(&exam);

static findings examine(const struct run *run, bool compared)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    struct examination exam = {run, &total, compared};
    FINDERS(CALL_FINDER)
    return exam.list;
}

findings findings_of(const struct run *run)
{
    return examine(run, false);
}

findings findings_among(const study *runs, const struct run *run)
{
    return examine(run, runs->count > 1);
}

void findings_free(findings *list)
{
    FOR_EACH (finding, *list) {
        free(finding->text);
        free(finding->advice);
        free(finding->headline);
        free(finding->evidence);
        free(finding->culprit);
    }
    free(list->items);
}
