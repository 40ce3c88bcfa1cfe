/* Requests queue at a server that has more to do than it can. */
#include "analyze/causes/causes.h"

#include "analyze/loads.h"

/* Of the time in which calls queued there, the daemon was on a CPU or waiting for one. */
#define LEAST_BUSY_SHARE 0.5

#define FEWEST_QUEUED 20

/* Any server has to let others on its host take a turn on the CPU now and then. */
#define SHORTEST_MEAN_WAIT (3 * MILLISECOND)

/* A client that sends all it can always fills some queue. That is a fault if it is most of the
 * wait. */
#define LEAST_OWN_SHARE 0.5

static const struct client_load *busiest_client(const struct daemon_load *load)
{
    const struct client_load *busiest = NULL;
    FOR_EACH (client, load->clients)
        if (!equal(client->name, OTHERS) && (!busiest || client->requests > busiest->requests))
            busiest = client;
    return busiest;
}

/* Such a daemon only passes on the work of the cluster's clients, and has no job to pause. */
static bool is_part_of_cluster(const struct client_load *client)
{
    return starts_with(client->name, "mds.") || starts_with(client->name, "osd.");
}

static void name_with_agent(struct examination *exam, const struct symptom *queued)
{
    struct suspect suspect = suspect_of(exam, queued);
    const struct daemon_load *load = load_of(exam, &suspect);
    const struct client_load *client = load ? busiest_client(load) : NULL;
    if (!client || is_part_of_cluster(client) ||
        (double)(load->cpu + load->run_queue) <
            LEAST_BUSY_SHARE * (double)elapsed(queued->start, queued->end))
        return;
    /* With one request at a time there is no queue: the server is just slow. */
    bool crowded = daemon_total(load).time >= 2 * elapsed(queued->start, queued->end);
    if (client->own && (!crowded || share_of(exam, queued->waited) < LEAST_OWN_SHARE))
        return;
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(queued);
    struct trouble trouble =
        trouble_with(client->own ? TROUBLE_BUSY_FOR_US : TROUBLE_BUSY_FOR_OTHER, &suspect);
    trouble.client = client->name;
    name_cause(
        exam,
        (struct diagnosis){
            "server-busy",
            SPECIFIC_CAUSE,
            format("%s has more requests than it can serve", server),
            format("%s in its queue%s. %s sent %s of its %.0f requests a second.", waits,
                   is_short_of_cpu(load) ? ", and it is short of CPU" : "",
                   client->own ? "This host" : client->name,
                   show_percent((double)client->requests, (double)daemon_total(load).requests).text,
                   per_second(load, daemon_total(load).requests)),
            client->own ? format("this host, %s", client->name) : COPY_TEXT(client->name),
            *queued,
            trouble,
            {"slow-server", "folder-lock"}});
}

/* A server that can answer in a moment, and mostly takes far longer, is doing something else. */
static void name_alone(struct examination *exam, const struct symptom *erratic)
{
    struct suspect suspect = suspect_of(exam, erratic);
    if (suspect.has_agent || mean_wait(erratic) < SHORTEST_MEAN_WAIT)
        return;
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(erratic);
    AUTO_FREE char *agent = suggest_agent(&suspect, "who keeps it busy");
    name_cause(
        exam, (struct diagnosis){
                  "server-busy",
                  SPECIFIC_CAUSE,
                  format("%s is often busy with other work", server),
                  format("%s for it, although it can answer such a request in %s.%s", waits,
                         show_duration(ratio((double)erratic->amount, (double)erratic->calls)).text,
                         agent),
                  name_suspect(exam, &suspect),
                  *erratic,
                  trouble_with(TROUBLE_BUSY_FOR_UNKNOWN, &suspect),
                  {"slow-server", "folder-lock"}});
}

void find_server_busy(struct examination *exam)
{
    struct symptom queued = worst_of(exam, OF(QUEUE), TEXT_ADDRESS),
                   erratic = worst_of(exam, OF(ERRATIC), TEXT_ADDRESS),
                   lagging = worst_of(exam, OF(ERRATIC) | OF(SLOWED_DOWN), TEXT_ADDRESS);
    if (queued.calls >= FEWEST_QUEUED && is_worth_naming(exam, queued.waited))
        name_with_agent(exam, &queued);
    else if (lagging.calls >= FEWEST_QUEUED && is_worth_naming(exam, lagging.waited) &&
             2 * erratic.waited >= lagging.waited)
        name_alone(exam, &lagging);
}
