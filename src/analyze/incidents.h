/*
 * What a run's incidents come to: their causes, and who suffered. These
 * only read the run, so any thread that has it may call them. The caller frees each text.
 */
#pragma once

#include "analyze/findings.h"

/* An incident as a run of its own. It borrows from the whole run, and owns only its findings. */
struct incident_view {
    struct run run;
    findings findings;
    const struct finding *cause; /* NULL if none was found */
};

struct incident_view view_incident(const struct run *run, const struct incident *incident);
void incident_view_free(struct incident_view *view);

/* That of the view; or among several hosts, what most of them found. All are NULL if there is none.
 */
struct incident_cause {
    const char *id, *culprit, *evidence, *advice;
};

struct incident_cause cause_of_incident(const struct incident_view *view,
                                        const struct incident *incident);

/* Whether the run is a window of little else. */
bool fills_the_run(const struct run *run, const struct incident *incident);

/* The run's incident with the most waiting, or NULL. */
const struct incident *worst_incident(const struct run *run);

/* A clause: its cause, or else what was seen. */
char *describe_incident(const struct incident_view *view, const struct incident *incident);

/* With the calls that have not returned, the longest wait first. The caller frees them. */
struct groups incident_sufferers(const struct incident *incident, enum grouping by);

/* The groups that waited much, as in "rsync and tar"; or NULL. */
char *name_sufferers(const struct incident *incident, enum grouping by);

/* For qsort(): the mounts that need looking at come first. */
int worst_run_first(const void *a, const void *b);
