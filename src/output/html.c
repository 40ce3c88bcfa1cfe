/* One page that needs no network: the JSON report, a little more, and the script that draws them.
 */
#include "output/json.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/findings.h"
#include "analyze/replayed.h"
#include "analyze/verdict.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/when.h"
#include "model/axis.h"
#include "output/hindsight_text.h"
#include "output/json_values.h"
#include "output/palette.h"

#include "page_paths.h"
#include "page_stamp.h"

#include <math.h>
#include <time.h>

#define MOST_GROUPS 15
#define MOST_SERVERS 200
#define MOST_DETAILED_RUNS 16 /* beyond that, they have no single operations */
#define MOST_ZONE_PROBES 4096
#define CURVE_POINTS 60
#define MOST_ERRNO 4096

/* The build gives the paths. A file that it lacks is empty. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(*-macro-parentheses)  \
                                                                    */

EMBED(page_style, PAGE_FOLDER "/page.css");
EMBED(page_parts, PAGE_FOLDER "/parts.js");
EMBED(page_charts, PAGE_FOLDER "/charts.js");
EMBED(page_clock, PAGE_FOLDER "/clock.js");
EMBED(page_timeline, PAGE_FOLDER "/timeline.js");
EMBED(page_incidents, PAGE_FOLDER "/incidents.js");
EMBED(page_several, PAGE_FOLDER "/several.js");
EMBED(page_waterfall, PAGE_FOLDER "/waterfall.js");
EMBED(page_front, PAGE_FOLDER "/front.js");
EMBED(page_script, PAGE_FOLDER "/page.js");
#ifdef CHART_LIBRARY
EMBED(chart_library, CHART_LIBRARY);
#else
static const char chart_library[] = "";
#endif

/* Pairs of a latency in microseconds and the share of calls that took no longer. */
static json_t *curve_of(const struct histogram *histogram)
{
    json_t *curve = json_array();
    double least = (double)MAX(histogram_percentile(histogram, 0), 1),
           most = (double)MAX(histogram->max, 1);
    for (int i = 0; i <= CURVE_POINTS; i++) {
        double ns = least * pow(most / least, (double)i / CURVE_POINTS);
        double share =
            i == CURVE_POINTS
                ? 1
                : ratio((double)histogram_count_up_to(histogram, (uint64_t)MIN(ns, 0x1p62)),
                        (double)histogram->count);
        json_array_append_new(curve, json_pack("[ff]", ns / MICROSECOND, share));
    }
    return curve;
}

static void cut_list(json_t *object, const char *key, size_t most)
{
    json_t *list = json_object_get(object, key);
    while (json_array_size(list) > most)
        json_array_remove(list, json_array_size(list) - 1);
}

/* In this host's zone, as are the times of day in a verdict, and not in the reader's. */
static json_t *start_json(const struct run *run)
{
    struct tm local;
    char text[80];
    time_t begin = (time_t)(run_clock_time(run, run->begin) / SECOND);
    bool known = run->started > 0 && localtime_r(&begin, &local) &&
                 strftime(text, sizeof(text), "%F %T %Z (UTC%z)", &local);
    if (known && !local.tm_gmtoff)
        strftime(text, sizeof(text), "%F %T UTC", &local);
    return known ? json_string(text) : json_null();
}

static struct tm local_time(const struct run *run, int64_t second)
{
    struct tm local = {.tm_zone = "UTC"};
    localtime_r(&(time_t){run->started + second}, &local);
    return local;
}

static json_t *zone_json(const struct run *run, int64_t second)
{
    struct tm local = local_time(run, second);
    AUTO_FREE char *name = text_as_utf8(local.tm_zone ?: "");
    return json_pack("{sf sI ss}", "from", (double)second - (double)run->started_ns / SECOND,
                     "offset", (json_int_t)local.tm_gmtoff, "name", name);
}

