/*
 * Gathers the single operations of all clients at rank 0, for --events. Each leader records into
 * memory, and sends what is new between stages, so that nothing travels while they are measured.
 */
#pragma once

#include "collect/live_recording.h"
#include "mpi/world.h"

struct leaders_recording {
    int rank, fd;
};

/* Zeroed, it gathers nothing. It is for the main thread. */
struct gathered_operations {
    VECTOR(struct leaders_recording) recordings; /* at rank 0 */
    int own;    /* at a leader: its recording, which the recorder owns */
    off_t sent; /* of that */
};

/* At a leader, before its session begins. */
void operations_record(struct gathered_operations *gathered, struct live_recording *recording);
void operations_send(struct gathered_operations *gathered, const struct world *world, int tag);

/* At rank 0. */
void operations_take(struct gathered_operations *gathered, const struct message_in *message);
struct operation_source operations_of_all(struct gathered_operations *gathered);
void operations_free(struct gathered_operations *gathered);
