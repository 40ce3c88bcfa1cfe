/* The cells that several tables have. */
#pragma once

#include "model/run.h"
#include "report/grid.h"

/* A dash is a part that took no time, and a question mark one that was not measured. */
void add_part(struct grid *grid, const struct run *run, const struct split *split, enum part part);
void add_parts(struct grid *grid, const struct run *run, const struct split *split);

void add_duration(struct grid *grid, const struct histogram *histogram, double percent);
void add_latencies(struct grid *grid, const struct histogram *latency); /* COUNT P50 P99 MEAN */

const char *estimate_mark(const struct op_stats *stats);
