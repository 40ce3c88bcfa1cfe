#include "model/hindsight.h"

#include "base/clock.h"

static void add_wait(struct server_waits *waits, uint16_t server, uint64_t time, uint64_t waited)
{
    uint64_t start = time - time % waits->interval_length,
             key = map_key(server, &start, sizeof(start));
    if (!map_get(&waits->places, key)) {
        *PUSH(waits->list) = (struct server_wait){start, 0, server};
        map_set(&waits->places, key, (uint32_t)waits->list.count);
    }
    waits->list.items[map_get(&waits->places, key) - 1].waited += waited;
}

void server_waits_add(struct server_waits *waits, const char *address, uint64_t waited,
                      struct range during, struct range within)
{
    uint16_t server = names_number(&waits->servers, address);
    struct range shown = range_within(during, within);
    for (uint64_t at = shown.from, next; server && at < shown.to; at = next) {
        next = MIN(at - at % waits->interval_length + waits->interval_length, shown.to);
        add_wait(
            waits, server, at,
            (uint64_t)((double)waited * (double)(next - at) / (double)(during.to - during.from)));
    }
}

void server_waits_add_unreturned(struct server_waits *waits, const slow_calls *waiting,
                                 struct range within)
{
    FOR_EACH (call, *waiting) {
        const struct step *step = call->steps.items;
        if (!call->steps.count || !step->server[0])
            continue;
        /* A master may be waiting for a chunkserver in turn, which is not its own time. */
        uint64_t waited = split_inside(&step->split, PART_METADATA) +
                          (step->role == ROLE_METADATA ? 0 : split_inside(&step->split, PART_DATA));
        if (waited)
            server_waits_add(waits, step->server, waited,
                             (struct range){call->start, call->start + call->length}, within);
    }
}

static void coarsen(struct server_waits *waits, uint64_t interval_length)
{
    struct server_waits coarse = {interval_length};
    server_waits_merge(&coarse, waits, 0);
    server_waits_free(waits);
    *waits = coarse;
}

void server_waits_merge(struct server_waits *sum, const struct server_waits *more, int64_t shift)
{
    if (sum->interval_length < more->interval_length)
        coarsen(sum, more->interval_length);
    FOR_EACH (wait, more->list) {
        uint16_t server = names_number(&sum->servers, names_text(&more->servers, wait->server));
        if (server)
            add_wait(sum, server, shifted(wait->start + more->interval_length / 2, shift),
                     wait->waited);
    }
}

void server_waits_free(struct server_waits *waits)
{
    names_free(&waits->servers);
    free(waits->list.items);
    map_free(&waits->places);
    *waits = (struct server_waits){0};
}

static char *copy_or_null(const char *text)
{
    return text ? COPY_TEXT(text) : NULL;
}

static void blame_free(struct blame *blame)
{
    free(blame->id);
    free(blame->server);
    free(blame->headline);
    free(blame->evidence);
    free(blame->advice);
    free(blame->culprit);
    free(blame->host);
}

uint64_t blame_key(const struct blame *blame)
{
    const char *text = blame->server ?: blame->id ?: "";
    return map_key(!blame->server, text, strlen(text));
}

static int most_hosts_first(const void *a, const void *b)
{
    const struct blame *first = a, *second = b;
    return COMPARE(!first->id, !second->id) ?: COMPARE(second->hosts, first->hosts) ?: COMPARE(second->longest_wait, first->longest_wait);
}

void blames_add(blames *list, const struct blame *more)
{
    struct blame *same = NULL;
    FOR_EACH (blame, *list)
        same = blame_key(blame) == blame_key(more) ? blame : same;
    same = same ?: PUSH(*list);
    uint64_t hosts = same->hosts + more->hosts;
    if (more->longest_wait >= same->longest_wait) {
        blame_free(same);
        *same = (struct blame){copy_or_null(more->id),       copy_or_null(more->server),
                               copy_or_null(more->headline), copy_or_null(more->evidence),
                               copy_or_null(more->advice),   copy_or_null(more->culprit),
                               copy_or_null(more->host),     .longest_wait = more->longest_wait};
    }
    same->hosts = hosts;
    SORT(*list, most_hosts_first);
}

void blames_free(blames *list)
{
    FOR_EACH (blame, *list)
        blame_free(blame);
    free(list->items);
    *list = (blames){0};
}

uint64_t blames_count_hosts(const blames *list)
{
    uint64_t hosts = 0;
    FOR_EACH (blame, *list)
        hosts += blame->hosts;
    return hosts;
}

void incident_free(struct incident *incident)
{
    profile_free(&incident->profile);
    server_waits_free(&incident->waits);
    blames_free(&incident->blames);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct incident *)a)->time.from,
                   ((const struct incident *)b)->time.from);
}

void incidents_sort(incidents *list)
{
    SORT(*list, earliest_first);
}

void hindsight_free(struct hindsight *hindsight)
{
    free(hindsight->gaps.items);
    FOR_EACH (incident, hindsight->incidents)
        incident_free(incident);
    free(hindsight->incidents.items);
    server_waits_free(&hindsight->waits);
    FOR_EACH (host, hindsight->hosts) {
        free(host->name);
        free(host->path);
        free(host->cause);
        free(host->culprit);
    }
    free(hindsight->hosts.items);
    blames_free(&hindsight->blames);
    free(hindsight->usage.times.items);
    texts_free(&hindsight->usage.steady_servers);
    texts_free(&hindsight->namesakes);
    texts_free(&hindsight->absent);
    *hindsight = (struct hindsight){0};
}
