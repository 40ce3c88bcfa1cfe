/*
 * Divides a request's time between the network and the server. Private to this folder. The evidence
 * owns a struct network, and only the splitter's thread uses it. Zeroed, it is empty.
 */
#pragma once

#include "base/map.h"
#include "model/span.h"
#include "split/round_trips.h"

struct host_path {
    struct round_trips active, passive;
    /* Sums over its requests, which fade with time: their number, and how long each was either. */
    double requests, late, overdue;
    uint64_t last_request;
    struct {
        uint64_t end, length, length_before;
    } in_sequence;    /* the last two of a series of requests that do not overlap */
    uint64_t awaited; /* the splitter adds up how long calls waited for its requests */
    /* The sum of the recent echoes' votes, as of this many echoes; or of 0 if one has been cast
     * since. */
    uint64_t counted_at;
    double voters, server_share;
};

/* The quickest that a server has lately been with requests of one type. */
struct quickest {
    uint64_t count, batch_began;
    uint64_t least[2]; /* in this batch of requests, and in the one before */
};

struct network {
    VECTOR(struct host_path) hosts;
    TABLE(struct quickest) quickest;
};

/* What the network did to one request, beyond the transfer and losses that its packets show. */
struct round_trip_estimate {
    uint64_t length;    /* 0 if there is no evidence */
    uint64_t delay;     /* how much longer than that this request was held up on the way */
    uint64_t doubt;     /* how much more of it may be the network's or the server's */
    bool weak;          /* the length is from old samples, or from ACKs */
    bool inferred;      /* much of it was divided as other requests' time was seen to be */
    bool mixed;         /* and for some of those it was the network, for others the server */
    const char *source; /* where the length came from, in words */
};

struct host_path *path_to(struct network *network, uint32_t host); /* finds or adds */
void network_add(struct network *network, const struct span *sample);

/* Once for each request, in the order of their ends: it learns from them. */
struct round_trip_estimate network_judge(struct network *network, uint32_t host,
                                         const struct span *span);
void network_free(struct network *network);

/* Parts that add up to `length`. What the network does not account for goes to `server`. */
struct split divide_request(const struct request *request, uint64_t length,
                            const struct round_trip_estimate *round_trip, enum cause server);

/* The same for the time that is known to have been the network's. */
struct split divide_network(const struct request *request, uint64_t length,
                            const struct round_trip_estimate *round_trip);

/* The server's own time, or 0 if that cannot be told from the network's. */
uint64_t service_time(const struct request *request, uint64_t length,
                      const struct round_trip_estimate *round_trip);
