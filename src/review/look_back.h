/* Finds a run's incidents in its archive. It runs on the caller's thread, once the run has ended.
 */
#pragma once

#include "record/archive.h"

/* Fills in the incidents that touch the run's time, and how long calls waited for each server. */
void look_back(struct run *run, const struct archive *archive);

/* Calls that have not returned are in no interval until this is called, which is to be once. */
void count_unreturned_in_intervals(struct profile *profile, uint64_t begin);

/* An earlier release gave all of a long call's time to the interval in which it ended. */
void spread_slowest_calls(struct profile *profile);
