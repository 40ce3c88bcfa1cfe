#include "analyze/findings.h"

#include "analyze/causes/causes.h"
#include "analyze/figures.h"
#include "base/error.h"

#define CALL_FINDER(name) find_##name(&exam);

/* The verdict, if there is one, comes first. */
static int weightiest_first(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    if (can_lead(a) != can_lead(b))
        return can_lead(a) ? -1 : 1;
    return COMPARE(b->specificity, a->specificity) ?: COMPARE(b->share, a->share) ?: strcmp(a->text, b->text);
}

static findings examine(const struct run *run, bool compared)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    struct examination exam = {run, &total, compared, .waited = time_waited(run),
                               .symptoms = gather_symptoms(run)};
    FOR_EACH (row, exam.symptoms)
        log_debug("symptom %s [%s] [%s] [%s] [%s] [%s]: %" PRIu64 " calls, %s, longest %s",
                  symptom_name(row->kind), row->address ?: "", row->daemon ?: "", row->host ?: "",
                  row->object ?: "", row->actor ?: "", row->calls,
                  percent(share_of(&exam, row->waited)).text,
                  show_duration((double)row->longest).text);
    CAUSES(CALL_FINDER)
    SORT(exam.list, weightiest_first);
    FINDERS(CALL_FINDER)
    symptoms_free(&exam.symptoms);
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
        free(finding->public_culprit);
    }
    free(list->items);
}
