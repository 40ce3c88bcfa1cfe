#include "analyze/incidents.h"

#include "analyze/advice.h"
#include "analyze/figures.h"
#include "analyze/words.h"
#include "base/clock.h"

#define MOST_NAMED_SUFFERERS 3
#define LEAST_SUFFERED_SHARE 0.1

static bool has_longer_round_trips(const struct run *spell, const struct run *whole)
{
    CLEANUP(histogram_free) struct histogram usual = all_round_trips(whole);
    CLEANUP(histogram_free) struct histogram own = all_round_trips(spell);
    return costly_length(&own) > 2 * histogram_percentile(&usual, 50);
}

/* A habit, or a distance that is there all the time, is not why one spell was worse. */
static const struct finding *find_cause(struct incident_view *view, const struct run *whole)
{
    FOR_EACH (finding, view->findings) {
        if (can_lead(finding) && finding->specificity == SPECIFIC_CAUSE)
            return finding;
        if (finding->specificity != GENERAL_CAUSE || finding->share < LEAST_LEADING_SHARE ||
            !has_longer_round_trips(&view->run, whole))
            continue;
        free(finding->advice); /* the path changed or has a queue, and moving would not help */
        finding->advice =
            advice_on(whole, &(struct trouble){TROUBLE_JITTER, .address = finding->server});
        return finding;
    }
    return NULL;
}

struct incident_view view_incident(const struct run *run, const struct incident *incident)
{
    struct incident_view view = {*run};
    view.run.profile = incident->profile;
    view.run.begin = incident->time.from;
    view.run.hindsight = (struct hindsight){.windowed = true};
    view.run.incomplete = NULL;
    view.run.replayed = NULL;
    view.findings = findings_of(&view.run);
    view.cause = find_cause(&view, run);
    return view;
}

void incident_view_free(struct incident_view *view)
{
    findings_free(&view->findings);
}

struct incident_cause cause_of_incident(const struct incident_view *view,
                                        const struct incident *incident)
{
    const struct blame *blame = incident->blames.items;
    const struct finding *cause = view->cause;
    if (blame)
        return (struct incident_cause){blame->id, blame->culprit, blame->evidence, blame->advice};
    return cause
               ? (struct incident_cause){cause->id, cause->culprit, cause->evidence, cause->advice}
               : (struct incident_cause){0};
}

bool fills_the_run(const struct run *run, const struct incident *incident)
{
    return run->hindsight.windowed && run->begin + 2 * SECOND > incident->time.from &&
           run->profile.end < incident->window.to + 2 * SECOND;
}

const struct incident *worst_incident(const struct run *run)
{
    const struct incident *worst = NULL;
    FOR_EACH (incident, run->hindsight.incidents)
        worst = !worst || incident->excess > worst->excess ? incident : worst;
    return worst;
}

char *describe_incident(const struct incident_view *view, const struct incident *incident)
{
    const struct blame *blame = incident->blames.items;
    if (blame && blame->id)
        return format("on %s, %s", blame->host, blame->headline);
    if (view->cause && !blame)
        return COPY_TEXT(view->cause->headline);
    CLEANUP(op_stats_free) struct op_stats total = run_total(&view->run, OP_NONE);
    if (!total.latency.count)
        return COPY_TEXT("calls were stuck, and no cause was found");
    return format("calls waited %s longer than usual in all, most of it %s, and no cause was found",
                  show_duration((double)incident->excess).text,
                  part_place(split_largest_part(&total.split)));
}

/* Calls that have not returned are in no group, and only their processes are known. */
struct groups incident_sufferers(const struct incident *incident, enum grouping by)
{
    const struct profile *profile = &incident->profile;
    struct groups groups = {0};
    groups_merge(&groups, &profile->groups[by]);
    FOR_EACH (call, profile->waiting)
        if (by == BY_PROCESS)
            tally_add(&groups_get(&groups, call->process, strlen(call->process))->tally, 0,
                      &(struct split){.ns[CAUSE_UNEXPLAINED] = call->length});
    groups_trim(&groups, PROFILE_MAX_GROUPS);
    return groups;
}

/* A busy bystander waits a lot too, so each is allowed its calls' share of the usual waiting. */
static double beyond_the_usual(const struct incident *incident, const struct tally *own,
                               const struct tally *all)
{
    double usual = (double)incident->expected * (double)own->count / (double)MAX(all->count, 1);
    return (double)split_total(&own->split) - usual;
}

char *name_sufferers(const struct incident *incident, enum grouping by)
{
    CLEANUP(groups_free) struct groups groups = incident_sufferers(incident, by);
    const char *names[MOST_NAMED_SUFFERERS] = {0};
    struct tally all = {0};
    size_t count = 0;
    FOR_GROUPS (group, groups)
        tally_merge(&all, &group->tally);
    double least = LEAST_SUFFERED_SHARE * beyond_the_usual(incident, &all, &all);
    FOR_GROUPS (group, groups)
        if (count < LENGTH(names) && !equal(group->name, OTHERS) &&
            beyond_the_usual(incident, &group->tally, &all) >= least)
            names[count++] = group->name;
    const char *comma = by == BY_WORKLOAD ? "; " : ", "; /* whose names have commas */
    if (count > 2)
        return format("%s%s%s and %s", names[0], comma, names[1], names[2]);
    return count ? format("%s%s%s", names[0], names[1] ? " and " : "", names[1] ?: "") : NULL;
}

static uint64_t time_lost(const struct run *run)
{
    uint64_t excess = 0;
    FOR_EACH (incident, run->hindsight.incidents)
        excess += incident->excess;
    return excess;
}

int worst_run_first(const void *a, const void *b)
{
    const struct run *first = a, *second = b;
    return COMPARE(time_lost(second), time_lost(first)) ?: COMPARE(time_waited(second), time_waited(first)) ?: strcmp(first->path, second->path);
}
