#include "report/findings.h"

#include "base/clock.h"
#include "base/units.h"
#include "report/comparison.h"
#include "report/figures.h"
#include "report/replayed.h"
#include "report/samples.h"

#include <inttypes.h>

#define ENOUGH_SAMPLES 10

struct examination {
    const struct run *run;
    const struct op_stats *total;
    findings list;
};

static void warn(struct examination *exam, const char *id, char *text, const char *advice)
{
    *PUSH(exam->list) = (struct finding){id, text, COPY_TEXT(advice), true};
}

static void note(struct examination *exam, const char *id, char *text, const char *advice)
{
    *PUSH(exam->list) = (struct finding){id, text, COPY_TEXT(advice), false};
}

static struct label percent(double share)
{
    return show_percent(share, 1);
}

static void find_incomplete(struct examination *exam)
{
    if (exam->run->incomplete)
        warn(exam, "incomplete", format("These results are partial: %s.", exam->run->incomplete),
             "The figures cover only what was measured until then.");
}

static void find_still_waiting(struct examination *exam)
{
    const stories *waiting = &exam->run->profile.waiting;
    if (!waiting->count)
        return;
    const struct story *longest = waiting->items;
    FOR_EACH (story, *waiting)
        if (story->length > longest->length)
            longest = story;
    const struct step *step = longest->steps.count ? longest->steps.items : NULL;
    AUTO_FREE char *on = step ? format(", with no answer from %s %s",
                                       server_word(exam->run, step->role), step->server)
                              : format("%s", "");
    warn(exam, "still-waiting",
         format("%zu %s not returned; the oldest %s has waited %s%s.", waiting->count,
                waiting->count == 1 ? "operation has" : "operations have", op_name(longest->op),
                show_duration((double)longest->length).text, on),
         step ? "Check that this server is running and can be reached."
              : "Look for who holds its lock, or at the disk.");
}

static const char *loss_without(const struct run *run, enum probe probe)
{
    switch (probe) {
    case PROBE_SYSCALLS:
        return equal(run->command, "bench") ? "time is not divided below the layer"
                                            : "requests to the layer stand in for system calls, "
                                              "and time is not divided below it";
    case PROBE_SCHED:
        return "time is not divided below the layer";
    case PROBE_FUSE:
        return run->remote ? "requests are matched to operations by time alone" : "nothing is lost";
    case PROBE_WIRE:
        return "waits for the network and the servers are unknown";
    case PROBE_BLOCK:
        return "waits for the journal are not told from locks";
    case PROBE_AIO:
        return "libaio's calls are not counted";
    case PROBE_IO_URING:
        return "io_uring's calls are not counted";
    case PROBE_FAULTS:
        return "page faults are not counted";
    case PROBE_ECHO:
        return "round trips are known only where handshakes and ACKs show them";
    default:
        return "nothing is measured through it";
    }
}

/* Probes that are missing for one reason share one finding. */
static void find_missing_probes(struct examination *exam)
{
    const struct probe_status *probes = exam->run->probes;
    unsigned told = 0;
    for (enum probe first = 0; first < PROBE_COUNT; first++) {
        if (!probes[first].reason || told >> first & 1)
            continue;
        char names[128] = "";
        for (enum probe probe = first; probe < PROBE_COUNT; probe++)
            if (probes[probe].reason && equal(probes[probe].reason, probes[first].reason)) {
                size_t used = strlen(names);
                snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
                         probe_name(probe));
                told |= 1U << probe;
            }
        AUTO_FREE char *advice = format("To get it: %s.", probes[first].cure);
        warn(exam, first == PROBE_LAYER ? "layer-missing" : "probes-missing",
             format("Missing: %s (%s). Without that, %s.", names, probes[first].reason,
                    loss_without(exam->run, first)),
             advice);
    }
}

static void find_lost_events(struct examination *exam)
{
    if (exam->run->profile.lost_events)
        warn(exam, "lost-events",
             format("%" PRIu64 " events were lost, so counts may be low and more time is unknown.",
                    exam->run->profile.lost_events),
             "Leave fsprism some CPU, or measure a lighter load.");
}

static void find_undivided(struct examination *exam)
{
    double share = share_of_cause(&exam->total->split, CAUSE_UNDIVIDED);
    if (share >= 0.01)
        warn(exam, "network-or-server",
             format("%s of the time was spent waiting for replies, with no measured round trip to "
                    "tell the network from the server.",
                    percent(share).text),
             "Let ICMP echoes reach the servers, and leave out --no-ping.");
}

