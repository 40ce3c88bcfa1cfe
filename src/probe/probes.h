/*
 * The probes of one run: it loads them, steers them and hands over what they observe. struct probes
 * owns the BPF object, the ring's thread and the echo. Unless a function says otherwise, it is for
 * one thread at a time.
 */
#pragma once

#include "host/target.h"
#include "model/aggregate.h"
#include "model/observation.h"
#include "model/run.h"
#include "probe/options.h"

struct probes;

/*
 * Attaches what it can, and says in `run` what is missing. NULL if nothing is attached. Round trips
 * come to `sink`, from the echo's own thread.
 */
struct probes *probes_start(const struct target *target, const struct probe_options *options,
                            struct span_sink sink, struct run *run);

/* Tries every eBPF probe on this process alone, to say in `run` which the kernel allows. */
void probes_try_all(struct run *run);

/* From now on the application's calls are those that go to the layer. */
void probes_watch_layer(struct probes *probes, dev_t device, const char *mountpoint, bool topmost);

/* Or those that go straight to the target. */
void probes_watch_target(struct probes *probes, const struct target *target);

/* Once the target and its routes are known: counts the calls that are blocked already, too. */
void probes_adopt_blocked(struct probes *probes);

/* Counting stops for good when the mount that `fd` is on is unmounted. `fd` may then be closed. */
void probes_watch_mount(struct probes *probes, int fd);

/* For any thread: a number that changes with any mount table, and when that mount went, or 0. */
uint32_t probes_mount_changes(const struct probes *probes);
uint64_t probes_unmounted_at(const struct probes *probes);

/*
 * Lets the probes tell from a path whether it leads to a filesystem. Any thread may call it,
 * and should again as mounts change. False once that is mounted nowhere.
 */
bool probes_follow_routes(struct probes *probes, dev_t device, pid_t viewer, const char *alias);

/* The slots of shared/hint.h, or NULL. */
_Atomic uint64_t *probes_hints(struct probes *probes);

#define PROBES_MAX_LINKS 64

/* The same, for a layer in another process. The descriptors stay the probes' own. */
struct shared_hints {
    int map;
    size_t offset;               /* of the slots in `map` */
    int links[PROBES_MAX_LINKS]; /* the hints stay true for as long as all of these are open */
    size_t link_count;
};

/* False if there are none. */
bool probes_share_hints(const struct probes *probes, struct shared_hints *hints);

/* Readable when the kernel's buffer is filling up. */
int probes_fd(const struct probes *probes);

/* It must be told of the servers' hosts. NULL if no echoes are sent. */
struct echo *probes_echo(const struct probes *probes);

/* Hands over what has been observed. Returns how many events were lost since the last call. */
uint64_t probes_drain(struct probes *probes, struct observer observer);

/* Takes the kernel's totals since the last time. Returns how many more calls the probes missed. */
uint64_t probes_take_aggregates(struct probes *probes, struct aggregate_batch *batch);

/* Takes the counts since the last time. False if all are 0. */
bool probes_take_layer_differences(struct probes *probes, uint64_t counts[DIFFERS_COUNT]);

/* Calls at least this slow come as spans, even if they waited for nothing. */
void probes_set_slow_threshold(struct probes *probes, uint64_t ns);

/* Hands over the calls that have waited for a second or more. It looks only if there is a sign of
 * one, or `always`. */
void probes_list_waiting(struct probes *probes, bool always, struct observer observer);

/* No call that begins from now on is reported. */
void probes_stop_counting(struct probes *probes);
void probes_stop(struct probes *probes);
