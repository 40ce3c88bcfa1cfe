#include "split/aggregates.h"

void samples_add(struct samples *samples, const struct call *call, const struct split *split,
                 bool local)
{
    if (!samples->latest)
        samples->latest = must(calloc(OP_COUNT, sizeof(struct sample)));
    struct sample *sample = &samples->latest[call->op];
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        sample->tally.split.ns[cause] += split->ns[cause] * call->stands_for;
    sample->tally.count += call->stands_for;
    sample->local += local ? call->stands_for : 0;
}

void samples_age(struct samples *samples)
{
    free(samples->earlier);
    *samples = (struct samples){.earlier = samples->latest};
}

void samples_free(struct samples *samples)
{
    free(samples->latest);
    free(samples->earlier);
}

static struct sample sample_of(const struct samples *samples, enum op op)
{
    struct sample sum = samples->latest ? samples->latest[op] : (struct sample){0};
    if (samples->earlier) {
        tally_merge(&sum.tally, &samples->earlier[op].tally);
        sum.local += samples->earlier[op].local;
    }
    return sum;
}

static struct sample like_sample(const struct sample *sample, uint64_t count, uint64_t ns)
{
    if (!split_total(&sample->tally.split))
        return (struct sample){{count, {.ns[CAUSE_UNEXPLAINED] = ns}}};
    double local = ratio((double)sample->local, (double)sample->tally.count);
    return (struct sample){{count, split_scaled(&sample->tally.split, ns)},
                           (uint64_t)(local * (double)count)};
}

struct sample divide_aggregates(const struct samples *samples, const struct aggregated_calls *calls)
{
    uint64_t count = 0;
    for (size_t i = 0; i < AGGREGATE_SKETCH_BUCKETS; i++)
        count += calls->sketch[i];
    if (calls->kind == AGGREGATE_LEFT_OUT) {
        struct sample sample = sample_of(samples, calls->call.op);
        return like_sample(&sample, count, calls->ns);
    }
    uint64_t disk = MIN(calls->disk_ns, calls->ns),
             runnable = MIN(calls->runnable_ns, calls->ns - disk);
    struct split split = {.ns = {[CAUSE_KERNEL] = calls->ns - disk - runnable,
                                 [CAUSE_RUN_QUEUE] = runnable,
                                 [CAUSE_DISK] = disk}};
    return (struct sample){{count, split}, calls->kind == AGGREGATE_DISK ? 0 : count};
}
