/*
 * The client sees a request leave and its reply arrive. Between the two lie the way up, the server
 * and the way down:
 *
 *     request  |---- up ----|==== server ====|---- down ----|
 *     echo           |-- up --|---- down ----|<--- lead --->|
 *
 * On a steady network the two ways add up to what an echo takes, and the server gets the rest. When
 * the network has spikes or queues, that rest may be the network's too. Then:
 *
 * 1. The round trip starts from the shortest recent echo, which met no queue.
 * 2. The reply's TCP timestamp shows how much longer the way down took (wire/peer_clock.h).
 * 3. The server gets as much as it lately needed at the least for that type of request.
 * 4. What is left is overdue: it was spent on the way up, or in the server. It is the server's as
 * far as it is more than any recent echo was delayed, or comes after an ACK of the request.
 * 5. Otherwise an echo that was sent behind the request decides. It shares the request's queue on
 *    the way up, but does not wait for the server. If it comes back well before the reply, the
 *    server had the request for that lead. If the two come back together, both were held up.
 * 6. Few requests have such an echo. But echoes leave at times that have nothing to do with the
 *    requests, so those few are a fair sample of the overdue time, and the others are divided as
 *    the sample was. The sample's margin of error is left undivided.
 *
 * Neither the shortest echo nor the sample describes a path whose round trip has just jumped. So
 * the server gets nothing that the longer of the old and the new round trip could explain.
 */
#include "split/network.h"

#include <math.h>

struct host_path *path_to(struct network *network, uint32_t host)
{
    while (network->hosts.count <= host)
        PUSH(network->hosts);
    return &network->hosts.items[host];
}

void network_add(struct network *network, const struct span *sample)
{
    struct host_path *path = path_to(network, sample->round_trip.host);
    struct round_trips *trips = sample->round_trip.passive ? &path->passive : &path->active;
    const struct round_trip_sample *last = round_trip_at(trips, trips->count - 1);
    bool passive = sample->round_trip.passive;
    if (!passive || !last || elapsed(last->end, sample->end) >= PASSIVE_SAMPLE_SPACING)
        round_trips_add(trips, sample->end, MAX(span_length(sample), 1));
    if (!passive)
        round_trips_sum_up(trips);
}

void network_free(struct network *network)
{
    free(network->hosts.items);
    TABLE_FREE(network->quickest);
}

static uint64_t median_of(struct sorted_round_trips nearest)
{
    return nearest.count ? nearest.lengths[(nearest.count - 1) / 2] : 0;
}

/* Echoes differ by this much even on an idle link, and requests differ from them. */
static uint64_t noise_of(uint64_t round_trip)
{
    return MAX(LEAST_NOISE, round_trip / NOISE_DIVISOR);
}

static uint64_t with_margin(uint64_t of_echoes)
{
    return of_echoes + of_echoes / SPREAD_MARGIN_DIVISOR;
}

/* Without enough echoes, handshakes and ACKs stand in. Their spread is no sign of a queue. */
static struct round_trip_estimate without_echoes(struct host_path *path, size_t hosts,
                                                 uint64_t time)
{
    uint64_t active = median_of(round_trips_nearest(&path->active, time, FRESH_SAMPLE)),
             passive = median_of(round_trips_nearest(&path->passive, time, FRESH_SAMPLE));
    /* A host's first handshake may have waited for ARP as well. */
    if (active)
        return (struct round_trip_estimate){MIN(active, passive ?: active),
                                            .source = "from the first few samples"};
    if (passive)
        return (struct round_trip_estimate){passive, .weak = true, .source = "from TCP's ACKs"};
    uint64_t oldest = MAX(STALE_SAMPLE, hosts * STALE_SAMPLE_A_HOST);
    return (struct round_trip_estimate){median_of(round_trips_nearest(&path->active, time, oldest)),
                                        .weak = true, .source = "from an old ping or handshake"};
}

/* The time that packets did not show to be transfer or loss. */
static uint64_t time_waited(const struct request *request, uint64_t length, uint64_t round_trip)
{
    uint64_t shown = ((uint64_t)request->stalled + request->download) * MICROSECOND +
                     elapsed(round_trip, request->upload * MICROSECOND);
    return elapsed(shown, length);
}

