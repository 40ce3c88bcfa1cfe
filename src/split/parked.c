/*
 * Finds the time in which a server had a request, but was itself waiting: for the owner of a file
 * lock, or for a data server. A faster server would save none of that, so it is not that server's.
 *
 * Take a flock that a MooseFS master answers after 4 s. If the master sent its NOP each second, it
 * was running, and the lock was held. If it sent nothing, it had stopped, and the time is its own.
 * Where the client has no such evidence either way, the time is unknown.
 */
#include "split/breakdown.h"

static bool broke_silence(const struct request *request, uint64_t length)
{
    return request->silence * MICROSECOND <= length - length / BROKEN_SILENCE_DIVISOR;
}

/*
 * A server that owes signs of life was running for as long as it gave them. A short wait may fall
 * between two heartbeats, but a held lock is far likelier than a freeze that hits just this
 * request.
 */
static struct parked parked_for_lock(uint64_t ns, bool running)
{
    return running ? (struct parked){ns, CAUSE_LOCK, RULE_LOCK_REQUEST}
                   : (struct parked){ns, CAUSE_UNEXPLAINED, RULE_PARKED_OR_STOPPED};
}

/*
 * A MooseFS master answers a write-chunk once the chunkservers have made the chunk. But it also
 * keeps one waiting while another client writes to that chunk, so only a new chunk tells which.
 */
static struct parked parked_for_chunk(const struct request *request, uint64_t ns, uint64_t length)
{
    return request->may_wait == WAITS_FOR_NEW_CHUNK && broke_silence(request, length)
               ? (struct parked){ns, CAUSE_DATA, RULE_PARKED_FOR_CHUNK}
               : (struct parked){ns, CAUSE_UNEXPLAINED, RULE_PARKED_OR_STOPPED};
}

struct parked parked_time(const struct evidence *evidence, const struct span *span, uint64_t length,
                          bool for_file_lock)
{
    const struct request *request = &span->request;
    uint64_t usual = evidence->usual[request->role];
    uint64_t ns = elapsed(MAX(usual, request->stopped * MICROSECOND), length);
    bool contended = length / CONTENDED_FACTOR > usual &&
                     ns > MAX(SHORTEST_CONTENTION, length / CONTENTION_DIVISOR);
    if (request->may_wait == WAITS_FOR_FILE_LOCK && contended)
        return parked_for_lock(ns, request->sign != SIGN_NONE || broke_silence(request, length));
    if (for_file_lock && request_is_unreadable(request) && length >= SHORTEST_STALL)
        return parked_for_lock(length, false);
    if ((request->may_wait == WAITS_FOR_CHUNK || request->may_wait == WAITS_FOR_NEW_CHUNK) &&
        is_stall(evidence, request->role, ns))
        return parked_for_chunk(request, ns, length);
    return (struct parked){0};
}

/* One that was never answered shows a fault of its own server, and so does a stopped master. */
static bool may_wait_for_data(const struct request *request)
{
    bool notice = request->kind == REQUEST_GRANT || request->kind == REQUEST_CROWDED;
    return request->may_wait != WAITS_FOR_NOTHING && request->may_wait != WAITS_FOR_FILE_LOCK &&
           (request->answered || notice) && request->stopped * MICROSECOND < SHORTEST_STALL;
}

/* Among thousands of calls some stall is always just ending, and that then shows nothing. */
static bool stalls_keep_ending(struct evidence *evidence, struct range life)
{
    size_t count = 0;
    FOR_SPANS (stall,
               search_all(&evidence->stalls, life.from, life.from + (life.to - life.from) / 2))
        if (++count == MANY_STALLS)
            return true;
    return false;
}

