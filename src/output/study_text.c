/* Several runs as text: their figures side by side, or as the points of a sweep. */
#include "output/text.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/findings.h"
#include "analyze/samples.h"
#include "analyze/summary.h"
#include "analyze/verdict.h"
#include "analyze/words.h"
#include "output/cells.h"

static void add_factor(struct grid *grid, double factor)
{
    grid_cell(grid, factor > 0 ? "%sx" : "-", show_factor(factor).text);
}

static void add_contrast(struct grid *grid, const struct run *run, const struct contrast *row)
{
    grid_row(grid);
    grid_cell(grid, "%s",
              row->op ? "" : phase_label(run, (size_t)(row->phase - run->phases.items)));
    grid_cell(grid, "%s", row->op ? op_name(row->op) : "(all)");
    grid_cell(grid, "%s", criterion_name(row->criterion));
    add_factor(grid, row->ratio);
    grid_cell(grid, "%s%s%s", row->basis ? show_factor(row->low).text : "",
              row->basis ? " to " : "", row->basis ? show_factor(row->high).text : "");
    add_factor(grid, ratio(row->calls[1], row->calls[0]));
    add_factor(grid, row->latency_ratio);
    if (is_within_noise(row))
        grid_cell(grid, "within noise");
    else if (has_latency_gap(row))
        grid_cell(grid, "%s %s", part_word(row->part), show_percent(row->share, 1).text);
}

static void print_comparison(FILE *out, const struct run *first, const struct run *second)
{
    CLEANUP(comparison_free) struct comparison comparison = compare_runs(first, second);
    AUTO_FREE char *verdict = describe_comparison(first, second, &comparison);
    fputc('\n', out);
    print_paragraph(out, verdict);
}

static void print_ratios(FILE *out, const struct run *first, const struct run *second)
{
    CLEANUP(comparison_free) struct comparison comparison = compare_runs(first, second);
    AUTO_FREE char *caption =
        format("%s divided by %s (SLOWER is below 1 where it is faster):", label_of(second),
               label_of(first));
    struct grid grid = grid_begin("<PHASE <OP <BY SLOWER <95% CALLS LATENCY <DIFFERENCE-IS-IN");
    grid.caption = caption;
    FOR_EACH (row, comparison.rows)
        add_contrast(&grid, second, row);
    grid_end(&grid, out);
}

static void add_figures(struct grid *grid, const struct run *run, size_t phase,
                        struct columns columns)
{
    CLEANUP(op_stats_free) struct op_stats total = phase_total(run, phase);
    const struct phase *about = &run->phases.items[phase];
    struct phase_rates rates = phase_rates(run, phase);
    struct estimate rate = about->samples.count ? estimate_of(about, MEASURE_RATE)
                                                : (struct estimate){rates.operations, -1};
    double samples = (double)MAX(about->samples.count, 1);
    grid_cell(grid, "%s", show_duration((double)run_phase_length(run, phase) / samples).text);
    grid_cell(grid, "%.0f", (double)total.latency.count / samples);
    grid_cell(grid, "%.*f", rate.mean < 100, rate.mean);
    grid_cell(grid, rate.margin < 0 ? "-" : "+-%.*f", rate.mean < 100, rate.margin);
    grid_cell(grid, about->counts_files ? "files/s" : "ops/s");
    grid_cell(grid, rates.bytes > 0 ? "%.1f" : "-", rates.bytes / MIB);
    grid_cell(grid, total.latency.count ? "%s" : "?",
              show_duration(histogram_mean(&total.latency)).text);
    add_duration(grid, &total.latency, 99);
    add_parts_in(grid, run, &total.split, columns);
}

