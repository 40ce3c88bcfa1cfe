#include "report/findings.h"

#include "report/finders/finders.h"

#define RUN_FINDER(name) name(&exam);

findings findings_of(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    struct examination exam = {run, &total, {0}};
    FINDERS(RUN_FINDER)
    return exam.list;
}

void findings_free(findings *list)
{
    FOR_EACH (finding, *list) {
        free(finding->text);
        free(finding->advice);
    }
    free(list->items);
}
