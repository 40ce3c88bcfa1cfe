/*
 * Tells the probes which paths lead into and out of filesystems, in every mount namespace. A
 * struct routes is for one thread at a time, and borrows its map.
 */
#pragma once

#include "host/census.h"

struct routes {
    int map;
    uint32_t generation;
    bool lead_out; /* some do */
};

/*
 * Reads the mounts anew, and returns how many of them are of this filesystem. `alias` is NULL, or a
 * path of the viewer's that leads in, perhaps through symbolic links.
 */
unsigned routes_refresh(struct routes *routes, dev_t device, pid_t viewer, const char *alias);

/* The same for all network filesystems. */
void routes_refresh_all(struct routes *routes, struct census *census);
