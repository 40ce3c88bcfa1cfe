/* The load generator. It runs one phase at a time, each thread in a folder of its own. */
#pragma once

#include "job/workload.h"
#include "model/span.h"

#include <stdatomic.h>

struct load_options {
    const struct workload *workload;
    const char *folder; /* absolute, and empty */
    struct span_sink sink;
    const _Atomic uint64_t *slow_threshold; /* calls at least this slow come with their path */
};

struct load_result {
    uint64_t start, end; /* from the common start to the last one's finish */
    uint64_t files;
};

struct load;

struct load *load_new(const struct load_options *options);

/* Starts the threads. `number` is the phase that their spans will carry. */
int load_begin_phase(struct load *load, const struct workload_phase *phase, uint16_t number,
                     struct error *error);

/* Readable once every thread has finished the phase. */
int load_done_fd(const struct load *load);
double load_progress(const struct load *load); /* from 0 to 1 */
void load_cancel(struct load *load);

/* Only once the phase is done. `result` is filled in even after a failure. */
int load_end_phase(struct load *load, struct load_result *result, struct error *error);
void load_free(struct load *load);
