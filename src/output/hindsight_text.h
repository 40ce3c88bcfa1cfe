/*
 * Incidents, gaps, hosts and mounts in the text report. These only read the runs, on the thread
 * that writes the report. The caller frees each text. Private to this folder.
 */
#pragma once

#include "model/study.h"

/* One sentence or two: when, for how long, why, and who suffered. It does not repeat a cause that
 * `said` has. */
char *describe_incident_briefly(const struct run *run, const struct incident *incident,
                                const char *said);

/* The options that choose the worst incident's window, and how many are not among the `shown`. */
char *describe_way_to_incident(const struct run *run, size_t shown);

/* These give NULL if there is nothing to say. */
char *describe_gaps(const struct run *run, bool each); /* or else in one line */
char *describe_absent_hosts(const struct run *run);

void print_incidents(FILE *out, const struct run *run);
void print_hosts(FILE *out, const struct run *run, size_t most);
void print_mounts(FILE *out, const study *runs, size_t most);
