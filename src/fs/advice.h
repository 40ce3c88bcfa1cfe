/*
 * Advice as tables. For a trouble, the first row that fits is given: of its filesystem's table, or
 * else of the general one. The tables are constants, and any thread may use them.
 *
 * In a row's text, {host} stands for that name, and the row fits only if it is known. {host|its
 * host} has words to use otherwise. Between backquotes a name is quoted for the shell.
 * analyze/advice.c lists the names.
 */
#pragma once

#include "fs/trouble.h"
#include "model/run.h"

#define LONGEST_ADVICE 240 /* in bytes: three lines of a terminal */
#define CALLS_AT_ONCE 8    /* what the rows ask for, and their projection assumes */
#define CALLS_PER_BATCH 10 /* the same, of syncs that become one */

/* What following a row would save, for its projection. */
enum saving {
    SAVING_UNKNOWN,
    SAVES_THE_CAUSE, /* all the waiting that the cause explains */
    SAVES_BY_OVERLAP,
    SAVES_BY_BATCHES,
};

struct advice {
    enum trouble_kind kind;
    const char *text; /* NULL ends a table */
    enum saving saving;
    enum role role;      /* if set, only for a server of this role */
    const char *process; /* if set, only for these programs, with spaces between */
    bool (*fits)(const struct run *run, const struct trouble *trouble); /* may be NULL */
};

extern const struct advice cephfs_advice[], glusterfs_advice[], lizardfs_advice[], moosefs_advice[],
    nfs_advice[];
extern const struct advice general_advice[]; /* has a row that always fits for each kind */

/* Neither holds for a recording that does not say. */
bool has_fuse_client(const struct run *run, const struct trouble *trouble);
bool has_kernel_client(const struct run *run, const struct trouble *trouble);

bool has_option(const struct run *run, const char *name);
double option_number(const struct run *run, const char *name, double otherwise);

/* MooseFS and its fork have the same master in this. */
#define FOR_A_FROZEN_MASTER                                                                        \
    "On {machine|the master}, read `journalctl -t mfsmaster`, and look in `vmstat 1` for "         \
    "swapping: all its metadata must fit in RAM. If it is stopped (state T in `ps`), `kill "       \
    "-CONT` resumes it."
