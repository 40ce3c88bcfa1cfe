/* The cells and headings that several tables have. They borrow the grid, on its thread. */
#pragma once

#include "model/run.h"
#include "output/grid.h"

#define LEAST_SHOWN_SHARE 0.005 /* a smaller one would read 0% */

const char *grouping_heading(enum grouping by);
const char *part_headings(bool remote); /* only those that such a filesystem can have */

/* A dash is a part that took no time, and a question mark one that was not measured. */
void add_parts(struct grid *grid, const struct run *run, const struct split *split);

/* For a table of runs on different kinds of filesystem. Zeroed, it has none. */
struct columns {
    bool remote, local;
};

struct columns columns_with(struct columns columns, const struct run *run);
const char *column_headings(struct columns columns);
void add_parts_in(struct grid *grid, const struct run *run, const struct split *split,
                  struct columns columns);

void add_rate(struct grid *grid, double rate);
void add_duration(struct grid *grid, const struct histogram *histogram, double percent);
void add_latencies(struct grid *grid, const struct histogram *latency); /* COUNT P50 P99 MAX MEAN */

const char *estimate_mark(const struct op_stats *stats);

/* Empty for the one phase of a run that is no benchmark, whose name tells nothing. */
const char *phase_label(const struct run *run, size_t phase);
