/* The JSON report. Keys may be added, never renamed: man/fsprism-json.5.scd lists them. */
#include "output/json.h"
#include "model/workload_name.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/findings.h"
#include "analyze/replayed.h"
#include "analyze/samples.h"
#include "analyze/summary.h"
#include "analyze/verdict.h"
#include "base/clock.h"
#include "base/units.h"
#include "output/agents_json.h"
#include "output/explain.h"
#include "output/hindsight_json.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#define REPORT_VERSION 1
#define CALLS_OF_AN_INCIDENT 3

json_t *settings_json(const setting_list *settings)
{
    json_t *json = json_object();
    FOR_EACH (setting, *settings)
        json_object_set_new(json, setting->name, json_string(setting->value));
    return json;
}

static json_t *percentiles(const struct histogram *histogram)
{
    if (!histogram->count)
        return json_null();
    return json_pack("{so so so so so so}", "mean", microseconds(histogram_mean(histogram)), "p50",
                     microseconds((double)histogram_percentile(histogram, 50)), "p90",
                     microseconds((double)histogram_percentile(histogram, 90)), "p99",
                     microseconds((double)histogram_percentile(histogram, 99)), "p999",
                     microseconds((double)histogram_percentile(histogram, 99.9)), "max",
                     microseconds((double)histogram->max));
}

static json_t *parts(const struct run *run, const struct split *split, uint64_t count)
{
    json_t *json = json_object();
    for (enum part part = 0; part < PART_COUNT; part++)
        json_object_set_new(
            json, part_name(part),
            mean_if(run_measures(run, split, part), split_part(split, part), count));
    return json;
}

static json_t *causes(const struct run *run, const struct split *split, uint64_t count,
                      enum part part)
{
    if (!run_measures(run, split, part))
        return json_null();
    json_t *json = json_object();
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (part_of(cause) == part)
            json_object_set_new(json, cause_key(cause), mean_if(true, split->ns[cause], count));
    return json;
}

static json_t *by_type(const request_counts *counts, uint64_t per)
{
    json_t *json = json_object();
    FOR_EACH (count, *counts) {
        double sum = json_number_value(json_object_get(json, count->type)) +
                     ratio((double)count->count, (double)(per ?: 1));
        json_object_set_new(json, count->type,
                            per ? json_real(sum) : json_integer((json_int_t)MIN(sum, 1e18)));
    }
    return json;
}

/* An object that figures are being added to. */
struct figures_json {
    json_t *json;
    const struct run *run;
    uint64_t count;                    /* of the calls, or of the server's requests */
    const struct server_stats *server; /* or NULL */
    enum op op;
    uint64_t errors;
};

/* The end of a figure's row. */
struct shown {
    const char *recorded_key;
    enum figure_style style;
    const char *key;
};

static void show(struct figures_json *to, const char *key, json_t *value)
{
    json_object_set_new(to->json, key, value);
}

static void show_counter(struct figures_json *to, struct shown shown, const uint64_t *value)
{
    if (shown.style == AS_SHARE || shown.style == AS_PROBED_SHARE)
        show(to, shown.key,
             real_if(shown.style == AS_SHARE || sees_requests(to->run),
                     ratio((double)*value, (double)to->count)));
    else
        show(to, shown.key, shown.style == AS_SECONDS ? seconds(*value) : integer(*value));
}

static void show_role(struct figures_json *to, struct shown shown, const enum role *role)
{
    show(to, shown.key, json_string(role_name(*role)));
}

static void show_histogram(struct figures_json *to, struct shown shown,
                           const struct histogram *histogram)
{
    assert(shown.style == AS_LATENCIES || to->server);
    bool known = shown.style == AS_LATENCIES || known_service(to->server)->count;
    show(to, shown.key, known ? percentiles(histogram) : json_null());
}

static void show_sketch(struct figures_json *to, struct shown shown, const struct sketch *sketch)
{
    uint64_t p50 = sketch_percentile(sketch, 50);
    show(to, "p50_us", mean_if(p50, p50, 1));
    show(to, "p99_us", mean_if(p50, sketch_percentile(sketch, 99), 1));
}

static void show_split(struct figures_json *to, struct shown shown, const struct split *split)
{
    show(to, shown.key, parts(to->run, split, to->count));
    show(to, "client_us", causes(to->run, split, to->count, PART_CLIENT));
    show(to, "network_us", causes(to->run, split, to->count, PART_NETWORK));
    show(to, "metadata_us", causes(to->run, split, to->count, PART_METADATA));
    show(to, "data_us", causes(to->run, split, to->count, PART_DATA));
    show(to, "unknown_us", causes(to->run, split, to->count, PART_UNKNOWN));
}

