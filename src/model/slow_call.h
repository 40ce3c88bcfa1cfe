/*
 * A call that is kept whole, because it was among the slowest or has not returned yet. It owns its
 * texts, its steps and its stretches. It is plain data, which one thread uses at a time.
 */
#pragma once

#include "base/util.h"
#include "model/address.h"
#include "model/cause.h"
#include "model/culprit.h"
#include "model/span.h"

#define PROFILE_MAX_STEPS 16
#define STEP_MAX_INSIDE 64
#define REQUEST_TYPE_SIZE 24

/*
 * A stage of a step's request. Its length is measured, but its start is known only as well as the
 * network's time can be divided between the way there and the way back.
 */
struct inner_stage {
    struct server_place place;
    int64_t start; /* since the call began */
    uint64_t length;
};

/* A request to a server that a slow call waited for. */
struct step {
    char server[ADDRESS_TEXT_SIZE], type[REQUEST_TYPE_SIZE];
    enum role role;
    uint64_t id;
    int64_t start; /* since the operation began; writeback may have begun earlier */
    uint64_t length;
    struct split split;         /* what the operation was charged for it */
    char name[AGENT_NAME_SIZE]; /* of the server, such as osd.3; or empty */
    /* In order, and within the step. Each is followed by the deeper ones that lie within it. */
    VECTOR(struct inner_stage) inside;
};

/*
 * An unbroken part of a call that one rule claimed on one piece of evidence. Where a request gives
 * it several causes, their lengths are known, but not their places within the stretch.
 */
struct stretch {
    uint64_t start; /* since the call began */
    struct split split;
    const struct rule *rule;
    bool estimated;
    struct span evidence;              /* of a call, only its times and its thread */
    char server[ADDRESS_TEXT_SIZE];    /* that the evidence concerns, if any */
    uint64_t round_trip, delay, doubt; /* that a request was divided by, or 0 */
    const char *round_trip_source;     /* static words */
    uint64_t visit; /* how long an agent saw the server have that request, or 0 */
};

/* One operation, kept whole. */
struct slow_call {
    enum op op;
    uint32_t pid, thread, phase;
    char process[PROCESS_NAME_SIZE];
    char *path, *workload; /* or NULL */
    uint64_t start, length;
    int64_t result;
    struct split split;
    uint64_t requests; /* `steps` holds the longest of them */
    VECTOR(struct step) steps;
    VECTOR(struct stretch) stretches; /* in order; only when explaining, and never recorded */
};

typedef VECTOR(struct slow_call) slow_calls;

struct slow_call slow_call_copy(const struct slow_call *slow);
void slow_call_free(struct slow_call *slow);
void slow_calls_free(slow_calls *list);
