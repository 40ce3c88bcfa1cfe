/* Waits for replies that cannot be divided between the network and the servers. */
#include "analyze/finders/finders.h"

static void find_undivided(struct examination *exam)
{
    double share = share_of_cause(&exam->total->split, CAUSE_UNDIVIDED);
    if (share >= 0.01)
        warn(exam, "network-or-server",
             format("%s of the time was spent waiting for replies, with no measured round trip to "
                    "tell the network from the server.",
                    percent(share).text),
             "Let pings reach the servers, and leave out --no-ping.");
}

/* Waits stay undivided for want of a round trip, or because the network is unsteady. */
void find_network_or_server(struct examination *exam)
{
    CLEANUP(histogram_free) struct histogram all = all_round_trips(exam->run);
    uint64_t requests = 0;
    FOR_EACH (server, exam->run->profile.servers)
        requests += requests_total(&server->requests);
    bool has_echoes = exam->run->probes[PROBE_ECHO].attached &&
                      ratio((double)all.count, (double)requests) >= 0.99;
    double share = notable_share(exam, CAUSE_UNDIVIDED);
    if (!has_echoes)
        find_undivided(exam);
    else if (share >= 0.1)
        warn(exam, "network-or-server",
             format("%s of the time cannot be divided between the network and the servers, since "
                    "the network held some packets up for as long.",
                    percent(share).text),
             "A longer run gives the pings more to go by. A packet capture at the servers would "
             "settle it.");
}
