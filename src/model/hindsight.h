/*
 * What looking back over a run's seconds adds to its totals: its gaps, its bad spells, and how
 * several hosts agree on them. All of it is plain data, which its run owns and one thread uses at a
 * time. Zeroed, each is empty.
 */
#pragma once

#include "base/names.h"
#include "model/ledger.h"
#include "model/profile.h"

#define MOST_INCIDENTS 100

/* A time that was not recorded; or with `clock_step`, the clock jumped, perhaps backwards. */
struct gap {
    uint64_t from, to; /* since the run began */
    bool clock_step;
};

struct server_wait {
    uint64_t start, waited;
    uint16_t server;
};

/* How long calls waited for each server, interval by interval. */
struct server_waits {
    uint64_t interval_length;
    struct names servers;            /* their addresses */
    VECTOR(struct server_wait) list; /* in no particular order */
    struct map places;
};

/* Spreads the time evenly over `during`, and leaves out what is not `within`. */
void server_waits_add(struct server_waits *waits, const char *address, uint64_t waited,
                      struct range during, struct range within);

/* A call that has not returned is in no server's figures yet, though it waits for one. */
void server_waits_add_unreturned(struct server_waits *waits, const slow_calls *waiting,
                                 struct range within);
void server_waits_merge(struct server_waits *sum, const struct server_waits *more, int64_t shift);
void server_waits_free(struct server_waits *waits);

/* One host's verdict, and how many hosts have the like. */
struct blame {
    char *id;     /* of the cause; NULL if none was found */
    char *server; /* the address of the one that it blames, or NULL */
    char *headline, *evidence, *advice, *culprit;
    char *host; /* of those, the one that waited longest for it, whose words these are */
    uint64_t hosts, longest_wait;
};

typedef VECTOR(struct blame) blames;

/* Hosts agree if they blame the same server, or else name the same cause. Then this is equal. */
uint64_t blame_key(const struct blame *blame);

/* It copies the texts. */
void blames_add(blames *list, const struct blame *more);
void blames_free(blames *list);
uint64_t blames_count_hosts(const blames *list);

/* A spell that was much worse than usual. */
struct incident {
    struct range time;
    struct range window; /* the seconds that hold its calls */
    uint64_t excess;     /* the waiting beyond what the same calls usually take */
    uint64_t expected;   /* and that */
    bool ongoing;        /* at the end of what was recorded */
    struct profile profile;
    struct server_waits waits;
    blames blames;       /* only among several hosts; most hosts first */
    uint64_t busy_hosts; /* those, and the others that used the cluster meanwhile */
};

typedef VECTOR(struct incident) incidents;

void incident_free(struct incident *incident);
void incidents_sort(incidents *list); /* by their starts */

/* One of the hosts whose recordings were merged. */
struct host_row {
    char *name, *path;
    uint64_t calls, waited, p50, p99;
    uint64_t incidents;
    bool idle;             /* none of its calls went to the cluster */
    double slowness;       /* its time over what its calls take on the usual host; or 0 */
    char *cause, *culprit; /* of its verdict or its worst incident; or NULL */
};

static inline bool host_suffered(const struct host_row *host)
{
    return host->cause || host->incidents;
}

/* When a mount's calls went beyond its host, and where to. It shows what a host can vouch for. */
struct usage {
    VECTOR(struct range) times;
    text_list steady_servers; /* the addresses that it used in nearly all of that time */
};

struct hindsight {
    bool windowed;    /* the run is only a part of its recording */
    uint64_t covered; /* how much of it was recorded, if there are gaps; or 0 */
    VECTOR(struct gap) gaps;
    bool searched;             /* for incidents, */
    uint64_t searched_from;    /* and since when, if not all along */
    incidents incidents;       /* in the order of time */
    uint64_t lesser_incidents; /* those beyond MOST_INCIDENTS */
    struct server_waits waits;
    struct usage usage;
    VECTOR(struct host_row) hosts; /* the worst first */
    blames blames;                 /* of those that suffered */
    uint64_t witnesses;            /* hosts that used the most blamed server, and did not suffer */
    text_list namesakes;           /* recordings that count apart from a host of the same name */
    text_list absent;              /* recordings that have no part in the window */
};

void hindsight_free(struct hindsight *hindsight);
