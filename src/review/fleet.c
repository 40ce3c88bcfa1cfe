#include "review/fleet.h"

#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "base/text.h"

#include <sys/stat.h>

#define FEWEST_CALLS_FOR_A_PACE 20

/* What one host's calls took, for comparing it with the others once all are in. */
struct host_pace {
    uint64_t calls[OP_COUNT], time[OP_COUNT];
};

struct cluster {
    struct run run;
    VECTOR(struct host_pace) paces; /* beside the run's hosts */
    struct map content_hosts;       /* by a server's address: how many used it and did not suffer */
};

struct fleet {
    VECTOR(struct cluster) clusters;
    uint64_t origin; /* by the clock */
    text_list absent;
};

static uint64_t key_of(const char *address)
{
    return map_key(0, address, strlen(address));
}

static bool share_a_server(const struct profile *one, const struct profile *other)
{
    FOR_EACH (ours, one->servers)
        FOR_EACH (theirs, other->servers)
            if (equal(ours->address, theirs->address))
                return true;
    return false;
}

/* A mount that was idle shows no server, so only its path can place it. */
static struct cluster *cluster_of(struct fleet *fleet, const struct run *host)
{
    FOR_EACH (cluster, fleet->clusters) {
        const struct run *run = &cluster->run;
        bool unseen = !run->profile.servers.count || !host->profile.servers.count;
        if (equal(run->filesystem, host->filesystem) &&
            (unseen ? equal(run->path, host->path) : share_a_server(&run->profile, &host->profile)))
            return cluster;
    }
    struct cluster *cluster = PUSH(fleet->clusters);
    cluster->run = (struct run){COPY_TEXT(host->command),
                                COPY_TEXT(host->path),
                                COPY_TEXT(host->filesystem),
                                .client = host->client ? COPY_TEXT(host->client) : NULL,
                                .options = settings_copy(&host->options),
                                .remote = host->remote,
                                .started = (int64_t)(fleet->origin / SECOND),
                                .started_ns = fleet->origin % SECOND,
                                .begin = LATEST_TIME,
                                .filter = host->filter ? COPY_TEXT(host->filter) : NULL,
                                .hindsight.windowed = host->hindsight.windowed};
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        cluster->run.probes[probe].attached = host->probes[probe].attached;
    return cluster;
}

/* As scp writes them. */
static void put_host_before_paths(slow_calls *calls, const char *host)
{
    FOR_EACH (call, *calls) {
        char *path = format("%s:%s", host, call->path ?: "");
        free(call->path);
        call->path = path;
    }
}

/* Returns the calls that are waiting on either side, since a merge keeps only the later one's. */
static slow_calls all_waiting(const struct profile *sum, const struct profile *more)
{
    slow_calls all = {0};
    FOR_EACH (call, sum->waiting)
        *PUSH(all) = slow_call_copy(call);
    FOR_EACH (call, more->waiting)
        if (all.count < PROFILE_MAX_WAITING)
            *PUSH(all) = slow_call_copy(call);
    return all;
}

static void prepare_profile(struct profile *profile, const struct profile *sum, const char *host,
                            int64_t shift)
{
    profile_shift(profile, shift);
    put_host_before_paths(&profile->slowest, host);
    put_host_before_paths(&profile->waiting, host);
    slow_calls waiting = all_waiting(sum, profile);
    slow_calls_free(&profile->waiting);
    profile->waiting = waiting;
}

static struct range moved(struct range range, int64_t shift)
{
    return (struct range){shifted(range.from, shift), shifted(range.to, shift)};
}

static struct range spanning(struct range one, struct range other)
{
    return one.to ? (struct range){MIN(one.from, other.from), MAX(one.to, other.to)} : other;
}

/* Of the cluster's, the one that was at the same time. When there are too many, the least makes
 * way. */
static struct incident *incident_during(struct hindsight *sum, struct range time, uint64_t excess)
{
    struct incident *least = NULL;
    FOR_EACH (incident, sum->incidents) {
        if (incident->time.from < time.to && time.from < incident->time.to)
            return incident;
        least = !least || incident->excess < least->excess ? incident : least;
    }
    if (!least || sum->incidents.count < MOST_INCIDENTS)
        return PUSH(sum->incidents);
    sum->lesser_incidents++;
    if (least->excess >= excess)
        return NULL;
    incident_free(least);
    return memset(least, 0, sizeof(*least));
}

