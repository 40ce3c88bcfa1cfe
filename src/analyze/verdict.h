/*
 * The answer to "why is it slow, and what do I do?". These only read the run, so any thread that
 * has it may call them.
 */
#pragma once

#include "analyze/finding.h"
#include "model/run.h"

/* It owns its texts, which are whole sentences, and borrows `cause` from the findings. */
struct verdict {
    const struct finding *cause; /* NULL if no fault was found */
    char *headline;              /* "Cause: ... (74% of the waiting)." or "No fault found." */
    char *evidence;              /* for the cause; or else where the time goes */
    char *advice;                /* may be NULL if there is no cause */
    const char *section;         /* of the manual that has more; borrowed, or NULL */
};

/* `list` is the run's findings. */
struct verdict verdict_of(const struct run *run, const findings *list);
void verdict_free(struct verdict *verdict);
