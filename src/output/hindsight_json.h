/* Incidents, gaps and hosts in the JSON report. It only reads the run. Private to this folder. */
#pragma once

#include "model/run.h"

#include <jansson.h>

/* The keys to add to the run's object. `figures_of` gives those of an incident as a run. */
json_t *hindsight_json(const struct run *run, json_t *(*figures_of)(const struct run *incident));

json_t *clock_json(const struct run *run, uint64_t since_start);
