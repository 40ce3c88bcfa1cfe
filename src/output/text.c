/* The report for people: which of its pieces the runs and the options call for. */
#include "output/text.h"

#include "output/waterfall.h"
#include "output/wrap.h"

void report_text(FILE *out, const struct run *run, const struct report_options *options)
{
    if (what_if_is_set(&options->what_if)) {
        print_paragraph(out, options->title ?: "");
        print_projection(out, run, &options->what_if);
    } else if (options->details) {
        print_details(out, run, options);
    } else {
        print_brief(out, run, options->title);
        print_groupings(out, run, options->groupings);
        if (options->explain)
            print_slowest(out, run);
    }
}

void study_as_text(FILE *out, const study *runs, const struct report_options *options)
{
    if (runs->count == 1 && !is_sweep(runs))
        report_text(out, runs->items, options);
    else
        print_study(out, runs, options);
}
