/* Calls wait for packets to be resent. */
#include "analyze/causes/causes.h"

#define FEWEST_RESENDS 3
#define LEAST_SHARE 0.05 /* loss is worth knowing of before it hurts much */

/* Small packets were spared if this many of them were due to be lost, and under a tenth were. */
#define FEWEST_EXPECTED_LOSSES 5

/* A large request may lose many packets. TCP also resends some that were not lost. */
static bool spares_small_packets(const struct server_stats *all)
{
    uint64_t lost = MAX(all->large_resent, all->retransmissions / 2);
    double rate = ratio((double)lost, (double)all->large_packets);
    double expected = 2 * (double)all->small * rate; /* one packet each way */
    return expected >= FEWEST_EXPECTED_LOSSES && 10 * (double)all->small_resent < expected;
}

void find_packet_loss(struct examination *exam)
{
    CLEANUP(server_stats_free) struct server_stats all = {0};
    const struct server_stats *worst = NULL;
    FOR_EACH (server, exam->run->profile.servers) {
        server_stats_merge(&all, server);
        worst = !worst || server->retransmissions > worst->retransmissions ? server : worst;
    }
    if (!worst || all.retransmissions < FEWEST_RESENDS ||
        notable_share(exam, CAUSE_RETRANSMISSION) < LEAST_SHARE)
        return;
    struct symptom sum = sum_of(exam, OF(LOSS));
    AUTO_FREE char *waits = sum.calls ? describe_waits(&sum) : COPY_TEXT("Calls waited");
    sum.address = sum.address ?: worst->address;
    sum.waited = exam->total->split.ns[CAUSE_RETRANSMISSION];
    struct suspect suspect = suspect_of(exam, &sum);
    bool of_large = spares_small_packets(&all);
    name_cause(
        exam, (struct diagnosis){
                  "packet-loss",
                  SPECIFIC_CAUSE,
                  format("the network to %s loses %spackets", suspect.ip, of_large ? "large " : ""),
                  format("%s for packets to be resent, which happened %" PRIu64 " times.%s", waits,
                         all.retransmissions,
                         of_large ? " Small packets get through, which points to the MTU." : ""),
                  COPY_TEXT(sum.address),
                  sum,
                  trouble_with(of_large ? TROUBLE_LOSS_OF_LARGE : TROUBLE_LOSS, &suspect),
                  {"network-jitter", "folder-lock"}});
}
