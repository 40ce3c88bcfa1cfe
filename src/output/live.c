#include "output/live.h"

#include "analyze/figures.h"
#include "base/clock.h"
#include "base/when.h"
#include "output/cells.h"

#include <inttypes.h>

const char *view_name(enum live_view view)
{
    if (view == VIEW_OPERATION || view == VIEW_SERVER)
        return view == VIEW_SERVER ? "server" : "operation";
    return grouping_name((enum grouping)(view - VIEW_GROUPS));
}

const char *view_heading(enum live_view view)
{
    if (view == VIEW_OPERATION || view == VIEW_SERVER)
        return view == VIEW_SERVER ? "SERVER" : "OP";
    return grouping_heading((enum grouping)(view - VIEW_GROUPS));
}

const char *order_name(enum live_order order)
{
    static const char *const names[] = {[ORDER_TIME] = "time",
                                        [ORDER_RATE] = "rate",
                                        [ORDER_THROUGHPUT] = "throughput",
                                        [ORDER_P99] = "p99",
                                        [ORDER_NAME] = "name"};
    return names[order];
}

static struct label show_latency(double ns)
{
    return ns > 0 ? show_duration(ns) : (struct label){"?"};
}

struct live_figures live_figures(const struct live_row *row)
{
    struct live_figures shown = {.throughput = {"-"},
                                 .p50 = show_latency((double)row->p50),
                                 .p99 = show_latency((double)row->p99),
                                 .mean = show_latency(row->mean)};
    snprintf(shown.rate.text, sizeof(shown.rate.text), "%.0f", row->rate);
    if (row->rate <= 0)
        shown.p50 = shown.p99 = shown.mean = shown.throughput;
    if (row->bytes > 0)
        snprintf(shown.throughput.text, sizeof(shown.throughput.text), "%.1f", row->bytes / MIB);
    return shown;
}

static void print_row(struct grid *grid, const struct live_row *row, bool remote)
{
    struct live_figures shown = live_figures(row);
    const char *cells[] = {row->name,      shown.rate.text, shown.throughput.text,
                           shown.p50.text, shown.p99.text,  shown.mean.text};
    grid_row(grid);
    for (size_t i = 0; i < LENGTH(cells); i++)
        grid_cell(grid, "%s", cells[i]);
    for (enum part part = 0; part < PART_COUNT; part++)
        if (can_have_part(remote, part))
            grid_cell(grid, "%s",
                      split_part(&row->split, part)
                          ? show_percent(share_of_part(&row->split, part), 1).text
                          : "-");
}

static void print_rows(FILE *out, const live_rows *rows, const char *heading, bool remote,
                       size_t most)
{
    AUTO_FREE char *headings =
        format("<%s OPS/S MiB/S P50 P99 MEAN %s", heading, part_headings(remote));
    struct grid grid = grid_begin(headings);
    for (size_t i = 0; i < MIN(rows->count, most); i++)
        print_row(&grid, &rows->items[i], remote);
    grid_end(&grid, out);
}

void moment_print(FILE *out, const struct moment *moment, enum live_view view, size_t most)
{
    AUTO_FREE char *title = format("== %" PRIu64 "s (%s) %s", (moment->end + SECOND / 2) / SECOND,
                                   show_clock(moment->clock, CLOCK_WITH_ZONE).text, moment->title);
    print_paragraph(out, title);
    if (moment->mounts.count)
        print_rows(out, &moment->mounts, MOUNTS_HEADING, true, most);
    print_paragraph(out, moment->headline);
    print_indented(out, moment->evidence);
    print_paragraph(out, moment->advice ?: "");
    print_paragraph(out, moment->blocked ?: "");
    print_paragraph(out, moment->warning ?: "");
    print_rows(out, &moment->views[view], view_heading(view), moment->remote, most);
    fputc('\n', out);
}
