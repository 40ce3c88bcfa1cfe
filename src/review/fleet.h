/*
 * Merges the recordings of many hosts, into one run for each cluster that they use. It reads a few
 * at a time on threads of its own, and keeps little of each.
 */
#pragma once

#include "review/review.h"

/*
 * Relative times and times of day are taken by the first recording. A host that has no part in the
 * window is listed as absent.
 */
int fleet_read(study *clusters, const text_list *paths, struct review_request *request,
               struct error *error);
