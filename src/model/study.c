#include "model/study.h"

#include "base/clock.h"

#include <assert.h>

void study_free(study *runs)
{
    FOR_EACH (run, *runs)
        run_free(run);
    free(runs->items);
    *runs = (study){0};
}

static struct phase *phase_like(struct run *sum, const struct run *other, const struct phase *phase)
{
    size_t index = (size_t)(phase - other->phases.items);
    assert(index <= sum->phases.count);
    if (index == sum->phases.count)
        *PUSH(sum->phases) = (struct phase){COPY_TEXT(phase->name),
                                            phase->start,
                                            .counts_files = phase->counts_files,
                                            .joins_stage = phase->joins_stage,
                                            .group = phase->group,
                                            .settings = settings_copy(&phase->settings)};
    return &sum->phases.items[index];
}

static void merge_rest(struct run *sum, const struct run *other)
{
    profile_merge(&sum->profile, &other->profile);
    agent_statuses_merge(&sum->agents, &other->agents);
    if (other->incomplete && !sum->incomplete)
        sum->incomplete = COPY_TEXT(other->incomplete);
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        if (other->probes[probe].reason)
            run_probe_missing(sum, probe, other->probes[probe].reason, other->probes[probe].cure);
}

void run_append(struct run *sum, struct run *later)
{
    uint64_t shift = roundup(sum->profile.end, SECOND);
    FOR_EACH (phase, later->phases) {
        struct phase *total = phase_like(sum, later, phase);
        total->length += phase->length;
        total->files += phase->files;
        job_stats_merge(&total->stats, phase->stats, ONE_AFTER_ANOTHER);
        FOR_EACH (sample, phase->samples)
            *PUSH(total->samples) = *sample;
    }
    profile_shift(&later->profile, (int64_t)shift);
    merge_rest(sum, later);
    for (size_t i = 0; i < MIN(sum->clients.count, later->clients.count); i++)
        run_append(&sum->clients.items[i], &later->clients.items[i]);
}

void sample_join(struct sample *sum, const struct sample *other)
{
    uint64_t last = MAX(sum->all.length, other->all.length),
             first = MAX(sum->first.length, other->first.length);
    sample_add(sum, other);
    sum->all.length = last;
    sum->first.length = first;
}

void run_join(struct run *sum, const struct run *other)
{
    FOR_EACH (phase, other->phases) {
        struct phase *total = phase_like(sum, other, phase);
        for (size_t i = 0; i < phase->samples.count; i++)
            sample_join(i < total->samples.count ? &total->samples.items[i] : PUSH(total->samples),
                        &phase->samples.items[i]);
        FOR_EACH (thread, phase->threads)
            *PUSH(total->threads) = *thread;
        total->files += phase->files;
        job_stats_merge(&total->stats, phase->stats, SIDE_BY_SIDE);
        total->length = 0;
        FOR_EACH (sample, total->samples)
            total->length += sample->all.length;
    }
    sum->ranks += other->ranks;
    merge_rest(sum, other);
}
