#include "review/clients.h"

#include "analyze/figures.h"
#include "base/text.h"

#define FEWEST_CALLS_FOR_A_PACE 20

static bool has_recording(const struct client *client, size_t recording)
{
    return client->mounts.items[client->mounts.count - 1].recording == recording;
}

static bool has_the_like(const struct client *client, const struct client_mount *mount)
{
    FOR_EACH (own, client->mounts)
        if (equal(own->path, mount->path) && own->time.from < mount->time.to &&
            mount->time.from < own->time.to)
            return true;
    return false;
}

static struct client *client_of(struct clients *clients, const char *host, const char *path,
                                const struct client_mount *mount)
{
    uint64_t key = map_key(0, host, strlen(host));
    size_t first = map_get(&clients->first_named, key);
    struct client *found = NULL;
    for (size_t i = first; first && i <= clients->list.count; i++) {
        struct client *client = &clients->list.items[i - 1];
        if (has_recording(client, mount->recording))
            return client;
        if (!found && equal(client->host, host) && !has_the_like(client, mount))
            found = client;
    }
    if (found)
        return found;
    if (first)
        *PUSH(clients->namesakes) = text_as_utf8(path);
    else
        map_set(&clients->first_named, key, (uint32_t)clients->list.count + 1);
    found = PUSH(clients->list);
    found->host = COPY_TEXT(host);
    found->row =
        (struct host_row){text_as_utf8(first ? path : host), COPY_TEXT(mount->path), .idle = true};
    return found;
}

static void add_figures(struct client *client, const struct run *run)
{
    const struct hindsight *hindsight = &run->hindsight;
    client->row.waited += time_waited(run);
    client->row.incidents += hindsight->incidents.count + hindsight->lesser_incidents;
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        FOR_OPS (op, stats, &run->profile, phase) {
            uint64_t calls = elapsed(stats->local, stats->latency.count);
            histogram_merge(&client->latency, &stats->latency);
            client->calls[op] += calls;
            client->time[op] += calls ? time_beyond_host(&stats->split) : 0;
            client->row.idle &= !calls;
        }
}

uint32_t clients_add(struct clients *clients, const struct client_run *mount)
{
    const struct run *run = mount->run;
    struct client_mount own = {
        COPY_TEXT(run->path), mount->recording,
        range_shifted((struct range){run->begin, run->profile.end}, mount->shift)};
    struct client *client =
        client_of(clients, settings_get(&run->setup, "host") ?: mount->path, mount->path, &own);
    *PUSH(client->mounts) = own;
    add_figures(client, run);
    FOR_EACH (time, run->hindsight.usage.times)
        *PUSH(client->usage.times) = range_shifted(*time, mount->shift);
    FOR_EACH (address, run->hindsight.usage.steady_servers)
        *PUSH(client->usage.steady_servers) = COPY_TEXT(*address);
    return (uint32_t)(client - clients->list.items);
}

void client_note_blame(struct client *client, const struct blame *blame)
{
    struct host_row *row = &client->row;
    row->idle = false;
    if (!blame->id || blame->longest_wait < client->longest_wait)
        return;
    client->longest_wait = blame->longest_wait;
    free(row->cause);
    free(row->culprit);
    row->cause = COPY_TEXT(blame->id);
    row->culprit = blame->culprit ? COPY_TEXT(blame->culprit) : NULL;
}

/* The edges of a spell are not exact, and neither are the clocks. */
bool client_was_busy(const struct client *client, struct range time)
{
    uint64_t edge = elapsed(time.from, time.to) / 4;
    FOR_EACH (own, client->usage.times)
        if (own->from < time.to - edge && own->to > time.from + edge)
            return true;
    return false;
}

bool client_relies_on(const struct client *client, const char *address)
{
    FOR_EACH (steady, client->usage.steady_servers)
        if (equal(*steady, address))
            return true;
    return false;
}

/* Each client is held against the median client, one kind of call at a time. */
static void compare_paces(struct clients *clients)
{
    uint64_t usual[OP_COUNT];
    for (enum op op = 0; op < OP_COUNT; op++) {
        CLEANUP(histogram_free) struct histogram paces = {0};
        FOR_EACH (client, clients->list)
            if (client->calls[op] >= FEWEST_CALLS_FOR_A_PACE)
                histogram_add(&paces, client->time[op] / client->calls[op]);
        usual[op] = paces.count > 1 ? histogram_percentile(&paces, 50) : 0;
    }
    FOR_EACH (client, clients->list) {
        double took = 0, expected = 0;
        for (enum op op = 0; op < OP_COUNT; op++)
            if (usual[op] && client->calls[op] >= FEWEST_CALLS_FOR_A_PACE) {
                took += (double)client->time[op];
                expected += (double)client->calls[op] * (double)usual[op];
            }
        client->row.slowness = ratio(took, expected);
    }
}

static int worst_first(const void *a, const void *b)
{
    const struct host_row *first = a, *second = b;
    int order =
        COMPARE(host_suffered(second), host_suffered(first)) ?: COMPARE(first->idle, second->idle);
    return order ?: COMPARE(second->slowness, first->slowness) ?: strcmp(first->name, second->name);
}

static struct host_row take_row(struct client *client)
{
    struct host_row row = client->row;
    row.calls = client->latency.count;
    row.p50 = histogram_percentile(&client->latency, 50);
    row.p99 = histogram_percentile(&client->latency, 99);
    FOR_EACH (mount, client->mounts)
        free(mount->path);
    free(client->mounts.items);
    free(client->host);
    histogram_free(&client->latency);
    free(client->usage.times.items);
    texts_free(&client->usage.steady_servers);
    return row;
}

void clients_conclude(struct clients *clients, struct hindsight *hindsight)
{
    compare_paces(clients);
    FOR_EACH (client, clients->list)
        *PUSH(hindsight->hosts) = take_row(client);
    SORT(hindsight->hosts, worst_first);
    hindsight->namesakes = clients->namesakes;
    free(clients->list.items);
    map_free(&clients->first_named);
    *clients = (struct clients){0};
}
