#include "report/condition.h"

#include "base/units.h"
#include "report/comparison.h"
#include "report/figures.h"
#include "report/samples.h"

#include <math.h>

enum metric_kind { RATE, BYTE_RATE, SLOWER, MEAN, PERCENTILE };

static const struct metric {
    const char *name;
    enum metric_kind kind;
    double percent;
} metrics[] = {
    {"iops", RATE},
    {"files_per_second", RATE},
    {"mib_per_second", BYTE_RATE},
    {"mib", BYTE_RATE},
    {"slower", SLOWER},
    {"mean", MEAN},
    {"p50", PERCENTILE, 50},
    {"p90", PERCENTILE, 90},
    {"p99", PERCENTILE, 99},
    {"p999", PERCENTILE, 99.9},
    {"max", PERCENTILE, 100},
};

static bool parse_bound(struct condition *condition, const char *text)
{
    char *unit;
    uint64_t ns;
    enum metric_kind kind = condition->metric->kind;
    double number = strtod(text, &unit);
    if (unit == text || !isfinite(number))
        return false;
    unit += strspn(unit, " ");
    condition->relative = equal(unit, "x") || equal(unit, "%") || kind == SLOWER;
    condition->bound = equal(unit, "%") ? 1 + number / 100 : number * (equal(unit, "k") ? 1000 : 1);
    if (equal(unit, "x") || (equal(unit, "%") && kind >= SLOWER))
        return true;
    if (kind < MEAN)
        return !unit[0] || (equal(unit, "k") && kind == RATE);
    if (!unit[0] || parse_duration(text, &ns) < 0)
        return false;
    condition->bound = (double)ns;
    return true;
}

int condition_parse(struct condition *condition, const char *text, struct error *error)
{
    const char *sign = text + strcspn(text, "<>");
    *condition =
        (struct condition){text, .above = sign[0] == '>', .or_equal = sign[0] && sign[1] == '='};
    char *subject = condition->subject;
    snprintf(subject, sizeof(condition->subject), "%.*s", (int)(sign - text), text);
    for (char *end = strchr(subject, '\0'); end > subject && end[-1] == ' ';)
        *--end = '\0';
    char *dot = strrchr(subject, '.');
    for (size_t i = 0; i < LENGTH(metrics); i++)
        if (strcasecmp(metrics[i].name, dot ? dot + 1 : subject) == 0)
            condition->metric = &metrics[i];
    *(dot ?: subject) = '\0';
    if (!sign[0] || !condition->metric || !parse_bound(condition, sign + 1 + condition->or_equal))
        return fail(error, -EINVAL,
                    "give one such as 'rand-read.iops>=5000', 'fsync.p99>10ms', 'create.iops<0.9x' "
                    "or 'slower>10%%', in quotes");
    return 0;
}

/* Its operation in a phase of that name, OP_NONE for all, or OP_COUNT if it is about another. */
static enum op op_in(const struct condition *condition, const char *phase)
{
    const char *subject = condition->subject;
    if (!subject[0] || equal(subject, phase))
        return OP_NONE;
    bool in_phase = starts_with(subject, phase) && subject[strlen(phase)] == '.';
    return op_named(subject + (in_phase ? strlen(phase) + 1 : 0)) ?: OP_COUNT;
}

bool condition_concerns(const struct condition *condition, const char *phase)
{
    return op_in(condition, phase) != OP_COUNT;
}

/* The mean is negative if there is no such figure. */
static struct estimate figure_of(const struct metric *metric, const struct run *run, size_t phase,
                                 enum op op)
{
    CLEANUP(op_stats_free)
    struct op_stats total = phase == SIZE_MAX ? (struct op_stats){0} : phase_total(run, phase);
    const struct op_stats *stats =
        op && total.latency.count ? profile_find_op(&run->profile, phase, op) : &total;
    if (!stats || !stats->latency.count)
        return (struct estimate){-1, -1};
    if (metric->kind == PERCENTILE)
        return (struct estimate){(double)histogram_percentile(&stats->latency, metric->percent),
                                 -1};
    const struct phase *about = &run->phases.items[phase];
    if (!op && about->samples.count) {
        struct estimate estimate = estimate_of(
            about, metric->kind == MEAN ? MEASURE_LATENCY
                                        : (metric->kind == RATE ? MEASURE_RATE : MEASURE_BYTES));
        return metric->kind == BYTE_RATE
                   ? (struct estimate){estimate.mean / MIB, estimate.margin / MIB}
                   : estimate;
    }
    double amount =
        metric->kind == RATE ? (double)stats->latency.count : (double)stats->bytes / MIB;
    return (struct estimate){metric->kind == MEAN ? histogram_mean(&stats->latency)
                                                  : ratio(amount, phase_rates(run, phase).seconds),
                             -1};
}

struct figure {
    double value, margin;
    bool noisy; /* it cannot be told from the first run's */
};

static struct figure measure(const struct condition *condition, const struct run *run,
                             const struct run *first, size_t phase, enum op op)
{
    if (condition->metric->kind == SLOWER) {
        CLEANUP(comparison_free) struct comparison comparison = compare_runs(first, run);
        FOR_EACH (row, comparison.rows)
            if (row->phase == &run->phases.items[phase] && row->op == op)
                return (struct figure){row->ratio, -1, is_within_noise(row)};
        return (struct figure){-1};
    }
    struct estimate own = figure_of(condition->metric, run, phase, op);
    if (!condition->relative || own.mean < 0)
        return (struct figure){own.mean, own.margin};
    struct estimate base =
        figure_of(condition->metric, first, matching_phase(first, run, phase), op);
    return (struct figure){base.mean > 0 ? own.mean / base.mean : -1, -1,
                           own.margin >= 0 && base.margin >= 0 &&
                               fabs(own.mean - base.mean) <= hypot(own.margin, base.margin)};
}

static struct label show_figure(const struct condition *condition, double value)
{
    struct label label = show_duration(value);
    if (condition->relative || condition->metric->kind < MEAN)
        snprintf(label.text, sizeof(label.text), "%.*f%s", condition->relative ? 2 : value < 100,
                 value, condition->relative ? "x" : "");
    return label;
}

static bool names_phase(const struct condition *condition, const struct run *run)
{
    FOR_EACH (phase, run->phases)
        if (equal(phase->name, condition->subject))
            return true;
    return false;
}

struct judgement condition_judge(const struct condition *condition, const struct run *run,
                                 const struct run *first)
{
    struct judgement judgement = {0};
    for (size_t phase = 0; phase < run->phases.count; phase++) {
        const char *name = run->phases.items[phase].name;
        enum op op = op_in(condition, name);
        if (op == OP_COUNT || (op && names_phase(condition, run)))
            continue;
        struct figure fact = measure(condition, run, first, phase, op);
        if (fact.value < 0)
            continue;
        double beyond =
            condition->above ? fact.value - condition->bound : condition->bound - fact.value;
        bool holds = (beyond > 0 || (beyond == 0 && condition->or_equal)) && !fact.noisy;
        judgement.doubtful |= fabs(beyond) < fact.margin;
        if (!judgement.cases++ || (holds && !judgement.holding))
            snprintf(judgement.example, sizeof(judgement.example), "%.400s%s%s.%s is %s", name,
                     op ? "." : "", op ? op_name(op) : "", condition->metric->name,
                     show_figure(condition, fact.value).text);
        judgement.holding += holds;
    }
    return judgement;
}
