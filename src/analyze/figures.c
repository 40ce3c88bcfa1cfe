#include "analyze/figures.h"

#include "base/clock.h"

#define TRIVIAL_SHARE 0.05
#define SLOW_UNSEEN_SERVICE                                                                        \
    (2 * MILLISECOND) /* a server with SSDs and nothing to do takes less                           \
                       */

struct op_stats phase_total(const struct run *run, size_t phase)
{
    struct op_stats total = {0};
    FOR_OPS (op, stats, &run->profile, phase)
        op_stats_merge(&total, stats);
    return total;
}

#define COSTLY_STEPS 200 /* into which the requests are divided by their lengths */
#define SHORTEST_SUSPECT_SERVICE (10 * MILLISECOND) /* a healthy data server is quicker */

struct phase_rates phase_rates(const struct run *run, size_t phase)
{
    const struct phase *about = &run->phases.items[phase];
    double seconds = (double)run_phase_length(run, phase) / SECOND, operations = 0, bytes = 0;
    bool of_blocks = !about->counts_files && is_bench(run);
    FOR_OPS (op, stats, &run->profile, phase)
        if (!of_blocks || op_moves_bytes(op) || op == OP_FALLOCATE) {
            operations += (double)stats->latency.count;
            bytes += (double)stats->bytes;
        }
    bool counted = about->counts_files && about->length;
    double files = ratio((double)about->files, seconds);
    return (struct phase_rates){seconds,
                                files,
                                about->counts_files ? files : ratio(operations, seconds),
                                ratio(bytes, seconds),
                                counted,
                                counted || !about->counts_files};
}

double share_of_part(const struct split *split, enum part part)
{
    return ratio((double)split_part(split, part), (double)split_total(split));
}

double share_of_cause(const struct split *split, enum cause cause)
{
    return ratio((double)split->ns[cause], (double)split_total(split));
}

struct histogram all_round_trips(const struct run *run)
{
    struct histogram all = {0};
    FOR_EACH (server, run->profile.servers)
        histogram_merge(&all, &server->round_trip);
    return all;
}

uint64_t typical_round_trip(const struct run *run)
{
    CLEANUP(histogram_free) struct histogram all = all_round_trips(run);
    return histogram_percentile(&all, 50);
}

bool is_much_estimated(const struct op_stats *stats)
{
    return 10 * stats->estimated > stats->latency.count ||
           stats->estimated_time > stats->latency.sum / 2;
}

bool has_missed_calls(const struct run *run)
{
    return run->incomplete || run->profile.lost_events;
}

bool is_bench(const struct run *run)
{
    return equal(run->command, "bench");
}

bool generates_load(const struct run *run)
{
    return is_bench(run) || equal(run->command, "replay");
}

bool is_trace(const struct run *run)
{
    return equal(run->command, "trace") || equal(run->command, "top");
}

uint64_t time_waited(const struct run *run)
{
    uint64_t ns = 0;
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        FOR_OPS (op, stats, &run->profile, phase)
            ns += split_total(&stats->split);
    FOR_EACH (call, run->profile.waiting)
        ns += call->length;
    return ns;
}

bool is_trivial(const struct run *run, uint64_t ns)
{
    double length = 0;
    for (size_t phase = 0; phase < run->phases.count; phase++)
        length += (double)run_phase_length(run, phase);
    return ns < SECOND && (double)ns < TRIVIAL_SHARE * length;
}

const struct histogram *known_service(const struct server_stats *server)
{
    static const struct histogram none = {0};
    return 2 * server->service.count >= requests_total(&server->requests) ? &server->service
                                                                          : &none;
}

static int most_awaited_first(const void *a, const void *b)
{
    return COMPARE(((const struct server_stats *)b)->waited,
                   ((const struct server_stats *)a)->waited);
}

server_list servers_by_wait(const struct run *run)
{
    server_list used = {0};
    FOR_EACH (server, run->profile.servers)
        if (requests_total(&server->requests))
            *PUSH(used) = *server;
    SORT(used, most_awaited_first);
    return used;
}

