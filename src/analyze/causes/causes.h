/*
 * A cause is a finding that says why calls waited, and so can be the verdict. Each is a file in
 * this folder and a row in CAUSES below. It weighs the symptoms that the split noted
 * (model/symptom.h), and like any finder only reads the run.
 */
#pragma once

#include "analyze/finders/finders.h"
#include "fs/trouble.h"

/* With less of the waiting than this, a cause is not worth a line. */
#define LEAST_NAMED_SHARE 0.1

/* A server is to blame for a stage only after this many calls: one or two may be a hiccup. */
#define FEWEST_SUFFERERS 5

typedef uint64_t symptom_set;
#define OF(kind) ((symptom_set)1 << SYMPTOM_##kind)
_Static_assert(SYMPTOM_COUNT <= 64, "a set has a bit for each kind");

/* symptoms.c. A sum borrows its kind and texts from the largest of its rows. */
struct symptoms gather_symptoms(const struct run *run); /* with the calls that have not returned */
struct symptom sum_of(const struct examination *exam, symptom_set kinds);

/* The sum of the rows that agree in one text, for the value of it that has the most waiting. */
struct symptom worst_of(const struct examination *exam, symptom_set kinds, enum symptom_text by);
size_t count_of(const struct examination *exam, symptom_set kinds, enum symptom_text by);

double share_of(const struct examination *exam, uint64_t ns);
uint64_t mean_wait(const struct symptom *symptom);

/* words.c. The caller frees each text. */

/* "One mkdir call waited 3.0s", or "120 calls waited 1.4s in all (one of them 41ms)". */
char *describe_waits(const struct symptom *symptom);

/* A server, with all the names that the run has for it. It borrows them from the run. */
struct suspect {
    enum role role;
    const char *address, *daemon, *host; /* any may be NULL */
    bool has_agent;
    char ip[ADDRESS_TEXT_SIZE]; /* or empty */
};

struct suspect suspect_of(const struct examination *exam, const struct symptom *symptom);
char *describe_suspect(const struct examination *exam, const struct suspect *suspect); /* in text */
char *name_suspect(const struct examination *exam, const struct suspect *suspect); /* as culprit */
struct trouble trouble_with(enum trouble_kind kind, const struct suspect *suspect);

/* " An agent on 10.0.0.7 would show " and `what`, or "" if one is there. */
char *suggest_agent(const struct suspect *suspect, const char *what);

char *name_client_daemon(const struct run *run); /* "ceph-fuse (pid 812)" */
char *name_process_and_file(const struct symptom *symptom);

/* naming.c */
struct diagnosis {
    const char *id;
    enum specificity specificity;
    char *headline, *evidence, *culprit; /* as in struct finding, which takes them over */
    struct symptom sum;                  /* all the waiting that it explains */
    struct trouble trouble;              /* its shares are filled in */
    const char *explains[7];             /* causes before it in CAUSES that may be its effects */
};

bool is_worth_naming(const struct examination *exam, uint64_t ns);
void name_cause(struct examination *exam, struct diagnosis diagnosis);

/* The daemon's load as its agent saw it, or NULL. */
const struct daemon_load *load_of(const struct examination *exam, const struct suspect *suspect);

bool is_short_of_cpu(const struct daemon_load *load); /* which may be NULL */

/* HABIT_CAUSE, or NO_CAUSE if the names were few and the cluster is near and prompt. */
enum specificity weigh_look_ups(const struct examination *exam, const struct symptom *sum);

/* Each row X(name) is the function find_name() in name.c. An effect comes before its cause. */
// clang-format off
#define CAUSES(X) \
    X(round_trips_dominate) \
    X(small_io) \
    X(sync_heavy) \
    X(repeated_lookups) \
    X(tree_walk) \
    X(client_cpu_bound) \
    X(client_throttled) \
    X(client_stalled) \
    X(folder_lock) \
    X(file_lock) \
    X(network_jitter) \
    X(packet_loss) \
    X(link_limit) \
    X(slow_server) \
    X(dirty_throttle) \
    X(server_busy) \
    X(slow_replica) \
    X(slow_disk) \
    X(slow_journal) \
    X(metadata_cache_misses) \
    X(recovery) \
    X(other_client) \
    X(server_stalled) \
    X(cluster_blocked)
// clang-format on

CAUSES(DECLARE_FINDER)
