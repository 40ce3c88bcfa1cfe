#include "output/stage_text.h"

#include "analyze/loads.h"
#include "base/units.h"
#include "output/cells.h"
#include "output/load_tables.h"

static void print_stages(FILE *out, const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    double whole = (double)split_total(&total.split);
    culprit_list list = culprits_by_wait(&run->profile.culprits);
    struct grid grid = grid_begin("WAITED SHARE <STAGE <IN <WAITING-FOR");
    bool deeper = false;
    for (size_t i = 0; i < list.count; i++) {
        const struct culprit *row = list.items[i];
        grid_row(&grid);
        grid_cell(&grid, "%s", show_duration((double)row->waited).text);
        grid_cell(&grid, "%s", show_percent((double)row->waited, whole).text);
        grid_cell(&grid, "%.*s%s%s", (int)row->place.depth, ">>>", row->place.depth ? " " : "",
                  stage_word(&row->place));
        grid_cell(&grid, "%s on %s", row->place.daemon, row->place.host);
        grid_cell(&grid, "%s", row->place.culprit);
        deeper |= row->place.depth > 0;
    }
    grid_end(&grid, out);
    if (deeper)
        print_line(out,
                   "> is in a server that another was waiting for, and is a part of that wait.");
    free(list.items);
}

void print_inside_servers(FILE *out, const struct run *run)
{
    print_stages(out, run);
    print_daemons(out, &run->profile.loads);
    print_busiest_clients(out, &run->profile.loads, SIZE_MAX);
}
