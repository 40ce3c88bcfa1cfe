/* All the tables of one run, for --details. */
#include "output/text.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/samples.h"
#include "analyze/summary.h"
#include "analyze/words.h"
#include "base/clock.h"
#include "base/when.h"
#include "output/cells.h"
#include "output/hindsight_text.h"
#include "output/run_words.h"
#include "output/stage_text.h"
#include "output/waterfall.h"

#include <inttypes.h>

#define MOST_GROUPS 25

static void add_count(struct grid *grid, uint64_t count)
{
    grid_cell(grid, count ? "%" PRIu64 : "-", count);
}

static void add_op(struct grid *grid, const struct run *run, enum op op,
                   const struct op_stats *stats)
{
    double requests = (double)requests_total(&stats->requests);
    grid_cell(grid, "%s%s", op_name(op), estimate_mark(stats));
    add_latencies(grid, &stats->latency);
    add_parts(grid, run, &stats->split);
    grid_cell(grid, requests > 0 ? "%.1f" : "-", requests / (double)stats->latency.count);
}

static void print_operations(FILE *out, const struct run *run)
{
    AUTO_FREE char *headings =
        format("<PHASE <OP COUNT P50 P99 MAX MEAN %s REQUESTS-EACH", part_headings(run->remote));
    struct grid grid = grid_begin(headings);
    for (size_t phase = 0; phase < run->phases.count; phase++) {
        const char *name = phase_label(run, phase);
        FOR_OPS (op, stats, &run->profile, phase) {
            grid_row(&grid);
            grid_cell(&grid, "%s", name);
            name = "";
            add_op(&grid, run, op, stats);
        }
    }
    grid_end(&grid, out);
}

static void add_side(struct grid *grid, const struct run *run, const struct op_stats *stats,
                     struct columns columns)
{
    add_latencies(grid, &stats->latency);
    add_parts_in(grid, run, &stats->split, columns);
}

static void print_replayed(FILE *out, const struct run *run)
{
    const struct run *original = run->replayed->original;
    struct columns columns = columns_with(columns_with((struct columns){0}, run), original);
    AUTO_FREE char *headings =
        format("<OP <RUN COUNT P50 P99 MAX MEAN %s DIFFERED", column_headings(columns));
    struct grid grid = grid_begin(headings);
    FOR_OPS (op, before, &original->profile, 0) {
        const struct op_stats *after = profile_find_op(&run->profile, 0, op);
        grid_row(&grid);
        grid_cell(&grid, "%s", op_name(op));
        grid_cell(&grid, "recorded%s", estimate_mark(before));
        add_side(&grid, original, before, columns);
        if (!after)
            continue;
        grid_row(&grid);
        grid_cell(&grid, "%s", "");
        grid_cell(&grid, "replayed%s", estimate_mark(after));
        add_side(&grid, run, after, columns);
        add_count(&grid, run->replayed->differed[op]);
    }
    grid_end(&grid, out);
}

/* RATE is that until the last thread finished. */
static void print_rates(FILE *out, const struct run *run)
{
    struct grid grid =
        grid_begin("<PHASE TIME RATE UNTIL-FIRST-DONE <UNIT MiB/s NEEDED-NO-I/O READ-FROM-CACHE");
    for (size_t phase = 0; phase < run->phases.count; phase++) {
        CLEANUP(op_stats_free) struct op_stats total = phase_total(run, phase);
        struct phase_rates rates = phase_rates(run, phase);
        const struct phase *about = &run->phases.items[phase];
        if (!total.latency.count || !rates.has_operations)
            continue;
        grid_row(&grid);
        grid_cell(&grid, "%s", phase_label(run, phase));
        grid_cell(&grid, "%s", show_duration(rates.seconds * SECOND).text);
        add_rate(&grid, rates.operations);
        if (about->threads.count > 1)
            add_rate(&grid, rate_of(about, samples_total(about).first));
        else
            grid_cell(&grid, "-");
        grid_cell(&grid, about->counts_files ? "files/s" : "ops/s");
        grid_cell(&grid, total.bytes ? "%.1f" : "-", rates.bytes / MIB);
        grid_cell(&grid, "%s",
                  sees_requests(run)
                      ? show_percent((double)total.local, (double)total.latency.count).text
                      : "?");
        double cached = cached_share(run, phase);
        if (is_bench(run) && profile_find_op(&run->profile, phase, OP_READ))
            grid_cell(&grid, "%s", cached < 0 ? "?" : show_percent(cached, 1).text);
        else
            grid_cell(&grid, "-");
    }
    grid_end(&grid, out);
}

