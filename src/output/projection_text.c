/* What --what-if projects, as text. */
#include "output/text.h"

#include "analyze/figures.h"
#include "analyze/summary.h"
#include "output/cells.h"

static void add_projected(struct grid *grid, const struct run *run, const struct projected *row)
{
    double count = (double)row->recorded->latency.count;
    double before = (double)split_total(&row->recorded->split),
           after = (double)split_total(&row->split);
    grid_row(grid);
    if (run->phases.count > 1)
        grid_cell(grid, "%s", run->phases.items[row->phase].name);
    grid_cell(grid, "%s%s", op_name(row->op), estimate_mark(row->recorded));
    grid_cell(grid, "%.0f", count);
    grid_cell(grid, "%s", show_duration(ratio(before, count)).text);
    grid_cell(grid, "%s", show_duration(ratio(after, count)).text);
    grid_cell(grid, "%.2fx", ratio(after, before));
    add_parts(grid, run, &row->split);
}

void print_projection(FILE *out, const struct run *run, const struct what_if *what_if)
{
    CLEANUP(projection_free) struct projection projection = project(run, what_if);
    AUTO_FREE char *changes = what_if_text(what_if);
    AUTO_FREE char *headings =
        format("%s <OP COUNT MEAN PROJECTED CHANGE %s", run->phases.count > 1 ? "<PHASE" : "",
               part_headings(run->remote));
    AUTO_FREE char *heading = describe_run(run);
    AUTO_FREE char *caveat = format("A projection with %s, not a measurement", changes);
    print_paragraph(out, heading);
    print_paragraph(out, caveat);
    struct grid grid = grid_begin(headings);
    FOR_EACH (row, projection.rows)
        add_projected(&grid, run, row);
    grid_end(&grid, out);
    print_line(out, "%s", "");
    print_line(out, "The time spent waiting would go from %s to %s (%.2fx). This assumes:",
               show_duration((double)projection.before).text,
               show_duration((double)projection.after).text,
               ratio((double)projection.after, (double)projection.before));
    FOR_EACH (assumption, projection.assumptions) {
        AUTO_FREE char *item = format("- %s", *assumption);
        print_paragraph(out, item);
    }
    if (has_missed_calls(run))
        print_paragraph(
            out,
            "Warning: The recording is partial or lost events; the ordinary report says more.");
}