static void show_tally(struct figures_json *to, struct shown shown, const struct tally *tally)
{
    show(to, "count", integer(tally->count));
    show(to, "mean_us", mean_if(true, split_total(&tally->split), tally->count));
    show(to, "split_us", parts(to->run, &tally->split, tally->count));
}

static json_t *by_role(const request_counts *counts, uint64_t per, bool known)
{
    return json_pack(
        "{so so}", role_name(ROLE_METADATA),
        real_if(known, ratio((double)requests_of_role(counts, ROLE_METADATA), (double)per)),
        role_name(ROLE_DATA),
        real_if(known, ratio((double)requests_of_role(counts, ROLE_DATA), (double)per)));
}

static void show_requests(struct figures_json *to, struct shown shown, const request_counts *counts)
{
    uint64_t per = shown.style == AS_PER_CALL ? to->count : 0;
    show(to, shown.key,
         per ? by_role(counts, per, knows_roles(to->run, counts))
             : integer(requests_total(counts)));
    show(to, "requests_by_type",
         !per || sees_requests(to->run) ? by_type(counts, per) : json_null());
}

static void show_errnos(struct figures_json *to, struct shown shown, const errno_counts *counts)
{
    json_t *json = json_object();
    uint64_t unknown = to->errors - MIN(errnos_total(counts), to->errors);
    FOR_EACH (each, *counts)
        json_object_set_new(json, show_errno(each->code).text, integer(each->count));
    if (unknown)
        json_object_set_new(json, "unknown", integer(unknown));
    show(to, shown.key, json);
    show(to, "unexpected_errors",
         unknown ? json_null() : integer(errnos_unexpected(counts, to->op)));
}

// clang-format off
#define SHOW_FIGURE(type, member, ...)                                                             \
    if ((struct shown){__VA_ARGS__}.style != AS_NOTHING)                                           \
        _Generic(owner->member,                                                                    \
            uint64_t: show_counter,                                                                \
            enum role: show_role,                                                                  \
            struct histogram: show_histogram,                                                      \
            struct sketch: show_sketch,                                                            \
            struct split: show_split,                                                              \
            struct tally: show_tally,                                                              \
            errno_counts: show_errnos,                                                             \
            request_counts: show_requests)(&to, (struct shown){__VA_ARGS__}, &owner->member);
// clang-format on

static json_t *op_json(const struct run *run, enum op op, const struct op_stats *owner)
{
    uint64_t count = owner->latency.count;
    struct figures_json to = {json_pack("{so}", "count", integer(count)), run, count, .op = op,
                              .errors = owner->errors};
    OP_FIGURES(SHOW_FIGURE)
    return to.json;
}

static json_t *server_json(const struct run *run, const struct server_stats *owner)
{
    struct figures_json to = {json_pack("{ss}", "address", owner->address), run,
                              requests_total(&owner->requests), owner};
    SERVER_FIGURES(SHOW_FIGURE)
    json_object_update_new(
        to.json, json_pack("{so so so}", "name", text_or_null(owner->name), "host",
                           text_or_null(owner->host), "joined_share",
                           real_if(run->agents.count && owner->joinable,
                                   ratio((double)owner->joined, (double)owner->joinable))));
    json_object_set_new(to.json, "service_share",
                        real_if(to.count, ratio((double)owner->service.count, (double)to.count)));
    return to.json;
}

static void add_workload_parts(json_t *json, const char *words)
{
    CLEANUP(workload_name_free) struct workload_name workload = workload_name_parse(words);
    for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++)
        json_object_set_new(json, workload_part_name(part), text_or_null(workload.parts[part]));
}

static json_t *group_json(const struct run *run, enum grouping by, const struct group *owner)
{
    struct figures_json to = {json_pack("{ss}", "name", owner->name), run, owner->tally.count};
    GROUP_FIGURES(SHOW_FIGURE)
    if (by == BY_WORKLOAD)
        add_workload_parts(to.json, owner->name);
    if (by == BY_CGROUP) {
        struct label container = container_of_cgroup(owner->name);
        json_object_set_new(to.json, "container",
                            container.text[0] ? json_string(container.text) : json_null());
    }
    return to.json;
}

