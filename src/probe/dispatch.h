/*
 * Hands each event of the shared probes to the mounts that it bears on, and gives mounts and
 * clients their numbers (shared/followed.h). It has no lock, and borrows its mounts. Zeroed, it has
 * none.
 */
#pragma once

#include "base/recent.h"
#include "model/aggregate.h"
#include "probe/translate.h"

/* Its owner fills in all but the numbers. */
struct recipient {
    struct observer observer;
    struct echo *echo; /* or NULL */
    char *mountpoint, *mount_root;
    dev_t device;
    struct aggregate_batch aggregates; /* the owner takes these */
    uint32_t number, client;           /* the second is 0 if it has none */
};

struct dispatch {
    struct translator translator;
    struct recipient *mounts[MOST_MOUNTS];
    struct shared_client {
        uint32_t number;
        VECTOR(struct recipient *) mounts;
    } clients[MOST_MOUNTS];
    uint32_t serial;
    struct open_socket *sockets;
    struct recent unplaced; /* sleeps in calls whose mount was not known yet, by thread */
};

/* There must be fewer than MOST_MOUNTS. */
void dispatch_add(struct dispatch *dispatch, struct recipient *mount, bool has_kernel_client);

/* Gives it the client of `sibling` and all of that one's connections, or with NULL a new client. */
void dispatch_add_client(struct dispatch *dispatch, struct recipient *mount,
                         const struct recipient *sibling);

/* True if its client went with it. */
bool dispatch_remove(struct dispatch *dispatch, const struct recipient *mount);

struct recipient *dispatch_find(const struct dispatch *dispatch, uint32_t number); /* or NULL */

/* For ring_take(). */
void dispatch_event(void *context, const void *bytes, size_t size);

void dispatch_free(struct dispatch *dispatch);
