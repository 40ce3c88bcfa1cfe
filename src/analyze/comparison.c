#include "analyze/comparison.h"

#include "analyze/figures.h"
#include "analyze/samples.h"
#include "base/error.h"

#include <math.h>

const char *label_of(const struct run *run)
{
    return run->label ?: run->path;
}

const char *criterion_name(enum criterion criterion)
{
    static const char *const names[] = {
        [BY_LATENCY] = "latency", [BY_RATE] = "rate", [BY_ELAPSED] = "elapsed"};
    return names[criterion];
}

size_t matching_phase(const struct run *run, const struct run *other, size_t phase)
{
    const char *name = other->phases.items[phase].name;
    if (phase < run->phases.count && equal(run->phases.items[phase].name, name))
        return phase;
    FOR_EACH (each, run->phases)
        if (equal(each->name, name))
            return (size_t)(each - run->phases.items);
    bool watched = run->phases.count == 1 && other->phases.count == 1 &&
                   !(run->phases.items->samples.count && other->phases.items->samples.count);
    return watched ? 0 : SIZE_MAX;
}

/* Until finish(), `freedom` is the denominator of Welch's formula. */
static void add_variance(struct contrast *contrast, double variance, double freedom)
{
    contrast->variance += variance;
    contrast->freedom += variance * variance / MAX(freedom, 1);
}

static void finish(struct contrast *contrast)
{
    contrast->freedom = MAX(ratio(contrast->variance * contrast->variance, contrast->freedom), 1);
    double margin = t_value((size_t)MIN(contrast->freedom, 1e6)) * sqrt(contrast->variance);
    contrast->low = contrast->ratio * exp(-margin);
    contrast->high = contrast->ratio * exp(MIN(margin, 100));
    double direction = contrast->latency_ratio < 1 ? -1 : 1, whole = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        whole += MAX(direction * contrast->gaps[part], 0);
        if (direction * contrast->gaps[part] > direction * contrast->gaps[contrast->part])
            contrast->part = part;
    }
    contrast->share = ratio(MAX(direction * contrast->gaps[contrast->part], 0), whole);
}

static double variance_of_mean(const struct histogram *histogram)
{
    double mean = histogram_mean(histogram), squares = 0, count = (double)histogram->count;
    for (unsigned bucket = 0; bucket <= histogram_bucket(histogram->max); bucket++)
        squares += (double)histogram_bucket_count(histogram, bucket) *
                   pow((double)histogram_bucket_middle(bucket) - mean, 2);
    return ratio(squares, count * (count - 1));
}

struct side {
    const struct run *run;
    size_t phase;
};

static const struct phase *phase_of(const struct side *side)
{
    return &side->run->phases.items[side->phase];
}

/* Runs with different numbers of samples are compared by what each does in one. */
static double per_sample(const struct side *side, uint64_t total)
{
    return (double)total / (double)MAX(phase_of(side)->samples.count, 1);
}

