/* A run's circumstances in a recording. */
#include "record/codec.h"

#include "record/coder.h"

#define MAX_CLIENTS 4096
#define MOST_DISKS 256
#define MOST_DAEMONS 256 /* of one agent */

static void code_amounts(struct coder coder, const char *key, struct amounts *amounts)
{
    uint64_t values[] = {amounts->length, amounts->files, amounts->transfers, amounts->bytes};
    code_integers(coder, key, values, LENGTH(values));
    if (coder.reading)
        *amounts = (struct amounts){values[0], values[1], values[2], values[3]};
}

static void code_sample(struct coder coder, const char *key, struct sample *sample)
{
    coder = code_object(coder, key);
    code_amounts(coder, "all", &sample->all);
    code_amounts(coder, "first", &sample->first);
#define CODE_COUNTER(type, member, key) code_counter(coder, key, &sample->member);
    SAMPLE_FIGURES(CODE_COUNTER)
}

static void code_timings(struct coder coder, const char *key, struct timings *timings)
{
    if (!coder_has(coder, key, timings->histogram.count))
        return;
    coder = code_object(coder, key);
    code_histogram(coder, "histogram", &timings->histogram);
    code_integer(coder, "min", &timings->min);
    code_real(coder, "squares", &timings->squares);
    coder_charge(coder, histogram_memory(&timings->histogram), 0);
}

static void code_rates(struct coder coder, const char *key, struct rate_samples *rates)
{
    if (!coder_has(coder, key, rates->count))
        return;
    coder = code_object(coder, key);
    code_integer(coder, "count", &rates->count);
    code_real(coder, "min", &rates->min);
    code_real(coder, "max", &rates->max);
    code_real(coder, "mean", &rates->mean);
    code_real(coder, "deviations", &rates->deviations);
}

static void code_direction(struct coder coder, const char *key, struct direction_stats *stats)
{
    if (!coder_has(coder, key, stats->completion.histogram.count))
        return;
    coder = code_object(coder, key);
    code_integer(coder, "bytes", &stats->bytes);
    code_integer(coder, "short", &stats->short_transfers);
    code_integer(coder, "runtime", &stats->runtime);
    code_timings(coder, "submission", &stats->submission);
    code_timings(coder, "completion", &stats->completion);
    /* Where the total is the completion, as it mostly is, that is written once. */
    if (coder_has(coder, "total", stats->total.histogram.sum != stats->completion.histogram.sum))
        code_timings(coder, "total", &stats->total);
    else if (coder.reading)
        code_timings(coder, "completion", &stats->total);
    code_rates(coder, "kib_per_second", &stats->kib_per_second);
    code_rates(coder, "iops", &stats->iops);
}

static void code_disk(struct coder coder, const char *key, struct disk_usage *disk)
{
    coder = code_object(coder, key);
    CODE_CHARS(coder, "name", disk->name);
    code_integer(coder, "length", &disk->length);
    code_integers(coder, "counters", disk->counters, DISK_COUNTERS);
}

static void code_job_stats(struct coder coder, struct job_stats *stats)
{
    code_timings(coder, "syncs", &stats->syncs);
    code_integers(coder, "threads", stats->threads, THREAD_COUNTERS);
    code_integers(coder, "depths", stats->depths, DEPTH_CLASSES);
    code_integers(coder, "submitted", stats->submitted, DEPTH_CLASSES);
    code_integers(coder, "reaped", stats->reaped, DEPTH_CLASSES);
    code_integer(coder, "queue_depth", &stats->queue_depth);
    code_integer(coder, "error", &stats->error);
    CODE_LIST(coder, "disks", stats->disks, MOST_DISKS, code_disk);
    code_direction(coder, "read", &stats->directions[READING]);
    code_direction(coder, "write", &stats->directions[WRITING]);
    coder_charge(coder, sizeof(*stats) + stats->disks.count * REPORTED_ROW, 0);
}

