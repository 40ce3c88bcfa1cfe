/*
 * The visits that agents have told of, kept until the calls that waited for them are divided.
 * Private to this folder. The evidence owns it, and only the splitter's thread uses it. Zeroed, it
 * is empty.
 */
#pragma once

#include "base/names.h"
#include "base/recent.h"
#include "model/culprit.h"
#include "model/ledger.h"
#include "model/span.h"

struct logged_visit {
    uint64_t key, length, first_stage;
    uint64_t sending; /* of the length */
    uint16_t host, daemon;
    uint8_t stage_count;
};

struct visit_log {
    struct recent visits; /* by their requests' identities */
    struct logged_stage *stages;
    uint64_t stage_count;
    size_t spare, added; /* from the last visit_log_confine(), or 0; and the visits since */
    struct names names;
};

/* A stage on the client's clock. Its texts belong to the log. */
struct placed_stage {
    struct range range;
    const char *host, *daemon;
    const char *culprit, *culprits_daemon; /* the second as its own agent calls it; or NULL */
    enum stage_kind kind;
    uint32_t depth; /* as in struct server_place */
    enum cause cause;
    bool counts; /* those that do follow each other, and add up to the visit */
};

typedef VECTOR(struct placed_stage) placed_stages;

void visit_log_add(struct visit_log *log, const struct visit *visit);
const struct logged_visit *visit_log_find(const struct visit_log *log,
                                          const struct request *request); /* or NULL */

/*
 * Lists the stages of a visit that ended at `within.to`, as far as they lie in that range. Each is
 * followed by those of the servers that it waited for in turn.
 */
void place_stages(const struct visit_log *log, const struct logged_visit *visit, enum role role,
                  struct range within, placed_stages *placed);

struct server_place place_of(const struct placed_stage *stage);

/* From now on it has room for the visits between a few of these calls, or for `spare`. */
void visit_log_confine(struct visit_log *log, size_t spare);

void visit_log_free(struct visit_log *log);
