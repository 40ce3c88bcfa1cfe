#include "analyze/verdict.h"

#include "analyze/figures.h"
#include "analyze/summary.h"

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

/* An all-clear needs evidence too, so it says where there was none. */
static struct verdict without_cause(const struct run *run, const findings *list)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    uint64_t waited = time_waited(run);
    uint64_t explained = split_total(&total.split) - split_part(&total.split, PART_UNKNOWN);
    const struct server_stats *unseen = slow_unseen_server(run);
    struct verdict verdict = {.evidence = summarize(run)};
    if (2 * explained < waited) {
        verdict.headline =
            COPY_TEXT("No cause can be named, since most of the waiting is unexplained.");
    } else if (unseen) {
        verdict.headline =
            COPY_TEXT("No fault found from this host, which cannot see into the servers.");
        verdict.advice = format("Add --agent 'ssh HOST sudo fsprism agent' for the %s at %s, to "
                                "see what it does in that time.",
                                server_word(run, unseen->role), unseen->address);
    } else {
        verdict.headline = COPY_TEXT("No fault found.");
    }
    /* A habit that was too cheap to be a cause may still be worth changing. */
    FOR_EACH (finding, *list)
        if (!verdict.advice && finding->headline && !finding->specificity &&
            finding->share >= LEAST_LEADING_SHARE)
            verdict.advice =
                format("If it matters that %s: %s", finding->headline, finding->advice);
    return verdict;
}

struct verdict verdict_of(const struct run *run, const findings *list)
{
    const struct finding *cause = list->items;
    if (!list->count || !can_lead(cause))
        return without_cause(run, list);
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
