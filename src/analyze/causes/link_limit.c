/* The link is full. */
#include "analyze/causes/causes.h"

#define LEAST_BYTES (2 * MIB)

static bool is_limited(const struct run *run, const struct op_stats *total)
{
    return share_of_cause(&total->split, CAUSE_TRANSFER) >= 0.4 &&
           share_of_part(&total->split, PART_NETWORK) >= 0.7 && total->bytes >= LEAST_BYTES &&
           !is_trivial(run, total->split.ns[CAUSE_TRANSFER]);
}

static void name_link(struct examination *exam, size_t phase, uint64_t ns)
{
    const struct run *run = exam->run;
    struct symptom sum = sum_of(exam, OF(TRANSFER));
    sum.waited = ns;
    struct suspect suspect = suspect_of(exam, &sum);
    AUTO_FREE char *when = run->phases.count > 1
                               ? format("In phase %s, calls", run->phases.items[phase].name)
                               : COPY_TEXT("Calls");
    name_cause(exam, (struct diagnosis){
                         "link-limit",
                         SPECIFIC_CAUSE,
                         COPY_TEXT("the network link, or TCP's window on it, is full"),
                         format("%s waited %s for data to pass over it, and moved %.0f Mbit/s on "
                                "average. Faster servers would not help.",
                                when, show_duration((double)ns).text,
                                phase_rates(run, phase).bytes * 8 / 1e6),
                         COPY_TEXT(sum.address ?: "the link"),
                         sum,
                         trouble_with(TROUBLE_LINK_LIMIT, &suspect),
                         {"network-jitter", "packet-loss"}});
}

void find_link_limit(struct examination *exam)
{
    size_t worst = 0;
    uint64_t most = 0;
    for (size_t phase = 0; phase < exam->run->phases.count; phase++) {
        CLEANUP(op_stats_free) struct op_stats total = phase_total(exam->run, phase);
        uint64_t ns = total.split.ns[CAUSE_TRANSFER] + total.split.ns[CAUSE_QUEUEING];
        if (is_limited(exam->run, &total) && ns > most) {
            worst = phase;
            most = ns;
        }
    }
    if (most)
        name_link(exam, worst, most);
}
