/*
 * The agents of a run. It sends each query to the agent that knows its server, follows the answers
 * on to the next servers, and adds up the daemons' loads. Only starting and finishing wait, each
 * for a bounded time. The main thread starts and frees it, and in between it is the collector's.
 */
#pragma once

#include "model/observation.h"

struct agents;

/* Waits a few seconds at the most for them. One that is later joins when it speaks. */
struct agents *agents_start(const text_list *commands);

void agents_ask(struct agents *agents, const struct query *query, uint32_t asker);

/* Gets each answer, with the number that its query came with. */
struct visit_listener {
    void (*tell)(void *context, uint32_t asker, const struct visit *visit);
    void *context;
};

/* Sends the queries, and hands the visits that have come to `listener`. */
void agents_exchange(struct agents *agents, struct visit_listener listener);

/* Requests that ended before this time have had all the answers that are worth waiting for. */
uint64_t agents_answered_until(struct agents *agents, uint64_t now);

/* While no daemon has had a request, the loads go on adding up here, unless `all` is set. */
void agents_take_loads(struct agents *agents, daemon_loads *loads, bool all);

/* If any status has changed, it fills in all of them and is true. */
bool agents_review(struct agents *agents, agent_statuses *statuses);

/* Waits for the last answers and loads, and hangs up. */
void agents_finish(struct agents *agents, struct visit_listener listener);

void agents_free(struct agents *agents);
