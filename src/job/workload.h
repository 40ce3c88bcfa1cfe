/* A workload is a checked list of phases. Nothing here touches a file. */
#pragma once

#include "base/error.h"

#define MAX_THREADS 4096
#define MAX_DEPTH 4096
#define MAX_FILES 100000000
#define MAX_BLOCK_SIZE (UINT64_C(1) << 30)
#define MAX_BUFFER_BYTES (UINT64_C(16) << 30)

enum action {
    ACTION_CREATE,
    ACTION_STAT,
    ACTION_CHMOD,
    ACTION_READ,
    ACTION_DELETE,
    ACTION_SEQUENTIAL_WRITE,
    ACTION_SEQUENTIAL_READ,
    ACTION_RANDOM_WRITE,
    ACTION_RANDOM_READ,
};

enum engine { ENGINE_AUTO, ENGINE_SYNC, ENGINE_IO_URING };

/* What the user asked for. 0 and NULL leave the choice to the workload. */
struct workload_options {
    const char *name;
    const char *phases; /* names, with commas between */
    uint64_t files, file_size, threads, block_size, depth, duration;
    enum engine engine;
};

struct workload_phase {
    const char *name;
    enum action action;
    bool measured;                         /* or it only lays out files for another */
    uint64_t files, file_size, block_size; /* for each thread */
    unsigned depth;
    enum engine engine;
    uint64_t time_limit; /* or 0 */
    bool repeats;        /* until the time limit */
};

struct workload {
    unsigned threads;
    VECTOR(struct workload_phase) phases;
};

int workload_plan(struct workload *workload, const struct workload_options *options,
                  struct error *error);

static inline bool is_small_file_action(enum action action)
{
    return action <= ACTION_DELETE;
}

/* The most bytes that its files take up at one time. */
uint64_t workload_space(const struct workload *workload);
void workload_free(struct workload *workload);