static json_t *interval_json(const struct run *run, const struct interval *interval)
{
    struct figures_json to = {json_pack("{so}", "start_seconds", seconds(interval->start)), run};
    show_tally(&to, (struct shown){0}, &interval->tally);
    json_object_set_new(to.json, "seconds", seconds(run->profile.interval_length));
    json_object_set_new(to.json, "time", clock_json(run, interval->start));
    json_object_set_new(to.json, "waited_seconds", seconds(split_total(&interval->tally.split)));
    json_object_set_new(to.json, "waited_us", parts(run, &interval->tally.split, 1));
    return to.json;
}

static json_t *profile_json(const struct run *run, const struct profile *owner)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    struct figures_json to = {json_object(), run, total.latency.count};
    PROFILE_FIGURES(SHOW_FIGURE)
    return to.json;
}

static json_t *estimate_json(const struct phase *phase, enum measure measure, double unit)
{
    struct estimate estimate = estimate_of(phase, measure);
    return json_pack("{sf so}", "mean", estimate.mean / unit, "ci95",
                     real_if(estimate.margin >= 0, estimate.margin / unit));
}

static json_t *generator_json(const struct run *run, size_t phase)
{
    const struct phase *about = &run->phases.items[phase];
    struct sample total = samples_total(about);
    double cached = cached_share(run, phase);
    json_t *given = settings_json(&about->settings);
    return json_pack("{so so s{so sf sf} s{so so so so} so sf}", "threads",
                     integer(about->threads.count), "settings", given, "first_finisher", "seconds",
                     seconds(total.first.length), "iops", rate_of(about, total.first),
                     "mib_per_second", byte_rate_of(total.first) / MIB, "samples", "count",
                     integer(about->samples.count), "iops", estimate_json(about, MEASURE_RATE, 1),
                     "mib_per_second", estimate_json(about, MEASURE_BYTES, MIB), "latency_us",
                     estimate_json(about, MEASURE_LATENCY, MICROSECOND), "cached_share",
                     real_if(cached >= 0, cached), "generator_share",
                     ratio((double)total.own_time, (double)total.thread_time));
}

static json_t *phase_json(const struct run *run, size_t phase)
{
    const struct phase *about = &run->phases.items[phase];
    struct phase_rates rates = phase_rates(run, phase);
    json_t *ops = json_object();
    FOR_OPS (op, stats, &run->profile, phase)
        json_object_set_new(ops, op_name(op), op_json(run, op, stats));
    bool timed = rates.seconds > 0, counted = rates.has_files;
    json_t *json = json_pack("{ss so sf so so so so so}", "name", about->name, "start_seconds",
                             seconds(about->start), "seconds", rates.seconds, "files",
                             counted ? integer(about->files) : json_null(), "files_per_second",
                             real_if(counted, rates.files), "iops",
                             real_if(timed && rates.has_operations, rates.operations),
                             "mib_per_second", real_if(timed, rates.bytes / MIB), "ops", ops);
    if (about->samples.count)
        json_object_update_new(json, generator_json(run, phase));
    return json;
}

static json_t *phases_json(const struct run *run)
{
    return ARRAY_OF(phase, run->phases, phase_json(run, (size_t)(phase - run->phases.items)));
}

static json_t *step_json(const struct run *run, const struct step *step, bool ended)
{
    char id[24]; /* as text, since it may not fit a double */
    snprintf(id, sizeof(id), "%" PRIu64, step->id);
    return json_pack("{ss so ss ss ss so so so so}", "server", step->server, "name",
                     text_or_null(step->name), "role", role_name(step->role), "type", step->type,
                     "id", id, "start_us", microseconds((double)step->start), "duration_us",
                     microseconds((double)step->length), "split_us",
                     ended ? parts(run, &step->split, 1) : json_null(), "stages",
                     inner_stages_json(step));
}

static json_t *slow_call_json(const struct run *run, const struct slow_call *slow, bool ended)
{
    json_t *steps = ARRAY_OF(step, slow->steps, step_json(run, step, ended));
    const char *phase =
        ended && slow->phase < run->phases.count ? run->phases.items[slow->phase].name : NULL;
    return json_pack(
        "{ss ss? ss ss? so so ss? so so so so so so so so*}", "op", op_name(slow->op), "phase",
        phase, "process", slow->process, "workload", slow->workload, "pid", integer(slow->pid),
        "thread", integer(slow->thread), "path", slow->path, "start_seconds", seconds(slow->start),
        "time", clock_json(run, slow->start), "latency_us", microseconds((double)slow->length),
        "result", ended ? json_integer(slow->result) : json_null(), "split_us",
        ended ? parts(run, &slow->split, 1) : json_null(), "request_count", integer(slow->requests),
        "requests", steps, "stretches", slow->stretches.count ? stretches_json(run, slow) : NULL);
}

