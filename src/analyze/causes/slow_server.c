/* A server is slower than its peers, always or for a spell. */
#include "analyze/causes/causes.h"

#define SPELL_FACTOR 5
#define SHORTEST_STARVED_WAIT (5 * MILLISECOND) /* longer than another process's turn on the CPU   \
                                                 */

/* Whether what the server does most is a fair part of what the peer does. */
static bool does_like_work(const struct server_stats *server, const struct server_stats *peer)
{
    const struct request_count *commonest = NULL;
    FOR_EACH (count, server->requests)
        if (!commonest || count->count > commonest->count)
            commonest = count;
    FOR_EACH (count, peer->requests)
        if (commonest && equal(count->type, commonest->type))
            return 5 * count->count >= requests_total(&peer->requests);
    return false;
}

static double bytes_per_request(const struct server_stats *server)
{
    return ratio((double)(server->sent + server->received),
                 (double)requests_total(&server->requests));
}

/* A read of 1 MiB rightly takes longer than one of 4 KiB. Below that, size makes no difference. */
static bool has_larger_requests(const struct server_stats *server, const struct server_stats *peer)
{
    return bytes_per_request(server) > 4 * MAX(bytes_per_request(peer), 4.0 * KIB);
}

static bool are_alike(uint64_t a, uint64_t b)
{
    return a < 2 * b && b < 2 * a;
}

/*
 * A busier server queues more, so medians are compared only between servers with a like load.
 * Otherwise a server is slow only if even its quickest answers are slower than a peer's usual ones.
 */
static bool is_slower_than(const struct server_stats *server, const struct server_stats *peer)
{
    const struct histogram *service = &server->service;
    bool like_load =
        are_alike(service->count, peer->service.count) && are_alike(server->sent, peer->sent);
    double third_quickest = 100 * ratio(3, (double)service->count);
    uint64_t own = histogram_percentile(service, like_load ? 50 : third_quickest);
    uint64_t theirs = histogram_percentile(&peer->service, 50);
    return does_like_work(server, peer) && !has_larger_requests(server, peer) && own > 3 * theirs &&
           own - theirs > MILLISECOND;
}

/* A server's suffering calls, and the evidence against it. */
struct slowness {
    struct symptom sum;
    char *evidence; /* NULL if there is none */
    const char *claim;
};

static struct slowness judge_whole_run(const struct examination *exam,
                                       const struct server_stats *server)
{
    CLEANUP(histogram_free) struct histogram others = {0};
    size_t peers = 0, quicker = 0;
    FOR_EACH (peer, exam->run->profile.servers)
        if (peer != server && peer->role == server->role && peer->service.count >= ENOUGH_SAMPLES) {
            peers++;
            quicker += is_slower_than(server, peer);
            histogram_merge(&others, &peer->service);
        }
    if (!server->role || known_service(server)->count < ENOUGH_SAMPLES || 2 * quicker <= peers)
        return (struct slowness){0};
    return (struct slowness){
        {.address = server->address, .waited = server->waited},
        format("It answers in %s, and its peers in %s (medians, without the network).",
               show_duration((double)histogram_percentile(&server->service, 50)).text,
               show_duration((double)histogram_percentile(&others, 50)).text),
        "is slower than its peers"};
}

/* Noise on a busy cluster makes each server lag in turn, so one must have most of the lag. */
static struct slowness judge_spell(const struct examination *exam, symptom_set kind)
{
    struct symptom worst = worst_of(exam, kind, TEXT_ADDRESS);
    uint64_t of_others = sum_of(exam, kind).waited - worst.waited;
    size_t others = MAX(count_of(exam, kind, TEXT_ADDRESS), 2) - 1;
    if (!worst.address || worst.calls < ENOUGH_SAMPLES || !is_worth_naming(exam, worst.waited) ||
        worst.waited / SPELL_FACTOR < of_others / others)
        return (struct slowness){0};
    AUTO_FREE char *waits = describe_waits(&worst);
    bool has_peers = kind == OF(BEHIND_PEERS);
    return (struct slowness){
        worst,
        format("%s for it, while %s such a request in %s.", waits,
               has_peers ? "its peers answered" : "at other times it answered",
               show_duration(ratio((double)worst.amount, (double)worst.calls)).text),
        has_peers ? "is slower than its peers" : "was slow for a spell"};
}

/* With no peer to go by, an agent can still see that a daemon gets too little CPU. */
static struct slowness judge_cpu(const struct examination *exam)
{
    struct symptom queued = worst_of(exam, OF(QUEUE), TEXT_ADDRESS);
    struct suspect suspect = suspect_of(exam, &queued);
    if (queued.calls < ENOUGH_SAMPLES || !is_worth_naming(exam, queued.waited) ||
        mean_wait(&queued) < SHORTEST_STARVED_WAIT || !is_short_of_cpu(load_of(exam, &suspect)))
        return (struct slowness){0};
    AUTO_FREE char *waits = describe_waits(&queued);
    return (struct slowness){queued, format("%s for it to get to their requests.", waits),
                             "is slow"};
}

static void name_slow_server(struct examination *exam, struct slowness slowness)
{
    AUTO_FREE char *evidence = slowness.evidence;
    struct suspect suspect = suspect_of(exam, &slowness.sum);
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *agent = is_short_of_cpu(load_of(exam, &suspect))
                                ? COPY_TEXT(" It spends longer waiting for a CPU than on one.")
                                : suggest_agent(&suspect, "why");
    name_cause(exam, (struct diagnosis){
                         "slow-server", SPECIFIC_CAUSE, format("%s %s", server, slowness.claim),
                         format("%s%s", evidence, agent), name_suspect(exam, &suspect),
                         slowness.sum, trouble_with(TROUBLE_SLOW_SERVER, &suspect)});
}

void find_slow_server(struct examination *exam)
{
    size_t before = exam->list.count;
    FOR_EACH (server, exam->run->profile.servers) {
        struct slowness slowness = judge_whole_run(exam, server);
        if (slowness.evidence)
            name_slow_server(exam, slowness);
    }
    if (exam->list.count > before)
        return;
    struct slowness slowness = judge_spell(exam, OF(BEHIND_PEERS));
    if (!slowness.evidence)
        slowness = judge_cpu(exam);
    if (!slowness.evidence)
        slowness = judge_spell(exam, OF(SLOWED_DOWN));
    if (slowness.evidence)
        name_slow_server(exam, slowness);
}