/* Returns the least that requests of this type have lately waited, or 0 at first. */
static uint64_t note_quickest(struct network *network, const struct span *span, uint64_t waited)
{
    const struct request *request = &span->request;
    uint64_t key = map_key(request->server, request->type, strlen(request->type));
    struct quickest *quickest = TABLE_ROW(network->quickest, key);
    if (!quickest->count)
        *quickest = (struct quickest){0, span->end, {waited, waited}};
    quickest->count++;
    if (elapsed(quickest->batch_began, span->end) > RECENT_FLOOR &&
        quickest->count > FEWEST_REQUESTS) {
        quickest->batch_began = span->end;
        quickest->least[1] = quickest->least[0];
        quickest->least[0] = waited;
    }
    quickest->least[0] = MIN(quickest->least[0], waited);
    return quickest->count < FEWEST_REQUESTS ? 0 : MIN(quickest->least[0], quickest->least[1]);
}

/* A request's overdue time, placed as if all that is known of it had come first. */
struct overdue {
    uint64_t sent;     /* when the request left */
    uint64_t length;   /* as far as the network could explain it */
    uint64_t answered; /* when an echo would return that reached the server as it began its work */
    uint64_t round_trip; /* with no queue */
};

/*
 * Each echo that left while the request was overdue votes on who had it. The vote is the echo's
 * lead as a share of the lead that it would have had on a clear path. Returns the mean, or -1 for
 * none.
 */
static double cast_votes(struct host_path *path, const struct overdue *overdue)
{
    double votes = 0, for_server = 0;
    struct round_trip_sample *echo;
    for (uint64_t number = round_trips_after(&path->active, overdue->sent);
         (echo = round_trip_at(&path->active, number)); number++) {
        uint64_t left = elapsed(echo->length, echo->end);
        uint64_t possible = elapsed(left + overdue->round_trip, overdue->answered);
        if (left < overdue->sent || left - overdue->sent >= overdue->length ||
            possible <= noise_of(overdue->round_trip))
            continue;
        /* Beyond the length, the time is the server's anyway, and says nothing of this part. */
        uint64_t beyond = elapsed(overdue->length - (left - overdue->sent), possible);
        double vote = MIN(ratio((double)elapsed(echo->end + beyond, overdue->answered),
                                (double)(possible - beyond)),
                          1);
        echo->votes++;
        echo->votes_for_server += vote;
        path->counted_at = 0;
        votes++;
        for_server += vote;
    }
    return votes ? for_server / votes : -1;
}

static void count_votes(struct host_path *path)
{
    struct round_trips *trips = &path->active;
    if (path->counted_at == trips->count)
        return;
    double votes = 0, squares = 0, for_server = 0;
    uint64_t latest = round_trip_at(trips, trips->count - 1)->end;
    const struct round_trip_sample *echo;
    for (uint64_t number = trips->count - 1;
         (echo = round_trip_at(trips, number)) && elapsed(echo->end, latest) <= RECENT_PATH;
         number--) {
        votes += echo->votes;
        squares += echo->votes * echo->votes;
        for_server += echo->votes_for_server;
    }
    /* The votes of one echo are not independent, so they count for fewer (Kish's formula). */
    path->voters = ratio(votes * votes, squares);
    path->server_share = ratio(for_server, votes);
    path->counted_at = trips->count;
}

static void note_delays(struct host_path *path, uint64_t time, uint64_t late, uint64_t overdue)
{
    double kept = RECENT_FLOOR / (double)(RECENT_FLOOR + elapsed(path->last_request, time));
    path->requests = path->requests * kept + 1;
    path->late = path->late * kept + (double)late;
    path->overdue = path->overdue * kept + (double)overdue;
    path->last_request = time;
}

struct shares {
    double network, server; /* at the least */
};

/* Wilson's interval, one standard error wide on each side. With too few votes, both shares are 0.
 */
static struct shares shares_by_sample(struct host_path *path)
{
    count_votes(path);
    double voters = path->voters < FEWEST_VOTERS ? 0 : path->voters,
           share = MIN(path->server_share, 1);
    double middle = (voters * share + 0.5) / (voters + 1),
           margin = sqrt(voters * share * (1 - share) + 0.25) / (voters + 1);
    /* The way up cannot have delayed requests by more, on average, than it delayed the echoes. */
    double up = path->requests * (double)path->active.mean_excess - path->late;
    double most_up =
        path->requests * (double)with_margin(path->active.mean_excess + path->active.mean_error) -
        path->late;
    return (struct shares){MAX(MIN(1 - middle - margin, ratio(up, path->overdue)), 0),
                           MAX(middle - margin, MIN(1 - ratio(most_up, path->overdue), 1))};
}