/* Phase by phase, so that the rows to be compared stand together. */
static void print_figures(FILE *out, const study *runs)
{
    struct columns columns = {0};
    const struct run *fullest = runs->items;
    FOR_EACH (run, *runs) {
        columns = columns_with(columns, run);
        fullest = run->phases.count > fullest->phases.count ? run : fullest;
    }
    AUTO_FREE char *headings = format("<PHASE <%s ELAPSED CALLS RATE <95%% <UNIT MiB/s MEAN P99 %s",
                                      is_sweep(runs) ? "SETTING" : "RUN", column_headings(columns));
    struct grid grid = grid_begin(headings);
    for (size_t phase = 0; phase < fullest->phases.count; phase++) {
        const char *name = phase_label(fullest, phase);
        FOR_EACH (run, *runs) {
            size_t own = matching_phase(run, fullest, phase);
            AUTO_FREE char *point = describe_point(runs, run, NULL);
            if (own == SIZE_MAX)
                continue;
            grid_row(&grid);
            grid_cell(&grid, "%s", name);
            grid_cell(&grid, "%s", point);
            add_figures(&grid, run, own, columns);
            name = "";
        }
    }
    grid_end(&grid, out);
}

static void print_conclusions(FILE *out, const study *runs, const struct report_options *options)
{
    CLEANUP(knees_free) knees list = knees_of(runs);
    if (list.count || options->needs.count)
        fputc('\n', out);
    FOR_EACH (knee, list)
        print_paragraph(out, knee->text);
    if (options->needs.count) {
        AUTO_FREE char *choice = cheapest_of(runs, &options->needs, &options->prices).text;
        print_paragraph(out, choice);
    }
}

/* Of a sweep, each cause is told once, with the first run that has it. */
static void print_causes(FILE *out, const study *runs)
{
    CLEANUP(settings_free) setting_list told = {0};
    FOR_EACH (run, *runs) {
        CLEANUP(findings_free) findings list = findings_among(runs, run);
        CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
        if (!verdict.cause || (is_sweep(runs) && settings_get(&told, verdict.cause->id)))
            continue;
        AUTO_FREE char *point = describe_point(runs, run, NULL);
        AUTO_FREE char *text = format("Cause (%s): %s", point, verdict.cause->text);
        AUTO_FREE char *advice = format("Try: %s", verdict.advice);
        settings_put(&told, verdict.cause->id, "");
        fputc('\n', out);
        print_paragraph(out, text);
        print_paragraph(out, verdict.advice[0] ? advice : "");
    }
}

/* Each kind once, with the first run that has it. */
static void print_warnings(FILE *out, const study *runs)
{
    CLEANUP(settings_free) setting_list told = {0};
    FOR_EACH (run, *runs) {
        CLEANUP(findings_free) findings list = findings_among(runs, run);
        AUTO_FREE char *point = describe_point(runs, run, NULL);
        FOR_EACH (finding, list) {
            if (!finding->warning || finding->specificity ||
                (is_sweep(runs) && settings_get(&told, finding->id)))
                continue;
            AUTO_FREE char *text =
                format("Warning (%s): %s %s", point, finding->text, finding->advice);
            if (!told.count)
                fputc('\n', out);
            settings_put(&told, finding->id, "");
            print_paragraph(out, text);
        }
    }
}

static bool is_first_with_label(const study *runs, const struct run *run)
{
    for (const struct run *earlier = runs->items; earlier < run; earlier++)
        if (equal(label_of(earlier), label_of(run)))
            return false;
    return true;
}

static void print_heading(FILE *out, const struct run *run)
{
    bool named = !equal(label_of(run), run->path);
    AUTO_FREE char *about = describe_run(run);
    AUTO_FREE char *text = format("%s%s%s", named ? run->label : "", named ? ": " : "", about);
    print_paragraph(out, text);
}

void print_study(FILE *out, const study *runs, const struct report_options *options)
{
    struct report_options untitled = *options;
    untitled.title = NULL;
    print_paragraph(out, options->title ?: "");
    FOR_EACH (run, *runs)
        if (is_first_with_label(runs, run))
            print_heading(out, run);
    for (size_t i = 1; i < runs->count && !is_sweep(runs); i++)
        print_comparison(out, runs->items, &runs->items[i]);
    print_conclusions(out, runs, options);
    print_causes(out, runs);
    print_warnings(out, runs);
    print_figures(out, runs);
    for (size_t i = 1; i < runs->count && !is_sweep(runs); i++)
        print_ratios(out, runs->items, &runs->items[i]);
    for (size_t i = 0; i < runs->count && (options->details || options->explain); i++) {
        AUTO_FREE char *point = describe_point(runs, &runs->items[i], NULL);
        fputc('\n', out);
        print_line(out, "== %s", point);
        report_text(out, &runs->items[i], &untitled);
    }
}
