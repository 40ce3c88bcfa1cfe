#include "report/comparison.h"

#include "report/figures.h"
#include "report/samples.h"

#include <math.h>

const char *label_of(const struct run *run)
{
    return run->label ?: run->path;
}

size_t matching_phase(const struct run *run, const struct run *other, size_t phase)
{
    const char *name = other->phases.items[phase].name;
    if (phase < run->phases.count && equal(run->phases.items[phase].name, name))
        return phase;
    FOR_EACH (each, run->phases)
        if (equal(each->name, name))
            return (size_t)(each - run->phases.items);
    bool watched =
        run->phases.count == 1 && other->phases.count == 1 && !run->phases.items->samples.count;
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
    double direction = contrast->ratio < 1 ? -1 : 1, whole = 0;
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

/* Of one kind of operation or of all, each weighted by how often the second run made it. */
static struct contrast contrast_latencies(const struct side sides[2], enum op only)
{
    struct contrast contrast = {&sides[1].run->phases.items[sides[1].phase], only,
                                .basis = BASIS_CALLS};
    double totals[2] = {0}, variances[2] = {0}, counts[2] = {0};
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_stats *stats[] = {
            profile_find_op(&sides[0].run->profile, sides[0].phase, op),
            profile_find_op(&sides[1].run->profile, sides[1].phase, op)};
        for (int i = 0; i < 2 && stats[0] && stats[1] && (!only || op == only); i++) {
            double weight = (double)stats[1]->latency.count,
                   count = (double)stats[i]->latency.count;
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
    }
    /* Time that one run could not divide may lie in any part of the other's. */
    double unknown = contrast.gaps[PART_UNKNOWN], gap = totals[1] - totals[0];
    bool blurred = unknown * gap < 0 && fabs(unknown) > fabs(gap) / 4;
    for (enum part part = 0; part < PART_COUNT; part++)
        contrast.gaps[part] = ratio(blurred ? (part == PART_UNKNOWN) * gap : contrast.gaps[part],
                                    MAX(totals[0], totals[1]));
    contrast.ratio = ratio(totals[1], totals[0]);
    return contrast;
}

/* Generated load is judged by its rate. */
static struct contrast contrast_phases(const struct side sides[2])
{
    struct contrast contrast = contrast_latencies(sides, OP_NONE);
    const struct phase *phases[] = {&sides[0].run->phases.items[sides[0].phase], contrast.phase};
    if (!phases[0]->samples.count || !phases[1]->samples.count)
        return contrast;
    struct estimate rates[] = {estimate_of(phases[0], MEASURE_RATE),
                               estimate_of(phases[1], MEASURE_RATE)};
    contrast.ratio = ratio(rates[0].mean, rates[1].mean);
    if (rates[0].margin < 0 || rates[1].margin < 0)
        return contrast;
    contrast.basis = BASIS_SAMPLES;
    contrast.variance = contrast.freedom = 0;
    for (int i = 0; i < 2; i++) {
        size_t freedom = phases[i]->samples.count - 1;
        add_variance(&contrast, pow(ratio(rates[i].margin / t_value(freedom), rates[i].mean), 2),
                     (double)freedom);
    }
    return contrast;
}

/* The phases of one sample share its luck, so their errors are taken to add up, not to cancel. */
static struct contrast average(const struct comparison *comparison)
{
    struct contrast all = {.basis = BASIS_SAMPLES};
    double count = 0, logarithms = 0, deviations = 0, freedom = INFINITY;
    FOR_EACH (row, comparison->rows) {
        if (row->op)
            continue;
        count++;
        logarithms += log(row->ratio);
        deviations += sqrt(row->variance);
        freedom = MIN(freedom, row->freedom);
        all.basis = MIN(all.basis, row->basis);
        for (enum part part = 0; part < PART_COUNT; part++)
            all.gaps[part] += row->gaps[part];
    }
    if (count == 0)
        return (struct contrast){0};
    all.ratio = exp(logarithms / count);
    add_variance(&all, pow(deviations / count, 2), freedom);
    finish(&all);
    return all;
}

struct comparison compare_runs(const struct run *first, const struct run *second)
{
    struct comparison comparison = {0};
    for (size_t phase = 0; phase < second->phases.count; phase++) {
        struct side sides[] = {{first, matching_phase(first, second, phase)}, {second, phase}};
        bool sampled = false;
        for (enum op op = OP_NONE; op < OP_COUNT && sides[0].phase != SIZE_MAX; op++) {
            struct contrast row = op ? contrast_latencies(sides, op) : contrast_phases(sides);
            if (!(row.ratio > 0 && isfinite(row.ratio)))
                continue;
            row.basis = sampled ? BASIS_NONE : row.basis;
            sampled |= row.basis == BASIS_SAMPLES;
            finish(&row);
            *PUSH(comparison.rows) = row;
        }
    }
    comparison.overall = average(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->rows.items);
}

char *describe_gap(const struct contrast *contrast)
{
    if (contrast->part == PART_UNKNOWN || contrast->share <= 0)
        return COPY_TEXT("the split does not explain the gap");
    return format("%s of the gap is %s", show_percent(contrast->share, 1).text,
                  part_name(contrast->part));
}

char *describe_comparison(const struct run *first, const struct run *second,
                          const struct contrast *overall)
{
    if (overall->ratio <= 0)
        return format("%s and %s have no phase in common to compare.", label_of(first),
                      label_of(second));
    bool slower = overall->ratio >= 1;
    AUTO_FREE char *gap = describe_gap(overall);
    AUTO_FREE char *interval =
        !overall->basis
            ? COPY_TEXT("")
            : format(" (%s to %s)", show_factor(slower ? overall->low : 1 / overall->high).text,
                     show_factor(slower ? overall->high : 1 / overall->low).text);
    struct label times = show_factor(slower ? overall->ratio : 1 / overall->ratio);
    const char *way = slower ? "slower" : "faster";
    const char *doubt = overall->basis == BASIS_SAMPLES
                            ? ""
                            : " That is by one run each, which does not show how much runs vary.";
    if (is_within_noise(overall))
        return format("The difference between %s and %s is within noise: %s times %s%s.",
                      label_of(second), label_of(first), times.text, way, interval);
    return format("%s is %s times %s than %s%s; %s.%s", label_of(second), times.text, way,
                  label_of(first), interval, gap, doubt);
}
