/* Calls came faster than they could be divided, so only a sample of them was. */
#include "analyze/finders/finders.h"

void find_sampled(struct examination *exam)
{
    const struct op_stats *total = exam->total;
    if (total->left_out)
        warn(exam, "sampled",
             format("Calls came too fast to divide each, so %s of them have the split of a random "
                    "sample of %" PRIu64 ". Counts and latencies are exact.",
                    show_percent((double)total->left_out, (double)total->latency.count).text,
                    total->sampled),
             "To have each call divided, trace fewer with --pid or --op, or free a CPU for "
             "fsprism.");
}
