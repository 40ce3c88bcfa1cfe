/*
 * The clients of one cluster: which mounts are the same host's, and the little that is kept of each
 * until all are in. Zeroed, the list is empty. It copies what it is given, and one thread uses it.
 * All times are on the fleet's axis.
 */
#pragma once

#include "base/clock.h"
#include "model/run.h"

struct client_mount {
    char *path;
    size_t recording;
    struct range time;
};

struct client {
    struct host_row row;
    char *host; /* its own name for itself; the row may have its recording's instead */
    VECTOR(struct client_mount) mounts;
    struct histogram latency;
    uint64_t calls[OP_COUNT], time[OP_COUNT]; /* beyond the host */
    uint64_t longest_wait;                    /* for the row's cause */
    struct usage usage;
};

struct clients {
    VECTOR(struct client) list;
    struct map first_named; /* from a host's name, to a place in the list and 1 */
    text_list namesakes;
};

/* One mount of the recording at `path`. */
struct client_run {
    const struct run *run;
    const char *path;
    size_t recording; /* its number */
    int64_t shift;    /* to the fleet's axis */
};

static inline struct range range_shifted(struct range range, int64_t shift)
{
    return (struct range){shifted(range.from, shift), shifted(range.to, shift)};
}

/*
 * Adds its figures to its client, and returns the number of that. Recordings with one host name are
 * one client's, unless they have the same mount at the same time.
 */
uint32_t clients_add(struct clients *clients, const struct client_run *mount);

/* Its row names the cause that it waited longest for. */
void client_note_blame(struct client *client, const struct blame *blame);

/* Whether its calls went to the cluster in the thick of that time. */
bool client_was_busy(const struct client *client, struct range time);
bool client_relies_on(const struct client *client, const char *address);

/* Hands the rows over, the worst first, and frees the rest. */
void clients_conclude(struct clients *clients, struct hindsight *hindsight);
