#include "output/worst_series.h"

#include "base/clock.h"

#define MOST_KNOWN_SERVERS 8192
#define MOST_KNOWN_STAGES 512
#define MOST_KNOWN_WORKLOADS 512

struct worst_series worst_series_empty(void)
{
    return (struct worst_series){
        ROSTER(struct server_series, MOST_SERVER_SERIES, MOST_KNOWN_SERVERS),
        ROSTER(struct culprit, MOST_STAGE_SERIES, MOST_KNOWN_STAGES),
        ROSTER(struct workload_series, MOST_WORKLOAD_SERIES, MOST_KNOWN_WORKLOADS)};
}

static void count_server(struct server_series *sum, const struct server_stats *more)
{
    buckets_add(&sum->service, &more->service);
    buckets_add(&sum->round_trip, &more->round_trip);
    sum->requests += requests_total(&more->requests);
    sum->retransmissions += more->retransmissions;
    sum->waited += more->waited;
}

static void name_server(struct server_series *sum, const struct server_stats *more)
{
    if (more->name[0] && (more->host[0] || !sum->host[0])) /* an agent's name for it comes first */
        SET_TEXT(sum->name, more->name);
    if (more->host[0])
        SET_TEXT(sum->host, more->host);
    role_merge(&sum->role, &more->role);
}

/* No call waits for writeback, and a server that has frozen has no times at all. */
static void weigh_servers(struct roster *roster, const struct profile *second)
{
    FOR_EACH (server, second->servers)
        roster_weigh(roster, server->address,
                     MAX(server->waited, server->service.sum) + server->round_trip.sum);
    FOR_EACH (call, second->waiting)
        if (call->steps.count && call->op != OP_LOCK)
            roster_weigh(roster, call->steps.items[0].server, SECOND);
}

static void add_servers(struct worst_series *worst, const struct profile *second)
{
    weigh_servers(&worst->servers, second);
    roster_review(&worst->servers, second->end);
    FOR_EACH (server, second->servers) {
        struct roster_entry *entry = roster_find(&worst->servers, server->address);
        if (entry) {
            count_server((struct server_series *)entry->counters, server);
            name_server((struct server_series *)entry->counters, server);
        }
        if (!entry || !entry->listed) {
            SET_TEXT(worst->other_servers.address, OTHERS);
            count_server(&worst->other_servers, server);
        }
    }
}

static void add_stages(struct roster *roster, const struct profile *second)
{
    FOR_EACH (row, second->culprits) {
        const struct server_place *place = &row->place;
        AUTO_FREE char *name =
            format("%u %s %zu %zu %s%s%s", place->depth, stage_word(place), strlen(place->host),
                   strlen(place->daemon), place->host, place->daemon, place->culprit);
        struct culprit *sum = (struct culprit *)roster_weigh(roster, name, row->waited)->counters;
        sum->place = *place;
        sum->waited += row->waited;
    }
    roster_review(roster, second->end);
}

static void count_workload(struct workload_series *sum, const struct group *more)
{
    sum->calls += more->tally.count;
    sum->waited += split_total(&more->tally.split);
}

static void add_workloads(struct worst_series *worst, const struct profile *second)
{
    FOR_GROUPS (group, second->groups[BY_WORKLOAD])
        if (!equal(group->name, OTHERS))
            roster_weigh(&worst->workloads, group->name, split_total(&group->tally.split));
    roster_review(&worst->workloads, second->end);
    FOR_GROUPS (group, second->groups[BY_WORKLOAD]) {
        struct roster_entry *entry = roster_find(&worst->workloads, group->name);
        if (entry)
            count_workload((struct workload_series *)entry->counters, group);
        if (!entry || !entry->listed)
            count_workload(&worst->other_workloads, group);
    }
}

void worst_series_add(struct worst_series *worst, const struct profile *second)
{
    if (second->servers.count || second->waiting.count)
        add_servers(worst, second);
    if (second->culprits.count)
        add_stages(&worst->stages, second);
    if (second->groups[BY_WORKLOAD].first)
        add_workloads(worst, second);
}

static void copy_workload(struct mount_series *mount, const char *name,
                          const struct workload_series *sum)
{
    *PUSH(mount->workloads) = (struct workload_series){COPY_TEXT(name), sum->calls, sum->waited};
}

void worst_series_copy_to(const struct worst_series *worst, struct mount_series *mount)
{
    FOR_LISTED (entry, &worst->servers) {
        struct server_series *server = PUSH(mount->servers);
        *server = *(const struct server_series *)entry->counters;
        SET_TEXT(server->address, entry->name);
    }
    if (worst->other_servers.address[0])
        *PUSH(mount->servers) = worst->other_servers;
    FOR_LISTED (entry, &worst->stages)
        *PUSH(mount->stages) = *(const struct culprit *)entry->counters;
    FOR_LISTED (entry, &worst->workloads)
        copy_workload(mount, entry->name, (const struct workload_series *)entry->counters);
    if (worst->other_workloads.calls)
        copy_workload(mount, OTHERS, &worst->other_workloads);
}

void worst_series_free(struct worst_series *worst)
{
    roster_free(&worst->servers);
    roster_free(&worst->stages);
    roster_free(&worst->workloads);
}
