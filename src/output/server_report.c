#include "output/server_report.h"

#include "analyze/loads.h"
#include "base/units.h"
#include "output/agents_json.h"
#include "output/cells.h"
#include "output/json.h"
#include "output/load_tables.h"

#define REPORT_VERSION 1
#define MOST_CLIENTS 5

static uint64_t time_watched(const daemon_loads *loads)
{
    uint64_t longest = 0;
    FOR_EACH (daemon, *loads)
        longest = MAX(longest, daemon->watched);
    return longest;
}

static void add_stages(struct grid *grid, const struct daemon_load *daemon)
{
    uint64_t whole = daemon_stage_time(daemon), requests = daemon_total(daemon).requests;
    const char *name = daemon->name;
    bool listed[STAGE_COUNT] = {0};
    for (size_t rank = 0; rank < STAGE_COUNT && whole; rank++) {
        enum stage_kind largest = STAGE_COUNT;
        for (enum stage_kind kind = 0; kind < STAGE_COUNT; kind++)
            if (!listed[kind] &&
                (largest == STAGE_COUNT || daemon->stages[kind] > daemon->stages[largest]))
                largest = kind;
        double ns = (double)daemon->stages[largest];
        if (ns < LEAST_SHOWN_SHARE * (double)whole)
            return;
        listed[largest] = true;
        grid_row(grid);
        grid_cell(grid, "%s", name);
        grid_cell(grid, "%s", stage_name(largest));
        grid_cell(grid, "%s", show_percent(ns, (double)whole).text);
        grid_cell(grid, "%s", show_duration(ratio(ns, (double)requests)).text);
        name = "";
    }
}

static void add_work(struct grid *grid, const struct daemon_load *daemon)
{
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++) {
        const struct work_load *work = &daemon->recovery.work[kind];
        if (!work->time)
            continue;
        grid_row(grid);
        grid_cell(grid, "%s", daemon->name);
        grid_cell(grid, "%s", work_name(kind));
        grid_cell(grid, "%s", show_percent((double)work->time, (double)daemon->watched).text);
        add_rate(grid, per_second(daemon, work->messages));
        grid_cell(grid, "%.1f", per_second(daemon, work->bytes) / MIB);
    }
}

void server_report_text(FILE *out, const struct agent_facts *facts, const daemon_loads *loads)
{
    const char *host = facts->host ?: "this host";
    if (loads->count)
        print_line(out, "%s: %zu storage daemon%s, watched for %s", host, loads->count,
                   loads->count == 1 ? "" : "s", show_duration((double)time_watched(loads)).text);
    else
        print_line(out, "%s: no storage daemon was seen.", host);
    print_daemons(out, loads);
    struct grid grid = grid_begin("<DAEMON <STAGE SHARE PER-REQUEST");
    FOR_EACH (daemon, *loads)
        add_stages(&grid, daemon);
    grid_end(&grid, out);
    grid = grid_begin("<DAEMON <OWN-WORK OF-THE-TIME MESSAGES/S MiB/s");
    FOR_EACH (daemon, *loads)
        add_work(&grid, daemon);
    grid_end(&grid, out);
    print_busiest_clients(out, loads, MOST_CLIENTS);
    if (facts->gaps.count)
        fputc('\n', out);
    FOR_EACH (gap, facts->gaps) {
        AUTO_FREE char *text = format("Not seen: %s. To see it: %s.", gap->reason, gap->cure);
        print_paragraph(out, text);
    }
}

void server_report_json(FILE *out, const struct agent_facts *facts, const daemon_loads *loads)
{
    json_auto_t *report = json_pack("{ss si so so so so}", "format", "fsprism-server-report",
                                    "version", REPORT_VERSION, "host", text_or_null(facts->host),
                                    "seconds", seconds(time_watched(loads)), "daemons",
                                    daemons_json(loads), "gaps", gaps_json(facts));
    write_json(out, report);
}
