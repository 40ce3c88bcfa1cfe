/*
 * What stands out in a run; causes/ and finders/ have one file for each kind of finding. The caller
 * owns the list. These only read the runs, so any thread that has those may call them.
 */
#pragma once

#include "analyze/finding.h"
#include "model/study.h"

findings findings_of(const struct run *run);

/* The same, and what matters only because it is shown beside the other runs. */
findings findings_among(const study *runs, const struct run *run);

void findings_free(findings *list);
