/*
 * `bench` as one rank under mpirun or srun: the ranks' folders, their stages, and the one run that
 * rank 0 makes of them all. Every rank calls these in this order, from its main thread. It owns all
 * that it holds but the recorder. Like a bench, it must not be on a stack.
 */
#pragma once

#include "mpi/rank.h"
#include "record/recording.h"

struct mpi_bench {
    struct rank rank;
    int covered; /* at a leader: the folder of all, through its layer; or -1 */

    /* At rank 0: */
    struct workdir shared;     /* which holds a folder for each rank */
    struct recorder *recorder; /* or NULL; no rank's session has a recording of its own */
    study runs;                /* the result: one run, or none if nothing was measured */
};

/* Before any thread starts. After it, the caller plans and opens `rank.bench` as it would alone. */
int mpi_bench_join(struct mpi_bench *mpi, struct error *error);

/* `opened` says how that went. This and the next two fail in all ranks if they do in one. */
int mpi_bench_introduce(struct mpi_bench *mpi, int opened, struct error *error);
int mpi_bench_prepare(struct mpi_bench *mpi, struct error *error); /* makes the folders */
int mpi_bench_measure(struct mpi_bench *mpi, struct error *error);

/* Removes the folders. False if files are left over, which it has logged. */
bool mpi_bench_tidy(struct mpi_bench *mpi);
void mpi_bench_close(struct mpi_bench *mpi);
