#include "split/server_log.h"

void server_log_role(struct server_log *log, const struct span *role)
{
    while (log->roles.count <= role->role.server)
        PUSH(log->roles);
    struct shown_roles *shown = &log->roles.items[role->role.server];
    memmove(shown->list + 1, shown->list, sizeof(shown->list) - sizeof(shown->list[0]));
    shown->list[0].since = role->end;
    shown->list[0].role = role->role.role;
}

enum role server_role_at(const struct server_log *log, uint32_t server, uint64_t time)
{
    if (log->servers->list.items[server].role_named)
        return log->servers->list.items[server].role;
    if (server >= log->roles.count)
        return ROLE_UNKNOWN;
    const struct shown_roles *shown = &log->roles.items[server];
    size_t i = 0;
    while (i + 1 < ROLES_KEPT && shown->list[i].since > time && shown->list[i + 1].role)
        i++;
    return shown->list[i].role;
}

void server_log_refusal(struct server_log *log, const struct span *refusal)
{
    log->work += log->down.count;
    FOR_EACH (outage, log->down)
        if (outage->outage.server == refusal->outage.server) {
            outage->outage.last_refusal = refusal->end;
            return;
        }
    *PUSH(log->down) = (struct span){refusal->start, UINT64_MAX, .kind = SPAN_OUTAGE,
                                     .outage = {refusal->outage.server, refusal->end}};
}

/* A server that starts again may have another port, and a metadata server another host. */
static bool takes_place_of(const struct server_log *log, uint32_t answering, uint32_t down,
                           uint64_t time)
{
    const struct server *servers = log->servers->list.items;
    enum role role = server_role_at(log, down, time);
    return role == server_role_at(log, answering, time) &&
           (servers[down].host == servers[answering].host || role == ROLE_METADATA);
}

static void note_late_reply(struct server_log *log, const struct span *request)
{
    while (log->backlogs.count <= request->request.server)
        PUSH(log->backlogs);
    struct backlog *backlog = &log->backlogs.items[request->request.server];
    if (elapsed(backlog->last_reply, request->end) >= SHORTEST_FREEZE / 2)
        backlog->since = request->end;
    backlog->last_reply = request->end;
}

bool server_kept_answering(const struct server_log *log, const struct span *request)
{
    uint32_t server = request->request.server;
    return server < log->backlogs.count && log->backlogs.items[server].last_reply >= request->end &&
           elapsed(request->start, log->backlogs.items[server].since) < SHORTEST_FREEZE / 2;
}

void server_log_reply(struct server_log *log, const struct span *request)
{
    if (span_length(request) >= SHORTEST_FREEZE / 2)
        note_late_reply(log, request);
    size_t kept = 0;
    log->work += log->down.count;
    FOR_EACH (outage, log->down)
        if (outage->start <= request->end &&
            takes_place_of(log, request->request.server, outage->outage.server, request->end)) {
            outage->end = request->end;
            history_add(&log->outages, outage);
        } else {
            log->down.items[kept++] = *outage;
        }
    log->down.count = kept;
}

void server_log_free(struct server_log *log)
{
    free(log->roles.items);
    free(log->backlogs.items);
    free(log->down.items);
    history_free(&log->outages);
}
