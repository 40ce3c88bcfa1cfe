/* A server is slower than its peers, always or for a spell. */
#include "analyze/causes/causes.h"

#define SPELL_FACTOR 5
/* Longer than another process's turn on the CPU. */
#define SHORTEST_STARVED_WAIT (5 * MILLISECOND)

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

/* Worked out once, since each of a thousand servers is compared with all the others. */
struct pace {
    const struct server_stats *server;
    uint64_t median, third_quickest;
};

typedef VECTOR(struct pace) pace_list;

static pace_list list_paces(const struct run *run)
{
    pace_list paces = {0};
    FOR_EACH (server, run->profile.servers) {
        const struct histogram *service = &server->service;
        if (server->role && service->count >= ENOUGH_SAMPLES)
            *PUSH(paces) = (struct pace){
                server, histogram_percentile(service, 50),
                histogram_percentile(service, 100 * ratio(3, (double)service->count))};
    }
    return paces;
}

static bool are_peers(const struct pace *a, const struct pace *b)
{
    return a != b && a->server->role == b->server->role;
}

/*
 * A busier server queues more, so medians are compared only between servers with a like load.
 * Otherwise a server is slow only if even its quickest answers are slower than a peer's usual ones.
 */
static bool is_slower_than(const struct pace *pace, const struct pace *of_peer)
{
    const struct server_stats *server = pace->server, *peer = of_peer->server;
    bool like_load = are_alike(server->service.count, peer->service.count) &&
                     are_alike(server->sent, peer->sent);
    uint64_t own = like_load ? pace->median : pace->third_quickest, theirs = of_peer->median;
    return own > 3 * theirs && own - theirs > MILLISECOND && does_like_work(server, peer) &&
           !has_larger_requests(server, peer);
}

/* A server's suffering calls, and the evidence against it. */
struct slowness {
    struct symptom sum;
    char *evidence; /* NULL if there is none */
    const char *claim;
};

static bool is_slower_than_most(const struct pace *pace, const pace_list *paces)
{
    size_t peers = 0, quicker = 0;
    FOR_EACH (peer, *paces)
        if (are_peers(pace, peer)) {
            peers++;
            quicker += is_slower_than(pace, peer);
        }
    return 2 * quicker > peers;
}

static struct slowness describe_against_peers(const struct pace *pace, const pace_list *paces)
{
    const struct server_stats *server = pace->server;
    CLEANUP(histogram_free) struct histogram others = {0};
    FOR_EACH (peer, *paces)
        if (are_peers(pace, peer))
            histogram_merge(&others, &peer->server->service);
    return (struct slowness){
        {.address = server->address, .waited = server->waited},
        format("It answers in %s, and its peers in %s (medians, without the network).",
               show_duration((double)pace->median).text,
               show_duration((double)histogram_percentile(&others, 50)).text),
        "is slower than its peers"};
}

/* Noise on a busy cluster makes each server lag in turn, so one must have most of the lag. */
static struct slowness judge_spell(const struct examination *exam, symptom_set kind)
{
    struct symptom worst = worst_of(exam, kind, TEXT_ADDRESS);
    uint64_t of_others = sum_of(exam, kind).waited - worst.waited;
    size_t others = MAX(count_of(exam, kind, TEXT_ADDRESS), 2) - 1;
    /* A long call, such as an fsync, stands for many requests. */
    bool enough = worst.calls >= ENOUGH_SAMPLES || (worst.calls > 1 && worst.waited >= SECOND);
    if (!worst.address || !enough || !is_worth_naming(exam, worst.waited) ||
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

/* The metadata server's journal waits for a starved server too. */
static struct symptom waits_of_journal(const struct examination *exam,
                                       const struct suspect *suspect)
{
    struct symptom sum = {0};
    FOR_EACH (row, exam->symptoms)
        if (row->kind == SYMPTOM_JOURNAL && !row->object &&
            equal(row->address ?: "", suspect->address ?: ""))
            symptom_merge(&sum, row);
    return sum;
}

/* With no peer to go by, an agent can still see that a daemon gets too little CPU. */
static struct slowness judge_cpu(const struct examination *exam)
{
    struct symptom queued = worst_of(exam, OF(QUEUE), TEXT_ADDRESS);
    struct suspect suspect = suspect_of(exam, &queued);
    struct symptom journal = waits_of_journal(exam, &suspect);
    if (queued.calls < FEWEST_SUFFERERS || queued.calls + journal.calls < ENOUGH_SAMPLES ||
        !is_worth_naming(exam, queued.waited) || mean_wait(&queued) < SHORTEST_STARVED_WAIT ||
        !is_short_of_cpu(load_of(exam, &suspect)))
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
    bool starved = is_short_of_cpu(load_of(exam, &suspect));
    slowness.sum.waited += starved ? waits_of_journal(exam, &suspect).waited : 0;
    AUTO_FREE char *agent = starved ? COPY_TEXT(" It spends longer waiting for a CPU than on one.")
                                    : suggest_agent(&suspect, "why");
    name_cause(exam,
               (struct diagnosis){
                   "slow-server", SPECIFIC_CAUSE, format("%s %s", server, slowness.claim),
                   format("%s%s", evidence, agent), name_suspect(exam, &suspect), slowness.sum,
                   trouble_with(starved ? TROUBLE_STARVED_SERVER : TROUBLE_SLOW_SERVER, &suspect)});
}

void find_slow_server(struct examination *exam)
{
    size_t before = exam->list.count;
    pace_list paces = list_paces(exam->run);
    FOR_EACH (pace, paces)
        if (known_service(pace->server)->count && is_slower_than_most(pace, &paces))
            name_slow_server(exam, describe_against_peers(pace, &paces));
    free(paces.items);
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
