/*
 * Arithmetic, small judgements and names that several findings or formats need. A result is a plain
 * value unless it says who frees it. These only read the runs, so any thread that has those may
 * call them.
 */
#pragma once

#include "base/units.h"
#include "fs/fs_type.h"
#include "model/run.h"

struct phase_rates {
    double seconds;
    double files, operations, bytes; /* each second */
    bool has_files, has_operations;  /* a phase of files that never ended has neither */
};

/* `operations` counts reads and writes in a phase of blocks, files in a phase of files, or else
 * all. */
struct phase_rates phase_rates(const struct run *run, size_t phase);

/* All operations of one phase. The caller frees it. */
struct op_stats phase_total(const struct run *run, size_t phase);

double share_of_part(const struct split *split, enum part part);
double share_of_cause(const struct split *split, enum cause cause);

/* Over all servers, weighted by requests; 0 if none was measured. */
uint64_t typical_round_trip(const struct run *run);
struct histogram all_round_trips(const struct run *run); /* the caller frees it */

/* Half of all the time in the histogram went to samples at least this long. */
uint64_t costly_length(const struct histogram *service);

/* Within one building, a round trip is shorter. */
#define DISTANT_ROUND_TRIP (500 * MICROSECOND)

/* Whether enough of these calls were divided on weaker evidence for a reader to be told. */
bool is_much_estimated(const struct op_stats *stats);

/* Whether it was cut short or lost events. */
bool has_missed_calls(const struct run *run);

/* Whether its calls came from the generator, so that their processes and files mean nothing. */
bool is_bench(const struct run *run);

/* Whether fsprism made the calls itself, and so timed each of them without the probes. */
bool generates_load(const struct run *run);

/* Whether it watched a filesystem as that is mounted. */
bool is_trace(const struct run *run);

/* The time in all calls, with that of those which have not returned. Shares are of this. */
uint64_t time_waited(const struct run *run);

/* Too little to give advice about: under a second, and a small part of the time measured. */
bool is_trivial(const struct run *run, uint64_t ns);

/*
 * The server's own times, or an empty histogram if most requests had none. The few that had one may
 * just be those that were slow enough to stand out from the link's queue.
 */
const struct histogram *known_service(const struct server_stats *server);

/*
 * Whether the metadata servers' time may really be a data server's: they depend on those, and one
 * of those was seen to be slow enough to account for it.
 */
bool metadata_may_wait_for_data(const struct run *run);

/* Whether most of the metadata time is fsync, which waits for a journal on the data servers. */
bool metadata_is_mostly_journal(const struct run *run);

/* The server that an agent would tell most about, if much time is unseen and slow; or NULL. */
const struct server_stats *slow_unseen_server(const struct run *run);

typedef VECTOR(struct server_stats) server_list;

/* Those that got requests, the most awaited first. The caller frees the array, but no item. */
server_list servers_by_wait(const struct run *run);

/* Whether requests to servers, or on a local filesystem to disks, could be seen at all. */
bool sees_requests(const struct run *run);

/* Unreadable traffic has no roles unless the user names them. */
bool knows_roles(const struct run *run, const request_counts *counts);

/* What its filesystem calls itself and its servers, with general words where it has none. */
struct fs_nouns nouns_of(const struct run *run);
const char *server_word(const struct run *run, enum role role);

/* A local filesystem has no network and no servers, and a remote one no disk of this host. */
bool can_have_part(bool remote, enum part part);

char *group_label(enum grouping by, const struct group *group); /* the caller frees it */

/* The short id of the container that a cgroup was made for, or no text. */
struct label container_of_cgroup(const char *cgroup);
