#include "analyze/agreement.h"

#include "analyze/words.h"

#define SLOW_HOST_FACTOR 3

static char *describe_one_host(const struct blame *blame, uint64_t busy, uint64_t witnesses)
{
    if (busy == 1)
        return format("It is %s, the only client that used the cluster then.", blame->host);
    AUTO_FREE char *others =
        witnesses ? format(" %s other%s used the server that it blames, and saw no fault.",
                           show_count(witnesses).text, plural(witnesses))
                  : NULL;
    return format("It is one client of %s: %s.%s", show_count(busy).text, blame->host,
                  others ?: "");
}

static char *describe_what_is_blamed(const blames *list, uint64_t suffered)
{
    const struct blame *most = list->items;
    if (!most->id)
        return COPY_TEXT("none of them found a cause");
    const char *blamed = most->server ? most->culprit ?: most->server : most->id;
    if (most->hosts == suffered)
        return most->server ? format("they agree on the server: %s", blamed)
                            : format("they agree on the cause, %s, which blames no server", blamed);
    if (most->hosts == 1 && most[1].id)
        return format("%s agree on a server or a cause",
                      suffered == 2 ? "they do not" : "no two of them");
    uint64_t rest = suffered - most->hosts;
    return format("%s blame%s %s, and %s %s", show_count(most->hosts).text,
                  most->hosts == 1 ? "s" : "", blamed, show_count(rest).text,
                  most[1].id ? (rest == 1 ? "does not" : "do not") : "found no cause");
}

static char *describe_busy_hosts(const blames *list, uint64_t busy, uint64_t witnesses)
{
    uint64_t suffered = blames_count_hosts(list);
    if (!busy)
        return COPY_TEXT("No client used the cluster.");
    if (!suffered)
        return busy == 1 ? COPY_TEXT("Only one client used the cluster, and it saw no fault.")
                         : format("No client of %s saw a fault.", show_count(busy).text);
    if (suffered == 1)
        return describe_one_host(list->items, busy, witnesses);
    AUTO_FREE char *blamed = describe_what_is_blamed(list, suffered);
    if (suffered < busy)
        return format("It is %s of %s clients, and %s.", show_count(suffered).text,
                      show_count(busy).text, blamed);
    return busy == 2 ? format("It is both clients, and %s.", blamed)
                     : format("It is all %s clients, and %s.", show_count(busy).text, blamed);
}

/* A host that asked nothing of the cluster says nothing of its health. */
static char *describe_agreement(const blames *list, uint64_t busy, uint64_t hosts,
                                uint64_t witnesses)
{
    AUTO_FREE char *text = describe_busy_hosts(list, busy, witnesses);
    if (busy < 2 || busy >= hosts)
        return COPY_TEXT(text);
    return format("%s %s more did not use the cluster then.", text, show_count(hosts - busy).text);
}

char *describe_incident_agreement(const struct run *run, const struct incident *incident)
{
    return describe_agreement(&incident->blames, incident->busy_hosts, run->hindsight.hosts.count,
                              0);
}

static bool suffered_apart(const struct hindsight *hindsight)
{
    FOR_EACH (host, hindsight->hosts)
        if (host_suffered(host) && !host->incidents)
            return false;
    FOR_EACH (incident, hindsight->incidents)
        if (blames_count_hosts(&incident->blames) > 1)
            return false;
    return blames_count_hosts(&hindsight->blames) > 1 && !hindsight->lesser_incidents;
}

/* With one that suffered, the others count only if they were busy at that time. */
static uint64_t count_busy_hosts(const struct hindsight *hindsight)
{
    uint64_t busy = 0;
    if (blames_count_hosts(&hindsight->blames) == 1)
        FOR_EACH (incident, hindsight->incidents)
            busy = MAX(busy, incident->busy_hosts);
    if (busy)
        return busy;
    FOR_EACH (host, hindsight->hosts)
        busy += !host->idle;
    return busy;
}

char *describe_fleet(const struct run *run)
{
    const struct hindsight *hindsight = &run->hindsight;
    const struct host_row *worst = hindsight->hosts.items;
    AUTO_FREE char *agreement = describe_agreement(&hindsight->blames, count_busy_hosts(hindsight),
                                                   hindsight->hosts.count, hindsight->witnesses);
    if (suffered_apart(hindsight))
        return format("%s No two suffered at the same time, unless their clocks differ.",
                      agreement);
    if (host_suffered(worst))
        return COPY_TEXT(agreement);
    if (run->unexamined)
        return COPY_TEXT("No cause can be named from what these recordings kept of those calls.");
    if (worst->slowness < SLOW_HOST_FACTOR)
        return COPY_TEXT(agreement);
    return format("%s But %s waits %s times as long for the cluster as the median client does; "
                  "report on it alone to see where.",
                  agreement, worst->name, show_factor(worst->slowness).text);
}