static void print_samples(FILE *out, const struct run *run)
{
    struct grid grid = grid_begin("<PHASE SAMPLES MEAN-RATE <95% <UNIT MiB/s <95% LATENCY <95%");
    FOR_EACH (phase, run->phases) {
        if (phase->samples.count < 2)
            continue;
        struct estimate rate = estimate_of(phase, MEASURE_RATE),
                        bytes = estimate_of(phase, MEASURE_BYTES),
                        latency = estimate_of(phase, MEASURE_LATENCY);
        grid_row(&grid);
        grid_cell(&grid, "%s", phase->name);
        grid_cell(&grid, "%zu", phase->samples.count);
        add_rate(&grid, rate.mean);
        grid_cell(&grid, "+-%.*f", rate.mean < 100, rate.margin);
        grid_cell(&grid, phase->counts_files ? "files/s" : "ops/s");
        grid_cell(&grid, bytes.mean > 0 ? "%.1f" : "-", bytes.mean / MIB);
        grid_cell(&grid, bytes.mean > 0 ? "+-%.1f" : "-", bytes.margin / MIB);
        grid_cell(&grid, "%s", show_duration(latency.mean).text);
        grid_cell(&grid, "+-%s", show_duration(latency.margin).text);
    }
    grid_end(&grid, out);
}

static void print_servers(FILE *out, const struct run *run)
{
    server_list used = servers_by_wait(run);
    bool unknown = false;
    struct grid grid =
        grid_begin("<SERVER <ROLE REQUESTS SENT RECEIVED ROUND-TRIP P50 P99 MAX RESENT");
    grid.caption = "Servers, with their own time for a request:";
    for (size_t i = 0; i < used.count; i++) {
        const struct server_stats *server = &used.items[i];
        grid_row(&grid);
        grid_cell(&grid, "%s%s%s", server->address, server->name[0] ? " " : "", server->name);
        grid_cell(&grid, "%s", role_name(server->role));
        grid_cell(&grid, "%" PRIu64, requests_total(&server->requests));
        grid_cell(&grid, "%s", show_size((double)server->sent).text);
        grid_cell(&grid, "%s", show_size((double)server->received).text);
        add_duration(&grid, &server->round_trip, 50);
        add_duration(&grid, known_service(server), 50);
        add_duration(&grid, known_service(server), 99);
        add_duration(&grid, known_service(server), 100);
        add_count(&grid, server->retransmissions);
        unknown |= !known_service(server)->count;
    }
    grid_end(&grid, out);
    if (unknown)
        print_line(out, "Where a server has no time, that could not be told from the network's.");
    free(used.items);
}

/* FINISHED-LAST counts phases. */
static void print_clients(FILE *out, const struct run *run)
{
    AUTO_FREE char *headings = format("<HOST RANKS TIME FINISHED-LAST COUNT P50 P99 MAX MEAN %s",
                                      part_headings(run->remote));
    struct grid grid = grid_begin(headings);
    FOR_EACH (client, run->clients) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(client, OP_NONE);
        struct standing standing = standing_of(run, client);
        grid_row(&grid);
        grid_cell(&grid, "%s", label_of(client));
        grid_cell(&grid, "%" PRIu64, client->ranks);
        grid_cell(&grid, "%s", show_duration((double)standing.time).text);
        grid_cell(&grid, "%zu", standing.last_in);
        add_latencies(&grid, &total.latency);
        add_parts_in(&grid, client, &total.split, columns_with((struct columns){0}, run));
    }
    grid_end(&grid, out);
}

/* Returns whether the part took any time. */
static bool print_within(FILE *out, const struct split *split, enum part part, bool first)
{
    double whole = (double)split_part(split, part);
    AUTO_FREE char *text = NULL;
    size_t size, causes = 0;
    FILE *line = must(open_memstream(&text, &size));
    fprintf(line, "Within %s:", part_word(part));
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (part_of(cause) == part && split->ns[cause] &&
            (double)split->ns[cause] >= whole * LEAST_SHOWN_SHARE)
            fprintf(line, "%s %s %s", causes++ ? "," : "", cause_words(cause),
                    show_percent((double)split->ns[cause], whole).text);
    fclose(line);
    if (causes && first)
        fputc('\n', out);
    print_paragraph(out, causes ? text : "");
    return causes;
}

