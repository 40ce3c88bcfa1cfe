#include "model/run.h"

#include "base/clock.h"

static const char *const probe_names[PROBE_COUNT] = {
    [PROBE_SYSCALLS] = "syscalls", [PROBE_SCHED] = "sched", [PROBE_FUSE] = "fuse",
    [PROBE_WIRE] = "wire",         [PROBE_BLOCK] = "block", [PROBE_ECHO] = "echo",
    [PROBE_LAYER] = "layer",       [PROBE_AIO] = "aio",     [PROBE_IO_URING] = "io_uring",
    [PROBE_FAULTS] = "faults",
};

const char *probe_name(enum probe probe)
{
    return probe_names[probe];
}

enum probe probe_named(const char *name)
{
    enum probe probe = 0;
    while (probe < PROBE_COUNT && !equal(probe_names[probe], name))
        probe++;
    return probe;
}

void run_probe_missing(struct run *run, enum probe probe, const char *reason, const char *cure)
{
    struct probe_status *status = &run->probes[probe];
    free(status->reason);
    free(status->cure);
    *status = (struct probe_status){.reason = COPY_TEXT(reason), .cure = COPY_TEXT(cure)};
}

bool run_measures(const struct run *run, const struct split *split, enum part part)
{
    if (part == PART_LAYER || part == PART_UNKNOWN || split_part(split, part))
        return true;
    if (!run->probes[PROBE_SCHED].attached)
        return false;
    if (part == PART_CLIENT)
        return true;
    if (part == PART_DISK)
        return !run->probes[PROBE_BLOCK].reason;
    return !run->remote || (run->probes[PROBE_WIRE].attached && !split->ns[CAUSE_UNDIVIDED]);
}

void amounts_add(struct amounts *sum, struct amounts more)
{
    *sum = (struct amounts){sum->length + more.length, sum->files + more.files,
                            sum->transfers + more.transfers, sum->bytes + more.bytes};
}

void sample_add(struct sample *sum, const struct sample *more)
{
    amounts_add(&sum->all, more->all);
    amounts_add(&sum->first, more->first);
    SAMPLE_FIGURES(MERGE_FIGURE)
}

uint64_t run_clock_time(const struct run *run, uint64_t since_start)
{
    return (uint64_t)run->started * SECOND + run->started_ns + since_start;
}

uint64_t run_length(const struct run *run)
{
    return run->hindsight.covered ?: elapsed(run->begin, run->profile.end);
}

uint64_t run_phase_length(const struct run *run, size_t phase)
{
    const struct phase *about = &run->phases.items[phase];
    return about->length ?: elapsed(elapsed(run->begin, about->start), run_length(run));
}

struct op_stats run_total(const struct run *run, enum op op)
{
    struct op_stats total = {0};
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        FOR_OPS (each, stats, &run->profile, phase)
            if (op == OP_NONE || op == each)
                op_stats_merge(&total, stats);
    return total;
}

void replayed_free(struct replayed *replayed)
{
    if (!replayed)
        return;
    run_free(replayed->original);
    free(replayed->original);
    FOR_EACH (example, replayed->examples)
        free(example->path);
    free(replayed->examples.items);
    histogram_free(&replayed->lateness);
    free(replayed);
}

void run_free(struct run *run)
{
    replayed_free(run->replayed);
    FOR_EACH (client, run->clients)
        run_free(client);
    free(run->clients.items);
    free(run->label);
    settings_free(&run->point);
    settings_free(&run->setup);
    free(run->root);
    free(run->alias);
    free(run->command);
    free(run->path);
    free(run->filesystem);
    free(run->client);
    free(run->client_kind);
    free(run->client_version);
    settings_free(&run->options);
    free(run->filter);
    free(run->incomplete);
    free(run->unseen_reason);
    free(run->unseen_cure);
    agent_statuses_free(&run->agents);
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        free(run->probes[probe].reason);
        free(run->probes[probe].cure);
    }
    FOR_EACH (phase, run->phases) {
        free(phase->name);
        settings_free(&phase->settings);
        free(phase->samples.items);
        free(phase->threads.items);
        job_stats_free(phase->stats);
    }
    settings_free(&run->job_globals);
    texts_free(&run->notes);
    free(run->phases.items);
    profile_free(&run->profile);
    hindsight_free(&run->hindsight);
    *run = (struct run){0};
}
