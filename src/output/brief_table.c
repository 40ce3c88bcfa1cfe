#include "output/brief_table.h"

#include "analyze/figures.h"
#include "analyze/samples.h"
#include "analyze/words.h"
#include "base/text.h"
#include "output/wrap.h"

#include <math.h>

#define LEAST_ROW_SHARE 0.01
#define LEAST_PART_SHARE 0.05
#define LARGE_BLOCK (64 * KIB) /* from which on people count bytes, not operations */
#define FIGURES 5
#define WIDEST_NAME 16
#define WIDEST_LATENCY 8
#define ESTIMATED " (estimated)"

static uint64_t time_of(const struct brief_row *row)
{
    return split_total(&row->stats.split);
}

static int longest_first(const void *a, const void *b)
{
    const struct brief_row *first = a, *second = b;
    return COMPARE(time_of(second), time_of(first)) ?: COMPARE(first->op, second->op);
}

static double time_from(const struct brief_table *table, size_t first)
{
    double ns = 0;
    for (size_t i = first; i < table->rows.count; i++)
        ns += (double)time_of(&table->rows.items[i]);
    return ns;
}

static void add_operations(struct brief_table *table)
{
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        struct op_stats total = run_total(table->run, op);
        if (total.latency.count)
            *PUSH(table->rows) = (struct brief_row){op, total};
    }
    SORT(table->rows, longest_first);
    FOR_EACH (row, table->rows)
        table->wanted += (double)time_of(row) >= LEAST_ROW_SHARE * time_from(table, 0);
}

/* The rate of a phase of blocks counts reads and writes alone. */
static bool is_counted(const struct phase *phase, enum op op)
{
    return phase->counts_files || op_moves_bytes(op);
}

/* A phase is shown by the kind of operation that took most of its time. */
static void add_phase(struct brief_table *table, size_t phase)
{
    const struct op_stats *chief = NULL;
    const struct phase *about = &table->run->phases.items[phase];
    struct brief_row row = {.phase = phase};
    FOR_OPS (op, stats, &table->run->profile, phase)
        if (!chief ||
            (COMPARE(is_counted(about, op), is_counted(about, row.op))
                 ?: COMPARE(split_total(&stats->split), split_total(&chief->split))) > 0) {
            chief = stats;
            row.op = op;
        }
    if (!chief)
        return;
    op_stats_merge(&row.stats, chief);
    *PUSH(table->rows) = row;
    table->wanted++;
}

struct brief_table brief_table_of(const struct run *run)
{
    struct brief_table table = {run, is_bench(run)};
    if (!table.of_phases)
        add_operations(&table);
    for (size_t phase = 0; table.of_phases && phase < run->phases.count; phase++)
        add_phase(&table, phase);
    return table;
}

void brief_table_free(struct brief_table *table)
{
    FOR_EACH (row, table->rows)
        op_stats_free(&row->stats);
    free(table->rows.items);
}

static char *describe_rate(const struct run *run, size_t phase)
{
    const struct phase *about = &run->phases.items[phase];
    struct phase_rates rates = phase_rates(run, phase);
    bool of_bytes = !about->counts_files && rates.bytes > 0 &&
                    rates.bytes >= (double)LARGE_BLOCK * rates.operations;
    struct estimate rate = {of_bytes ? rates.bytes : rates.operations, -1};
    if (about->samples.count > 1)
        rate = estimate_of(about, of_bytes ? MEASURE_BYTES : MEASURE_RATE);
    double value = of_bytes ? rate.mean / MIB : rate.mean;
    if (!rates.has_operations || !(value < 1e10))
        return COPY_TEXT("?");
    AUTO_FREE char *number =
        value < 99.95 ? format("%.1f", value) : COPY_TEXT(show_count((uint64_t)round(value)).text);
    AUTO_FREE char *margin =
        rate.margin < 0
            ? COPY_TEXT("")
            : format(" +-%s", show_percent(fmin(ratio(rate.margin, rate.mean), 99), 1).text);
    return format("%s %s%s", number,
                  of_bytes              ? "MiB/s"
                  : about->counts_files ? "files/s"
                                        : "ops/s",
                  margin);
}

/* Phases that get no row still have their rates told. */
static struct passage other_phases(const struct brief_table *table, size_t first)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = first; table->of_phases && i < table->rows.count; i++) {
        size_t phase = table->rows.items[i].phase;
        AUTO_FREE char *rate = describe_rate(table->run, phase);
        fprintf(out, "%s%s %s", i > first ? ", " : "Then: ", table->run->phases.items[phase].name,
                rate);
    }
    fclose(out);
    return passage_of(text, SCREEN_WIDTH, false);
}

static size_t lines_for(const struct brief_table *table, size_t rows)
{
    CLEANUP(passage_free) struct passage others = other_phases(table, rows);
    return 1 + rows + others.lines.count;
}

