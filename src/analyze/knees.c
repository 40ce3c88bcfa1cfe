#include "analyze/sweep.h"

#include "analyze/comparison.h"
#include "analyze/figures.h"
#include "analyze/words.h"
#include "model/axis.h"

bool has_several_labels(const study *runs)
{
    FOR_EACH (run, *runs)
        if (!equal(label_of(run), label_of(runs->items)))
            return true;
    return false;
}

char *describe_point(const study *runs, const struct run *run, const char *without)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    if (has_several_labels(runs))
        fprintf(out, ", %s", label_of(run));
    FOR_EACH (setting, run->point)
        if (!without || !equal(setting->name, without))
            fprintf(out, ", %s=%s", setting->name, setting->value);
    fclose(out);
    return COPY_TEXT(size ? text + strlen(", ") : "");
}

struct stop {
    const struct run *run;
    double quantity;
};

typedef VECTOR(struct stop) series;

static int by_quantity(const void *a, const void *b)
{
    return COMPARE(((const struct stop *)a)->quantity, ((const struct stop *)b)->quantity);
}

static bool differ_only_in(const struct run *one, const struct run *other, const char *axis)
{
    FOR_EACH (setting, one->point)
        if (!equal(setting->name, axis) &&
            !equal(setting->value, settings_get(&other->point, setting->name) ?: ""))
            return false;
    return equal(label_of(one), label_of(other));
}

/* The whole runs that differ from this one in that setting alone; none unless it is their first. */
static series series_from(const study *runs, const struct run *first, const char *axis)
{
    series line = {0};
    FOR_EACH (run, *runs) {
        if (run->incomplete || !differ_only_in(first, run, axis))
            continue;
        if (run < first)
            break;
        *PUSH(line) = (struct stop){
            run, axis_quantity(axis_named(axis), settings_get(&run->point, axis) ?: "")};
    }
    SORT(line, by_quantity);
    return line;
}

static double rate_at(const struct stop *stop, size_t phase)
{
    return phase < stop->run->phases.count ? phase_rates(stop->run, phase).operations : 0;
}

/* With more at once, calls queue at the bottleneck. With more of a resource, it is what is left. */
static double find_cause(struct knee *knee, const struct run *last)
{
    CLEANUP(op_stats_free) struct op_stats total = phase_total(last, knee->phase);
    knee->part = split_largest_part(&total.split);
    if (axis_is_resource(axis_named(knee->axis)->kind))
        return share_of_part(&total.split, knee->part);
    CLEANUP(op_stats_free) struct op_stats before = phase_total(knee->run, knee->phase);
    double most = 0, whole = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        double growth =
            ratio((double)split_part(&total.split, part), (double)total.latency.count) -
            ratio((double)split_part(&before.split, part), (double)before.latency.count);
        whole += MAX(growth, 0);
        knee->part = growth > most ? part : knee->part;
        most = MAX(most, growth);
    }
    return ratio(most, whole);
}

static struct knee knee_of(const study *runs, const series *line, const char *axis, size_t phase)
{
    const struct stop *last = &line->items[line->count - 1], *at = line->items;
    double best = 0;
    FOR_EACH (stop, *line)
        best = MAX(best, rate_at(stop, phase));
    while (at < last && rate_at(at, phase) < SWEEP_PLATEAU * best)
        at++;
    struct knee knee = {axis, at->run, phase, at < last};
    const struct phase *about = &at->run->phases.items[phase];
    AUTO_FREE char *others = describe_point(runs, at->run, axis);
    AUTO_FREE char *start = format(
        "%s%s%s%s %s at %s=%s, with %.0f %s and %.1f MiB/s", about->name, others[0] ? " (" : "",
        others, others[0] ? ")" : "", knee.found ? "stops growing" : "is still growing", axis,
        settings_get(&at->run->point, axis) ?: "", rate_at(at, phase),
        about->counts_files ? "files/s" : "ops/s", phase_rates(at->run, phase).bytes / MIB);
    double share = find_cause(&knee, last->run);
    knee.text = !knee.found
                    ? format("%s.", start)
                    : format("%s. Beyond that, %s of the %s is spent %s.", start,
                             show_percent(share, 1).text,
                             axis_is_resource(axis_named(axis)->kind) ? "time" : "added latency",
                             part_place(knee.part));
    return knee;
}

static void add_knees(knees *list, const study *runs, const struct run *first, const char *axis)
{
    series line = series_from(runs, first, axis);
    size_t phases = line.count > 1 && line.items[0].quantity >= 0 ? SIZE_MAX : 0;
    FOR_EACH (stop, line)
        phases = MIN(phases, stop->run->phases.count);
    for (size_t phase = 0; phase < phases; phase++)
        *PUSH(*list) = knee_of(runs, &line, axis, phase);
    free(line.items);
}

knees knees_of(const study *runs)
{
    knees list = {0};
    FOR_EACH (setting, runs->items[0].point) {
        enum axis_kind kind = axis_named(setting->name)->kind;
        FOR_EACH (run, *runs)
            if (kind != AXIS_WORK && kind != AXIS_OTHER && !run->incomplete)
                add_knees(&list, runs, run, setting->name);
    }
    return list;
}

void knees_free(knees *list)
{
    FOR_EACH (knee, *list)
        free(knee->text);
    free(list->items);
}
