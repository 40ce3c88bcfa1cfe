#include "analyze/condition.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/samples.h"
#include "base/units.h"

#include <inttypes.h>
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

static bool is_latency(enum metric_kind kind)
{
    return kind == MEAN || kind == PERCENTILE;
}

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
    if (equal(unit, "x") || (equal(unit, "%") && (kind == SLOWER || is_latency(kind))))
        return true;
    if (!is_latency(kind))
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
    if (condition->relative || !is_latency(condition->metric->kind))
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

/* Its operation in one of the run's phases, as op_in() gives it. A phase's name goes first. */
static enum op op_concerned(const struct condition *condition, const struct run *run, size_t phase)
{
    enum op op = op_in(condition, run->phases.items[phase].name);
    return op && names_phase(condition, run) ? OP_COUNT : op;
}

static bool is_still_waiting(const struct run *run, enum op op)
{
    FOR_EACH (call, run->profile.waiting)
        if (!op || call->op == op)
            return true;
    return run->profile.waiting.count >= PROFILE_MAX_WAITING;
}

/* Without the probe for system calls, the layer counts calls of every kind itself. */
static const char *missing_counter(const struct run *run, enum op op)
{
    if (!run->probes[PROBE_SYSCALLS].attached || (op && !op_concerns_data(op)))
        return NULL;
    if (run->probes[PROBE_AIO].reason)
        return probe_name(PROBE_AIO);
    return run->probes[PROBE_IO_URING].reason ? probe_name(PROBE_IO_URING) : NULL;
}

/* Why calls may be missing from a run's figures, or NULL. The caller frees it. */
static char *describe_missing_calls(const struct run *run, enum op op)
{
    if (run->incomplete)
        return format("its results are partial: %s", run->incomplete);
    if (is_still_waiting(run, op))
        return format("calls that had not returned are in none of its figures");
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, op);
    if (total.split.ns[CAUSE_ALREADY_BLOCKED])
        return format("some calls began before it did, so their latency is not known");
    if (run->replayed && run->replayed->original->profile.lost_events)
        return format("it replayed a recording that had lost events");
    if (generates_load(run)) /* a lost event costs it only part of the split */
        return NULL;
    if (run->profile.lost_events)
        return format("it lost %" PRIu64 " events, so calls may be missing",
                      run->profile.lost_events);
    const char *probe = missing_counter(run, op);
    return probe ? format("it lacked the %s probe, so calls may be missing", probe) : NULL;
}

static void check_calls(struct judgement *judgement, const struct run *run, enum op op,
                        const char *which)
{
    AUTO_FREE char *why = judgement->obstacle[0] ? NULL : describe_missing_calls(run, op);
    if (why)
        snprintf(judgement->obstacle, sizeof(judgement->obstacle), "%s%s", which, why);
}

/* A phase that lacks the operation is passed over, unless the first run shows that it is due. */
static void check_phases(struct judgement *judgement, const struct condition *condition,
                         const struct run *run, const struct run *first)
{
    for (size_t phase = 0; phase < first->phases.count && condition->relative; phase++) {
        enum op op = op_concerned(condition, first, phase);
        size_t own = matching_phase(run, first, phase);
        if (op == OP_COUNT || (op && !profile_find_op(&first->profile, phase, op)))
            continue;
        if (own == SIZE_MAX || (op && !profile_find_op(&run->profile, own, op)))
            snprintf(judgement->obstacle, sizeof(judgement->obstacle),
                     "only the first run has %.400s%s%s", first->phases.items[phase].name,
                     op ? "." : "", op ? op_name(op) : "");
    }
}

static void judge_phase(struct judgement *judgement, const struct condition *condition,
                        struct figure fact, const char *subject)
{
    double beyond =
        condition->above ? fact.value - condition->bound : condition->bound - fact.value;
    bool exceeds = beyond > 0 || (beyond == 0 && condition->or_equal),
         holds = exceeds && !fact.noisy;
    AUTO_FREE char *example = format("%.400s.%s is %s", subject, condition->metric->name,
                                     show_figure(condition, fact.value).text);
    judgement->doubtful |= fabs(beyond) < fact.margin;
    if (!judgement->cases++ || (holds && !judgement->holding))
        SET_TEXT(judgement->example, example);
    if (exceeds && fact.noisy)
        SET_TEXT(judgement->excused, example);
    judgement->holding += holds;
}

struct judgement condition_judge(const struct condition *condition, const struct run *run,
                                 const struct run *first)
{
    struct judgement judgement = {0};
    check_phases(&judgement, condition, run, first);
    for (size_t phase = 0; phase < run->phases.count; phase++) {
        enum op op = op_concerned(condition, run, phase);
        if (op == OP_COUNT)
            continue;
        check_calls(&judgement, run, op, "");
        if (condition->relative)
            check_calls(&judgement, first, op, "the first run is flawed, as ");
        AUTO_FREE char *subject =
            format("%s%s%s", run->phases.items[phase].name, op ? "." : "", op ? op_name(op) : "");
        struct figure fact = measure(condition, run, first, phase, op);
        if (fact.value >= 0)
            judge_phase(&judgement, condition, fact, subject);
        else if (!judgement.obstacle[0] && (!op || profile_find_op(&run->profile, phase, op)))
            snprintf(judgement.obstacle, sizeof(judgement.obstacle), "%.400s has no such figure%s",
                     subject, condition->relative ? " in one of the two runs" : "");
    }
    if (!judgement.cases && run->incomplete) /* its subject may be in the part that is missing */
        check_calls(&judgement, run, OP_NONE, "");
    return judgement;
}
