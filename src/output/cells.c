#include "output/cells.h"

#include "analyze/figures.h"

#include <inttypes.h>

static void add_part(struct grid *grid, const struct run *run, const struct split *split,
                     enum part part)
{
    if (split_part(split, part))
        grid_cell(grid, "%s", show_percent(share_of_part(split, part), 1).text);
    else
        grid_cell(grid, run_measures(run, split, part) ? "-" : "?");
}

struct columns columns_with(struct columns columns, const struct run *run)
{
    return (struct columns){columns.remote || run->remote, columns.local || !run->remote};
}

_Static_assert(PART_LAYER < PART_CLIENT && PART_CLIENT < PART_NETWORK &&
                   PART_NETWORK < PART_METADATA && PART_METADATA < PART_DATA &&
                   PART_DATA < PART_DISK && PART_DISK < PART_UNKNOWN && PART_COUNT == 7,
               "the headings list the parts in the order of their cells");

const char *part_headings(bool remote)
{
    return remote ? "FSPRISM CLIENT NETWORK METADATA DATA UNKNOWN" : "FSPRISM CLIENT DISK UNKNOWN";
}

const char *grouping_heading(enum grouping by)
{
    static const char *const headings[GROUPING_COUNT] = {[BY_PROCESS] = "PROCESS",
                                                         [BY_CGROUP] = "CGROUP",
                                                         [BY_DIRECTORY] = "DIRECTORY",
                                                         [BY_FILE] = "FILE",
                                                         [BY_WORKLOAD] = "WORKLOAD"};
    return headings[by];
}

const char *column_headings(struct columns columns)
{
    return columns.remote && columns.local ? "FSPRISM CLIENT NETWORK METADATA DATA DISK UNKNOWN"
                                           : part_headings(columns.remote);
}

void add_parts_in(struct grid *grid, const struct run *run, const struct split *split,
                  struct columns columns)
{
    for (enum part part = 0; part < PART_COUNT; part++)
        if ((columns.remote && can_have_part(true, part)) ||
            (columns.local && can_have_part(false, part)))
            add_part(grid, run, split, part);
}

void add_parts(struct grid *grid, const struct run *run, const struct split *split)
{
    add_parts_in(grid, run, split, columns_with((struct columns){0}, run));
}

void add_rate(struct grid *grid, double rate)
{
    grid_cell(grid, "%.*f", rate < 100, rate);
}

void add_duration(struct grid *grid, const struct histogram *histogram, double percent)
{
    grid_cell(grid, "%s",
              histogram->count
                  ? show_duration((double)histogram_percentile(histogram, percent)).text
                  : "?");
}

void add_latencies(struct grid *grid, const struct histogram *latency)
{
    grid_cell(grid, "%" PRIu64, latency->count);
    add_duration(grid, latency, 50);
    add_duration(grid, latency, 99);
    add_duration(grid, latency, 100);
    grid_cell(grid, "%s", show_duration(histogram_mean(latency)).text);
}

const char *estimate_mark(const struct op_stats *stats)
{
    return is_much_estimated(stats) ? " (estimated)" : "";
}

const char *phase_label(const struct run *run, size_t phase)
{
    return is_bench(run) || run->phases.count > 1 ? run->phases.items[phase].name : "";
}