static void code_phase(struct coder coder, const char *key, struct phase *phase)
{
    coder = code_object(coder, key);
    code_text(coder, "name", &phase->name);
    code_flag(coder, "counts_files", &phase->counts_files);
    code_flag(coder, "joins_stage", &phase->joins_stage);
    code_settings(coder, "settings", &phase->settings);
    CODE_LIST(coder, "samples", phase->samples, SIZE_MAX, code_sample);
    CODE_LIST(coder, "threads", phase->threads, SIZE_MAX, code_amounts);
    code_counter(coder, "start", &phase->start);
    code_counter(coder, "length", &phase->length);
    code_counter(coder, "files", &phase->files);
    CODE_AS(code_counter, coder, "group", phase->group);
    if (coder_has(coder, "stats", phase->stats))
        code_job_stats(code_object(coder, "stats"),
                       phase->stats ?: (phase->stats = NEW(struct job_stats)));
}

static void code_probes(struct coder coder, struct run *run)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        struct coder status = code_object(coder, probe_name(probe));
        if (!coder.reading || !coder_text(status, "reason")[0])
            code_flag(status, "attached", &run->probes[probe].attached);
        if (coder.reading ? coder_text(status, "reason")[0] : run->probes[probe].reason != NULL) {
            code_text(status, "reason", &run->probes[probe].reason);
            code_text(status, "cure", &run->probes[probe].cure);
        }
    }
    if (coder_has(coder, "unseen", run->unseen_reason)) {
        struct coder unseen = code_object(coder, "unseen");
        code_text(unseen, "reason", &run->unseen_reason);
        code_text(unseen, "cure", &run->unseen_cure);
    }
}

static void code_gap(struct coder coder, const char *key, struct agent_gap *gap)
{
    coder = code_object(coder, key);
    code_text(coder, "reason", &gap->reason);
    code_text(coder, "cure", &gap->cure);
    coder_charge(coder, REPORTED_ROW, 0);
}

static void code_agent(struct coder coder, const char *key, struct agent_status *agent)
{
    coder = code_object(coder, key);
    code_text(coder, "command", &agent->command);
    code_text_or_null(coder, "host", &agent->facts.host);
    CODE_LIST(coder, "daemons", agent->facts.daemons, MOST_DAEMONS, code_text);
    CODE_LIST(coder, "gaps", agent->facts.gaps, MOST_DAEMONS, code_gap);
    if (coder_has(coder, "reason", agent->reason)) {
        code_text(coder, "reason", &agent->reason);
        code_text(coder, "cure", &agent->cure);
    }
    coder_charge(coder, REPORTED_ROW, 0);
}

/* A run within another has none within itself, which bounds the recursion. */
static void code_inner_run(struct coder coder, struct run *run)
{
    if (!coder.reading) {
        json_object_update_new(coder.json, encode_whole(run));
        return;
    }
    json_t *inner = coder_get(coder, "run");
    coder_require(coder, !json_object_get(inner, "replayed") &&
                             !json_array_size(json_object_get(inner, "clients")) &&
                             decode_whole(coder.json, run, coder.reading->allowance));
}

static void code_client(struct coder coder, const char *key, struct run *client)
{
    coder_require(coder, coder.index < MAX_CLIENTS);
    code_inner_run(code_object(coder, key), client);
}

static void code_difference(struct coder coder, const char *key, struct difference *difference)
{
    coder = code_object(coder, key);
    code_op(coder, "op", &difference->op);
    code_text(coder, "path", &difference->path);
    CODE_AS(code_integer, coder, "recorded", difference->recorded);
    CODE_AS(code_integer, coder, "replayed", difference->replayed);
}

static void code_replayed(struct coder coder, struct replayed *replayed)
{
    code_inner_run(coder, replayed->original ?: (replayed->original = NEW(struct run)));
    code_real(coder, "pace", &replayed->pace);
    struct coder differed = code_object(coder, "differed");
    for (enum op op = 0; op < OP_COUNT; op++)
        code_counter(differed, op_name(op), &replayed->differed[op]);
    CODE_LIST(coder, "examples", replayed->examples, REPLAY_MAX_EXAMPLES, code_difference);
    if (coder_has(coder, "lateness", replayed->lateness.count))
        code_histogram(coder, "lateness", &replayed->lateness);
    code_counter(coder, "copies", &replayed->copies);
    code_counter(coder, "threads", &replayed->threads);
    code_counter(coder, "outside", &replayed->outside);
    code_counter(coder, "unplayable", &replayed->unplayable);
}

