#include "output/hindsight_json.h"

#include "analyze/agreement.h"
#include "analyze/incidents.h"
#include "base/when.h"
#include "output/json_values.h"

json_t *clock_json(const struct run *run, uint64_t since_start)
{
    return run->started > 0 ? json_string(show_iso_time(run_clock_time(run, since_start)).text)
                            : json_null();
}

static json_t *gap_json(const struct run *run, const struct gap *gap)
{
    return json_pack("{ss so sf so so}", "kind", gap->clock_step ? "clock_step" : "not_recorded",
                     "start_seconds", seconds(gap->from), "seconds",
                     ((double)gap->to - (double)gap->from) / SECOND, "from",
                     clock_json(run, gap->from), "to", clock_json(run, gap->to));
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct server_wait *)a)->start, ((const struct server_wait *)b)->start);
}

static json_t *waits_json(const struct server_waits *waits)
{
    VECTOR(struct server_wait) sorted = {0};
    FOR_EACH (wait, waits->list)
        *PUSH(sorted) = *wait;
    SORT(sorted, earliest_first);
    json_t *servers = ARRAY_OF(address, waits->servers.texts,
                               json_pack("{so s[]}", "address", text_or_null(*address), "points"));
    FOR_EACH (wait, sorted)
        json_array_append_new(json_object_get(json_array_get(servers, wait->server - 1U), "points"),
                              json_pack("[oo]", seconds(wait->start), seconds(wait->waited)));
    free(sorted.items);
    return json_pack("{so so}", "interval_seconds", seconds(MAX(waits->interval_length, SECOND)),
                     "servers", servers);
}

static json_t *blames_json(const blames *list)
{
    return ARRAY_OF(blame, *list,
                    json_pack("{ss? ss? ss? so ss}", "id", blame->id, "server", blame->server,
                              "culprit", blame->culprit, "hosts", integer(blame->hosts),
                              "worst_host", blame->host));
}

static json_t *sufferers_json(const struct incident *incident, enum grouping by)
{
    CLEANUP(groups_free) struct groups groups = incident_sufferers(incident, by);
    json_t *list = json_array();
    FOR_GROUPS (group, groups)
        json_array_append_new(list, json_pack("{ss so so}", "name", group->name, "count",
                                              integer(group->tally.count), "waited_seconds",
                                              seconds(split_total(&group->tally.split))));
    return list;
}

static json_t *incident_json(const struct run *run, const struct incident *incident,
                             json_t *(*figures_of)(const struct run *incident))
{
    CLEANUP(incident_view_free) struct incident_view view = view_incident(run, incident);
    struct incident_cause cause = cause_of_incident(&view, incident);
    AUTO_FREE char *headline = describe_incident(&view, incident);
    AUTO_FREE char *text =
        format("For %s, %s.%s%s",
               show_duration((double)elapsed(incident->time.from, incident->time.to)).text,
               headline, cause.id ? " " : "", cause.id ? cause.evidence : "");
    AUTO_FREE char *agreement =
        incident->blames.count ? describe_incident_agreement(run, incident) : NULL;
    json_t *json =
        json_pack("{ss? so so so so sb ss? ss ss ss? so so}", "id", cause.id, "start_seconds",
                  seconds(incident->time.from), "seconds",
                  seconds(elapsed(incident->time.from, incident->time.to)), "from",
                  clock_json(run, incident->time.from), "to", clock_json(run, incident->time.to),
                  "ongoing", incident->ongoing, "culprit", cause.culprit, "headline", headline,
                  "text", text, "advice", cause.advice, "share",
                  real_if(view.cause && !agreement, view.cause ? view.cause->share : 0),
                  "extra_wait_seconds", seconds(incident->excess));
    json_object_update_new(
        json, json_pack("{s{so so} so so so ss? so}", "window", "from",
                        clock_json(run, MIN(incident->time.from, incident->window.from)), "to",
                        clock_json(run, incident->window.to), "processes",
                        sufferers_json(incident, BY_PROCESS), "workloads",
                        sufferers_json(incident, BY_WORKLOAD), "server_waits",
                        waits_json(&incident->waits), "agreement", agreement, "blamed",
                        blames_json(&incident->blames)));
    json_object_update_new(json, figures_of(&view.run));
    return json;
}

static json_t *host_json(const struct host_row *host)
{
    return json_pack("{ss ss sb sb so so so so so so ss? ss?}", "name", host->name, "path",
                     host->path, "suffered", host_suffered(host), "idle", host->idle, "count",
                     integer(host->calls), "waited_seconds", seconds(host->waited), "p50_us",
                     mean_if(host->calls, host->p50, 1), "p99_us",
                     mean_if(host->calls, host->p99, 1), "slowness",
                     real_if(host->slowness > 0, host->slowness), "incidents",
                     integer(host->incidents), "cause", host->cause, "culprit", host->culprit);
}

static json_t *fleet_json(const struct run *run)
{
    const struct hindsight *hindsight = &run->hindsight;
    if (!hindsight->hosts.count)
        return json_null();
    AUTO_FREE char *text = describe_fleet(run);
    return json_pack("{ss so so so}", "text", text, "hosts",
                     ARRAY_OF(host, hindsight->hosts, host_json(host)), "blamed",
                     blames_json(&hindsight->blames), "absent",
                     ARRAY_OF(path, hindsight->absent, json_string(*path)));
}

json_t *hindsight_json(const struct run *run, json_t *(*figures_of)(const struct run *incident))
{
    const struct hindsight *hindsight = &run->hindsight;
    return json_pack("{so so so sb so so so so so}", "from", clock_json(run, run->begin), "to",
                     clock_json(run, run->profile.end), "start_seconds", seconds(run->begin),
                     "windowed", hindsight->windowed, "gaps",
                     ARRAY_OF(gap, hindsight->gaps, gap_json(run, gap)), "incidents",
                     hindsight->searched ? ARRAY_OF(each, hindsight->incidents,
                                                    incident_json(run, each, figures_of))
                                         : json_null(),
                     "lesser_incidents", integer(hindsight->lesser_incidents), "server_waits",
                     hindsight->searched ? waits_json(&hindsight->waits) : json_null(), "fleet",
                     fleet_json(run));
}