static void find_unexplained(struct examination *exam)
{
    double share = share_of_cause(&exam->total->split, CAUSE_UNEXPLAINED);
    if (share >= 0.1 && sees_requests(exam->run))
        warn(exam, "unexplained",
             format("%s of the time was spent asleep with no request in flight that explains it.",
                    percent(share).text),
             "Look in the client's log for reconnects and retries.");
}

static void find_estimates(struct examination *exam)
{
    double share = ratio((double)exam->total->estimated, (double)exam->total->latency.count);
    bool roles_unknown = false;
    FOR_EACH (server, exam->run->profile.servers)
        roles_unknown |=
            server->role == ROLE_UNKNOWN && requests_total(&server->requests) >= ENOUGH_SAMPLES;
    if (share >= 0.01)
        note(exam, "estimated",
             format(
                 "The split of %s of the operations is estimated, not measured request by request.",
                 percent(share).text),
             roles_unknown ? "The traffic cannot be read: name each server's role with --server "
                             "ADDRESS=metadata|data."
                           : "The manual's page on the method says what that means.");
}

static void find_layer_cache(struct examination *exam)
{
    if (exam->run->cache)
        warn(exam, "layer-cache",
             format("The layer lets the kernel cache names and attributes for %s, so the "
                    "filesystem sees less than the application does.",
                    show_duration((double)exam->run->cache).text),
             "Leave out -o cache to measure the filesystem itself.");
}

static void find_cached_direct_io(struct examination *exam)
{
    CLEANUP(op_stats_free) struct op_stats reads = run_total(exam->run, OP_READ);
    double share = ratio((double)reads.direct_local, (double)reads.direct);
    if (sees_requests(exam->run) && reads.direct >= ENOUGH_SAMPLES && share >= 0.2)
        warn(exam, "direct-io-cached",
             format("%s of O_DIRECT reads %s.", percent(share).text,
                    exam->run->remote
                        ? "never left this host; this client caches them or reads ahead"
                        : "reached no disk; this filesystem serves them from memory"),
             "Their rate is not the storage's. Use a file much larger than that cache.");
}

static void find_deferred_cost(struct examination *exam)
{
    const struct profile *profile = &exam->run->profile;
    const struct op_stats *worst = NULL, *its_writes = NULL;
    enum op worst_op = OP_NONE;
    for (size_t phase = 0; phase < profile->phases.count; phase++) {
        const struct op_stats *writes = profile_find_op(profile, phase, OP_WRITE);
        for (enum op op = OP_FSYNC;
             writes && writes->local * 2 > writes->latency.count && op <= OP_CLOSE; op++) {
            const struct op_stats *stats = profile_find_op(profile, phase, op);
            if (stats && stats->local * 2 < stats->latency.count &&
                4 * stats->latency.sum > writes->latency.sum &&
                histogram_mean(&stats->latency) > 3 * histogram_mean(&writes->latency) &&
                (!worst || stats->latency.sum > worst->latency.sum)) {
                worst = stats;
                worst_op = op;
                its_writes = writes;
            }
        }
    }
    if (worst && sees_requests(exam->run))
        note(
            exam, "cost-deferred",
            format("Writes return in %s without waiting for storage; %s pays for them, at %s each.",
                   show_duration(histogram_mean(&its_writes->latency)).text, op_name(worst_op),
                   show_duration(histogram_mean(&worst->latency)).text),
            "Judge writing by the two together, never by the latency of write alone.");
}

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
    return does_like_work(server, peer) && own > 3 * theirs && own - theirs > MILLISECOND;
}

static void find_slow_servers(struct examination *exam)
{
    FOR_EACH (server, exam->run->profile.servers) {
        CLEANUP(histogram_free) struct histogram others = {0};
        size_t peers = 0, quicker = 0;
        FOR_EACH (peer, exam->run->profile.servers)
            if (peer != server && peer->role == server->role &&
                peer->service.count >= ENOUGH_SAMPLES) {
                peers++;
                quicker += is_slower_than(server, peer);
                histogram_merge(&others, &peer->service);
            }
        if (server->role && server->service.count >= ENOUGH_SAMPLES && 2 * quicker > peers)
            warn(exam, "slow-server",
                 format("The %s at %s answers in %s, and its peers in %s (medians, without the "
                        "network).",
                        server_word(exam->run, server->role), server->address,
                        show_duration((double)histogram_percentile(&server->service, 50)).text,
                        show_duration((double)histogram_percentile(&others, 50)).text),
                 "Look at that server's disks, CPU and log.");
    }
}

