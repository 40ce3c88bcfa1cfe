/* One thread of the generator. Private to this folder. */
#pragma once

#include "base/clock.h"
#include "load/load.h"

#include <pthread.h>

struct runner {
    struct load *load;
    const struct load_options *options;
    const struct workload_phase *phase;
    const atomic_bool *cancelled;
    pthread_t thread;
    char *folder_path;
    int folder;
    char name[24]; /* of the file in hand */
    char *buffer;  /* a block for each slot of the queue, aligned for O_DIRECT */
    uint64_t random;
    struct span span; /* what every call of this phase has in common */
    uint64_t deadline;

    /* What earlier phases left for later ones. */
    bool has_folder;
    uint64_t small_files, large_size;

    _Atomic uint64_t done, total; /* steps, for the progress bar */
    uint64_t end, files;
    int result;
    struct error error;
} __attribute__((aligned(64)));

/* `span.end` is the end of the last call, which spares each step a look at the clock. */
static inline bool should_go_on(const struct runner *runner)
{
    return runner->span.end < runner->deadline &&
           !atomic_load_explicit(runner->cancelled, memory_order_relaxed);
}

static inline void count_step(struct runner *runner)
{
    atomic_store_explicit(&runner->done, runner->done + 1, memory_order_relaxed);
}

/* Reports a call that has just returned `result`, a negative errno on failure, and passes it on. */
long finish_call(struct runner *runner, enum op op, uint64_t start, long result);

#define TIMED(runner, op, call)                                                                    \
    ({                                                                                             \
        uint64_t call_start = clock_now();                                                         \
        finish_call(runner, op, call_start, or_errno(call));                                       \
    })

/* A transfer that came up short is an error too. Returns 0 or a negative errno. */
int check_transfer(struct runner *runner, enum op op, long result, uint64_t wanted);

/* Makes a block unlike any written before, so that no store can deduplicate it. */
void refresh_block(struct runner *runner, char *block, uint64_t size);

int run_small_files(struct runner *runner);
int run_direct(struct runner *runner);

/* What an engine does to the open file of a direct phase. */
struct transfers {
    int fd;
    enum op op;
    bool random;
    uint64_t blocks; /* in the file */
    uint64_t issued, limit;
};

/* False when the phase is over. */
bool next_offset(struct runner *runner, struct transfers *transfers, uint64_t *offset);

int transfer_with_sync(struct runner *runner, struct transfers *transfers);
int transfer_with_io_uring(struct runner *runner, struct transfers *transfers);