static void divide_overdue(struct host_path *path, const struct overdue *overdue,
                           struct round_trip_estimate *estimate, bool like_others)
{
    /* A spike on the way down holds the echo and the reply alike, whoever had the request before.
     */
    bool spiked = (double)estimate->delay * path->requests > UNUSUAL_LATENESS_FACTOR * path->late;
    double vote = spiked ? -1 : cast_votes(path, overdue);
    struct shares shares = {0};
    if (vote >= 0)
        shares = (struct shares){1 - vote, vote};
    else if (like_others)
        shares = shares_by_sample(path);
    double length = (double)overdue->length;
    uint64_t network = (uint64_t)(length * shares.network);
    estimate->delay += network;
    estimate->doubt += (uint64_t)(length * MAX(1 - shares.network - shares.server, 0));
    estimate->inferred = vote < 0 && network > NOTABLE_INFERENCE;
    estimate->mixed = vote < 0 && length * MIN(shares.network, shares.server) > NOTABLE_INFERENCE;
}

/*
 * If the nearest echoes agree, the path was steady around the request, and their median is its
 * round trip. One that was held up does not spoil that.
 */
static struct round_trip_estimate from_echoes(const struct round_trips *trips,
                                              struct sorted_round_trips nearest, uint64_t waited)
{
    uint64_t median = median_of(nearest), least = nearest.lengths[0];
    if (median - least <= noise_of(least) && least <= waited + noise_of(least))
        return (struct round_trip_estimate){median, .source = "from pings and handshakes"};
    uint64_t floor = MIN(trips->floor, least), doubt = MIN(trips->floor_doubt, floor / 2);
    return (struct round_trip_estimate){floor - doubt, .doubt = doubt,
                                        .source = "the shortest of the recent pings"};
}

/* The most that the way up can have added. An upload that was timed by its ACKs has that in it. */
static uint64_t time_until_ack(const struct request *request, uint64_t round_trip)
{
    bool timed = request->upload * MICROSECOND > round_trip;
    return timed ? 0 : elapsed(round_trip, request->acknowledged * MICROSECOND);
}

/* `included` is how much of the reply's lateness the round trip may have in it already. */
static void add_way_down(struct round_trip_estimate *estimate, const struct request *request,
                         uint64_t included)
{
    uint64_t late = elapsed(included, request->late * MICROSECOND);
    estimate->delay = elapsed(TIMESTAMP_DOUBT, late);
    estimate->doubt += late - estimate->delay + request->unplaced * MICROSECOND;
}

/* Returns the length of a recent request that was over before this one began, or 0. */
static uint64_t note_sequence(struct host_path *path, const struct span *span)
{
    if (span->start >= path->in_sequence.end) {
        path->in_sequence.length_before = path->in_sequence.length;
        path->in_sequence.length = span_length(span);
        path->in_sequence.end = span->end;
    }
    return path->in_sequence.length_before;
}

/* The round trip that several echoes agree on, or 0. */
static uint64_t level_of(struct sorted_round_trips echoes)
{
    uint64_t least = echoes.lengths[0];
    return echoes.count > 1 && echoes.lengths[echoes.count - 1] - least <= noise_of(least) ? least
                                                                                           : 0;
}

/* `most` is the longest that the request can have been on its way. */
static void allow_for_jump(struct round_trip_estimate *estimate, struct host_path *path,
                           const struct span *span, uint64_t most)
{
    struct sorted_round_trips later = round_trips_beside(&path->active, span->end, SIDE_AFTER);
    uint64_t levels[] = {level_of(round_trips_beside(&path->active, span->end, SIDE_BEFORE)),
                         level_of(later)};
    /* Among many hosts just one later echo may be known. A spike would not last two requests. */
    uint64_t request_before = note_sequence(path, span);
    if (later.count == 1 && later.lengths[0] <= request_before + noise_of(request_before))
        levels[1] = later.lengths[0];
    for (const uint64_t *level = levels; level < levels + LENGTH(levels); level++) {
        uint64_t known = estimate->length + estimate->delay + estimate->doubt;
        if (*level > known + noise_of(known) && *level <= most + noise_of(*level))
            estimate->doubt += *level - known;
    }
}

