#include "output/waterfall.h"

#include "analyze/figures.h"
#include "analyze/words.h"
#include "base/clock.h"
#include "base/when.h"
#include "model/workload_name.h"
#include "output/explain.h"
#include "output/grid.h"
#include "output/report.h"
#include "output/run_words.h"

#include <inttypes.h>

#define BAR_WIDTH 20
#define LEAST_SHOWN_PART 0.05 /* so that a call fits one line */

static void list_parts(char *text, size_t size, const struct split *split)
{
    size_t used = 0;
    text[0] = '\0';
    for (enum part part = 0; part < PART_COUNT && used < size; part++)
        if (share_of_part(split, part) >= LEAST_SHOWN_PART)
            used += (size_t)snprintf(text + used, size - used, "%s%s %s", used ? ", " : "",
                                     part_word(part),
                                     show_duration((double)split_part(split, part)).text);
}

static void print_bar(FILE *out, const struct slow_call *slow, int64_t start, uint64_t length,
                      char mark, const char *text)
{
    char bar[BAR_WIDTH + 1] = "";
    double from = BAR_WIDTH * ratio((double)start, (double)slow->length);
    double to = from + BAR_WIDTH * ratio((double)length, (double)slow->length);
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = (char)(i + 1 > from && i <= to ? mark : ' ');
    print_line(out, "    |%s| %7s  %s", bar, show_duration((double)length).text, text);
}

static void print_stage(FILE *out, const struct slow_call *slow, const struct inner_stage *stage)
{
    char place[PLACE_TEXT_SIZE];
    place_show(&stage->place, place);
    bool on_the_way = stage->place.depth && stage->place.kind == STAGE_SENDING;
    AUTO_FREE char *text = format("%*s%s %s %s", 2 * (int)(stage->place.depth + 1), "",
                                  stage_word(&stage->place), on_the_way ? "to" : "in", place);
    print_bar(out, slow, stage->start, stage->length, '-', text);
}

/* A stage is shown if it is a fair share of `whole`. */
static void print_step(FILE *out, const struct run *run, const struct slow_call *slow,
                       const struct step *step, uint64_t whole)
{
    char parts[160];
    list_parts(parts, sizeof(parts), &step->split);
    AUTO_FREE char *text =
        format("%s%s at %s%s%s%s%s", step->type, show_request_id(run, step->role, step->id).text,
               step->server, step->name[0] ? " " : "", step->name, parts[0] ? ": " : "", parts);
    print_bar(out, slow, step->start, step->length, '=', text);
    FOR_EACH (stage, step->inside)
        if ((double)stage->length >= LEAST_SHOWN_PART * (double)whole)
            print_stage(out, slow, stage);
}

static void print_call(FILE *out, const char *margin, const struct slow_call *slow)
{
    char parts[160];
    list_parts(parts, sizeof(parts), &slow->split);
    bool failed = slow->result < 0 && slow->result > -4096;
    print_line(out, "%s  %s  %s %s by %s[%u]%s%s%s%s", margin,
               show_duration((double)slow->length).text, op_name(slow->op),
               slow->path ?: "(path not known)", slow->process, slow->pid, failed ? ", " : "",
               failed ? strerror((int)-slow->result) : "", parts[0] ? ": " : "", parts);
}

void slow_call_as_text(FILE *out, const struct run *run, const struct slow_call *slow)
{
    print_call(
        out,
        show_clock(run_clock_time(run, slow->start), CLOCK_WITH_MILLISECONDS | CLOCK_WITH_ZONE)
            .text,
        slow);
}

static void print_slow_call(FILE *out, const struct run *run, const struct slow_call *slow)
{
    AUTO_FREE char *margin = format(
        "  %s", show_run_time(run, slow->start, CLOCK_WITH_MILLISECONDS | CLOCK_WITH_ZONE).text);
    print_call(out, margin, slow);
    if (slow->workload && !workload_is_only_a_user(slow->workload))
        print_line(out, "    for %s", slow->workload);
    if (slow->stretches.count) {
        print_stretches(out, run, slow);
        return;
    }
    /* A call may wait for many like requests, and then the costliest stands for them all. */
    const struct step *costliest = slow->steps.items;
    FOR_EACH (step, slow->steps)
        costliest = split_total(&step->split) > split_total(&costliest->split) ? step : costliest;
    FOR_EACH (step, slow->steps)
        print_step(out, run, slow, step,
                   step == costliest ? MIN(step->length, slow->length) : slow->length);
    if (slow->requests > slow->steps.count)
        print_line(out, "    and %" PRIu64 " more requests", slow->requests - slow->steps.count);
}

static void print_slow_calls(FILE *out, const struct run *run, const char *title,
                             const slow_calls *list)
{
    if (list->count)
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < list->count; i++)
        print_slow_call(out, run, &list->items[i]);
}

void print_slowest(FILE *out, const struct run *run)
{
    print_slow_calls(out, run, "Slowest operations:", &run->profile.slowest);
    print_rules(out, run);
}

void print_waiting(FILE *out, const struct run *run)
{
    print_slow_calls(out, run, "Still waiting:", &run->profile.waiting);
}