/* When the cause of a stall that lasted for `life` can have ended. It is empty if that is none. */
static struct range around_end(struct evidence *evidence, struct range life)
{
    uint64_t length = elapsed(life.from, life.to);
    if (!is_stall(evidence, ROLE_METADATA, length) || stalls_keep_ending(evidence, life))
        return (struct range){0};
    uint64_t from = elapsed(SHORTEST_STALL + length / SAME_END_DIVISOR, life.to);
    return (struct range){MAX(from, life.from),
                          life.to + MIN(SHORTEST_STALL, UINT64_MAX - life.to)};
}

/* A request that stalled on the network is no evidence against its server. */
static bool stalled_in_server(const struct request *request, struct range life, uint64_t delay)
{
    uint64_t network =
        (uint64_t)request->stalled + request->upload + request->download + request->late;
    return MAX(network * MICROSECOND, delay) < elapsed(life.from, life.to) / 2;
}

/*
 * A pause takes one map to begin and another to end, and the client sends nothing under the first.
 * A release after the wait may be only its effect: a client fetches a map for its first read. That
 * says something about the wait only if the client was seen to use an older map before it.
 */
static bool may_have_ended(const struct span *release, struct range life)
{
    return release->hold.skipped_map && (release->hold.epochs_since < life.from ||
                                         release->end <= life.to + release->hold.greeting);
}

/* A failover brings a new map of the data servers too, which bars the old metadata server. */
static const struct span *find_data_release(struct evidence *evidence, struct range life,
                                            struct range end)
{
    FOR_SPANS (entry, search_all(&evidence->holds, end.from, end.to))
        if (entry->span.hold.role == ROLE_DATA && entry->span.hold.reason == HOLD_NEW_MAP &&
            may_have_ended(&entry->span, life)) {
            struct range lately = {elapsed(LONGEST_RETRY, life.from), end.to};
            return find_reconnect(evidence, lately) ? NULL : &entry->span;
        }
    return NULL;
}

/*
 * An MDS keeps its journal on the OSDs, so it stalls when they do, and recovers when they do. The
 * reverse does not hold. So if a wait for it ends just as a stalled request to an OSD does, their
 * overlap is the OSD's, even if that request was another call's. Likewise, a wait that ends just as
 * a new map releases the client's own data requests was held back by the same pause.
 */
uint64_t charge_data_behind(struct breakdown *breakdown, const struct entry *awaited,
                            struct range life, struct range window)
{
    struct evidence *evidence = breakdown->evidence;
    struct range end = around_end(evidence, life), wait = range_within(life, window);
    const struct round_trip_estimate *path = &awaited->round_trip;
    if (!end.to || !may_wait_for_data(&awaited->span.request) ||
        !stalled_in_server(&awaited->span.request, life, path->delay) ||
        is_seen_inside(breakdown, awaited, life))
        return 0;
    size_t first = breakdown->claims.count;
    uint64_t ns = 0;
    FOR_SPANS (stall, search_all(&evidence->stalls, end.from, end.to))
        if (stalled_in_server(&stall->span.request, range_of(&stall->span), 0)) {
            /* The copy came too early to be judged, and beside a stall any round trip is small. */
            stall->round_trip = (struct round_trip_estimate){path->length, .source = path->source};
            ns += charge_borrowed(breakdown, stall, wait, RULE_BEHIND_STALL);
        }
    const struct span *release = find_data_release(evidence, life, end);
    if (release)
        ns += blame(breakdown, range_of(release), wait, RULE_BEHIND_HOLD, release);
    if (ns)
        mark_estimates(breakdown, first);
    return ns;
}

bool was_kept_waiting(struct evidence *evidence, const struct span *request)
{
    if (parked_time(evidence, request, span_length(request), false).ns)
        return true;
    if (!may_wait_for_data(&request->request))
        return false;
    struct range end = around_end(evidence, range_of(request));
    if (!end.to)
        return false;
    FOR_SPANS (stall, search_all(&evidence->stalls, end.from, end.to))
        if (stalled_in_server(&stall->span.request, range_of(&stall->span), 0))
            return true;
    return find_data_release(evidence, range_of(request), end);
}
