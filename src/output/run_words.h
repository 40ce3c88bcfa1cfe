/*
 * Sentences that the one screen and --details both have. These only read the run, on the thread
 * that writes the report. The caller frees what they return.
 */
#pragma once

#include "analyze/finding.h"
#include "base/units.h"
#include "model/run.h"

/* Where and when, how many operations, and how much waiting. Its path gets `path_width` columns. */
char *describe_heading(const struct run *run, size_t path_width);

/* Such as "Errors: 3 EIO from write.", or NULL if there were none of that kind. */
char *describe_errors(const struct run *run, bool expected);

/* Such as "Who waited: unit backup.service (91%).", or NULL if it was all one user's own work. */
char *describe_workloads(const struct run *run);

char *describe_section(const char *id); /* "More: docs/causes.md#id" */

/* A clock time in the styles of base/when.h, with its date if the run passes midnight. */
struct label show_run_time(const struct run *run, uint64_t since_start, unsigned styles);
