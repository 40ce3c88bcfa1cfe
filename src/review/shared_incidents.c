#include "review/shared_incidents.h"

#include "base/clock.h"

/* Two clients that blame one server this close together saw the same, by different clocks. */
#define MOST_SKEW (30 * SECOND)

static void put_host_before_paths(slow_calls *calls, const char *host)
{
    FOR_EACH (call, *calls) {
        char *path = format("%s:%s", host, call->path ?: "");
        free(call->path);
        call->path = path;
    }
}

void profile_for_fleet(struct profile *profile, const char *host, int64_t shift)
{
    profile_shift(profile, shift);
    put_host_before_paths(&profile->slowest, host);
    put_host_before_paths(&profile->waiting, host);
}

void keep_all_waiting(const struct profile *sum, struct profile *more)
{
    FOR_EACH (call, sum->waiting)
        if (more->waiting.count < PROFILE_MAX_WAITING)
            *PUSH(more->waiting) = slow_call_copy(call);
}

static struct range spanning(struct range one, struct range other)
{
    return one.to ? (struct range){MIN(one.from, other.from), MAX(one.to, other.to)} : other;
}

static uint64_t distance(struct range one, struct range other)
{
    return elapsed(one.to, other.from) + elapsed(other.to, one.from);
}

/* `more` has its profile on the fleet's axis already. */
static void join(struct incident *sum, struct incident *more, int64_t shift)
{
    sum->time = spanning(sum->time, range_shifted(more->time, shift));
    sum->window = spanning(sum->window, range_shifted(more->window, shift));
    sum->excess += more->excess;
    sum->expected += more->expected;
    sum->ongoing |= more->ongoing;
    keep_all_waiting(&sum->profile, &more->profile);
    profile_merge(&sum->profile, &more->profile);
    server_waits_merge(&sum->waits, &more->waits, shift);
}

static struct shared_incident *find_same(const struct shared_incidents *all, struct range time,
                                         uint32_t client, const struct blame *blame)
{
    struct shared_incident *nearest = NULL;
    uint64_t least = MOST_SKEW;
    FOR_EACH (each, all->list) {
        uint64_t apart = distance(each->incident.time, time);
        if (!apart)
            return each;
        if (apart < least && blame->server && ballot_has_key(&each->ballot, blame_key(blame)) &&
            !ballot_has_client(&each->ballot, client)) {
            nearest = each;
            least = apart;
        }
    }
    return nearest;
}

static void remove_at(struct shared_incidents *all, size_t place)
{
    incident_free(&all->list.items[place].incident);
    ballot_free(&all->list.items[place].ballot);
    all->list.items[place] = all->list.items[--all->list.count];
}

/* One client's long incident may bridge two of another's. */
static void absorb_overlapping(struct shared_incidents *all, size_t place)
{
    struct shared_incident *items = all->list.items, grown = items[place];
    items[place] = items[--all->list.count];
    for (size_t i = all->list.count; i-- > 0;) {
        if (distance(items[i].incident.time, grown.incident.time))
            continue;
        join(&grown.incident, &items[i].incident, 0);
        ballot_merge(&grown.ballot, &items[i].ballot);
        remove_at(all, i);
    }
    *PUSH(all->list) = grown;
}

static void drop_least(struct shared_incidents *all)
{
    size_t least = 0;
    for (size_t i = 1; i < all->list.count; i++)
        if (all->list.items[i].incident.excess < all->list.items[least].incident.excess)
            least = i;
    remove_at(all, least);
    all->lesser++;
}

void shared_incidents_add(struct shared_incidents *all, struct incident *incident, int64_t shift,
                          uint32_t client, const struct blame *blame)
{
    struct shared_incident *same =
        find_same(all, range_shifted(incident->time, shift), client, blame) ?: PUSH(all->list);
    profile_for_fleet(&incident->profile, blame->host, shift);
    join(&same->incident, incident, shift);
    ballot_cast(&same->ballot, client, blame);
    absorb_overlapping(all, (size_t)(same - all->list.items));
    if (all->list.count > MOST_INCIDENTS)
        drop_least(all);
}

static uint64_t count_busy(const struct shared_incident *shared, const struct clients *clients)
{
    CLEANUP(map_free) struct map suffered = {0};
    uint64_t busy = 0;
    FOR_EACH (vote, shared->ballot.votes)
        map_set(&suffered, vote->client, 1);
    for (size_t i = 0; i < clients->list.count; i++)
        busy += map_get(&suffered, i) ||
                client_was_busy(&clients->list.items[i], shared->incident.time);
    return busy;
}

void shared_incidents_conclude(struct shared_incidents *all, const struct clients *clients,
                               struct hindsight *hindsight)
{
    FOR_EACH (each, all->list) {
        each->incident.blames = ballot_count(&each->ballot);
        each->incident.busy_hosts = count_busy(each, clients);
        *PUSH(hindsight->incidents) = each->incident;
        ballot_free(&each->ballot);
    }
    incidents_sort(&hindsight->incidents);
    hindsight->lesser_incidents += all->lesser;
    free(all->list.items);
    *all = (struct shared_incidents){0};
}