static void code_run(struct coder coder, struct run *run, bool *finished)
{
    code_text(coder, "command", &run->command);
    code_text(coder, "path", &run->path);
    code_text(coder, "filesystem", &run->filesystem);
    code_text_or_null(coder, "client", &run->client);
    if (coder_has(coder, "client_kind", run->client_kind)) {
        code_text(coder, "client_kind", &run->client_kind);
        code_text_or_null(coder, "client_version", &run->client_version);
        code_settings(coder, "options", &run->options);
    }
    code_text_or_null(coder, "incomplete", &run->incomplete);
    code_flag(coder, "remote", &run->remote);
    code_flag(coder, "via_layer", &run->via_layer);
    code_flag(coder, "passthrough", &run->passthrough);
    code_flag(coder, "finished", finished);
    code_probes(code_object(coder, "probes"), run);
    CODE_LIST(coder, "phases", run->phases, SIZE_MAX, code_phase);
    CODE_LIST(coder, "notes", run->notes, SIZE_MAX, code_text);
    code_text_or_null(coder, "filter", &run->filter);
    code_text_or_null(coder, "root", &run->root);
    code_text_or_null(coder, "alias", &run->alias);
    if (coder_has(coder, "replayed", run->replayed))
        code_replayed(code_object(coder, "replayed"),
                      run->replayed ?: (run->replayed = NEW(struct replayed)));
    code_text_or_null(coder, "label", &run->label);
    code_settings(coder, "point", &run->point);
    code_settings(coder, "setup", &run->setup);
    CODE_LIST(coder, "clients", run->clients, SIZE_MAX, code_client);
    if (coder_has(coder, "job_globals", run->job_globals.count))
        code_settings(coder, "job_globals", &run->job_globals);
    if (coder_has(coder, "agents", run->agents.count))
        CODE_LIST(coder, "agents", run->agents, MOST_AGENTS, code_agent);
    CODE_AS(code_counter, coder, "client_pid", run->client_pid);
    code_counter(coder, "ranks", &run->ranks);
    CODE_AS(code_counter, coder, "events", run->events);
    CODE_AS(code_counter, coder, "captured", run->captured);
    CODE_AS(code_counter, coder, "anonymized", run->anonymized);
    CODE_AS(code_counter, coder, "disks_unseen", run->disks_unseen);
    code_counter(coder, "cache", &run->cache);
    CODE_AS(code_counter, coder, "started", run->started);
    code_counter(coder, "started_ns", &run->started_ns);
    bool examined = !run->unexamined;
    code_flag(coder, "examined", &examined);
    if (coder.reading)
        run->unexamined = !examined;
    code_counter(coder, "begin", &run->begin);
    CODE_AS(code_counter, coder, "segment", run->segment);
    CODE_AS(code_counter, coder, "continues", run->continues);
}

json_t *encode_run(const struct run *run, bool finished)
{
    struct coder coder = {json_object()};
    code_run(coder, (struct run *)run, &finished);
    return coder.json;
}

bool decode_run(json_t *json, struct run *run, bool *finished, struct allowance *allowance)
{
    size_t phases = json_array_size(json_object_get(json, "phases"));
    uint64_t memory = sizeof(*run) + phases * REPORTED_ROW;
    if (phases > PROFILE_MAX_PHASES || !allow(allowance, memory, memory))
        return false;
    struct profile profile = run->profile;
    run->profile = (struct profile){0};
    run_free(run);
    run->profile = profile;
    struct decoding reading = {allowance};
    code_run((struct coder){json, .reading = &reading}, run, finished);
    if (!reading.unsound)
        return true;
    /* A damaged run is still reported, and an inner one may lack even its path. */
    replayed_free(run->replayed);
    run->replayed = NULL;
    if (run->clients.count)
        run_free(&run->clients.items[--run->clients.count]);
    return false;
}

json_t *encode_whole(const struct run *run)
{
    return json_pack("{so so}", "run", encode_run(run, true), "profile",
                     encode_profile(&run->profile));
}

bool decode_whole(json_t *json, struct run *run, struct allowance *allowance)
{
    return decode_run(json_object_get(json, "run"), run, &(bool){0}, allowance) &&
           decode_profile(json_object_get(json, "profile"), &run->profile, allowance);
}
