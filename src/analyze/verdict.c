#include "analyze/verdict.h"

#include "analyze/figures.h"
#include "analyze/summary.h"

#define LEAST_LEADING_SHARE 0.2

uint64_t time_waited(const struct run *run)
{
    uint64_t ns = 0;
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        FOR_OPS (op, stats, &run->profile, phase)
            ns += split_total(&stats->split);
    FOR_EACH (call, run->profile.waiting)
        ns += call->length;
    return ns;
}

static const struct finding *leading_cause(const findings *list)
{
    const struct finding *best = NULL;
    FOR_EACH (each, *list)
        if (each->specificity && !each->explained_by && each->share >= LEAST_LEADING_SHARE &&
            (!best || (COMPARE(each->specificity, best->specificity)
                           ?: COMPARE(each->share, best->share)) > 0))
            best = each;
    return best;
}

struct verdict verdict_of(const struct run *run, const findings *list)
{
    const struct finding *cause = leading_cause(list);
    if (!cause)
        return (struct verdict){NULL, COPY_TEXT("No fault found."), summarize(run)};
    return (struct verdict){cause,
                            format("Cause: %s (%s of the waiting).", cause->headline,
                                   show_percent(cause->share, 1).text),
                            COPY_TEXT(cause->evidence), COPY_TEXT(cause->advice)};
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->headline);
    free(verdict->evidence);
    free(verdict->advice);
}
