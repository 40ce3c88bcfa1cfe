/*
 * Merges the recordings of many hosts, into one run for each cluster that they use. It reads them
 * one after another on the caller's thread, and keeps only a row for each.
 */
#pragma once

#include "review/review.h"

/*
 * Relative times and times of day are taken by the first recording. A host that has no part in the
 * window is listed as absent.
 */
int fleet_read(study *clusters, const text_list *paths, struct review_request *request,
               struct error *error);