static void add_incident(struct hindsight *all, struct incident *more, struct blame blame,
                         int64_t shift)
{
    struct incident *sum = incident_during(all, moved(more->time, shift), more->excess);
    if (!sum)
        return;
    sum->time = spanning(sum->time, moved(more->time, shift));
    sum->window = spanning(sum->window, moved(more->window, shift));
    sum->excess += more->excess;
    sum->expected += more->expected;
    sum->ongoing |= more->ongoing;
    prepare_profile(&more->profile, &sum->profile, blame.host, shift);
    profile_merge(&sum->profile, &more->profile);
    server_waits_merge(&sum->waits, &more->waits, shift);
    blames_add(&sum->blames, &blame);
}

/* It borrows from the finding, which may be NULL. */
static struct blame blame_of(const struct finding *cause, char *host, uint64_t waited)
{
    if (!cause)
        return (struct blame){.host = host, 1, waited};
    return (struct blame){(char *)cause->id,
                          cause->blames_server ? (char *)cause->server : NULL,
                          cause->headline,
                          cause->evidence,
                          cause->advice,
                          cause->culprit,
                          host,
                          1,
                          waited};
}

/* A host suffered if it has a fault's verdict or an incident. The greater wait speaks for it. */
static blames judge_host(struct cluster *cluster, struct run *host, char *name, int64_t shift)
{
    CLEANUP(findings_free) findings list = findings_of(host);
    const struct finding *fault = list.items;
    blames worst = {0};
    if (list.count && can_lead(fault) && fault->specificity == SPECIFIC_CAUSE) {
        struct blame blame =
            blame_of(fault, name, (uint64_t)(fault->share * (double)time_waited(host)));
        blames_add(&worst, &blame);
    }
    FOR_EACH (incident, host->hindsight.incidents) {
        CLEANUP(incident_view_free) struct incident_view view = view_incident(host, incident);
        struct blame blame = blame_of(view.cause, name, incident->excess);
        if (!worst.count || (COMPARE(!!blame.id, !!worst.items->id)
                                 ?: COMPARE(blame.longest_wait, worst.items->longest_wait)) > 0) {
            blames_free(&worst);
            blames_add(&worst, &blame);
        }
        add_incident(&cluster->run.hindsight, incident, blame, shift);
    }
    return worst;
}

static void add_row(struct cluster *cluster, const struct run *host, const char *name,
                    const struct blame *blame)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(host, OP_NONE);
    *PUSH(cluster->run.hindsight.hosts) =
        (struct host_row){COPY_TEXT(name),
                          COPY_TEXT(host->path),
                          total.latency.count,
                          time_waited(host),
                          histogram_percentile(&total.latency, 50),
                          histogram_percentile(&total.latency, 99),
                          host->hindsight.incidents.count + host->hindsight.lesser_incidents,
                          .cause = blame && blame->id ? COPY_TEXT(blame->id) : NULL,
                          .culprit = blame && blame->culprit ? COPY_TEXT(blame->culprit) : NULL};
    struct host_pace *pace = PUSH(cluster->paces);
    for (size_t phase = 0; phase < host->profile.phases.count; phase++)
        FOR_OPS (op, stats, &host->profile, phase) {
            pace->calls[op] += elapsed(stats->local, stats->latency.count);
            pace->time[op] +=
                stats->local < stats->latency.count ? time_beyond_host(&stats->split) : 0;
        }
    FOR_EACH (server, host->profile.servers)
        if (!blame && server->waited)
            map_set(&cluster->content_hosts, key_of(server->address),
                    map_get(&cluster->content_hosts, key_of(server->address)) + 1);
}

static void add_host(struct fleet *fleet, struct run *host, const char *path)
{
    struct cluster *cluster = cluster_of(fleet, host);
    struct run *sum = &cluster->run;
    AUTO_FREE char *name = text_as_utf8(settings_get(&host->setup, "host") ?: path);
    int64_t shift = (int64_t)run_clock_time(host, 0) - (int64_t)fleet->origin;
    CLEANUP(blames_free) blames worst = judge_host(cluster, host, name, shift);
    add_row(cluster, host, name, worst.items);
    if (worst.count)
        blames_add(&sum->hindsight.blames, worst.items);
    sum->begin = MIN(sum->begin, shifted(host->begin, shift));
    if (!equal(sum->filter ?: "", host->filter ?: "")) {
        free(sum->filter);
        sum->filter = COPY_TEXT("the calls that each client chose");
    }
    sum->unexamined |= host->unexamined;
    sum->hindsight.searched |= host->hindsight.searched;
    sum->hindsight.lesser_incidents += host->hindsight.lesser_incidents;
    server_waits_merge(&sum->hindsight.waits, &host->hindsight.waits, shift);
    prepare_profile(&host->profile, &sum->profile, name, shift);
    FOR_EACH (phase, host->phases) {
        phase->start = shifted(phase->start, shift);
        phase->threads.count = 0;
    }
    run_join(sum, host);
    if (sum->phases.count == 1 && !sum->phases.items->length)
        sum->phases.items->start = sum->begin;
}