void slow_call_as_json(FILE *out, const struct run *run, const struct slow_call *slow)
{
    json_auto_t *json = slow_call_json(run, slow, true);
    AUTO_FREE char *line = must(json_dumps(json, JSON_REAL_PRECISION(12)));
    fprintf(out, "%s\n", line);
}

static json_t *probes_json(const struct run *run)
{
    json_t *attached = json_array(), *missing = json_array(), *problems = json_array();
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        const struct probe_status *status = &run->probes[probe];
        if (status->attached)
            json_array_append_new(attached, json_string(probe_name(probe)));
        if (!status->reason)
            continue;
        json_array_append_new(missing, json_string(probe_name(probe)));
        json_array_append_new(problems, json_pack("{ss ss ss}", "name", probe_name(probe), "reason",
                                                  status->reason, "cure", status->cure));
    }
    return json_pack("{so so so so}", "attached", attached, "missing", missing, "problems",
                     problems, "lost_events", integer(run->profile.lost_events));
}

static json_t *finding_json(const struct finding *finding)
{
    return json_pack("{ss ss ss ss ss? so ss? ss++}", "id", finding->id, "severity",
                     finding->warning ? "warning" : "note", "text", finding->text, "advice",
                     finding->advice, "culprit", finding->culprit, "share",
                     real_if(finding->specificity, finding->share), "explained_by",
                     finding->explained_by, "manual", CAUSES_PAGE, "#", finding->id);
}

static void add_findings(json_t *json, const study *runs, const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_among(runs, run);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
    json_object_set_new(json, "verdict", verdict.cause ? finding_json(verdict.cause) : json_null());
    json_object_set_new(json, "findings", ARRAY_OF(finding, list, finding_json(finding)));
}

static void add_lists(json_t *json, const study *runs, const struct run *run)
{
    const struct profile *profile = &run->profile;
    json_object_set_new(json, "phases", phases_json(run));
    add_findings(json, runs, run);
    json_object_set_new(json, "servers", ARRAY_OF(each, profile->servers, server_json(run, each)));
    json_object_set_new(json, "agents", agents_json(run));
    json_object_set_new(json, "stages", culprits_json(run));
    json_object_set_new(json, "slowest",
                        ARRAY_OF(each, profile->slowest, slow_call_json(run, each, true)));
    json_object_set_new(json, "waiting",
                        ARRAY_OF(each, profile->waiting, slow_call_json(run, each, false)));
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        json_t *groups = json_array();
        FOR_GROUPS (group, profile->groups[by])
            json_array_append_new(groups, group_json(run, by, group));
        json_object_set_new(json, grouping_plural(by), groups);
    }
    json_object_set_new(json, "intervals",
                        ARRAY_OF(each, profile->intervals, interval_json(run, each)));
}

static json_t *pace_json(const struct run *run)
{
    const struct replayed *replayed = run->replayed;
    struct pace_result pace = judge_pace(run);
    bool paced = replayed->pace > 0, kept = pace.outcome == PACE_KEPT,
         missed = pace.outcome == PACE_MISSED;
    return json_pack(
        "{so so so so so so s{so so}}", "kept_up",
        kept || missed ? json_boolean(kept) : json_null(), "seconds", json_real(pace.took / SECOND),
        "target_seconds", real_if(paced, pace.target / SECOND), "late_seconds",
        real_if(paced && !run->incomplete, MAX(pace.took - pace.target, 0) / SECOND), "lateness_us",
        replayed->lateness.count ? percentiles(&replayed->lateness) : json_null(), "achieved_pace",
        real_if(pace.achieved > 0, pace.achieved), "headroom", "at_least",
        real_if(kept, replayed->pace), "less_than", real_if(missed, replayed->pace));
}

