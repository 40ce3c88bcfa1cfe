/*
 * Joins the incidents that several clients had at one time. Zeroed, the list is empty. It copies
 * what it is given, and one thread uses it. All times are on the fleet's axis.
 */
#pragma once

#include "review/ballot.h"
#include "review/clients.h"

struct shared_incident {
    struct incident incident;
    struct ballot ballot;
};

struct shared_incidents {
    VECTOR(struct shared_incident) list; /* no two overlap */
    uint64_t lesser;                     /* those that there was no room for */
};

/* It changes the incident's profile, as profile_for_fleet() does. */
void shared_incidents_add(struct shared_incidents *all, struct incident *incident, int64_t shift,
                          uint32_t client, const struct blame *blame);

/* Hands them over in the order of time, and frees the rest. */
void shared_incidents_conclude(struct shared_incidents *all, const struct clients *clients,
                               struct hindsight *hindsight);

/* Moves it to the fleet's axis, and puts the host's name before its calls' paths, as scp does. */
void profile_for_fleet(struct profile *profile, const char *host, int64_t shift);

/* Before a merge, which keeps only the later one's: `more` gets the sum's waiting calls too. */
void keep_all_waiting(const struct profile *sum, struct profile *more);
