#include "collect/agents.h"

#include "base/clock.h"
#include "base/signals.h"
#include "collect/agent_link.h"

#define LONGEST_START (5 * SECOND) /* of a login and the loading of the probes */
#define LONGEST_FINISH (2 * SECOND)
#define TICK_MS 50

/*
 * A query for a server that no agent has answered for goes to all of them. A server may have none,
 * so after the first burst only a few queries a second try again.
 */
#define FIRST_BROADCASTS 2048
#define BROADCAST_EVERY (200 * MILLISECOND)
#define MISSES_TO_FORGET 256 /* in a row; the address has moved to another host */
#define MOST_ROUTES 65536
#define HOPS_REMEMBERED 4096 /* many requests wait for the same journal write */

struct agent_route {
    struct agent_link *link; /* or NULL */
    unsigned broadcasts, misses;
    uint64_t last_broadcast;
};

struct agents {
    VECTOR(struct agent_link) links;
    struct pollfd *fds;
    VECTOR(struct agent_route) routes;
    struct map route_numbers;
    uint64_t hops[HOPS_REMEMBERED];
    daemon_loads loads;
    struct visit_listener listener;
};

/* NULL once there are too many. It holds until the next call. */
static struct agent_route *route_to(struct agents *agents, const struct address *server)
{
    uint64_t key = map_key(server->port, &server->ip, sizeof(server->ip));
    uint32_t number = map_get(&agents->route_numbers, key);
    if (!number && agents->routes.count < MOST_ROUTES) {
        PUSH(agents->routes);
        map_set(&agents->route_numbers, key, number = (uint32_t)agents->routes.count);
    }
    return number ? &agents->routes.items[number - 1] : NULL;
}

static void route_query(struct agents *agents, struct open_query asked)
{
    struct agent_route *route = route_to(agents, &asked.query.server);
    if (!route)
        return;
    if (route->link && route->link->state == LINK_READY) {
        agent_link_ask(route->link, asked);
        return;
    }
    if (route->broadcasts >= FIRST_BROADCASTS / howmany(agents->links.count, 8) &&
        elapsed(route->last_broadcast, asked.origin) < BROADCAST_EVERY)
        return;
    route->broadcasts++;
    route->last_broadcast = asked.origin;
    FOR_EACH (link, agents->links)
        agent_link_ask(link, asked);
}

void agents_ask(struct agents *agents, const struct query *query, uint32_t asker)
{
    route_query(agents, (struct open_query){*query, query->end, .asker = asker});
}

static void ask_hop(struct agents *agents, const struct open_query *asked, const struct query *hop)
{
    uint64_t key = map_key(asked->asker, &hop->identity, sizeof(hop->identity));
    if (!hop->identity.stream || agents->hops[key % HOPS_REMEMBERED] == key)
        return;
    agents->hops[key % HOPS_REMEMBERED] = key;
    struct open_query next = {*hop, asked->origin, .depth = asked->depth + 1, asked->asker};
    next.query.of_server = true;
    route_query(agents, next);
}

static void take_answer(void *context, struct agent_link *link, struct open_query asked,
                        const struct visit *visit)
{
    struct agents *agents = context;
    struct agent_route *route = route_to(agents, &asked.query.server);
    if (route && visit)
        *route = (struct agent_route){link};
    else if (route && route->link == link && ++route->misses == MISSES_TO_FORGET)
        *route = (struct agent_route){0};
    if (!visit)
        return;
    agents->listener.tell(agents->listener.context, asked.asker, visit);
    for (size_t i = 0; i < visit->stage_count && asked.depth < VISIT_MAX_HOPS; i++)
        ask_hop(agents, &asked, &visit->stages[i].hop);
}

static void exchange(struct agents *agents, int wait_ms)
{
    struct link_listener listener = {take_answer, &agents->loads, agents};
    for (size_t i = 0; i < agents->links.count; i++)
        agent_link_fds(&agents->links.items[i], &agents->fds[i * AGENT_LINK_FDS]);
    poll(agents->fds, agents->links.count * AGENT_LINK_FDS, wait_ms);
    for (size_t i = 0; i < agents->links.count; i++) {
        const struct pollfd *own = &agents->fds[i * AGENT_LINK_FDS];
        struct agent_link *link = &agents->links.items[i];
        if (own[0].revents || own[1].revents || own[2].revents || link->hung_up)
            agent_link_receive(link, &listener, clock_now());
    }
    FOR_EACH (link, agents->links)
        agent_link_flush(link, clock_now());
}

void agents_exchange(struct agents *agents, struct visit_listener listener)
{
    agents->listener = listener;
    exchange(agents, 0);
}

static bool any_is_starting(const struct agents *agents)
{
    FOR_EACH (link, agents->links)
        if (link->state == LINK_STARTING || link->state == LINK_GREETED)
            return true;
    return false;
}

struct agents *agents_start(const text_list *commands)
{
    struct agents *agents = NEW(struct agents);
    uint64_t start = clock_now();
    agents->fds = must(calloc(commands->count * AGENT_LINK_FDS, sizeof(struct pollfd)));
    FOR_EACH (command, *commands)
        agent_link_start(PUSH(agents->links), *command, start);
    /* A signal is left for whoever waits next. */
    while (any_is_starting(agents) && elapsed(start, clock_now()) < LONGEST_START &&
           !poll(&(struct pollfd){signals_fd(), POLLIN}, 1, 0))
        exchange(agents, TICK_MS);
    return agents;
}

uint64_t agents_answered_until(struct agents *agents, uint64_t now)
{
    uint64_t until = now;
    FOR_EACH (link, agents->links) {
        uint64_t awaited = agent_link_awaited(link, now);
        until = MIN(until, awaited - 1);
    }
    return until;
}

void agents_take_loads(struct agents *agents, daemon_loads *loads, bool all)
{
    FOR_EACH (load, agents->loads)
        all |= load->clients.count > 0;
    if (!all)
        return;
    daemon_loads_free(loads);
    *loads = agents->loads;
    agents->loads = (daemon_loads){0};
}

bool agents_review(struct agents *agents, agent_statuses *statuses)
{
    bool changed = false;
    FOR_EACH (link, agents->links) {
        changed |= link->changed;
        link->changed = false;
    }
    if (!changed)
        return false;
    agent_statuses_free(statuses);
    FOR_EACH (link, agents->links)
        *PUSH(*statuses) = agent_status_copy(&link->status);
    return true;
}

static bool any_owes(struct agents *agents)
{
    FOR_EACH (link, agents->links)
        if (link->owes_mark || agent_link_awaited(link, clock_now()) != UINT64_MAX ||
            (link->hung_up && link->state != LINK_ENDED))
            return true;
    return false;
}

void agents_finish(struct agents *agents, struct visit_listener listener)
{
    uint64_t start = clock_now();
    FOR_EACH (link, agents->links)
        agent_link_mark(link);
    agents_exchange(agents, listener);
    while (any_owes(agents) && elapsed(start, clock_now()) < LONGEST_FINISH)
        exchange(agents, TICK_MS);
    FOR_EACH (link, agents->links)
        agent_link_end(link);
}

void agents_free(struct agents *agents)
{
    FOR_EACH (link, agents->links) /* first all, so that their keepers work side by side */
        agent_command_hang_up(&link->command);
    FOR_EACH (link, agents->links)
        agent_link_free(link);
    free(agents->links.items);
    free(agents->fds);
    free(agents->routes.items);
    map_free(&agents->route_numbers);
    daemon_loads_free(&agents->loads);
    free(agents);
}