static json_t *replay_json(const struct run *run)
{
    const struct replayed *replayed = run->replayed;
    const struct run *original = replayed->original;
    json_t *ops = json_object();
    FOR_OPS (op, stats, &original->profile, 0)
        json_object_set_new(ops, op_name(op),
                            json_pack("{so so so so so so}", "count", integer(stats->latency.count),
                                      "errors", integer(stats->errors), "bytes",
                                      integer(stats->bytes), "latency_us",
                                      percentiles(&stats->latency), "split_us",
                                      parts(original, &stats->split, stats->latency.count),
                                      "differed", integer(replayed->differed[op])));
    json_t *examples = ARRAY_OF(example, replayed->examples,
                                json_pack("{ss ss sI sI}", "op", op_name(example->op), "path",
                                          example->path, "recorded", (json_int_t)example->recorded,
                                          "replayed", (json_int_t)example->replayed));
    json_t *json = json_pack(
        "{so so so so so so so s{s{ss ss} so so so}}", "pace",
        real_if(replayed->pace > 0, replayed->pace), "copies", integer(replayed->copies), "threads",
        integer(replayed->threads), "outside", integer(replayed->outside), "unplayable",
        integer(replayed->unplayable), "differed", integer(count_differences(replayed)),
        "differences", examples, "recorded", "target", "path", original->path, "filesystem",
        original->filesystem, "seconds", seconds(original->profile.end), "lost_events",
        integer(original->profile.lost_events), "ops", ops);
    json_object_update_new(json, pace_json(run));
    return json;
}

static json_t *projection_json(const struct run *run, const struct what_if *what_if)
{
    CLEANUP(projection_free) struct projection projection = project(run, what_if);
    AUTO_FREE char *changes = what_if_text(what_if);
    json_t *phases =
        ARRAY_OF(phase, run->phases, json_pack("{ss s{}}", "name", phase->name, "ops"));
    FOR_EACH (row, projection.rows) {
        uint64_t count = row->recorded->latency.count;
        json_object_set_new(json_object_get(json_array_get(phases, row->phase), "ops"),
                            op_name(row->op),
                            json_pack("{so s{so} so}", "count", integer(count), "latency_us",
                                      "mean", mean_if(true, split_total(&row->split), count),
                                      "split_us", parts(run, &row->split, count)));
    }
    json_t *assumptions = ARRAY_OF(each, projection.assumptions, json_string(*each));
    return json_pack("{ss so so so so}", "what_if", changes, "assumptions", assumptions,
                     "recorded_wait_seconds", seconds(projection.before), "projected_wait_seconds",
                     seconds(projection.after), "phases", phases);
}

static json_t *best_change_json(const struct run *run)
{
    struct best_change best = best_change(run);
    AUTO_FREE char *change = what_if_text(&best.what_if);
    return best.text ? json_pack("{ss ss sf}", "text", best.text, "what_if", change, "saving",
                                 best.saving)
                     : json_null();
}

static json_t *client_json(const struct run *run, const struct run *client)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(client, OP_NONE);
    struct standing standing = standing_of(run, client);
    return json_pack(
        "{ss so so so so so so so}", "name", client->label ?: "", "ranks", integer(client->ranks),
        "seconds", seconds(standing.time), "last_in_phases", integer(standing.last_in), "count",
        integer(total.latency.count), "latency_us", percentiles(&total.latency), "split_us",
        parts(client, &total.split, total.latency.count), "phases", phases_json(client));
}

static json_t *target_json(const struct run *run)
{
    return json_pack("{ss ss ss? ss? ss? so}", "path", run->path, "filesystem", run->filesystem,
                     "client", run->client, "client_kind", run->client_kind, "client_version",
                     run->client_version, "options",
                     run->client_kind ? settings_json(&run->options) : json_null());
}

static json_t *incident_figures_json(const struct run *run)
{
    const slow_calls *slowest = &run->profile.slowest, *waiting = &run->profile.waiting;
    json_t *ops = json_object();
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(run, op);
        if (total.latency.count)
            json_object_set_new(ops, op_name(op), op_json(run, op, &total));
    }
    slow_calls first = {slowest->items, MIN(slowest->count, CALLS_OF_AN_INCIDENT)},
               stuck = {waiting->items, MIN(waiting->count, CALLS_OF_AN_INCIDENT)};
    return json_pack("{so so so}", "ops", ops, "slowest",
                     ARRAY_OF(call, first, slow_call_json(run, call, true)), "waiting",
                     ARRAY_OF(call, stuck, slow_call_json(run, call, false)));
}