bool sees_requests(const struct run *run)
{
    return run->probes[PROBE_SCHED].attached &&
           (run->remote ? run->probes[PROBE_WIRE].attached : !run->probes[PROBE_BLOCK].reason);
}

bool knows_roles(const struct run *run, const request_counts *counts)
{
    return sees_requests(run) &&
           2 * requests_of_role(counts, ROLE_UNKNOWN) <= requests_total(counts);
}

struct fs_nouns nouns_of(const struct run *run)
{
    struct fs_nouns nouns = fs_type_named(run->filesystem)->nouns;
    nouns.filesystem = nouns.filesystem ?: run->filesystem;
    nouns.metadata = nouns.metadata ?: "metadata server";
    nouns.data = nouns.data ?: "data server";
    return nouns;
}

const char *server_word(const struct run *run, enum role role)
{
    if (role == ROLE_METADATA || role == ROLE_DATA)
        return role == ROLE_DATA ? nouns_of(run).data : nouns_of(run).metadata;
    return role == ROLE_MONITOR ? "monitor" : "server";
}

bool can_have_part(bool remote, enum part part)
{
    bool of_servers = part == PART_NETWORK || part == PART_METADATA || part == PART_DATA;
    return remote ? part != PART_DISK : !of_servers;
}

/* Docker, containerd, CRI-O and Podman all put the 64 digits of its id into the name. */
struct label container_of_cgroup(const char *cgroup)
{
    struct label id = {""};
    for (const char *at = cgroup; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == 64)
            snprintf(id.text, sizeof(id.text), "%.12s", at);
        at += digits ?: 1;
    }
    return id;
}

char *group_label(enum grouping by, const struct group *group)
{
    struct label container = container_of_cgroup(by == BY_CGROUP ? group->name : "");
    return container.text[0] ? format("container %s", container.text) : COPY_TEXT(group->name);
}

uint64_t costly_length(const struct histogram *service)
{
    double later = 0;
    for (int step = COSTLY_STEPS; step > 0; step--) {
        uint64_t length = histogram_percentile(service, 100.0 * step / COSTLY_STEPS);
        later += (double)length * MAX((double)service->count / COSTLY_STEPS, step == COSTLY_STEPS);
        if (2 * later >= (double)service->sum)
            return length;
    }
    return 0;
}

bool metadata_may_wait_for_data(const struct run *run)
{
    uint64_t metadata = 0, data = 0;
    FOR_EACH (server, run->profile.servers)
        if (server->role == ROLE_METADATA)
            metadata = MAX(metadata, costly_length(&server->service));
        else if (server->role == ROLE_DATA)
            data = MAX(data, costly_length(&server->service));
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    /* An agent shows what a metadata server waited for. */
    bool unseen = total.split.ns[CAUSE_METADATA] >= split_inside(&total.split, PART_METADATA) / 2;
    return fs_type_named(run->filesystem)->metadata_on_data_servers && metadata && unseen &&
           data >= MAX(metadata / 2, SHORTEST_SUSPECT_SERVICE);
}

bool metadata_is_mostly_journal(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    CLEANUP(op_stats_free) struct op_stats syncs = run_total(run, OP_FSYNC);
    return fs_type_named(run->filesystem)->metadata_on_data_servers &&
           syncs.split.ns[CAUSE_METADATA] > split_part(&total.split, PART_METADATA) / 2;
}

const struct server_stats *slow_unseen_server(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    const struct server_stats *worst = NULL;
    FOR_EACH (server, run->profile.servers)
        if (!server->host[0] && (!worst || server->waited > worst->waited))
            worst = server;
    uint64_t unseen = total.split.ns[CAUSE_METADATA] + total.split.ns[CAUSE_DATA];
    bool slow = unseen / MAX(total.round_trips, 1) >= SLOW_UNSEEN_SERVICE;
    return worst && worst->waited && slow && 2 * unseen >= split_total(&total.split) &&
                   !is_trivial(run, unseen)
               ? worst
               : NULL;
}
