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
#include "model/axis.h"
#include "output/palette.h"

#include "page_paths.h"
#include "page_stamp.h"

#include <math.h>
#include <time.h>

#define MOST_GROUPS 15
#define MOST_SERVERS 200
#define MOST_DETAILED_RUNS 16 /* beyond that, they have no intervals and no slowest operations */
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
    bool known = run->started > 0 && localtime_r(&(time_t){run->started}, &local) &&
                 strftime(text, sizeof(text), "%F %T %Z (UTC%z)", &local);
    if (known && !local.tm_gmtoff)
        strftime(text, sizeof(text), "%F %T UTC", &local);
    return known ? json_string(text) : json_null();
}

static json_t *conclusion_json(const study *runs, const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_among(runs, run);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
    AUTO_FREE char *replay = run->replayed ? summarize_replay(run) : NULL;
    return json_pack("{ss ss? ss? ss?}", "headline", verdict.headline, "evidence", verdict.evidence,
                     "advice", verdict.advice, "replay", replay);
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
    FOR_EACH (call, run->profile.slowest)
        if (call->result < 0 && call->result > -MOST_ERRNO)
            json_object_set_new(json_array_get(json_object_get(json, "slowest"),
                                               (size_t)(call - run->profile.slowest.items)),
                                "error", json_string(strerror((int)-call->result)));
}

static void fit_run(json_t *json, const study *runs, const struct run *run)
{
    json_t *curves = json_object(), *quantities = json_object();
    bool detailed = runs->count <= MOST_DETAILED_RUNS;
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
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        cut_list(json, grouping_plural(by), is_bench(run) ? 0 : MOST_GROUPS);
    cut_list(json, "servers", MOST_SERVERS);
    cut_list(json, "intervals", detailed ? SIZE_MAX : 0);
    cut_list(json, "slowest", detailed ? SIZE_MAX : 0);
}

/* With no "<" in it, no text can end the element that holds it. */
static void write_data(FILE *out, const json_t *json)
{
    AUTO_FREE char *text =
        must(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6)));
    for (const char *at = text; *at; at++)
        fprintf(out, *at == '<' ? "\\u003c" : "%c", *at);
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

static void write_summaries(FILE *out, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        write_paragraph(out, "", json_object_get(json_array_get(list, i), "summary"));
}

/* For a viewer that runs no script, such as that of a mail program. */
static void write_noscript(FILE *out, const json_t *report)
{
    const json_t *runs = json_object_get(report, "runs"), *sweep = json_object_get(report, "sweep");
    fputs("<noscript>\n", out);
    write_paragraph(out, "", json_object_get(report, "title"));
    write_paragraph(out, "", json_object_get(json_object_get(sweep, "cheapest"), "summary"));
    write_summaries(out, json_object_get(sweep, "knees"));
    write_summaries(out, json_object_get(report, "comparisons"));
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i), *words = json_object_get(run, "conclusion");
        write_paragraph(out, "", json_object_get(run, "name"));
        write_paragraph(out, "", json_object_get(words, "headline"));
        write_paragraph(out, "", json_object_get(words, "evidence"));
        write_paragraph(out, "Try: ", json_object_get(words, "advice"));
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
    fprintf(out, "</script>\n<script>%s</script>\n<script>\n%s%s%s%s%s</script>\n</html>\n",
            chart_library, page_parts, page_charts, page_waterfall, page_front, page_script);
}
