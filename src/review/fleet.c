#include "review/fleet.h"

#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "base/text.h"
#include "base/thread.h"
#include "review/shared_incidents.h"

#include <sys/stat.h>

#define MOST_AT_ONCE 8

struct cluster {
    struct run run;
    struct clients clients;
    struct shared_incidents incidents;
    struct ballot ballot;
};

struct fleet {
    VECTOR(struct cluster) clusters;
    uint64_t origin; /* by the clock */
    text_list absent;
};

static bool share_a_server(const struct profile *one, const struct profile *other)
{
    CLEANUP(map_free) struct map addresses = {0};
    FOR_EACH (ours, one->servers)
        map_set(&addresses, map_key(0, ours->address, strlen(ours->address)), 1);
    FOR_EACH (theirs, other->servers)
        if (map_get(&addresses, map_key(0, theirs->address, strlen(theirs->address))))
            return true;
    return false;
}

static bool has_metadata_server(const struct profile *profile)
{
    FOR_EACH (server, profile->servers)
        if (server->role == ROLE_METADATA)
            return true;
    return false;
}

/* Clients of one cluster may have used different data servers, or none. Then the path decides. */
static struct cluster *find_cluster(const struct fleet *fleet, const struct run *host)
{
    struct cluster *by_path = NULL;
    FOR_EACH (cluster, fleet->clusters) {
        const struct run *run = &cluster->run;
        if (!equal(run->filesystem, host->filesystem))
            continue;
        if (share_a_server(&run->profile, &host->profile))
            return cluster;
        if (!by_path && equal(run->path, host->path) &&
            !(has_metadata_server(&run->profile) && has_metadata_server(&host->profile)))
            by_path = cluster;
    }
    return by_path;
}

