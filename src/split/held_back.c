/*
 * Charges a call for the time in which the client could not send its request.
 *
 * Take a write while Ceph's OSDs are paused for 4 s. The daemon's thread sleeps for 4 s with
 * nothing in flight. Then a new map arrives, the write leaves, and its reply ends the sleep 1 ms
 * later. The request explains that millisecond. The way in which it left (wire/holds.h) explains
 * the rest, which is the data servers' time although they never saw it. All of this is inferred,
 * and so is marked as an estimate.
 */
#include "split/breakdown.h"

static enum cause held_back_cause(const struct breakdown *breakdown, enum role role)
{
    bool of_data = role == ROLE_BOTH ? likely_server(breakdown) == CAUSE_DATA : role == ROLE_DATA;
    return of_data ? CAUSE_DATA_HELD_BACK : CAUSE_METADATA_HELD_BACK;
}

static uint64_t charge_outage(struct breakdown *breakdown, const struct span *outage,
                              enum role role, struct range wait)
{
    if (server_role_at(&breakdown->evidence->log, outage->outage.server, outage->start) != role ||
        elapsed(outage->outage.last_refusal, wait.from) >= LONGEST_RETRY)
        return 0;
    return blame_cause(breakdown, range_within(range_of(outage), wait), RULE_OUTAGE, outage,
                       held_back_cause(breakdown, role));
}

static uint64_t charge_outages_of(struct breakdown *breakdown, enum role role, struct range wait)
{
    struct server_log *log = &breakdown->evidence->log;
    uint64_t ns = 0;
    log->work += log->down.count;
    FOR_EACH (outage, log->down)
        ns += charge_outage(breakdown, outage, role, wait);
    FOR_SPANS (entry, search_all(&log->outages, wait.from, UINT64_MAX))
        ns += charge_outage(breakdown, &entry->span, role, wait);
    return ns;
}

/* A client soon turns to another copy, and the brief gaps between its requests are then its own. */
static uint64_t charge_data_outages(struct breakdown *breakdown, struct range wait)
{
    uint64_t ns = 0;
    while (ledger_unclaimed(&breakdown->ledger, wait) >= SHORTEST_HOLD) {
        struct range gap = ledger_first_unclaimed(&breakdown->ledger, wait);
        if (gap.to - gap.from >= SHORTEST_HOLD)
            ns += charge_outages_of(breakdown, ROLE_DATA, gap);
        wait.from = gap.to;
    }
    return ns;
}

const struct span *find_reconnect(struct evidence *evidence, struct range range)
{
    FOR_SPANS (entry, search_all(&evidence->holds, range.from, range.to))
        if (entry->span.hold.reason == HOLD_RECONNECT)
            return &entry->span;
    return NULL;
}

/*
 * While a server is down the client has no request in flight to it, so nothing ties a call to it.
 * A call that sleeps for long while a server that it may need is down is taken to wait for that.
 * Any call may need a metadata server, so that comes first.
 *
 * A failover needs no refused connection: the old server may just hang. And it is not over when the
 * new one answers, since that recovers its clients' state before it serves them. So if the client
 * connected anew to a metadata server, that has all of the long sleep that no request explains.
 */
void charge_absences(struct breakdown *breakdown, struct range wait, struct range life)
{
    if (elapsed(wait.from, wait.to) < SHORTEST_OUTAGE_WAIT || !breakdown->evidence->conditions.wire)
        return;
    size_t first = breakdown->claims.count;
    uint64_t ns = charge_outages_of(breakdown, ROLE_METADATA, wait);
    const struct span *reconnect = find_reconnect(breakdown->evidence, life);
    if (reconnect && ledger_unclaimed(&breakdown->ledger, wait) >= SHORTEST_HOLD)
        ns += blame_rest(breakdown, wait, RULE_FAILOVER, reconnect);
    ns += charge_outages_of(breakdown, ROLE_BOTH, wait);
    const struct server_log *log = &breakdown->evidence->log;
    if (op_concerns_data(breakdown->call->call.op) && (log->down.count || log->outages.count))
        ns += charge_data_outages(breakdown, wait);
    if (ns)
        mark_estimates(breakdown, first);
}

/*
 * A request for the call's own file is enough. Another must have left during this very sleep, which
 * then ended as soon as the requests allowed: the call was queued behind it, or names no file.
 */
static bool was_awaited(struct breakdown *breakdown, const struct span *hold, struct range wait,
                        uint64_t inode)
{
    if (hold->hold.reason == HOLD_RECONNECT)
        return false;
    if (inode && hold->hold.inode == inode)
        return true;
    uint64_t after = ledger_unclaimed(&breakdown->ledger, (struct range){hold->end, wait.to});
    return hold->end <= wait.to &&
           after <= LONGEST_WAKE_UP + (wait.to - wait.from) / WAKE_UP_DIVISOR;
}

void charge_holds(struct breakdown *breakdown, struct range wait, struct range life, uint64_t inode)
{
    if (ledger_unclaimed(&breakdown->ledger, wait) < SHORTEST_HOLD)
        return;
    size_t first = breakdown->claims.count;
    uint64_t ns = 0;
    FOR_SPANS (entry, search_all(&breakdown->evidence->holds, wait.from, life.to)) {
        const struct span *hold = &entry->span;
        struct range held = {hold->start, elapsed(hold->hold.greeting, hold->end)};
        if (was_awaited(breakdown, hold, wait, inode))
            ns += blame_cause(breakdown, range_within(held, wait), RULE_HELD_BACK, hold,
                              held_back_cause(breakdown, hold->hold.role));
    }
    if (ns)
        mark_estimates(breakdown, first);
}
