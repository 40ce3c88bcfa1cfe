/* The servers are far away, and calls wait for one round trip after another. */
#include "analyze/causes/causes.h"
#include "analyze/words.h"

#include <assert.h>
#include <math.h>

#define LEAST_SHARE 0.4

void find_round_trips_dominate(struct examination *exam)
{
    const struct run *run = exam->run;
    CLEANUP(histogram_free) struct histogram all = all_round_trips(run);
    uint64_t typical = costly_length(&all), least = histogram_percentile(&all, 0);
    uint64_t ns = exam->total->split.ns[CAUSE_ROUND_TRIP];
    if (notable_share(exam, CAUSE_ROUND_TRIP) < LEAST_SHARE || typical < DISTANT_ROUND_TRIP)
        return;
    const struct server_stats *farthest = run->profile.servers.items;
    assert(farthest); /* the round trips are its */
    FOR_EACH (server, run->profile.servers)
        farthest = server->round_trip.sum > farthest->round_trip.sum ? server : farthest;
    struct symptom sum = {.address = farthest->address, .waited = ns, .in_requests = ns};
    struct suspect suspect = suspect_of(exam, &sum);
    struct trouble trouble = trouble_with(TROUBLE_ROUND_TRIPS, &suspect);
    trouble.amount = (uint64_t)ceil(ratio((double)exam->waited, (double)run_length(run)));
    AUTO_FREE char *remark =
        typical > 3 * least + MILLISECOND
            ? format("It was as short as %s at other times, so the path changed or has a queue",
                     show_duration((double)least).text)
            : COPY_TEXT("Faster servers would change little");
    uint64_t calls = exam->total->latency.count - exam->total->local;
    AUTO_FREE char *count =
        exam->total->round_trips /* which the first release did not record */
            ? format("%" PRIu64 " call%s waited for %" PRIu64 " round trip%s. ", calls,
                     plural(calls), exam->total->round_trips, plural(exam->total->round_trips))
            : COPY_TEXT("");
    name_cause(exam, (struct diagnosis){"round-trips-dominate", GENERAL_CAUSE,
                                        format("each round trip to the servers takes %s",
                                               show_duration((double)typical).text),
                                        format("%s%s.", count, remark),
                                        COPY_TEXT(farthest->address), sum, trouble});
}
