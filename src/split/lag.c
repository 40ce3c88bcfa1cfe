#include "split/lag.h"

#include "base/util.h"
#include "split/thresholds.h"

/* Of one server, for one class of request. */
struct pace {
    uint64_t count;
    uint64_t best, last, usual;
    uint64_t swing;                  /* the usual difference between one request and the next */
    uint64_t slow_since, slow_until; /* its latest spell of slow requests */
};

/* The last two servers that answered a class of request, the latest first. */
struct peer_paces {
    struct peer_pace {
        uint64_t usual, end;
        uint32_t server;
    } latest[2];
};

/* Sizes within a factor of four are alike, and below a page size makes no difference. */
static uint64_t class_of(const struct request *request)
{
    uint64_t pages = ((uint64_t)request->sent + request->received) / (2 * SMALL_IO_PAGE);
    uint64_t size = pages ? (uint64_t)(65 - __builtin_clzll(pages)) / 2 : 0;
    return map_key(size * ROLE_COUNT + request->role, request->type, strlen(request->type));
}

static uint64_t moved_towards(uint64_t mean, uint64_t value)
{
    return mean - mean / PACE_MEMORY + value / PACE_MEMORY;
}

static bool is_far_above(uint64_t service, uint64_t usual, uint64_t factor)
{
    return service / factor > usual && service - usual > LEAST_LAG;
}

static struct lag lag_of(enum lag_kind kind, uint64_t usual)
{
    return (struct lag){kind, (uint32_t)MIN(usual / MICROSECOND, UINT32_MAX)};
}

/* The peer must have answered promptly after this server became slow, or both may have been. */
static struct lag judge_by_peer(struct pace *own, const struct peer_pace *peer,
                                const struct span *span, uint64_t service)
{
    if (!peer->end || !is_far_above(service, peer->usual, PEER_LAG_FACTOR))
        return (struct lag){0};
    bool was_slow = own->slow_until && elapsed(own->slow_until, span->start) < LONGEST_LULL;
    own->slow_since = was_slow ? own->slow_since : span->start;
    own->slow_until = span->end;
    return was_slow && peer->end > own->slow_since && elapsed(peer->end, span->end) < RECENT_PATH
               ? lag_of(LAG_BEHIND_PEERS, peer->usual)
               : (struct lag){0};
}

/*
 * Only a metadata server's requests are short enough for this: a data server's best is its cache.
 * An MDS that confirmed a request at once was running, and may have waited for its OSDs.
 */
static struct lag judge_by_best(const struct pace *own, const struct request *request,
                                uint64_t service)
{
    bool slow = is_far_above(service, own->best, OWN_LAG_FACTOR) &&
                (request->sign != SIGN_ACKNOWLEDGEMENT || request->ignored);
    if (!slow || request->role != ROLE_METADATA || request->kind != REQUEST_FOREGROUND)
        return (struct lag){0};
    return lag_of(own->swing < own->usual / STEADY_SWING_DIVISOR ? LAG_STEADY : LAG_ERRATIC,
                  own->best);
}

static struct pace *update_pace(struct paces *paces, uint64_t key, uint64_t service)
{
    struct pace *own = TABLE_ROW(paces->of_servers, key);
    if (!own->count)
        *own = (struct pace){0, service, service, service};
    own->swing = moved_towards(own->swing, MAX(service, own->last) - MIN(service, own->last));
    own->usual = moved_towards(own->usual, service);
    own->best = MIN(own->best, service);
    own->last = service;
    own->count++;
    return own;
}

struct lag judge_lag(struct paces *paces, const struct span *span, uint64_t service)
{
    const struct request *request = &span->request;
    uint64_t class = class_of(request);
    struct pace *own =
        update_pace(paces, map_key(class, &request->server, sizeof(request->server)), service);
    struct peer_paces *peers = TABLE_ROW(paces->of_roles, class);
    if (peers->latest[0].server != request->server)
        peers->latest[1] = peers->latest[0];
    peers->latest[0] = (struct peer_pace){MAX(own->usual, service), span->end, request->server};
    struct lag by_peer = judge_by_peer(own, &peers->latest[1], span, service);
    struct lag by_best = judge_by_best(own, request, service);
    return by_peer.kind ? by_peer : by_best;
}

void paces_free(struct paces *paces)
{
    TABLE_FREE(paces->of_servers);
    TABLE_FREE(paces->of_roles);
}
