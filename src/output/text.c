/* The report for people: which of its pieces the runs and the options call for. */
#include "output/text.h"

#include "output/hindsight_text.h"
#include "output/waterfall.h"
#include "output/wrap.h"

#define MOST_SHOWN_MOUNTS 3

static void print_run(FILE *out, const struct run *run, const struct report_options *options,
                      size_t lines_taken)
{
    if (what_if_is_set(&options->what_if)) {
        print_paragraph(out, options->title ?: "");
        print_projection(out, run, &options->what_if);
    } else if (options->details) {
        print_details(out, run, options);
    } else {
        print_brief(out, run, options->title, lines_taken);
        print_groupings(out, run, options->groupings);
        if (options->explain)
            print_slowest(out, run);
    }
}

void report_text(FILE *out, const struct run *run, const struct report_options *options)
{
    print_run(out, run, options, 0);
}

/* The screen is the worst mount's, with a line for each of the next. */
static void print_among_mounts(FILE *out, const study *runs, const struct report_options *options)
{
    size_t shown = runs->items->hindsight.hosts.count ? 2 : MOST_SHOWN_MOUNTS;
    shown = options->details ? SIZE_MAX : MIN(runs->count, shown);
    print_run(out, runs->items, options, options->details ? 0 : shown + 3);
    print_mounts(out, runs, shown);
    if (!options->details)
        fprintf(out, "(%zu mounts, the worst first; %s)\n", runs->count,
                runs->items->segment ? "--path MOUNT chooses another" : "--details has them all");
    for (size_t i = 1; options->details && i < runs->count; i++) {
        fputc('\n', out);
        print_details(out, &runs->items[i], options);
    }
}

void study_as_text(FILE *out, const study *runs, const struct report_options *options)
{
    if (runs->count == 1 && !is_sweep(runs))
        report_text(out, runs->items, options);
    else if (runs->items->among_mounts)
        print_among_mounts(out, runs, options);
    else
        print_study(out, runs, options);
}
