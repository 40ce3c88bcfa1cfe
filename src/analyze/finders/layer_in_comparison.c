/* The layer's own time, where it would pass for a difference between runs. */
#include "analyze/finders/finders.h"

#define LEAST_SHARE 0.1

static double layer_share(const struct run *run, size_t phase)
{
    CLEANUP(op_stats_free) struct op_stats total = phase_total(run, phase);
    return share_of_part(&total.split, PART_LAYER);
}

void find_layer_in_comparison(struct examination *exam)
{
    const struct run *run = exam->run;
    double share = LEAST_SHARE;
    const struct phase *phase = worst_phase(run, layer_share, &share);
    if (!phase || !exam->compared)
        return;
    AUTO_FREE char *where =
        run->phases.count > 1 ? format(" in phase %s", phase->name) : COPY_TEXT("");
    warn(exam, "layer-in-comparison",
         format("fsprism's own mount takes %s of this run's latency%s, and that time is in the "
                "figures that are compared.",
                percent(share).text, where),
         generates_load(run) ? "Add --via direct to compare the filesystems alone."
                             : "Record with `fsprism trace` to compare the filesystems alone.");
}
