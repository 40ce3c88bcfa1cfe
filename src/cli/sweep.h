/* Runs `bench` for each sample, point and DIR in turn, and reports them together. */
#pragma once

#include "cli/options.h"

enum exit_status run_study(const struct options *options);