/* The zone at the start, and each change of it, such as that to summer time. */
static json_t *zones_json(const struct run *run)
{
    if (run->started <= 0)
        return json_array();
    json_t *zones = json_pack("[o]", zone_json(run, 0));
    int64_t end = (int64_t)(run->profile.end / SECOND),
            step = MAX((int64_t)(DAY / SECOND), end / MOST_ZONE_PROBES);
    for (int64_t at = 0; at <= end; at += step) {
        int64_t before = at, after = at + step, offset = local_time(run, at).tm_gmtoff;
        if (local_time(run, after).tm_gmtoff == offset)
            continue;
        while (after - before > 1) {
            int64_t middle = before + (after - before) / 2;
            *(local_time(run, middle).tm_gmtoff == offset ? &before : &after) = middle;
        }
        json_array_append_new(zones, zone_json(run, after));
    }
    return zones;
}

static json_t *manual_json(const char *id)
{
    return id ? json_pack("s++", CAUSES_PAGE, "#", id) : json_null();
}

static json_t *conclusion_json(const study *runs, const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_among(runs, run);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
    AUTO_FREE char *replay = run->replayed ? summarize_replay(run) : NULL;
    return json_pack("{ss ss? ss? ss? so}", "headline", verdict.headline, "evidence",
                     verdict.evidence, "advice", verdict.advice, "replay", replay, "manual",
                     manual_json(verdict.section));
}

static void name_errors(json_t *calls)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        json_int_t result = json_integer_value(json_object_get(call, "result"));
        if (result < 0 && result > -MOST_ERRNO)
            json_object_set_new(call, "error", json_string(strerror((int)-result)));
    }
}

static void add_words(json_t *json, const study *runs, const struct run *run)
{
    AUTO_FREE char *point = describe_point(runs, run, NULL);
    json_object_update_new(json,
                           json_pack("{ss ss so so}", "name", point[0] ? point : label_of(run),
                                     "filesystem", nouns_of(run).filesystem, "start",
                                     start_json(run), "conclusion", conclusion_json(runs, run)));
    if (run->replayed)
        json_object_set_new(json, "recorded_filesystem",
                            json_string(nouns_of(run->replayed->original).filesystem));
    name_errors(json_object_get(json, "slowest"));
}

static void fit_incident(json_t *json, const struct run *run, const struct incident *incident,
                         bool detailed)
{
    AUTO_FREE char *brief = describe_incident_briefly(run, incident, NULL);
    json_object_update_new(json,
                           json_pack("{ss so}", "brief", brief, "manual",
                                     manual_json(json_string_value(json_object_get(json, "id")))));
    cut_list(json, "slowest", detailed ? SIZE_MAX : 0);
    name_errors(json_object_get(json, "slowest"));
}

static void add_hindsight(json_t *json, const struct run *run, bool detailed)
{
    AUTO_FREE char *gaps = describe_absent_hosts(run) ?: describe_gaps(run, false);
    json_object_update_new(json,
                           json_pack("{so sf so ss?}", "zones", zones_json(run), "started_fraction",
                                     (double)run->started_ns / SECOND, "end_seconds",
                                     seconds(run->profile.end), "gaps_text", gaps));
    json_t *list = json_object_get(json, "incidents");
    for (size_t i = 0; i < json_array_size(list); i++)
        fit_incident(json_array_get(list, i), run, &run->hindsight.incidents.items[i], detailed);
}

/* They are most of a page with many mounts, and the script works these keys out. */
static void slim_intervals(json_t *intervals)
{
    static const char *const keys[] = {"time", "mean_us", "split_us", "waited_seconds"};
    for (size_t i = 0; i < json_array_size(intervals); i++)
        for (size_t j = 0; j < LENGTH(keys); j++)
            json_object_del(json_array_get(intervals, i), keys[j]);
}