static struct cluster *add_cluster(struct fleet *fleet, const struct run *host)
{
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

static void cast(struct cluster *cluster, uint32_t client, const struct blame *blame)
{
    ballot_cast(&cluster->ballot, client, blame);
    client_note_blame(&cluster->clients.list.items[client], blame);
}

/* A client suffered if it has a fault's verdict or an incident. */
static void judge_mount(struct cluster *cluster, struct run *host, uint32_t client, int64_t shift)
{
    char *name = cluster->clients.list.items[client].row.name;
    CLEANUP(findings_free) findings list = findings_of(host);
    const struct finding *fault = list.items;
    if (list.count && can_lead(fault) && fault->specificity == SPECIFIC_CAUSE) {
        struct blame blame =
            blame_of(fault, name, (uint64_t)(fault->share * (double)time_waited(host)));
        cast(cluster, client, &blame);
    }
    FOR_EACH (incident, host->hindsight.incidents) {
        CLEANUP(incident_view_free) struct incident_view view = view_incident(host, incident);
        struct blame blame = blame_of(view.cause, name, incident->excess);
        cast(cluster, client, &blame);
        shared_incidents_add(&cluster->incidents, incident, shift, client, &blame);
    }
}

static void join_run(struct run *sum, struct run *host, const char *name, int64_t shift)
{
    sum->begin = MIN(sum->begin, shifted(host->begin, shift));
    if (!equal(sum->filter ?: "", host->filter ?: "")) {
        free(sum->filter);
        sum->filter = COPY_TEXT("the calls that each client chose");
    }
    sum->unexamined |= host->unexamined;
    sum->hindsight.searched |= host->hindsight.searched;
    sum->hindsight.lesser_incidents += host->hindsight.lesser_incidents;
    server_waits_merge(&sum->hindsight.waits, &host->hindsight.waits, shift);
    profile_for_fleet(&host->profile, name, shift);
    keep_all_waiting(&sum->profile, &host->profile);
    FOR_EACH (phase, host->phases) {
        phase->start = shifted(phase->start, shift);
        phase->threads.count = 0;
    }
    run_join(sum, host);
    if (sum->phases.count == 1 && !sum->phases.items->length)
        sum->phases.items->start = sum->begin;
}

static int add_mount(struct fleet *fleet, struct run *host, const char *path, size_t recording,
                     struct error *error)
{
    struct cluster *cluster = find_cluster(fleet, host);
    if (!cluster && fleet->clusters.count == STUDY_MAX_RUNS)
        return fail(error, -E2BIG, "with %s there are over %d clusters; choose some with --path",
                    path, STUDY_MAX_RUNS);
    cluster = cluster ?: add_cluster(fleet, host);
    int64_t shift = (int64_t)run_clock_time(host, 0) - (int64_t)fleet->origin;
    uint32_t client =
        clients_add(&cluster->clients, &(struct client_run){host, path, recording, shift});
    judge_mount(cluster, host, client, shift);
    join_run(&cluster->run, host, cluster->clients.list.items[client].row.name, shift);
    return 0;
}

/* A client vouches for a server only if it would have noticed: it used it all along, and then. */
static uint64_t count_witnesses(const struct run *run, const struct clients *clients)
{
    const struct blame *blame = run->hindsight.blames.items;
    const struct incident *worst = worst_incident(run);
    struct range time = worst ? worst->time : (struct range){run->begin, run->profile.end};
    uint64_t witnesses = 0;
    FOR_EACH (client, clients->list)
        witnesses += blame && blame->server && !host_suffered(&client->row) &&
                     client_relies_on(client, blame->server) && client_was_busy(client, time);
    return witnesses;
}

static struct run conclude(struct cluster *cluster, const struct fleet *fleet)
{
    struct hindsight *hindsight = &cluster->run.hindsight;
    hindsight->blames = ballot_count(&cluster->ballot);
    ballot_free(&cluster->ballot);
    shared_incidents_conclude(&cluster->incidents, &cluster->clients, hindsight);
    hindsight->witnesses = count_witnesses(&cluster->run, &cluster->clients);
    clients_conclude(&cluster->clients, hindsight);
    FOR_EACH (path, fleet->absent)
        *PUSH(hindsight->absent) = COPY_TEXT(*path);
    cluster->run.among_mounts = fleet->clusters.count > 1;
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

/* One recording, which has a thread to itself until it has been read. */
struct host_reading {
    const char *path;
    struct review_request request;
    struct review review;
    struct error error;
    int result;
    pthread_t thread;
    bool has_thread;
};

static void *read_host(void *context)
{
    struct host_reading *host = context;
    host->result = review_read(&host->review, host->path, &host->request, &host->error);
    return NULL;
}

static int add_recording(struct fleet *fleet, struct host_reading *host, size_t number,
                         struct error *error)
{
    const study *runs = &host->review.runs;
    int result = host->result;
    if (result < 0)
        *error = host->error;
    if (result == -ERANGE || result == -ENOMSG) {
        *PUSH(fleet->absent) = text_as_utf8(host->path);
        return 0;
    }
    if (result == 0 && (is_sweep(runs) || (runs->count > 1 && !runs->items->among_mounts)))
        return fail(error, -EINVAL,
                    "%s holds several benchmarks, and is no host's recording; report on it alone, "
                    "or use `fsprism compare`",
                    host->path);
    FOR_EACH (run, *runs)
        result = result ?: add_mount(fleet, run, host->path, number, error);
    return result;
}

/* They are read side by side, and added in their order, so that the report is always the same. */
static int add_recordings(struct fleet *fleet, const text_list *paths, size_t first, size_t count,
                          struct review_request *request, struct error *error)
{
    struct host_reading hosts[MOST_AT_ONCE];
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        hosts[i] = (struct host_reading){paths->items[first + i], *request};
        hosts[i].has_thread =
            i && thread_start(&hosts[i].thread, LARGE_STACK, read_host, &hosts[i]) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (hosts[i].has_thread)
            pthread_join(hosts[i].thread, NULL);
        else
            read_host(&hosts[i]);
        result = result ?: add_recording(fleet, &hosts[i], first + i, error);
        review_free(&hosts[i].review);
    }
    request->window = hosts->request.window;
    return result;
}

int fleet_read(study *clusters, const text_list *paths, struct review_request *request,
               struct error *error)
{
    struct fleet fleet = {0};
    int result = find_origin(&fleet, paths, error);
    for (size_t first = 0, count; first < paths->count && result == 0; first += count) {
        bool is_settled = !wishes_window(&request->window) || request->window.clock.to;
        count = is_settled ? MIN(paths->count - first, MOST_AT_ONCE) : 1;
        result = add_recordings(&fleet, paths, first, count, request, error);
    }
    FOR_EACH (cluster, fleet.clusters)
        *PUSH(*clusters) = conclude(cluster, &fleet);
    SORT(*clusters, worst_run_first);
    free(fleet.clusters.items);
    texts_free(&fleet.absent);
    return result ?: (clusters->count ? 0 : -ERANGE); /* the last host's error says why */
}
