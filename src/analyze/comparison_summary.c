/* A comparison in words: elapsed time or rate first, then the number of calls, then latency. */
#include "analyze/comparison.h"

#include "analyze/figures.h"
#include "analyze/words.h"

#include <math.h>

char *describe_gap(const struct contrast *contrast)
{
    if (contrast->part == PART_UNKNOWN || contrast->share <= 0)
        return COPY_TEXT("it is not known where the difference arises");
    return format("%s of the difference is time spent %s", show_percent(contrast->share, 1).text,
                  part_place(contrast->part));
}

/* A ratio of 0.5 reads as 2 times faster. */
static struct label show_times(double factor)
{
    return show_factor(factor >= 1 ? factor : 1 / factor);
}

static char *describe_interval(const struct contrast *overall)
{
    bool slower = overall->ratio >= 1;
    if (!overall->basis)
        return COPY_TEXT("");
    return format(" (%s to %s)", show_factor(slower ? overall->low : 1 / overall->high).text,
                  show_factor(slower ? overall->high : 1 / overall->low).text);
}

/* Several phases have their figures in the table. */
static char *describe_figures(const struct comparison *comparison)
{
    const struct contrast *only = comparison->rows.items;
    if (comparison->phases > 1)
        return format(", as a geometric mean over %zu phases", comparison->phases);
    if (only->criterion == BY_RATE)
        return format(": %.*f %s against %.*f", only->rate[1] < 100, only->rate[1],
                      only->phase->counts_files ? "files/s" : "ops/s", only->rate[0] < 100,
                      only->rate[0]);
    const double *times = only->criterion == BY_ELAPSED ? only->elapsed : only->latency;
    return format(": %s against %s", show_duration(times[1]).text, show_duration(times[0]).text);
}

static void put_headline(FILE *out, const struct run *first, const struct run *second,
                         const struct comparison *comparison)
{
    static const char *const criteria[] = {[BY_LATENCY] = "in latency per call",
                                           [BY_RATE] = "in rate",
                                           [BY_ELAPSED] = "in elapsed time"};
    const struct contrast *overall = &comparison->overall;
    AUTO_FREE char *interval = describe_interval(overall);
    AUTO_FREE char *figures = describe_figures(comparison);
    const char *way = overall->ratio >= 1 ? "slower" : "faster";
    if (is_within_noise(overall))
        fprintf(out, "The difference between %s and %s %s is within noise, at %s times %s%s%s.",
                label_of(second), label_of(first), criteria[overall->criterion],
                show_times(overall->ratio).text, way, interval, figures);
    else if (fabs(overall->ratio - 1) < 0.01)
        fprintf(out, "%s is about the same as %s %s%s.", label_of(second), label_of(first),
                criteria[overall->criterion], figures);
    else
        fprintf(out, "%s is %s times %s than %s %s%s%s.", label_of(second),
                show_times(overall->ratio).text, way, label_of(first), criteria[overall->criterion],
                interval, figures);
}

static void put_calls(FILE *out, const struct contrast *overall)
{
    if (round(overall->calls[0]) == round(overall->calls[1]))
        fprintf(out, " Both made %.0f calls.", overall->calls[0]);
    else
        fprintf(out, " It made %.0f calls against %.0f.", overall->calls[1], overall->calls[0]);
}

static void put_latency(FILE *out, const struct contrast *overall)
{
    double times = overall->latency_ratio;
    AUTO_FREE char *gap = describe_gap(overall);
    if (times <= 0)
        fputs(" They have no kind of call in common.", out);
    else if (overall->criterion != BY_LATENCY && !differs_much(times))
        fputs(" Latency per call is about the same.", out);
    else if (overall->criterion != BY_LATENCY)
        fprintf(out, " Latency per call is %s times %s; %s.", show_times(times).text,
                times >= 1 ? "higher" : "lower", gap);
    else if (!is_within_noise(overall))
        fprintf(out, " Per call, %s.", gap);
}

static void put_caveats(FILE *out, const struct comparison *comparison)
{
    const struct contrast *overall = &comparison->overall;
    if (overall->criterion == BY_LATENCY)
        fputs(" Elapsed time is not compared, since at least one was not timed to the end of a "
              "fixed amount of work.",
              out);
    if (overall->other_work)
        fputs(" They did different work, with different amounts or sizes of reads and writes.",
              out);
    if (comparison->unmatched)
        fprintf(out, " Left out: %zu phase%s that only one of them measured.",
                comparison->unmatched, comparison->unmatched == 1 ? "" : "s");
    if (overall->basis != BASIS_SAMPLES)
        fputs(" That is by one run each, which does not show how much runs vary.", out);
}

char *describe_comparison(const struct run *first, const struct run *second,
                          const struct comparison *comparison)
{
    if (!comparison->phases)
        return format("%s and %s have no phase or operation in common to compare.", label_of(first),
                      label_of(second));
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    put_headline(out, first, second, comparison);
    put_calls(out, &comparison->overall);
    put_latency(out, &comparison->overall);
    put_caveats(out, comparison);
    fclose(out);
    return text;
}
