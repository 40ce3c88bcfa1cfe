#include "analyze/verdict.h"

#include "analyze/agreement.h"
#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "analyze/summary.h"
#include "analyze/words.h"

static void point_to_incidents(struct verdict *verdict, const struct run *run,
                               const struct incident *worst)
{
    CLEANUP(incident_view_free) struct incident_view view = view_incident(run, worst);
    uint64_t count = run->hindsight.incidents.count + run->hindsight.lesser_incidents;
    verdict->headline =
        format("No cause explains the whole time, but %s spell%s much worse than usual.",
               count == 1 ? "one" : show_count(count).text, count == 1 ? " was" : "s were");
    if (view.cause)
        verdict->advice = format("%s%s", count == 1 ? "" : "For the worst: ", view.cause->advice);
}

/* The merged figures would hide one client's trouble, so the client that suffered most speaks. */
static struct verdict of_fleet(const struct run *run, const struct finding *cause)
{
    const struct blame *blame = run->hindsight.blames.items;
    struct verdict verdict = {cause, describe_fleet(run)};
    if (blame && blame->id) {
        verdict.evidence = format("On %s, %s. %s", blame->host, blame->headline, blame->evidence);
        verdict.advice =
            format("%s%s%s%s", blame->server ? "" : "On ", blame->server ? "" : blame->host,
                   blame->server ? "" : ": ", blame->advice);
        verdict.section = blame->id;
    } else if (cause) {
        verdict.evidence = format("Taken together, %s", cause->text);
        verdict.advice = COPY_TEXT(cause->advice);
        verdict.section = cause->id;
    } else {
        verdict.evidence = summarize(run);
    }
    return verdict;
}

/* An all-clear needs evidence too, so it says where there was none. */
static struct verdict without_cause(const struct run *run, const findings *list)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    uint64_t waited = time_waited(run);
    uint64_t explained = split_total(&total.split) - split_part(&total.split, PART_UNKNOWN);
    const struct server_stats *unseen = slow_unseen_server(run);
    struct verdict verdict = {.evidence = summarize(run)};
    const struct incident *worst = worst_incident(run);
    if (worst) {
        point_to_incidents(&verdict, run, worst);
    } else if (2 * explained < waited) {
        verdict.headline =
            COPY_TEXT("No cause can be named, since most of the waiting is unexplained.");
    } else if (run->unexamined && run->remote && !is_plainly_healthy(run)) {
        verdict.headline = COPY_TEXT("No cause can be named from what this recording kept.");
        verdict.advice = COPY_TEXT(run->captured ? "Add --resplit, which looks at each call again."
                                   : run->filter ? "Look at all calls, or record with --capture."
                                                 : "Record again, with this release.");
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
    bool leads = list->count && can_lead(cause);
    if (run->hindsight.hosts.count)
        return of_fleet(run, leads ? cause : NULL);
    if (!leads)
        return without_cause(run, list);
    return (struct verdict){cause,
                            format("Cause: %s (%s of the waiting).", cause->headline,
                                   show_percent(cause->share, 1).text),
                            COPY_TEXT(cause->evidence), COPY_TEXT(cause->advice), cause->id};
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->headline);
    free(verdict->evidence);
    free(verdict->advice);
}
