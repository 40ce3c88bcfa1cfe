/*
 * A run in words, for the top of a report. These only read the runs, so any thread that has those
 * may call them.
 */
#pragma once

#include "model/run.h"

/* Where the time went, in a sentence or two. The caller frees it. */
char *summarize(const struct run *run);
char *summarize_with_replay(const struct run *run); /* after a replay's outcome, if it is one */

/* Whether even the calls that took most of the time were quick. */
bool is_plainly_healthy(const struct run *run);

/* What was measured, in one line. The caller frees it. */
char *describe_run(const struct run *run);
char *describe_circumstances(const struct run *run); /* the same, after a heading with the path */