static void fit_run(json_t *json, const study *runs, const struct run *run)
{
    json_t *curves = json_object(), *quantities = json_object();
    bool detailed =
        (run->among_mounts ? (size_t)(run - runs->items) + 1 : runs->count) <= MOST_DETAILED_RUNS;
    for (enum op op = OP_NONE + 1; op < OP_COUNT && detailed; op++) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(run, op);
        if (total.latency.count)
            json_object_set_new(curves, op_name(op), curve_of(&total.latency));
    }
    FOR_EACH (setting, run->point)
        json_object_set_new(
            quantities, setting->name,
            json_real(MIN(axis_quantity(axis_named(setting->name), setting->value), 1e300)));
    json_object_update_new(json, json_pack("{so so}", "curves", curves, "quantities", quantities));
    add_words(json, runs, run);
    add_hindsight(json, run, detailed);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        cut_list(json, grouping_plural(by), is_bench(run) ? 0 : MOST_GROUPS);
    cut_list(json, "servers", MOST_SERVERS);
    cut_list(json, "intervals", detailed || run->among_mounts ? SIZE_MAX : 0);
    slim_intervals(json_object_get(json, "intervals"));
    cut_list(json, "slowest", detailed ? SIZE_MAX : 0);
}

/* With no "<" in it, no text can end the element that holds it. Ten digits give a time within
 * months of the start to the millisecond. */
static void write_data(FILE *out, const json_t *json)
{
    AUTO_FREE char *text =
        must(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10)));
    for (const char *at = text; *at; at++)
        if (*at == '<')
            fputs("\\u003c", out);
        else
            putc(*at, out);
}

static void write_markup(FILE *out, const char *raw)
{
    AUTO_FREE char *text = text_for_terminal(raw);
    for (const char *at = text; *at; at++)
        fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
}

/* It writes nothing if `text` is no string. */
static void write_paragraph(FILE *out, const char *start, const json_t *text)
{
    if (!json_string_length(text))
        return;
    fprintf(out, "<p>%s", start);
    write_markup(out, json_string_value(text));
    fputs("</p>\n", out);
}

static void write_each(FILE *out, const json_t *list, const char *key)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        write_paragraph(out, "", json_object_get(json_array_get(list, i), key));
}

/* For a viewer that runs no script, such as that of a mail program. */
static void write_noscript(FILE *out, const json_t *report)
{
    const json_t *runs = json_object_get(report, "runs"), *sweep = json_object_get(report, "sweep");
    fputs("<noscript>\n", out);
    write_paragraph(out, "", json_object_get(report, "title"));
    write_paragraph(out, "", json_object_get(json_object_get(sweep, "cheapest"), "summary"));
    write_each(out, json_object_get(sweep, "knees"), "summary");
    write_each(out, json_object_get(report, "comparisons"), "summary");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i), *words = json_object_get(run, "conclusion");
        write_paragraph(out, "", json_object_get(run, "name"));
        write_paragraph(out, "", json_object_get(words, "headline"));
        write_paragraph(out, "", json_object_get(words, "evidence"));
        write_paragraph(out, "Try: ", json_object_get(words, "advice"));
        write_paragraph(out, "", json_object_get(run, "gaps_text"));
        write_each(out, json_object_get(run, "incidents"), "brief");
    }
    fputs("<p>The rest of this page needs JavaScript.</p>\n</noscript>\n", out);
}

static void write_head(FILE *out, const study *runs, const char *title)
{
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n",
          out);
    fputs(title ? "<title>" : "<title>fsprism: ", out);
    write_markup(out, title ?: label_of(runs->items));
    fputs("</title>\n<style>\n:root {", out);
    for (enum part part = 0; part < PART_COUNT; part++)
        fprintf(out, " --%s: %s;", part_name(part), part_colours[part].css);
    fprintf(out, " }\n%s</style>\n", page_style);
}

void study_as_html(FILE *out, const study *runs, const struct report_options *options)
{
    json_auto_t *report = study_json(runs, options);
    FOR_EACH (run, *runs)
        fit_run(json_array_get(json_object_get(report, "runs"), (size_t)(run - runs->items)), runs,
                run);
    write_head(out, runs, options->title);
    fputs("<main>\n", out);
    write_noscript(out, report);
    fputs("</main>\n<script id=\"report\" type=\"application/json\">", out);
    write_data(out, report);
    fprintf(out, "</script>\n<script>%s</script>\n<script>\n%s%s%s%s%s%s%s%s%s</script>\n</html>\n",
            chart_library, page_parts, page_charts, page_clock, page_timeline, page_waterfall,
            page_incidents, page_front, page_several, page_script);
}
