/* One table for a spreadsheet: a row for each phase, operation, incident, client and group of each
 * run. */
#include "output/report.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/findings.h"
#include "analyze/incidents.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/when.h"

#include <inttypes.h>

struct sheet {
    FILE *out;
    const study *runs;
    const struct run *run;
    char warnings[512]; /* the ids of that run's */
};

/* A spreadsheet would take text that starts like this for a formula, even in quotes. */
static void put_text(FILE *out, const char *raw)
{
    AUTO_FREE char *text = text_for_terminal(raw);
    const char *first = text + strspn(text, " ");
    fputs(first[0] && strchr("=+-@", first[0]) ? "\"'" : "\"", out);
    for (const char *at = text; *at; at++)
        fprintf(out, *at == '"' ? "\"\"" : "%c", *at);
    fputs("\",", out);
}

static void put_number(FILE *out, bool measured, double value)
{
    fprintf(out, measured ? "%.3f," : ",", value);
}

static void put_headings(const struct sheet *sheet)
{
    fputs("run,filesystem,", sheet->out);
    FOR_EACH (setting, sheet->runs->items[0].point)
        put_text(sheet->out, setting->name);
    fputs("kind,phase,name,count,errors,bytes,per_second,mib_per_second,mean_us,p50_us,p99_us,",
          sheet->out);
    for (enum part part = 0; part < PART_COUNT; part++)
        fprintf(sheet->out, "%s_us,", part_name(part));
    fputs("partial,elapsed_seconds,warnings,from,to\r\n", sheet->out);
}

struct row {
    const char *kind, *phase, *name;
    uint64_t count, errors, bytes, p50, p99;
    double seconds, rate;
    const struct split *split;
    struct range time; /* if it is not the run's */
    bool undivided;    /* only the split's total is known */
};

static struct label show_time(const struct run *run, uint64_t since_start)
{
    return run->started > 0 ? show_iso_time(run_clock_time(run, since_start)) : (struct label){""};
}

static void put_row(const struct sheet *sheet, const struct row *row)
{
    const struct run *run = sheet->run;
    FILE *out = sheet->out;
    double count = (double)row->count;
    put_text(out, label_of(run));
    put_text(out, run->filesystem);
    FOR_EACH (setting, sheet->runs->items[0].point)
        put_text(out, settings_get(&run->point, setting->name) ?: "");
    put_text(out, row->kind);
    put_text(out, row->phase ?: "");
    put_text(out, row->name ?: "");
    fprintf(out, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", row->count, row->errors, row->bytes);
    put_number(out, row->seconds > 0, row->rate ?: ratio(count, row->seconds));
    put_number(out, row->seconds > 0, ratio((double)row->bytes / MIB, row->seconds));
    put_number(out, row->count, ratio((double)split_total(row->split), count) / MICROSECOND);
    put_number(out, row->p50, (double)row->p50 / MICROSECOND);
    put_number(out, row->p99, (double)row->p99 / MICROSECOND);
    for (enum part part = 0; part < PART_COUNT; part++)
        put_number(out, row->count && !row->undivided && run_measures(run, row->split, part),
                   ratio((double)split_part(row->split, part), count) / MICROSECOND);
    bool partial = has_missed_calls(run) || run->profile.waiting.count;
    fputs(partial ? "yes," : "no,", out);
    put_number(out, row->seconds > 0, row->seconds);
    struct range time = row->time.to ? row->time : (struct range){run->begin, run->profile.end};
    fprintf(out, "%s,%s,%s\r\n", sheet->warnings, show_time(run, time.from).text,
            show_time(run, time.to).text);
}

static void put_stats(const struct sheet *sheet, struct row row, const struct op_stats *stats)
{
    put_row(sheet, &(struct row){row.kind, row.phase, row.name, stats->latency.count, stats->errors,
                                 stats->bytes, histogram_percentile(&stats->latency, 50),
                                 histogram_percentile(&stats->latency, 99), row.seconds, row.rate,
                                 &stats->split, row.time});
}

static void put_phase(const struct sheet *sheet, size_t phase)
{
    const struct run *run = sheet->run;
    const char *name = run->phases.items[phase].name;
    struct phase_rates rates = phase_rates(run, phase);
    CLEANUP(op_stats_free) struct op_stats total = phase_total(run, phase);
    put_stats(sheet,
              (struct row){"phase", name, .seconds = rates.seconds, .rate = rates.operations},
              &total);
    FOR_OPS (op, stats, &run->profile, phase)
        put_stats(sheet, (struct row){"operation", name, op_name(op), .seconds = rates.seconds},
                  stats);
}

/* They are in no other row. Their mean is the time that they had waited by the end. */
static void put_unreturned(const struct sheet *sheet)
{
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        struct split split = {0};
        struct row row = {"waiting", NULL, op_name(op), .split = &split, .undivided = true};
        FOR_EACH (call, sheet->run->profile.waiting) {
            row.count += call->op == op;
            split.ns[CAUSE_UNEXPLAINED] += call->op == op ? call->length : 0;
        }
        if (row.count)
            put_row(sheet, &row);
    }
}

static void put_incident(const struct sheet *sheet, const struct incident *incident)
{
    CLEANUP(incident_view_free) struct incident_view view = view_incident(sheet->run, incident);
    CLEANUP(op_stats_free) struct op_stats total = run_total(&view.run, OP_NONE);
    put_stats(sheet,
              (struct row){"incident", NULL, cause_of_incident(&view, incident).id,
                           .time = incident->time},
              &total);
}

static void list_warnings(struct sheet *sheet)
{
    CLEANUP(findings_free) findings list = findings_among(sheet->runs, sheet->run);
    sheet->warnings[0] = '\0';
    FOR_EACH (finding, list) {
        size_t used = strlen(sheet->warnings);
        if (finding->warning && !strstr(sheet->warnings, finding->id))
            snprintf(sheet->warnings + used, sizeof(sheet->warnings) - used, "%s%s",
                     used ? " " : "", finding->id);
    }
}

static void put_run(struct sheet *sheet)
{
    const struct run *run = sheet->run;
    list_warnings(sheet);
    for (size_t phase = 0; phase < run->phases.count; phase++)
        put_phase(sheet, phase);
    put_unreturned(sheet);
    FOR_EACH (incident, run->hindsight.incidents)
        put_incident(sheet, incident);
    FOR_EACH (client, run->clients) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(client, OP_NONE);
        put_stats(sheet, (struct row){"client", NULL, label_of(client)}, &total);
    }
    for (enum grouping by = 0; by < GROUPING_COUNT && !is_bench(run); by++)
        FOR_GROUPS (group, run->profile.groups[by])
            put_row(sheet, &(struct row){grouping_name(by), NULL, group->name, group->tally.count,
                                         group->errors, group->bytes,
                                         sketch_percentile(&group->latency, 50),
                                         sketch_percentile(&group->latency, 99),
                                         .split = &group->tally.split});
}

void study_as_csv(FILE *out, const study *runs, const struct report_options *options)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct sheet sheet = {must(open_memstream(&text, &size)), runs};
    put_headings(&sheet);
    for (sheet.run = runs->items; sheet.run < runs->items + runs->count; sheet.run++)
        put_run(&sheet);
    fclose(sheet.out);
    /* Without the mark, Excel would not read other letters as UTF-8. */
    bool plain = true;
    for (size_t i = 0; i < size; i++)
        plain &= (unsigned char)text[i] < 0x80;
    fprintf(out, "%s%s", plain ? "" : "\xef\xbb\xbf", text);
}
