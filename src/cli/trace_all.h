/* fsprism trace --all: every network filesystem, with a run for each. For the main thread. */
#pragma once

#include "cli/reporter.h"

/* The reporter is not opened yet, and is closed afterwards. */
enum exit_status trace_all_mounts(struct reporter *reporter);
