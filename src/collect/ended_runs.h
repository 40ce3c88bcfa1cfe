/*
 * The runs of the mounts that have ended, for the final report of --all. A filesystem that comes
 * back at the same place goes on in the same run. Mounts may come and go for ever, so only those
 * with the most waiting are kept. One thread uses it at a time, and zeroed, it is empty.
 */
#pragma once

#include "model/study.h"

struct ended_run {
    char *name;
    uint64_t origin, calls, waiting;
    struct run run;
};

struct ended_runs {
    VECTOR(struct ended_run) kept;
    uint64_t dropped;
};

/* Takes over the run, which began at `origin`. `name` is the mount's, since --anonymize hides it.
 */
void ended_runs_add(struct ended_runs *ended, const char *name, uint64_t origin, struct run *run);

/* Drops all but this many, and makes the others small. */
void ended_runs_trim(struct ended_runs *ended, size_t most);

/* Hands them all over, those with the most waiting first. */
study ended_runs_take(struct ended_runs *ended);
