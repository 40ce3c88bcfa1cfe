/*
 * One set of probes for many mounts, which join and leave while they run. It owns the BPF object
 * and the ring's thread. Two threads use it: one finds the mounts, and one takes the events. The
 * caller has a lock, which the second holds throughout, and the first where that is said.
 */
#pragma once

#include "host/census.h"
#include "probe/dispatch.h"
#include "probe/probes.h"

struct host_probes;

/* The caller owns it, and must not move it while it is added. */
struct probed_mount {
    struct recipient recipient;
    struct joining facts;
    uint32_t protocol;
    bool counted; /* between host_probes_begin() and host_probes_leave() */
};

/* Attaches what it can, and says in `host` what is missing. NULL if nothing is attached. */
struct host_probes *host_probes_start(const struct probe_options *options, struct run *host);
void host_probes_stop(struct host_probes *probes); /* once all mounts are removed */

/* For the thread that finds the mounts. */

/* Readable once a mount table may have changed, until the notices are taken. */
int host_probes_notice_fd(const struct host_probes *probes);
void host_probes_take_notices(struct host_probes *probes);

void host_probes_follow_routes(struct host_probes *probes, struct census *census);

/*
 * A mount goes through these in order. Adding, connecting and removing need the lock. The first is
 * false if the filesystem is gone already. Otherwise it says in `run` which probes the mount has,
 * and starts an echo, which is the caller's to stop. `target` must outlive the mount.
 */
bool host_probes_prepare(struct host_probes *probes, struct probed_mount *mount,
                         const struct target *target, struct span_sink sink, struct run *run);
void host_probes_add(struct host_probes *probes, struct probed_mount *mount); /* numbers it */
void host_probes_connect(struct host_probes *probes, struct probed_mount *mount,
                         struct observer observer);
void host_probes_begin(struct host_probes *probes, struct probed_mount *mount);
void host_probes_leave(struct host_probes *probes, struct probed_mount *mount);
void host_probes_remove(struct host_probes *probes, struct probed_mount *mount); /* any thread */

/* Whether the filesystem still exists, if only for the files that are open on it. */
bool host_probes_is_alive(struct host_probes *probes, const struct probed_mount *mount);

/* Once the first mounts have begun: counts the calls that are blocked already, too. */
void host_probes_adopt_blocked(struct host_probes *probes);

/* For the thread that takes the events. These are as in probes.h, but for all mounts at once. */

int host_probes_fd(const struct host_probes *probes);
uint64_t host_probes_drain(struct host_probes *probes);
uint64_t host_probes_take_aggregates(struct host_probes *probes); /* into each recipient */
void host_probes_list_waiting(struct host_probes *probes, bool always);
void host_probes_set_slow_threshold(struct host_probes *probes, const struct probed_mount *mount,
                                    uint64_t ns);
void host_probes_doze(struct host_probes *probes); /* the next call makes the descriptor readable */
void host_probes_stop_counting(struct host_probes *probes);