void brief_table_grow(struct brief_table *table, size_t most, size_t *room)
{
    size_t lines = MIN(MIN(most, 1 + table->wanted), table->lines + *room);
    if (lines < 2 || lines <= table->lines)
        return;
    *room -= lines - table->lines;
    table->lines = lines;
    table->shown = lines - 1;
    while (table->shown > 1 && lines_for(table, table->shown) > lines)
        table->shown--;
}

/* The largest first, and as many as fit. */
static void print_parts(FILE *out, const struct op_stats *stats, size_t width)
{
    bool told[PART_COUNT] = {0};
    size_t reserved = is_much_estimated(stats) ? strlen(ESTIMATED) : 0, used = 0;
    for (size_t rank = 0; rank < PART_COUNT; rank++) {
        enum part largest = PART_COUNT;
        for (enum part part = 0; part < PART_COUNT; part++)
            if (!told[part] && (largest == PART_COUNT || split_part(&stats->split, part) >
                                                             split_part(&stats->split, largest)))
                largest = part;
        told[largest] = true;
        double share = fmin(share_of_part(&stats->split, largest), 1);
        AUTO_FREE char *text =
            format("%s%s %s", rank ? "  " : "", part_word(largest), show_percent(share, 1).text);
        if (share < LEAST_PART_SHARE || used + strlen(text) + (rank ? reserved : 0) > width)
            break;
        fputs(text, out);
        used += strlen(text);
    }
    if (reserved && used + reserved <= width)
        fputs(ESTIMATED, out);
}

static void add_latency(text_list *cells, uint64_t ns)
{
    *PUSH(*cells) = shorten(show_duration((double)ns).text, WIDEST_LATENCY);
}

static void add_cells(text_list *cells, const struct brief_table *table,
                      const struct brief_row *row)
{
    const struct histogram *latency = &row->stats.latency;
    if (table->of_phases) {
        *PUSH(*cells) = shorten(table->run->phases.items[row->phase].name, WIDEST_NAME);
        *PUSH(*cells) = describe_rate(table->run, row->phase);
    }
    *PUSH(*cells) = COPY_TEXT(op_name(row->op));
    if (!table->of_phases)
        *PUSH(*cells) = COPY_TEXT(show_count(latency->count).text);
    add_latency(cells, histogram_percentile(latency, 50));
    add_latency(cells, histogram_percentile(latency, 99));
    if (!table->of_phases)
        add_latency(cells, latency->max);
}

/* Returns the columns that are left on the line. */
static size_t print_cells(FILE *out, char *const *cells, const size_t *widths, const char *sides)
{
    size_t used = 0;
    for (size_t i = 0; i < FIGURES; i++) {
        int padding = (int)(widths[i] - text_width(cells[i], strlen(cells[i])));
        bool left = sides[i] == '<';
        fprintf(out, "%*s%s%*s  ", left ? 0 : padding, "", cells[i], left ? padding : 0, "");
        used += widths[i] + 2;
    }
    return SCREEN_WIDTH - MIN(used, SCREEN_WIDTH);
}

/* It is no grid, since its last column takes what the others leave of the screen's width. */
void brief_table_print(FILE *out, const struct brief_table *table)
{
    static const char *const headings[2][FIGURES] = {{"OP", "COUNT", "P50", "P99", "MAX"},
                                                     {"PHASE", "RATE", "OP", "P50", "P99"}};
    static const char last[] = "WHERE THE TIME WENT";
    const char *sides = table->of_phases ? "<><>>" : "<>>>>";
    CLEANUP(texts_free) text_list cells = {0};
    size_t widths[FIGURES] = {0};
    if (!table->shown)
        return;
    for (size_t i = 0; i < FIGURES; i++)
        *PUSH(cells) = COPY_TEXT(headings[table->of_phases][i]);
    for (size_t i = 0; i < table->shown; i++)
        add_cells(&cells, table, &table->rows.items[i]);
    for (size_t i = 0; i < cells.count; i++)
        widths[i % FIGURES] =
            MAX(widths[i % FIGURES], text_width(cells.items[i], strlen(cells.items[i])));
    size_t left = print_cells(out, cells.items, widths, sides);
    fprintf(out, "%.*s\n", (int)(left < strlen(last) ? MIN(left, strlen("WHERE")) : left), last);
    for (size_t i = 0; i < table->shown; i++) {
        print_cells(out, &cells.items[(i + 1) * FIGURES], widths, sides);
        print_parts(out, &table->rows.items[i].stats, left);
        fputc('\n', out);
    }
    CLEANUP(passage_free) struct passage others = other_phases(table, table->shown);
    size_t room = table->lines - 1 - table->shown;
    passage_grow(&others, SIZE_MAX, &room);
    passage_print(out, &others);
}

char *brief_table_rest(const struct brief_table *table)
{
    size_t rest = table->rows.count - table->shown;
    if (!rest || table->of_phases)
        return NULL;
    if (table->shown == table->wanted)
        return format("%zu more kind%s took under 1%%%s", rest, plural(rest),
                      rest > 1 ? " each" : "");
    return format("%zu more kind%s took %s", rest, plural(rest),
                  show_percent(time_from(table, table->shown), time_from(table, 0)).text);
}
