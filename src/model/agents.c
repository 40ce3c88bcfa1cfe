#include "model/agents.h"

#include "model/group.h"

static struct agent_gap *find_gap(const struct agent_facts *facts, const char *reason)
{
    FOR_EACH (gap, facts->gaps)
        if (equal(gap->reason, reason))
            return gap;
    return NULL;
}

void agent_facts_add_gap(struct agent_facts *facts, const char *reason, const char *cure)
{
    if (!find_gap(facts, reason))
        *PUSH(facts->gaps) = (struct agent_gap){COPY_TEXT(reason), COPY_TEXT(cure)};
}

void agent_facts_remove_gap(struct agent_facts *facts, const char *reason)
{
    struct agent_gap *gap = find_gap(facts, reason);
    if (!gap)
        return;
    free(gap->reason);
    free(gap->cure);
    *gap = facts->gaps.items[--facts->gaps.count];
}

struct agent_facts agent_facts_copy(const struct agent_facts *facts)
{
    struct agent_facts copy = {.host = facts->host ? COPY_TEXT(facts->host) : NULL};
    FOR_EACH (name, facts->daemons)
        *PUSH(copy.daemons) = COPY_TEXT(*name);
    FOR_EACH (gap, facts->gaps)
        *PUSH(copy.gaps) = (struct agent_gap){COPY_TEXT(gap->reason), COPY_TEXT(gap->cure)};
    return copy;
}

void agent_facts_free(struct agent_facts *facts)
{
    free(facts->host);
    texts_free(&facts->daemons);
    FOR_EACH (gap, facts->gaps) {
        free(gap->reason);
        free(gap->cure);
    }
    free(facts->gaps.items);
    *facts = (struct agent_facts){0};
}

static char *copy_or_null(const char *text)
{
    return text ? COPY_TEXT(text) : NULL;
}

struct agent_status agent_status_copy(const struct agent_status *status)
{
    return (struct agent_status){COPY_TEXT(status->command), agent_facts_copy(&status->facts),
                                 copy_or_null(status->reason), copy_or_null(status->cure)};
}

void agent_status_free(struct agent_status *status)
{
    free(status->command);
    agent_facts_free(&status->facts);
    free(status->reason);
    free(status->cure);
}

void agent_statuses_free(agent_statuses *statuses)
{
    FOR_EACH (status, *statuses)
        agent_status_free(status);
    free(statuses->items);
    *statuses = (agent_statuses){0};
}

void agent_statuses_merge(agent_statuses *sum, const agent_statuses *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (i == sum->count) {
            *PUSH(*sum) = agent_status_copy(&more->items[i]);
        } else if (more->items[i].reason && !sum->items[i].reason) {
            sum->items[i].reason = COPY_TEXT(more->items[i].reason);
            sum->items[i].cure = COPY_TEXT(more->items[i].cure);
        }
}

static void add_client(struct daemon_load *daemon, const char *name, const struct client_load *more)
{
    struct client_load *sum = NULL;
    FOR_EACH (client, daemon->clients)
        if (equal(client->name, name))
            sum = client;
    if (!sum) {
        sum = PUSH(daemon->clients);
        SET_TEXT(sum->name, name);
    }
    sum->own |= more->own;
    sum->requests += more->requests;
    sum->bytes += more->bytes;
    sum->time += more->time;
}

static int busiest_first(const void *first, const void *second)
{
    const struct client_load *a = first, *b = second;
    return COMPARE(equal(a->name, OTHERS), equal(b->name, OTHERS))
               ?: COMPARE(b->requests, a->requests) ?: strcmp(a->name, b->name);
}

/* The client that asked stays, however little it did, so that a report can compare it. */
static void fold_quiet_clients(struct daemon_load *daemon)
{
    struct client_load others = {0};
    size_t kept = 0;
    FOR_EACH (client, daemon->clients) {
        bool has_room = kept < (size_t)DAEMON_MAX_CLIENTS * (client->own ? 2 : 1);
        if (has_room && !equal(client->name, OTHERS)) {
            daemon->clients.items[kept++] = *client;
            continue;
        }
        others.requests += client->requests;
        others.bytes += client->bytes;
        others.time += client->time;
    }
    daemon->clients.count = kept;
    if (others.requests)
        add_client(daemon, OTHERS, &others);
}

static struct daemon_load *find_or_add(daemon_loads *loads, const struct daemon_load *like)
{
    FOR_EACH (daemon, *loads)
        if (equal(daemon->host, like->host) && equal(daemon->name, like->name))
            return daemon;
    if (loads->count >= MOST_DAEMON_LOADS)
        return NULL;
    struct daemon_load *daemon = PUSH(*loads);
    SET_TEXT(daemon->host, like->host);
    SET_TEXT(daemon->name, like->name);
    return daemon;
}

const char *work_name(enum work_kind kind)
{
    static const char *const names[WORK_COUNT] = {
        [WORK_RECOVERY] = "recovery", [WORK_SCRUB] = "scrub", [WORK_REPLICATION] = "replication"};
    return names[kind];
}

bool has_recovery(const struct recovery_load *load)
{
    return memcmp(load, &(struct recovery_load){0}, sizeof(*load)) != 0;
}

static void add_recovery(struct recovery_load *sum, const struct recovery_load *more)
{
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++) {
        sum->work[kind].messages += more->work[kind].messages;
        sum->work[kind].bytes += more->work[kind].bytes;
        sum->work[kind].time += more->work[kind].time;
    }
    sum->requests += more->requests;
    sum->bytes += more->bytes;
    sum->time += more->time;
    sum->held += more->held;
}

void daemon_loads_add(daemon_loads *sum, const struct daemon_load *more)
{
    struct daemon_load *daemon = find_or_add(sum, more);
    if (!daemon)
        return;
    daemon->role = more->role ?: daemon->role;
    daemon->watched += more->watched;
    daemon->cpu += more->cpu;
    daemon->run_queue += more->run_queue;
    daemon->disk += more->disk;
    for (enum stage_kind kind = 0; kind < STAGE_COUNT; kind++)
        daemon->stages[kind] += more->stages[kind];
    add_recovery(&daemon->recovery, &more->recovery);
    FOR_EACH (client, more->clients)
        add_client(daemon, client->name, client);
    SORT(daemon->clients, busiest_first);
    fold_quiet_clients(daemon);
}

void daemon_loads_free(daemon_loads *loads)
{
    FOR_EACH (daemon, *loads)
        free(daemon->clients.items);
    free(loads->items);
    *loads = (daemon_loads){0};
}
