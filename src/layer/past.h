/*
 * FUSE clients remember things by the calling thread: mfsmount and glusterfs keep its groups for
 * minutes, and mfsmount the folders that it looked up for a second, even once they have changed.
 * A worker calls for many threads, so its past tells which requests would get another's answer.
 */
#pragma once

#include "base/map.h"
#include "layer/identity.h"

struct past {
    struct map groups; /* a digest of them, by user and group id */
    uint32_t caller;
    uint64_t caller_since; /* 0 if it has served no other */
    bool spent;            /* the client may have the wrong groups for it from now on */
};

/* Notes a request, and tells whether it needs a thread that the client has never seen. */
bool past_misleads(struct past *past, const struct identity *identity, uint32_t caller,
                   bool stats_folder);

void past_free(struct past *past);