static void find_full_link(struct examination *exam)
{
    for (size_t phase = 0; phase < exam->run->phases.count; phase++) {
        CLEANUP(op_stats_free) struct op_stats total = phase_total(exam->run, phase);
        double share = share_of_cause(&total.split, CAUSE_TRANSFER),
               rate = phase_rates(exam->run, phase).bytes;
        if (share >= 0.4 && share_of_part(&total.split, PART_NETWORK) >= 0.7 &&
            total.bytes >= 2 * MIB) {
            warn(exam, "link-limit",
                 format("In phase %s, %s of the time goes to moving data over the network, at %.0f "
                        "Mbit/s.",
                        exam->run->phases.items[phase].name, percent(share).text, rate * 8 / 1e6),
                 "The link, or TCP's window on it, is at its limit: faster servers will not help.");
            return;
        }
    }
}

static void find_packet_loss(struct examination *exam)
{
    uint64_t count = 0;
    FOR_EACH (server, exam->run->profile.servers)
        count += server->retransmissions;
    double share = share_of_cause(&exam->total->split, CAUSE_RETRANSMISSION);
    if (count >= 3 && share >= 0.05)
        warn(exam, "packet-loss",
             format("Packets were lost %" PRIu64
                    " times, and waiting for them to be sent again took %s of the time.",
                    count, percent(share).text),
             "Look at the error and drop counters of the interfaces and switches on the way.");
}

static void find_busy_client(struct examination *exam)
{
    double share = share_of_cause(&exam->total->split, CAUSE_RUN_QUEUE);
    if (share >= 0.3 && exam->total->split.ns[CAUSE_RUN_QUEUE] >= 10 * MILLISECOND)
        warn(exam, "client-cpu-bound",
             format("Threads on this host spent %s of the time waiting for a CPU.",
                    percent(share).text),
             "Give this host or its client daemon more CPU, or run fewer threads.");
}

static void find_round_trips(struct examination *exam)
{
    double share = share_of_cause(&exam->total->split, CAUSE_ROUND_TRIP);
    CLEANUP(histogram_free) struct histogram all = all_round_trips(exam->run);
    uint64_t typical = histogram_percentile(&all, 50), least = histogram_percentile(&all, 0);
    bool swollen = typical > 3 * least + MILLISECOND;
    AUTO_FREE char *lowest = format(", but were as short as %s", show_duration((double)least).text);
    if (share >= 0.5)
        warn(exam, "round-trips-dominate",
             format("Round trips of %s take %s of the time%s.", show_duration((double)typical).text,
                    percent(share).text, swollen ? lowest : ""),
             swollen ? "Look for a queue on the path, as on a link that is full."
                     : "Move the client closer to the servers, or do more at once; faster servers "
                       "will change little.");
}

static void find_job_notes(struct examination *exam)
{
    FOR_EACH (text, exam->run->notes)
        note(exam, "job", COPY_TEXT(*text), "");
}

/* The phase for which `share` is largest, if that reaches `least`. */
static const struct phase *worst_phase(const struct run *run,
                                       double (*share)(const struct run *run, size_t phase),
                                       double *least)
{
    const struct phase *worst = NULL;
    for (size_t phase = 0; phase < run->phases.count; phase++)
        if (share(run, phase) >= *least) {
            *least = share(run, phase);
            worst = &run->phases.items[phase];
        }
    return worst;
}

/* O_DIRECT has a finding of its own. */
static double buffered_cached_share(const struct run *run, size_t phase)
{
    const struct op_stats *reads = profile_find_op(&run->profile, phase, OP_READ);
    return reads && reads->latency.count >= ENOUGH_SAMPLES &&
                   (!reads->direct || !sees_requests(run))
               ? cached_share(run, phase)
               : 0;
}

static void find_cached_reads(struct examination *exam)
{
    double share = 0.5;
    const struct phase *phase = worst_phase(exam->run, buffered_cached_share, &share);
    if (phase)
        warn(exam, "reads-cached",
             format("In phase %s, %s of the bytes read came from memory, not from a %s.",
                    phase->name, percent(share).text, exam->run->remote ? "server" : "disk"),
             "That rate is a cache's. Use files much larger than it, or read each byte once.");
}

static double generator_share(const struct run *run, size_t phase)
{
    struct sample total = samples_total(&run->phases.items[phase]);
    return total.all.length >= 100 * MILLISECOND
               ? ratio((double)total.own_time, (double)total.thread_time)
               : 0;
}

