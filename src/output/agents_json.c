#include "output/agents_json.h"

#include "analyze/loads.h"
#include "base/units.h"

static json_t *requests_json(const struct daemon_load *daemon, const struct client_load *load)
{
    return json_pack("{so so so so}", "requests", integer(load->requests), "requests_per_second",
                     real_if(daemon->watched, per_second(daemon, load->requests)), "bytes",
                     integer(load->bytes), "mean_us",
                     mean_if(load->requests, load->time, load->requests));
}

static json_t *client_json(const struct daemon_load *daemon, const struct client_load *client,
                           uint64_t requests)
{
    json_t *json = json_pack("{so sb sf}", "name", text_or_null(client->name), "own", client->own,
                             "share", ratio((double)client->requests, (double)requests));
    json_object_update_new(json, requests_json(daemon, client));
    return json;
}

static json_t *use_json(const struct daemon_load *daemon, uint64_t ns)
{
    return real_if(daemon->watched, ratio((double)ns, (double)daemon->watched));
}

static json_t *stages_json(const struct daemon_load *daemon, uint64_t requests)
{
    if (!daemon_stage_time(daemon) || !requests)
        return json_null();
    json_t *json = json_object();
    for (enum stage_kind kind = 0; kind < STAGE_COUNT; kind++)
        json_object_set_new(json, stage_name(kind), mean_if(true, daemon->stages[kind], requests));
    return json;
}

static json_t *work_json(const struct daemon_load *daemon, enum work_kind kind)
{
    const struct work_load *work = &daemon->recovery.work[kind];
    return json_pack("{ss so so so}", "kind", work_name(kind), "messages", integer(work->messages),
                     "bytes", integer(work->bytes), "time_share", use_json(daemon, work->time));
}

static json_t *recovery_json(const struct daemon_load *daemon)
{
    const struct recovery_load *load = &daemon->recovery;
    if (!has_recovery(load))
        return json_null();
    json_t *work = json_array();
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++)
        if (load->work[kind].time)
            json_array_append_new(work, work_json(daemon, kind));
    return json_pack("{so so so so so}", "work", work, "requests", integer(load->requests), "bytes",
                     integer(load->bytes), "mean_us",
                     mean_if(load->requests, load->time, load->requests), "held_seconds",
                     seconds(load->held));
}

static json_t *daemon_json(const struct daemon_load *daemon)
{
    struct client_load total = daemon_total(daemon);
    json_t *json = json_pack("{so so ss so}", "name", text_or_null(daemon->name), "host",
                             text_or_null(daemon->host), "role", role_name(daemon->role), "seconds",
                             seconds(daemon->watched));
    json_object_update_new(json, requests_json(daemon, &total));
    json_t *clients = ARRAY_OF(each, daemon->clients, client_json(daemon, each, total.requests));
    json_object_update_new(json,
                           json_pack("{so so so so so}", "cpu_share", use_json(daemon, daemon->cpu),
                                     "run_queue_share", use_json(daemon, daemon->run_queue),
                                     "disk_share", use_json(daemon, daemon->disk), "stages_us",
                                     stages_json(daemon, total.requests), "clients", clients));
    json_object_set_new(json, "recovery", recovery_json(daemon));
    return json;
}

json_t *daemons_json(const daemon_loads *loads)
{
    daemon_list list = daemons_by_load(loads);
    json_t *json = ARRAY_OF(each, list, daemon_json(*each));
    free(list.items);
    return json;
}

json_t *gaps_json(const struct agent_facts *facts)
{
    return ARRAY_OF(
        gap, facts->gaps,
        json_pack("{so so}", "reason", text_or_null(gap->reason), "cure", text_or_null(gap->cure)));
}

static json_t *agent_json(const struct run *run, const struct agent_status *agent)
{
    struct joins joins = joins_on(run, &agent->facts);
    daemon_list list = daemons_by_load(&run->profile.loads);
    json_t *daemons = json_array();
    FOR_EACH (each, list)
        if (agent_watches(&agent->facts, (*each)->host, (*each)->name))
            json_array_append_new(daemons, daemon_json(*each));
    free(list.items);
    return json_pack("{so so so so so so so}", "command", text_or_null(agent->command), "host",
                     text_or_null(agent->facts.host), "daemons", daemons, "joined_share",
                     real_if(joins.joinable, ratio((double)joins.joined, (double)joins.joinable)),
                     "gaps", gaps_json(&agent->facts), "reason", text_or_null(agent->reason),
                     "cure", text_or_null(agent->cure));
}

json_t *agents_json(const struct run *run)
{
    return ARRAY_OF(agent, run->agents, agent_json(run, agent));
}

static json_t *place_json(const struct server_place *place, json_t *more)
{
    json_t *json = json_pack("{so so ss so si}", "host", text_or_null(place->host), "daemon",
                             text_or_null(place->daemon), "stage", stage_word(place), "culprit",
                             text_or_null(place->culprit), "depth", (int)place->depth);
    json_object_update_new(json, more);
    return json;
}

json_t *culprits_json(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    culprit_list list = culprits_by_wait(&run->profile.culprits);
    json_t *json = ARRAY_OF(
        row, list,
        place_json(&(*row)->place,
                   json_pack("{ss so sf}", "part", part_name(part_of((*row)->cause)),
                             "waited_seconds", seconds((*row)->waited), "share",
                             ratio((double)(*row)->waited, (double)split_total(&total.split)))));
    free(list.items);
    return json;
}

json_t *inner_stages_json(const struct step *step)
{
    return ARRAY_OF(stage, step->inside,
                    place_json(&stage->place,
                               json_pack("{so so}", "start_us", microseconds((double)stage->start),
                                         "duration_us", microseconds((double)stage->length))));
}
