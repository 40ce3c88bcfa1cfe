#include "wire/holds.h"

#include "base/util.h"
#include "wire/thresholds.h"

static bool follows_soon(uint64_t event, uint64_t time)
{
    return event && elapsed(event, time) <= LONGEST_RELEASE;
}

/*
 * A Ceph client keeps a request while its map shows a paused or full pool, a PG with no OSD, or a
 * rank with no active MDS. It asks the monitor for each new map, and sends all such requests as it
 * reads the first that allows them. Maps also change while nothing is held, and then the next
 * request has a new epoch too; but it seldom leaves just as the map arrives.
 */
static bool was_released_by_map(struct maps *maps, const struct meaning *request, uint64_t ready)
{
    __auto_type known = &maps->of[request->request.role];
    if (request->epoch > known->epoch) {
        known->first = known->first ?: ready;
        known->skipped = request->epoch - known->epoch > 1;
        known->epoch = request->epoch;
        known->released = follows_soon(maps->arrived, ready) ? ready : 0;
    }
    return request->epoch && follows_soon(known->released, ready);
}

uint64_t time_greeting(struct connection_times connection, uint64_t time)
{
    uint64_t age = elapsed(connection.opened, time);
    return connection.opened && age < LONGEST_GREETING ? age : 0;
}

enum hold_reason why_held(struct maps *maps, struct connection_times connection,
                          const struct meaning *request, uint64_t time)
{
    if (was_released_by_map(maps, request, time - time_greeting(connection, time)))
        return HOLD_NEW_MAP;
    return follows_soon(connection.backoff, time) ? HOLD_BACKOFF : request->held;
}
