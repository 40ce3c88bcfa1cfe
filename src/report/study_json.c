/* The top of the JSON report: its runs, and what they show together. */
#include "report/json.h"

#include "report/comparison.h"

#include <math.h>

#define REPORT_VERSION 1

static json_t *contrast_json(const struct contrast *contrast)
{
    static const char *const bases[] = {NULL, "calls", "samples"};
    return json_pack(
        "{ss* ss* so so ss? so ss? so}", "phase", contrast->phase ? contrast->phase->name : NULL,
        "op", contrast->op ? op_name(contrast->op) : NULL, "ratio",
        real_if(contrast->ratio > 0, contrast->ratio), "ci95",
        contrast->basis ? json_pack("[ff]", contrast->low, contrast->high) : json_null(), "basis",
        bases[contrast->basis], "within_noise",
        contrast->basis ? json_boolean(is_within_noise(contrast)) : json_null(), "gap_part",
        contrast->share > 0 ? part_name(contrast->part) : NULL, "gap_share",
        real_if(contrast->share > 0, contrast->share));
}

static json_t *comparisons_json(const study *runs)
{
    json_t *all = json_array();
    for (size_t i = 1; i < runs->count && !is_sweep(runs); i++) {
        CLEANUP(comparison_free)
        struct comparison comparison = compare_runs(runs->items, &runs->items[i]);
        AUTO_FREE char *text =
            describe_comparison(runs->items, &runs->items[i], &comparison.overall);
        json_t *json = contrast_json(&comparison.overall), *rows = json_array();
        FOR_EACH (row, comparison.rows)
            json_array_append_new(rows, contrast_json(row));
        json_object_update_new(
            json, json_pack("{sI ss so}", "run", (json_int_t)i, "summary", text, "rows", rows));
        json_array_append_new(all, json);
    }
    return all;
}

static json_t *choice_json(const study *runs, const struct report_options *options)
{
    if (!options->needs.count)
        return json_null();
    struct choice choice = cheapest_of(runs, &options->needs, &options->prices);
    AUTO_FREE char *text = choice.text;
    return json_pack(
        "{so so so ss}", "run", choice.run ? json_integer(choice.run - runs->items) : json_null(),
        "point", choice.run ? settings_json(&choice.run->point) : json_null(), "cost",
        real_if(choice.run && options->prices.count && isfinite(choice.cost), choice.cost),
        "summary", text);
}

static json_t *sweep_json(const study *runs, const struct report_options *options)
{
    if (!is_sweep(runs))
        return json_null();
    CLEANUP(knees_free) knees list = knees_of(runs);
    json_t *all = json_array();
    FOR_EACH (knee, list)
        json_array_append_new(
            all, json_pack("{ss ss sb ss? sI ss? ss}", "key", knee->axis, "phase",
                           knee->run->phases.items[knee->phase].name, "found", knee->found, "value",
                           settings_get(&knee->run->point, knee->axis), "run",
                           (json_int_t)(knee->run - runs->items), "part",
                           knee->found ? part_name(knee->part) : NULL, "summary", knee->text));
    return json_pack("{so so}", "knees", all, "cheapest", choice_json(runs, options));
}

json_t *study_json(const study *runs, const struct report_options *options)
{
    json_t *all = json_array();
    FOR_EACH (run, *runs)
        json_array_append_new(all, run_json(run, options));
    return json_pack("{ss si so so so}", "format", "fsprism-report", "version", REPORT_VERSION,
                     "runs", all, "comparisons", comparisons_json(runs), "sweep",
                     sweep_json(runs, options));
}

void study_as_json(FILE *out, const study *runs, const struct report_options *options)
{
    json_auto_t *report = study_json(runs, options);
    write_json(out, report);
}
