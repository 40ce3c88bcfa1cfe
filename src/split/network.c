#include "split/network.h"

#include "base/clock.h"

#define NEAREST 5
#define FRESH (2 * SECOND)
#define STALE (30 * SECOND)
#define PASSIVE_SPACING (20 * MILLISECOND)

void network_add(struct network *network, const struct span *sample)
{
    while (network->hosts.count <= sample->round_trip.host)
        PUSH(network->hosts);
    struct host_samples *host = &network->hosts.items[sample->round_trip.host];
    struct samples *samples = sample->round_trip.passive ? &host->passive : &host->active;
    /* Passive samples can come by the thousand, and would push out those that calls still need. */
    uint64_t last = samples->ring[(samples->count - 1) % ROUND_TRIP_SAMPLES].time;
    if (sample->round_trip.passive && samples->count &&
        elapsed(last, sample->end) < PASSIVE_SPACING)
        return;
    size_t slot = samples->count++ % ROUND_TRIP_SAMPLES;
    samples->ring[slot].time = sample->end;
    samples->ring[slot].length = MAX(span_length(sample), 1);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The median of the few samples nearest in time, so that it follows a change but not a spike. */
static uint64_t median_near(const struct samples *samples, uint64_t time, uint64_t reach)
{
    uint64_t oldest = samples->count - MIN(samples->count, ROUND_TRIP_SAMPLES);
    uint64_t after = samples->count, nearest[NEAREST];
    while (after > oldest && samples->ring[(after - 1) % ROUND_TRIP_SAMPLES].time > time)
        after--;
    size_t found = 0;
    for (uint64_t before = after; found < NEAREST; found++) {
        uint64_t back = UINT64_MAX, ahead = UINT64_MAX;
        if (before > oldest)
            back = elapsed(samples->ring[(before - 1) % ROUND_TRIP_SAMPLES].time, time);
        if (after < samples->count)
            ahead = elapsed(time, samples->ring[after % ROUND_TRIP_SAMPLES].time);
        if (MIN(back, ahead) > reach)
            break;
        uint64_t number = back < ahead ? --before : after++;
        nearest[found] = samples->ring[number % ROUND_TRIP_SAMPLES].length;
    }
    qsort(nearest, found, sizeof(nearest[0]), by_size);
    return found ? nearest[(found - 1) / 2] : 0;
}

struct round_trip_estimate network_round_trip(const struct network *network, uint32_t host,
                                              uint64_t time)
{
    if (host >= network->hosts.count)
        return (struct round_trip_estimate){0};
    const struct host_samples *samples = &network->hosts.items[host];
    uint64_t length = median_near(&samples->active, time, FRESH);
    /* A host's first handshake may have waited for ARP as well. */
    if (length && samples->active.count < 3)
        length = MIN(length, median_near(&samples->passive, time, FRESH) ?: length);
    if (length)
        return (struct round_trip_estimate){length, false};
    length =
        median_near(&samples->passive, time, FRESH) ?: median_near(&samples->active, time, STALE);
    return (struct round_trip_estimate){length, true};
}

void network_free(struct network *network)
{
    free(network->hosts.items);
}

static void take(struct split *split, enum cause cause, uint64_t wanted, uint64_t *left)
{
    uint64_t taken = MIN(wanted, *left);
    split->ns[cause] += taken;
    *left -= taken;
}

struct split divide_request(const struct request *request, uint64_t length, uint64_t round_trip,
                            enum cause server)
{
    struct split split = {0};
    uint64_t upload = request->upload * MICROSECOND, left = length;
    bool handshake = request->kind == REQUEST_HANDSHAKE;
    take(&split, CAUSE_RETRANSMISSION, request->stalled * MICROSECOND, &left);
    take(&split, CAUSE_ROUND_TRIP, handshake ? left : round_trip, &left);
    take(&split, CAUSE_TRANSFER, elapsed(round_trip, upload) + request->download * MICROSECOND,
         &left);
    /* An upload that was timed by its ACKs has the round trip in it already. */
    split.ns[round_trip || upload ? server : CAUSE_UNDIVIDED] += left;
    return split;
}