static void print_within_parts(FILE *out, const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    const struct split *split = &total.split;
    bool any = print_within(out, split, PART_CLIENT, true);
    any |= print_within(out, split, PART_NETWORK, !any);
    if (split->ns[CAUSE_METADATA] < split_part(split, PART_METADATA))
        any |= print_within(out, split, PART_METADATA, !any);
    if (split->ns[CAUSE_DATA] < split_part(split, PART_DATA))
        print_within(out, split, PART_DATA, !any);
}

static void add_tally(struct grid *grid, const struct run *run, const struct tally *tally)
{
    grid_cell(grid, "%" PRIu64, tally->count);
    grid_cell(grid, "%s",
              show_duration(ratio((double)split_total(&tally->split), (double)tally->count)).text);
    add_parts(grid, run, &tally->split);
}

/* The name comes last, since a path can be long. */
static void print_groups(FILE *out, const struct run *run, enum grouping by)
{
    AUTO_FREE char *headings =
        format("TIME P99 COUNT MEAN %s <%s", part_headings(run->remote), grouping_heading(by));
    struct grid grid = grid_begin(headings);
    size_t count = 0;
    FOR_GROUPS (group, run->profile.groups[by]) {
        if (count++ >= MOST_GROUPS)
            continue;
        AUTO_FREE char *name = group_label(by, group);
        uint64_t p99 = sketch_percentile(&group->latency, 99);
        grid_row(&grid);
        grid_cell(&grid, "%s", show_duration((double)split_total(&group->tally.split)).text);
        grid_cell(&grid, "%s", p99 ? show_duration((double)p99).text : "?");
        add_tally(&grid, run, &group->tally);
        grid_cell(&grid, "%s", name);
    }
    grid_end(&grid, out);
    if (count > MOST_GROUPS)
        print_line(out, "and more %s (the JSON has them)", grouping_plural(by));
}

void print_groupings(FILE *out, const struct run *run, unsigned groupings)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        if (groupings >> by & 1)
            print_groups(out, run, by);
}

static void print_request_types(FILE *out, const struct run *run)
{
    struct grid grid = grid_begin("<OP <REQUEST <ROLE FOR-EACH-OP");
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(run, op);
        FOR_EACH (count, total.requests) {
            grid_row(&grid);
            grid_cell(&grid, "%s", count == total.requests.items ? op_name(op) : "");
            grid_cell(&grid, "%s", count->type);
            grid_cell(&grid, "%s", role_name(count->role));
            grid_cell(&grid, "%.2f", ratio((double)count->count, (double)total.latency.count));
        }
    }
    grid_end(&grid, out);
}

static void print_intervals(FILE *out, const struct run *run)
{
    AUTO_FREE char *headings = format("<CLOCK FROM COUNT WAITED %s", part_headings(run->remote));
    struct grid grid = grid_begin(headings);
    FOR_EACH (interval, run->profile.intervals) {
        grid_row(&grid);
        grid_cell(&grid, "%s", show_run_time(run, interval->start, CLOCK_WITH_ZONE).text);
        grid_cell(&grid, "%" PRIu64 "s", interval->start / SECOND);
        grid_cell(&grid, "%" PRIu64, interval->tally.count);
        grid_cell(&grid, "%s", show_duration((double)split_total(&interval->tally.split)).text);
        add_parts(&grid, run, &interval->tally.split);
    }
    grid_end(&grid, out);
}

void print_details(FILE *out, const struct run *run, const struct report_options *options)
{
    AUTO_FREE char *heading = describe_heading(run, SIZE_MAX);
    AUTO_FREE char *circumstances = describe_circumstances(run);
    print_paragraph(out, options->title ?: "");
    print_paragraph(out, heading);
    print_paragraph(out, circumstances);
    AUTO_FREE char *gaps = describe_gaps(run, true);
    AUTO_FREE char *absent = describe_absent_hosts(run);
    print_paragraph(out, gaps ?: "");
    print_paragraph(out, absent ?: "");
    print_findings(out, run);
    print_incidents(out, run);
    print_hosts(out, run, SIZE_MAX);
    if (run->replayed)
        print_replayed(out, run);
    else
        print_operations(out, run);
    print_waiting(out, run);
    print_rates(out, run);
    print_samples(out, run);
    print_clients(out, run);
    print_servers(out, run);
    print_within_parts(out, run);
    print_inside_servers(out, run);
    print_groupings(out, run, ~0U);
    print_request_types(out, run);
    print_intervals(out, run);
    print_slowest(out, run);
}