/* Of one kind of operation or of all, each weighted by how often the second run made it. */
static struct contrast contrast_latencies(const struct side sides[2], enum op only)
{
    struct contrast contrast = {phase_of(&sides[1]), only, .basis = BASIS_CALLS};
    double totals[2] = {0}, variances[2] = {0}, counts[2] = {0}, weights[2] = {0};
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_stats *stats[] = {
            profile_find_op(&sides[0].run->profile, sides[0].phase, op),
            profile_find_op(&sides[1].run->profile, sides[1].phase, op)};
        if (only && op != only)
            continue;
        for (int i = 0; i < 2; i++)
            contrast.calls[i] += per_sample(&sides[i], stats[i] ? stats[i]->latency.count : 0);
        for (int i = 0; i < 2 && stats[0] && stats[1]; i++) {
            double weight = (double)stats[1]->latency.count,
                   count = (double)stats[i]->latency.count;
            weights[i] += weight;
            totals[i] += weight * histogram_mean(&stats[i]->latency);
            variances[i] += weight * weight * variance_of_mean(&stats[i]->latency);
            counts[i] = MAX(counts[i], count);
            for (enum part part = 0; part < PART_COUNT; part++)
                contrast.gaps[part] += (i ? weight : -weight) *
                                       ratio((double)split_part(&stats[i]->split, part), count);
        }
    }
    for (int i = 0; i < 2; i++) {
        add_variance(&contrast, ratio(variances[i], totals[i] * totals[i]), counts[i] - 1);
        contrast.basis = counts[i] < 2 ? BASIS_NONE : contrast.basis;
        contrast.latency[i] = ratio(totals[i], weights[i]);
    }
    /* Time that one run could not divide may lie in any part of the other's. */
    double unknown = contrast.gaps[PART_UNKNOWN], gap = totals[1] - totals[0];
    bool blurred = unknown * gap < 0 && fabs(unknown) > fabs(gap) / 4;
    for (enum part part = 0; part < PART_COUNT; part++)
        contrast.gaps[part] = ratio(blurred ? (part == PART_UNKNOWN) * gap : contrast.gaps[part],
                                    MAX(totals[0], totals[1]));
    contrast.ratio = contrast.latency_ratio = ratio(totals[1], totals[0]);
    return contrast;
}

/* Whether it lasted as long as its work took, and not as long as a clock or a user chose. */
static bool ends_with_its_work(const struct run *run)
{
    if (run->incomplete)
        return false;
    if (run->replayed)
        return run->replayed->pace == 0;
    const char *invocation = settings_get(&run->setup, "command") ?: "";
    return equal(run->command, "run") ||
           (equal(run->command, "trace") && strstr(invocation, " -- "));
}

/* A replay leaves out what a command does between its calls. */
static bool are_timed_alike(const struct run *first, const struct run *second)
{
    return ends_with_its_work(first) && ends_with_its_work(second) &&
           !first->replayed == !second->replayed;
}

/* Load that ends at a time limit, or with its first thread, gets a different amount done. */
static bool is_fixed_work(const struct side sides[2])
{
    const struct amounts *one = &phase_of(&sides[0])->samples.items->all;
    bool counts_files = phase_of(&sides[0])->counts_files;
    for (int i = 0; i < 2; i++)
        FOR_EACH (sample, phase_of(&sides[i])->samples)
            if (sample->all.bytes != one->bytes ||
                (counts_files && sample->all.files != one->files) ||
                (!counts_files && !one->bytes && sample->all.transfers != one->transfers))
                return false;
    return true;
}

static void judge_by_samples(struct contrast *contrast, const struct side sides[2])
{
    bool fixed = is_fixed_work(sides);
    struct estimate figures[2];
    for (int i = 0; i < 2; i++) {
        figures[i] = estimate_of(phase_of(&sides[i]), fixed ? MEASURE_LENGTH : MEASURE_RATE);
        contrast->rate[i] = estimate_of(phase_of(&sides[i]), MEASURE_RATE).mean;
        contrast->elapsed[i] = fixed ? figures[i].mean : 0;
    }
    contrast->criterion = fixed ? BY_ELAPSED : BY_RATE;
    contrast->ratio = ratio(figures[fixed].mean, figures[!fixed].mean);
    if (figures[0].margin < 0 || figures[1].margin < 0)
        return;
    contrast->basis = BASIS_SAMPLES;
    contrast->variance = contrast->freedom = 0;
    for (int i = 0; i < 2; i++) {
        size_t freedom = phase_of(&sides[i])->samples.count - 1;
        add_variance(contrast, pow(ratio(figures[i].margin / t_value(freedom), figures[i].mean), 2),
                     (double)freedom);
    }
}

/* The spread of single calls says nothing about how long the whole would take another time. */
static void judge_by_length(struct contrast *contrast, const struct side sides[2])
{
    for (int i = 0; i < 2; i++)
        contrast->elapsed[i] = (double)run_phase_length(sides[i].run, sides[i].phase);
    contrast->criterion = BY_ELAPSED;
    contrast->ratio = ratio(contrast->elapsed[1], contrast->elapsed[0]);
    contrast->basis = BASIS_NONE;
}