static json_t *run_json(const study *runs, const struct run *run,
                        const struct report_options *options)
{
    AUTO_FREE char *summary = summarize_with_replay(run);
    json_t *layer = run->via_layer ? json_pack("{sb so}", "kernel_passthrough", run->passthrough,
                                               "cache_seconds", seconds(run->cache))
                                   : json_null();
    json_t *json = json_pack("{ss so ss so so sI so ss? ss? ss}", "command", run->command, "target",
                             target_json(run), "via", run->via_layer ? "layer" : "direct", "layer",
                             layer, "probes", probes_json(run), "started", (json_int_t)run->started,
                             "seconds", seconds(run_length(run)), "filter", run->filter,
                             "incomplete", run->incomplete, "summary", summary);
    json_object_update_new(
        json, json_pack("{so so so}", "best_change", best_change_json(run), "replay",
                        run->replayed ? replay_json(run) : json_null(), "projection",
                        what_if_is_set(&options->what_if) ? projection_json(run, &options->what_if)
                                                          : json_null()));
    add_lists(json, runs, run);
    json_object_update_new(
        json, json_pack("{ss? so so so}", "label", run->label, "point", settings_json(&run->point),
                        "setup", settings_json(&run->setup), "clients",
                        ARRAY_OF(client, run->clients, client_json(run, client))));
    json_object_update_new(json, profile_json(run, &run->profile));
    json_object_update_new(json, hindsight_json(run, incident_figures_json));
    json_object_set_new(json, "among_mounts", json_boolean(run->among_mounts));
    return json;
}

void write_json(FILE *out, const json_t *json)
{
    json_dumpf(json, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    fputc('\n', out);
}

static json_t *pair_json(const double pair[2], double unit)
{
    return pair[0] > 0 || pair[1] > 0 ? json_pack("[ff]", pair[0] / unit, pair[1] / unit)
                                      : json_null();
}

static json_t *contrast_json(const struct contrast *contrast)
{
    static const char *const bases[] = {
        [BASIS_NONE] = NULL, [BASIS_CALLS] = "calls", [BASIS_SAMPLES] = "samples"};
    return json_pack(
        "{ss* ss* so so ss? so ss? so ss? so so so so so sb}", "phase",
        contrast->phase ? contrast->phase->name : NULL, "op",
        contrast->op ? op_name(contrast->op) : NULL, "ratio",
        real_if(contrast->ratio > 0, contrast->ratio), "ci95",
        contrast->basis ? json_pack("[ff]", contrast->low, contrast->high) : json_null(), "basis",
        bases[contrast->basis], "within_noise",
        contrast->basis ? json_boolean(is_within_noise(contrast)) : json_null(), "gap_part",
        contrast->share > 0 ? part_name(contrast->part) : NULL, "gap_share",
        real_if(contrast->share > 0, contrast->share), "by",
        contrast->ratio > 0 ? criterion_name(contrast->criterion) : NULL, "elapsed_seconds",
        pair_json(contrast->elapsed, SECOND), "calls", pair_json(contrast->calls, 1), "iops",
        pair_json(contrast->rate, 1), "latency_us", pair_json(contrast->latency, MICROSECOND),
        "latency_ratio", real_if(contrast->latency_ratio > 0, contrast->latency_ratio),
        "different_work", contrast->other_work);
}

static json_t *comparisons_json(const study *runs)
{
    json_t *all = json_array();
    for (size_t i = 1; i < runs->count && !is_sweep(runs) && !runs->items->among_mounts; i++) {
        CLEANUP(comparison_free)
        struct comparison comparison = compare_runs(runs->items, &runs->items[i]);
        AUTO_FREE char *text = describe_comparison(runs->items, &runs->items[i], &comparison);
        json_t *json = contrast_json(&comparison.overall);
        json_t *rows = ARRAY_OF(row, comparison.rows, contrast_json(row));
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
    json_t *all =
        ARRAY_OF(knee, list,
                 json_pack("{ss ss sb ss? sI ss? ss}", "key", knee->axis, "phase",
                           knee->run->phases.items[knee->phase].name, "found", knee->found, "value",
                           settings_get(&knee->run->point, knee->axis), "run",
                           (json_int_t)(knee->run - runs->items), "part",
                           knee->found ? part_name(knee->part) : NULL, "summary", knee->text));
    return json_pack("{so so}", "knees", all, "cheapest", choice_json(runs, options));
}

json_t *study_json(const study *runs, const struct report_options *options)
{
    json_t *all = ARRAY_OF(run, *runs, run_json(runs, run, options));
    return json_pack("{ss si ss? so so so}", "format", "fsprism-report", "version", REPORT_VERSION,
                     "title", options->title, "runs", all, "comparisons", comparisons_json(runs),
                     "sweep", sweep_json(runs, options));
}

void study_as_json(FILE *out, const study *runs, const struct report_options *options)
{
    json_auto_t *report = study_json(runs, options);
    write_json(out, report);
}