static void find_busy_generator(struct examination *exam)
{
    double share = 0.4;
    const struct phase *phase = worst_phase(exam->run, generator_share, &share);
    if (phase)
        warn(exam, "generator-bound",
             format("In phase %s the generator's threads spent %s of their time between calls.",
                    phase->name, percent(share).text),
             "The filesystem could go faster: use more threads on more CPUs, or leave out "
             "verification and the probes.");
}

static double backlog_share(const struct run *run, size_t phase)
{
    CLEANUP(op_stats_free) struct op_stats total = phase_total(run, phase);
    return profile_find_op(&run->profile, phase, OP_AWAIT)
               ? 0
               : share_of_cause(&total.split, CAUSE_BACKLOG);
}

static void find_missed_pace(struct examination *exam)
{
    double share = 0.2;
    const struct phase *phase = worst_phase(exam->run, backlog_share, &share);
    if (phase)
        warn(exam, "pace-missed",
             format("In phase %s, %s of the latency passed before calls could be made: they are "
                    "timed from when they were due.",
                    phase->name, percent(share).text),
             "The filesystem did not keep up with the rate. Lower it, or raise the depth or the "
             "threads.");
}

static void find_replay_flaws(struct examination *exam)
{
    const struct replayed *replayed = exam->run->replayed;
    if (!replayed)
        return;
    const struct run *original = replayed->original;
    if (original->profile.lost_events || original->incomplete)
        warn(exam, "recording-partial",
             format("The recording lost %" PRIu64 " events%s%s.", original->profile.lost_events,
                    original->incomplete ? ", and " : "", original->incomplete ?: ""),
             "Operations may be missing, and those that needed them may differ.");
    if (replayed->examples.count) {
        AUTO_FREE char *first = describe_difference(replayed->examples.items);
        warn(exam, "replay-differs",
             format("%" PRIu64 " operations had another result than in the recording. First, %s.",
                    count_differences(replayed), first),
             "This filesystem may lack something that the workload uses, or a process outside the "
             "recording changed its files.");
    }
    if (replayed->outside)
        note(exam, "replay-outside",
             format("%" PRIu64 " operations lay outside %s, and were left out.", replayed->outside,
                    original->root ?: original->path),
             "");
    if (replayed->unplayable)
        note(exam, "replay-unplayable",
             format("%" PRIu64 " operations cannot be played, such as ioctls, and were left out.",
                    replayed->unplayable),
             "");
}

struct ranked_client {
    const struct run *client;
    double mean;
};

static int by_mean(const void *a, const void *b)
{
    return COMPARE(((const struct ranked_client *)a)->mean,
                   ((const struct ranked_client *)b)->mean);
}

static void find_stragglers(struct examination *exam)
{
    VECTOR(struct ranked_client) ranked = {0};
    FOR_EACH (client, exam->run->clients) {
        CLEANUP(op_stats_free) struct op_stats total = run_total(client, OP_NONE);
        if (total.latency.count >= ENOUGH_SAMPLES)
            *PUSH(ranked) = (struct ranked_client){client, histogram_mean(&total.latency)};
    }
    SORT(ranked, by_mean);
    FOR_EACH (each, ranked) {
        const struct ranked_client *typical = &ranked.items[(ranked.count - 1) / 2];
        if (each->mean < 1.5 * typical->mean)
            continue;
        CLEANUP(comparison_free)
        struct comparison comparison = compare_runs(typical->client, each->client);
        AUTO_FREE char *gap = describe_gap(&comparison.overall);
        warn(exam, "slow-client",
             format("Client %s takes %s times as long for each call as a typical one; %s.",
                    label_of(each->client), show_factor(ratio(each->mean, typical->mean)).text,
                    gap),
             "Every phase waits for its last client. Look at that one's link and load, or leave it "
             "out.");
    }
    free(ranked.items);
}

static void (*const finders[])(struct examination *exam) = {
    find_incomplete,     find_still_waiting, find_missing_probes,   find_lost_events,
    find_stragglers,     find_replay_flaws,  find_undivided,        find_unexplained,
    find_layer_cache,    find_slow_servers,  find_full_link,        find_packet_loss,
    find_busy_client,    find_round_trips,   find_cached_direct_io, find_cached_reads,
    find_busy_generator, find_missed_pace,   find_deferred_cost,    find_estimates,
    find_job_notes,
};

findings findings_of(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    struct examination exam = {run, &total, {0}};
    for (size_t i = 0; i < LENGTH(finders); i++)
        finders[i](&exam);
    return exam.list;
}

void findings_free(findings *list)
{
    FOR_EACH (finding, *list) {
        free(finding->text);
        free(finding->advice);
    }
    free(list->items);
}
