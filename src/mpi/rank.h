/*
 * One rank's part in a stage: a common start, one stonewall, and the results gathered at its end.
 * Of the ranks that share a mount, the first is their leader. It alone has probes, a collector and
 * any layer, and the others send it their calls. Each leader then sends its client's run to rank 0.
 *
 * The rank owns all that it holds. Only the main thread calls these, and so only it talks to MPI.
 */
#pragma once

#include "load/bench.h"
#include "model/study.h"
#include "mpi/operations.h"

struct rank {
    struct bench bench;
    struct world world;
    char *shared_name;        /* of the folder of all, within DIR */
    struct workdir neighbour; /* whose files it reads */
    bool has_inventory;
    char *layer_path; /* of the folder of all, through the leader's layer; or NULL */

    uint64_t stage_number;
    bool *finishers_told;   /* for each job of the stage */
    bool running, released; /* its threads exist, and have been let go */
    struct load_result *results;
    int results_awaited; /* at a leader: from the other ranks on its mount */

    struct run *clients; /* at rank 0: the latest from each leader, by rank */
    struct gathered_operations operations;
};

static inline int leader_of(const struct rank *rank)
{
    return rank->world.members[rank->world.rank].leader;
}

/* For the world, with the rank as its context. */
void rank_take(void *context, const struct message_in *message);

/* These are collective: all ranks call them, and all get the same result. */
int rank_share_folder(struct rank *rank, const char *name, struct error *error);
int rank_share_layer(struct rank *rank, int leaders_fd, struct error *error);
int rank_run_stage(struct rank *rank, struct error *error);

/* Tells the others if `result` is a failure, and then waits for them at a barrier. */
int rank_agree(struct rank *rank, int result, struct error *error);
