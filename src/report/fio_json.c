/* The keys of fio's json+ that scripts read. Each phase is a job, or part of its group's. */
#include "report/json.h"

#include "base/clock.h"
#include "report/samples.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

static json_t *integer(double value)
{
    return json_integer((json_int_t)MIN(value, 0x1p62));
}

static json_t *latency_json(const struct histogram *histogram, bool with_percentiles)
{
    static const double percents[] = {1,  5,  10, 20, 30,   40,   50,    60,   70,
                                      80, 90, 95, 99, 99.5, 99.9, 99.95, 99.99};
    double mean = histogram_mean(histogram), squares = 0;
    json_t *bins = json_object(), *percentiles = json_object();
    char key[32];
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t count = histogram_bucket_count(histogram, bucket),
                 middle = histogram_bucket_middle(bucket);
        snprintf(key, sizeof(key), "%" PRIu64, middle);
        squares += (double)count * pow((double)middle - mean, 2);
        if (count)
            json_object_set_new(bins, key, integer((double)count));
    }
    for (size_t i = 0; i < LENGTH(percents); i++) {
        snprintf(key, sizeof(key), "%f", percents[i]);
        json_object_set_new(percentiles, key,
                            integer((double)histogram_percentile(histogram, percents[i])));
    }
    json_t *json = json_pack(
        "{so so sf sf so}", "min", integer((double)histogram_percentile(histogram, 0)), "max",
        integer((double)histogram->max), "mean", mean, "stddev",
        sqrt(ratio(squares, (double)histogram->count - 1)), "N", integer((double)histogram->count));
    json_auto_t *detail = json_pack("{so so}", "percentile", percentiles, "bins", bins);
    if (with_percentiles && histogram->count)
        json_object_update(json, detail);
    return json;
}

/* A call is timed whole, so all of its latency is "completion". */
static json_t *direction_json(const struct op_stats *stats, uint64_t length)
{
    double count = (double)stats->latency.count, bytes = (double)stats->bytes,
           seconds = (double)length / SECOND;
    return json_pack(
        "{so so so so sf so so si si so so so}", "io_bytes", integer(bytes), "io_kbytes",
        integer(bytes / 1024), "bw_bytes", integer(ratio(bytes, seconds)), "bw",
        integer(ratio(bytes, seconds) / 1024), "iops", ratio(count, seconds), "runtime",
        integer(count > 0 ? ceil(seconds * 1000) : 0), "total_ios", integer(count), "short_ios", 0,
        "drop_ios", 0, "slat_ns", latency_json(&(struct histogram){0}, false), "clat_ns",
        latency_json(&stats->latency, true), "lat_ns", latency_json(&stats->latency, true));
}

enum direction { READS, WRITES, SYNCS, TRIMS, DIRECTIONS, NEITHER };

/* fio counts what its engines for whole files do as reads, and an allocation as a write. */
static enum direction direction_of(const struct phase *phase, enum op op)
{
    const char *engine = settings_get(&phase->settings, "ioengine") ?: "";
    if (strncasecmp(engine, "file", 4) == 0)
        return op == OP_CLOSE ? NEITHER : READS;
    if (op == OP_READ || op == OP_FSYNC)
        return op == OP_READ ? READS : SYNCS;
    return op == OP_WRITE || op == OP_FALLOCATE ? WRITES : NEITHER;
}

static json_t *job_json(const struct run *run, size_t first, size_t end, size_t group)
{
    const struct phase *phases = run->phases.items;
    struct op_stats totals[DIRECTIONS] = {0};
    uint64_t length = 0, thread_time = 0;
    for (size_t phase = first; phase < end; phase++) {
        length = MAX(length, run_phase_length(run, phase));
        thread_time += run_phase_length(run, phase) * MAX(phases[phase].threads.count, 1);
        for (enum op op = 0; op < OP_COUNT; op++) {
            const struct op_stats *stats = profile_find_op(&run->profile, phase, op);
            if (stats && direction_of(&phases[phase], op) != NEITHER)
                op_stats_merge(&totals[direction_of(&phases[phase], op)], stats);
        }
    }
    json_t *options = json_object();
    FOR_EACH (setting, phases[first].settings)
        json_object_set_new(options, setting->name, json_string(setting->value));
    json_t *json = json_pack(
        "{ss so si so so so so so s{so so} so}", "jobname", phases[first].name, "groupid",
        integer((double)group), "error", run->incomplete && end == run->phases.count ? EIO : 0,
        "elapsed", integer(ceil((double)length / SECOND)), "job options", options, "read",
        direction_json(&totals[READS], length), "write", direction_json(&totals[WRITES], length),
        "trim", direction_json(&totals[TRIMS], length), "sync", "total_ios",
        integer((double)totals[SYNCS].latency.count), "lat_ns",
        latency_json(&totals[SYNCS].latency, true), "job_runtime",
        integer((double)thread_time / MILLISECOND));
    for (size_t i = 0; i < DIRECTIONS; i++)
        op_stats_free(&totals[i]);
    return json;
}

void report_fio_json(FILE *out, const struct run *run, const struct report_options *options)
{
    const struct phase *phases = run->phases.items;
    json_t *jobs = json_array();
    for (size_t first = 0, end, group = 0; first < run->phases.count; first = end) {
        for (end = first + 1; end < run->phases.count && phases[first].group &&
                              phases[end].group == phases[first].group;)
            end++;
        group +=
            first && (!phases[first].joins_stage || phases[first].group != phases[first - 1].group);
        json_array_append_new(jobs, job_json(run, first, end, group));
    }
    char when[64] = "";
    struct tm local;
    if (localtime_r(&(time_t){run->started}, &local))
        strftime(when, sizeof(when), "%a %b %e %T %Y", &local);
    json_auto_t *report = json_pack(
        "{ss so so ss s{} so}", "fio version", "fsprism-" FSPRISM_VERSION, "timestamp",
        integer((double)run->started), "timestamp_ms", integer((double)run->started * 1000), "time",
        when, "global options", "jobs", jobs);
    write_json(out, report);
}
