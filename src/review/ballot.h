/*
 * Counts what clients blame, so that each counts once, however many mounts and incidents it has.
 * Zeroed, a ballot is empty. It copies what it is given, and one thread uses it.
 */
#pragma once

#include "model/hindsight.h"

struct vote {
    uint64_t key, waited; /* see blame_key() */
    uint32_t client;
};

struct ballot {
    blames words; /* for each key; their counts of hosts are 0 */
    VECTOR(struct vote) votes;
};

void ballot_cast(struct ballot *ballot, uint32_t client, const struct blame *blame);
void ballot_merge(struct ballot *sum, const struct ballot *more);

bool ballot_has_client(const struct ballot *ballot, uint32_t client);
bool ballot_has_key(const struct ballot *ballot, uint64_t key);

/* A client with several blames counts for the one that most clients share. The caller frees them.
 */
blames ballot_count(struct ballot *ballot);

void ballot_free(struct ballot *ballot);
