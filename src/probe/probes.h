/* The probes of one run. All but probes_hints() belong to one thread at a time. */
#pragma once

#include "model/run.h"
#include "probe/target.h"

struct probe_options {
    unsigned skipped;  /* a bit for each probe that the user turned off */
    bool report_calls; /* of other processes; the generator times its own */
    bool with_layer;
};

struct probes;

/*
 * Attaches what it can, and says in `run` what is missing. NULL if nothing is attached. Spans come
 * to `sink` during probes_drain(), and round trips also from another thread.
 */
struct probes *probes_start(const struct target *target, const struct probe_options *options,
                            struct servers *servers, struct span_sink sink, struct run *run);

/* Tries every eBPF probe on this process alone, to say in `run` which the kernel allows. */
void probes_try_all(struct run *run);

/* From now on the application's calls are those that go to the layer. */
void probes_watch_layer(struct probes *probes, dev_t device, bool topmost);

/* The slots of model/hint.h, or NULL. */
_Atomic uint64_t *probes_hints(struct probes *probes);

/* Readable when the kernel's buffer is filling up. */
int probes_fd(const struct probes *probes);

/* Returns the number of events that were lost since the last call. */
uint64_t probes_drain(struct probes *probes);

/* Only calls at least this slow come with their path. */
void probes_set_slow_threshold(struct probes *probes, uint64_t ns);

/* Lists requests older than `before`, then, if there are any or `always`, the calls under way. */
void probes_list_waiting(struct probes *probes, uint64_t before, bool always);

/* Notes in `run` what only shows with time. */
void probes_review(struct probes *probes, struct run *run);

void probes_stop(struct probes *probes);
