#include "wire/liveness.h"

#include "wire/thresholds.h"

static bool may_be_parked(const struct request *request)
{
    return request->may_wait != WAITS_FOR_NOTHING && request->may_wait != WAITS_FOR_STORAGE;
}

void liveness_sent(struct liveness *liveness, struct span *request)
{
    bool parked = may_be_parked(&request->request);
    if (parked && liveness->parked.count < MOST_PARKED_REQUESTS)
        *PUSH(liveness->parked) = request;
    else if (parked)
        request->request.silence = request->request.stopped = UINT32_MAX;
    else if (!liveness->prompted)
        liveness->prompted = request->start;
}

void liveness_forget(struct liveness *liveness, const struct span *request)
{
    for (size_t i = 0; may_be_parked(&request->request) && i < liveness->parked.count; i++)
        if (liveness->parked.items[i] == request)
            liveness->parked.items[i] = liveness->parked.items[--liveness->parked.count];
}

/* From when the silence that ends at `time` shows that the server was not running. */
static uint64_t stopped_since(const struct liveness *liveness, const struct span *request,
                              uint64_t time)
{
    enum life_sign sign = request->request.sign;
    uint64_t heard = liveness->heard ?: request->start;
    if (sign == SIGN_ACKNOWLEDGEMENT && heard <= request->start)
        return request->start;
    if ((sign == SIGN_HEARTBEAT && elapsed(heard, time) > LONGEST_HEARTBEAT) ||
        (sign == SIGN_SLOW_HEARTBEAT && elapsed(heard, time) > LONGEST_SLOW_HEARTBEAT))
        return heard;
    bool ignored = liveness->prompted && elapsed(liveness->prompted, time) >= LONGEST_HEALTHY_WAIT;
    return ignored ? liveness->prompted : time;
}

static uint64_t microseconds_since(const struct span *request, uint64_t since, uint64_t time)
{
    return MIN(elapsed(MAX(since, request->start), time) / MICROSECOND, UINT32_MAX);
}

/* After a freeze, new requests may be confirmed before the old ones are answered. */
static void note_ignored(struct liveness *liveness, uint64_t time)
{
    uint64_t longest = elapsed(liveness->ignored_from, liveness->ignored_until);
    if (!liveness->prompted ||
        elapsed(liveness->prompted, time) + elapsed(liveness->ignored_until, time) < longest)
        return;
    liveness->ignored_from = liveness->prompted;
    liveness->ignored_until = time;
}

bool liveness_ignored(const struct liveness *liveness, const struct span *request, uint64_t now)
{
    uint64_t start = request->start;
    uint64_t earlier = elapsed(MAX(liveness->ignored_from, start), liveness->ignored_until);
    uint64_t since = may_be_parked(&request->request) ? stopped_since(liveness, request, now) : liveness->prompted ?: now;
    uint64_t still = elapsed(MAX(since, start), now);
    return MAX(MAX(earlier, still), request->request.stopped * MICROSECOND) >
           elapsed(start, now) / 2;
}

void liveness_heard(struct liveness *liveness, uint64_t arrived, uint64_t late)
{
    uint64_t time = MAX(elapsed(elapsed(liveness->late, late), arrived), liveness->heard);
    FOR_EACH (each, liveness->parked) {
        struct request *request = &(*each)->request;
        uint64_t silent = microseconds_since(*each, liveness->heard, time);
        uint64_t stopped = microseconds_since(*each, stopped_since(liveness, *each, time), time);
        request->silence = (uint32_t)MAX(request->silence, silent);
        request->stopped = (uint32_t)MIN(request->stopped + stopped, UINT32_MAX);
    }
    note_ignored(liveness, time);
    liveness->heard = arrived;
    liveness->late = late;
    liveness->prompted = 0;
}

void liveness_free(struct liveness *liveness)
{
    free(liveness->parked.items);
}