/* Each host is held against the median host, one kind of call at a time. */
static void compare_paces(struct cluster *cluster)
{
    uint64_t usual[OP_COUNT];
    for (enum op op = 0; op < OP_COUNT; op++) {
        CLEANUP(histogram_free) struct histogram paces = {0};
        FOR_EACH (pace, cluster->paces)
            if (pace->calls[op] >= FEWEST_CALLS_FOR_A_PACE)
                histogram_add(&paces, pace->time[op] / pace->calls[op]);
        usual[op] = paces.count > 1 ? histogram_percentile(&paces, 50) : 0;
    }
    FOR_EACH (pace, cluster->paces) {
        double took = 0, expected = 0;
        for (enum op op = 0; op < OP_COUNT; op++)
            if (usual[op] && pace->calls[op] >= FEWEST_CALLS_FOR_A_PACE) {
                took += (double)pace->time[op];
                expected += (double)pace->calls[op] * (double)usual[op];
            }
        cluster->run.hindsight.hosts.items[pace - cluster->paces.items].slowness =
            ratio(took, expected);
    }
}

static int worst_host_first(const void *a, const void *b)
{
    const struct host_row *first = a, *second = b;
    return COMPARE(host_suffered(second), host_suffered(first)) ?: COMPARE(second->slowness, first->slowness) ?: strcmp(first->name, second->name);
}

static struct run conclude(struct cluster *cluster, const struct fleet *fleet)
{
    struct hindsight *hindsight = &cluster->run.hindsight;
    compare_paces(cluster);
    SORT(hindsight->hosts, worst_host_first);
    incidents_sort(&hindsight->incidents);
    if (hindsight->blames.count && hindsight->blames.items->server)
        hindsight->witnesses =
            map_get(&cluster->content_hosts, key_of(hindsight->blames.items->server));
    FOR_EACH (path, fleet->absent)
        *PUSH(hindsight->absent) = COPY_TEXT(*path);
    cluster->run.among_mounts = fleet->clusters.count > 1;
    free(cluster->paces.items);
    map_free(&cluster->content_hosts);
    return cluster->run;
}

/* The same file twice would count its host twice. */
static int find_origin(struct fleet *fleet, const text_list *paths, struct error *error)
{
    CLEANUP(map_free) struct map seen = {0};
    fleet->origin = LATEST_TIME;
    FOR_EACH (path, *paths) {
        struct stat about = {0};
        uint64_t origin;
        if (stat(*path, &about) == 0 && !S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
            return fail(error, -ESPIPE, "%s is read twice, and cannot be; save it to a file first",
                        *path);
        int result = review_origin(*path, &origin, error);
        if (result < 0)
            return result;
        uint64_t key = map_key(about.st_dev, &about.st_ino, sizeof(about.st_ino));
        if (map_get(&seen, key))
            return fail(error, -EINVAL, "%s is named twice; name each host's recording once",
                        *path);
        map_set(&seen, key, 1);
        fleet->origin = MIN(fleet->origin, origin);
    }
    return 0;
}

static int add_recording(struct fleet *fleet, const char *path, struct review_request *request,
                         struct error *error)
{
    CLEANUP(review_free) struct review review = {0};
    int result = review_read(&review, path, request, error);
    if (result == -ERANGE || result == -ENOMSG) {
        *PUSH(fleet->absent) = text_as_utf8(path);
        return 0;
    }
    if (result == 0 &&
        (is_sweep(&review.runs) || (review.runs.count > 1 && !review.runs.items->among_mounts)))
        return fail(error, -EINVAL,
                    "%s holds several benchmarks, and is no host's recording; report on it alone, "
                    "or use `fsprism compare`",
                    path);
    FOR_EACH (run, review.runs)
        if (result == 0 && fleet->clusters.count < STUDY_MAX_RUNS)
            add_host(fleet, run, path);
    return result;
}

int fleet_read(study *clusters, const text_list *paths, struct review_request *request,
               struct error *error)
{
    struct fleet fleet = {0};
    int result = find_origin(&fleet, paths, error);
    FOR_EACH (path, *paths)
        result = result ?: add_recording(&fleet, *path, request, error);
    FOR_EACH (cluster, fleet.clusters)
        *PUSH(*clusters) = conclude(cluster, &fleet);
    SORT(*clusters, worst_run_first);
    free(fleet.clusters.items);
    texts_free(&fleet.absent);
    return result ?: (clusters->count ? 0 : -ERANGE); /* the last host's error says why */
}