struct round_trip_estimate network_judge(struct network *network, uint32_t host,
                                         const struct span *span)
{
    const struct request *request = &span->request;
    struct host_path *path = path_to(network, host);
    struct sorted_round_trips nearest = round_trips_nearest(&path->active, span->end, FRESH_SAMPLE);
    uint64_t length = span_length(span);
    if (!nearest.count || path->active.count < FEWEST_SAMPLES) {
        struct round_trip_estimate estimate = without_echoes(path, network->hosts.count, span->end);
        add_way_down(&estimate, request, 0);
        uint64_t unacknowledged = time_until_ack(request, estimate.length);
        estimate.doubt += unacknowledged > LONGEST_ACK_DELAY ? unacknowledged : 0;
        return estimate;
    }
    bool timed = request->kind != REQUEST_CROWDED;
    struct round_trip_estimate estimate =
        from_echoes(&path->active, nearest, timed ? length : UINT64_MAX / 2);
    /* A round trip that has settled above the floor has that much of the lateness in it. */
    add_way_down(&estimate, request, elapsed(path->active.floor, estimate.length));
    if (!timed || request->kind == REQUEST_HANDSHAKE || request->kind == REQUEST_GRANT)
        return estimate;

    uint64_t known = estimate.length + estimate.delay + estimate.doubt;
    uint64_t waited = time_waited(request, length, estimate.length), left = elapsed(known, waited);
    uint64_t quickest = note_quickest(network, span, elapsed(request->late * MICROSECOND, waited));
    uint64_t least = MIN(left, elapsed(path->active.floor, quickest));
    uint64_t up_to_ack = time_until_ack(request, estimate.length);
    /* A server's kernel would have sent an ACK by then, however slow the server itself was. */
    bool unacknowledged = up_to_ack > LONGEST_ACK_DELAY;
    uint64_t reach = unacknowledged ? up_to_ack : with_margin(path->active.spread);
    struct overdue overdue = {span->start, MIN(MIN(left - least, up_to_ack), reach),
                              span->start + estimate.length + left - least, estimate.length};
    if (unacknowledged) {
        divide_overdue(path, &overdue, &estimate, false);
        return estimate;
    }
    note_delays(path, span->end, request->late * MICROSECOND, overdue.length);
    if (overdue.length > noise_of(estimate.length))
        divide_overdue(path, &overdue, &estimate, true);
    allow_for_jump(&estimate, path, span, MIN(known + up_to_ack, waited));
    return estimate;
}

static void take(struct split *split, enum cause cause, uint64_t wanted, uint64_t *left)
{
    uint64_t taken = MIN(wanted, *left);
    split->ns[cause] += taken;
    *left -= taken;
}

struct split divide_request(const struct request *request, uint64_t length,
                            const struct round_trip_estimate *round_trip, enum cause server)
{
    struct split split = {0};
    uint64_t upload = request->upload * MICROSECOND, left = length;
    bool handshake = request->kind == REQUEST_HANDSHAKE;
    take(&split, CAUSE_RETRANSMISSION, request->stalled * MICROSECOND, &left);
    take(&split, CAUSE_ROUND_TRIP, handshake ? left : round_trip->length, &left);
    take(&split, CAUSE_TRANSFER,
         elapsed(round_trip->length, upload) + request->download * MICROSECOND, &left);
    take(&split, CAUSE_QUEUEING, round_trip->delay, &left);
    take(&split, CAUSE_UNDIVIDED, round_trip->doubt, &left);
    /* An upload that was timed by its ACKs has the round trip in it already. */
    split.ns[round_trip->length || upload ? server : CAUSE_UNDIVIDED] += left;
    return split;
}

struct split divide_network(const struct request *request, uint64_t length,
                            const struct round_trip_estimate *round_trip)
{
    struct split split = divide_request(
        request, length, &(struct round_trip_estimate){round_trip->length}, CAUSE_UNDIVIDED);
    uint64_t rest = split.ns[CAUSE_UNDIVIDED];
    bool held_up = round_trip->length && rest > noise_of(round_trip->length);
    split.ns[CAUSE_UNDIVIDED] = 0;
    split.ns[held_up ? CAUSE_QUEUEING : CAUSE_ROUND_TRIP] += rest;
    return split;
}

uint64_t service_time(const struct request *request, uint64_t length,
                      const struct round_trip_estimate *round_trip)
{
    uint64_t server = divide_request(request, length, round_trip, CAUSE_DATA).ns[CAUSE_DATA];
    uint64_t doubt = round_trip->doubt + request->reading * MICROSECOND;
    bool tolerable = doubt <= MAX(noise_of(round_trip->length), server / TOLERATED_DOUBT_DIVISOR);
    return request->kind != REQUEST_CROWDED && !round_trip->mixed && tolerable ? server : 0;
}
