/*
 * Whether a server is taking longer over a request than it should, going by requests of the same
 * type and size: those that its peers are answering at the same time, or else its own best. This
 * finds a spell that the medians of a whole run would hide. Private to this folder. The evidence
 * owns the table, and only the splitter's thread uses it. Zeroed, it is empty.
 */
#pragma once

#include "base/map.h"
#include "model/span.h"

enum lag_kind {
    LAG_NONE,
    LAG_BEHIND_PEERS,
    LAG_STEADY,  /* behind its own best, by about the same time for each request */
    LAG_ERRATIC, /* the same, but by any time, as in a queue */
};

struct lag {
    enum lag_kind kind;
    uint32_t usual_us; /* what the request should have taken */
};

struct paces {
    TABLE(struct pace) of_servers;
    TABLE(struct peer_paces) of_roles;
};

/* Requests must come in the order of their ends. `service` is the server's own time. */
struct lag judge_lag(struct paces *paces, const struct span *span, uint64_t service);
void paces_free(struct paces *paces);
