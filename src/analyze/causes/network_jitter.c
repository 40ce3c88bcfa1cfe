/* The round trip has spikes. */
#include "analyze/causes/causes.h"

void find_network_jitter(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(SPIKE)), worst = worst_of(exam, OF(SPIKE), TEXT_ADDRESS);
    if (all.calls < ENOUGH_SAMPLES || !is_worth_naming(exam, all.waited))
        return;
    struct suspect suspect = suspect_of(exam, &worst);
    AUTO_FREE char *waits = describe_waits(&all);
    CLEANUP(histogram_free) struct histogram round_trips = all_round_trips(exam->run);
    name_cause(exam,
               (struct diagnosis){
                   "network-jitter",
                   SPECIFIC_CAUSE,
                   format("the network to %s holds packets up at times", suspect.ip),
                   format("%s for packets that were late but not lost. At its best the round "
                          "trip is %s.",
                          waits, show_duration((double)histogram_percentile(&round_trips, 0)).text),
                   COPY_TEXT(worst.address ?: "the network"),
                   all,
                   trouble_with(TROUBLE_JITTER, &suspect),
                   {"folder-lock"}});
}
