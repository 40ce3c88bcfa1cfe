/*
 * Sentences on whether one of several hosts suffered or all, and whether they blame the same
 * server. These only read the run, so any thread that has it may call them. The caller frees each
 * text.
 */
#pragma once

#include "model/run.h"

char *describe_fleet(const struct run *run);
char *describe_incident_agreement(const struct run *run, const struct incident *incident);