/* The bytes for whatever the criterion counts: the whole work, a file, or a read or write. */
static double work_of(const struct side *side, enum criterion criterion)
{
    CLEANUP(op_stats_free) struct op_stats total = phase_total(side->run, side->phase);
    if (criterion == BY_ELAPSED)
        return per_sample(side, total.bytes);
    struct amounts all = samples_total(phase_of(side)).all;
    return ratio((double)all.bytes,
                 (double)(phase_of(side)->counts_files ? all.files : all.transfers));
}

static struct contrast contrast_phases(const struct side sides[2])
{
    struct contrast contrast = contrast_latencies(sides, OP_NONE);
    if (phase_of(&sides[0])->samples.count && phase_of(&sides[1])->samples.count)
        judge_by_samples(&contrast, sides);
    else if (are_timed_alike(sides[0].run, sides[1].run) && !sides[0].run->hindsight.windowed &&
             !sides[1].run->hindsight.windowed) /* a window is as long as the user made it */
        judge_by_length(&contrast, sides);
    else
        return contrast;
    contrast.other_work = differs_much((work_of(&sides[1], contrast.criterion) + 1) /
                                       (work_of(&sides[0], contrast.criterion) + 1));
    return contrast;
}

/* The phases of one sample share its luck, so their errors are taken to add up, not to cancel. */
static struct contrast average(const struct comparison *comparison)
{
    struct contrast all = {.criterion = BY_ELAPSED, .basis = BASIS_SAMPLES};
    double count = (double)comparison->phases, deviations = 0, freedom = INFINITY;
    all.ratio = all.latency_ratio = 1;
    FOR_EACH (row, comparison->rows) {
        if (row->op)
            continue;
        all.ratio *= pow(row->ratio, 1 / count);
        all.latency_ratio *= pow(row->latency_ratio, 1 / count);
        deviations += sqrt(row->variance);
        freedom = MIN(freedom, row->freedom);
        all.criterion = MIN(all.criterion, row->criterion);
        all.basis = MIN(all.basis, row->basis);
        all.other_work |= row->other_work;
        for (int i = 0; i < 2; i++) {
            all.elapsed[i] += row->elapsed[i];
            all.calls[i] += row->calls[i];
        }
        for (enum part part = 0; part < PART_COUNT; part++)
            all.gaps[part] += row->gaps[part];
    }
    if (all.criterion != BY_ELAPSED)
        all.elapsed[0] = all.elapsed[1] = 0;
    add_variance(&all, pow(deviations / count, 2), freedom);
    finish(&all);
    return all;
}

static void add_phase(struct comparison *comparison, const struct side sides[2])
{
    struct contrast whole = contrast_phases(sides);
    if (!(whole.ratio > 0 && isfinite(whole.ratio)))
        return;
    log_debug("compare: a phase goes by %s, with a ratio of %g", criterion_name(whole.criterion),
              whole.ratio);
    comparison->phases++;
    finish(&whole);
    *PUSH(comparison->rows) = whole;
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        struct contrast row = contrast_latencies(sides, op);
        if (!(row.ratio > 0 && isfinite(row.ratio)))
            continue;
        row.basis = whole.basis == BASIS_SAMPLES ? BASIS_NONE : row.basis;
        finish(&row);
        *PUSH(comparison->rows) = row;
    }
}

struct comparison compare_runs(const struct run *first, const struct run *second)
{
    struct comparison comparison = {0};
    for (size_t phase = 0; phase < second->phases.count; phase++) {
        size_t own = matching_phase(first, second, phase);
        if (own != SIZE_MAX)
            add_phase(&comparison, (struct side[]){{first, own}, {second, phase}});
    }
    comparison.unmatched = second->phases.count - comparison.phases;
    for (size_t phase = 0; phase < first->phases.count; phase++)
        comparison.unmatched += matching_phase(second, first, phase) == SIZE_MAX;
    if (comparison.phases)
        comparison.overall = average(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->rows.items);
}
