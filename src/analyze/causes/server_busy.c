/* Requests queue at a server that has more to do than it can. */
#include "analyze/causes/causes.h"

#include "analyze/loads.h"

/* Of the time in which calls queued there, the daemon was on a CPU or waiting for one. */
#define LEAST_BUSY_SHARE 0.5

#define FEWEST_QUEUED 20

static const struct client_load *busiest_client(const struct daemon_load *load)
{
    const struct client_load *busiest = NULL;
    FOR_EACH (client, load->clients)
        if (!equal(client->name, OTHERS) && (!busiest || client->requests > busiest->requests))
            busiest = client;
    return busiest;
}

static void name_with_agent(struct examination *exam, const struct symptom *queued)
{
    struct suspect suspect = suspect_of(exam, queued);
    const struct daemon_load *load = load_of(exam, &suspect);
    const struct client_load *client = load ? busiest_client(load) : NULL;
    if (!client || (double)(load->cpu + load->run_queue) <
                       LEAST_BUSY_SHARE * (double)elapsed(queued->start, queued->end))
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
                   load->run_queue > load->cpu ? ", and it is short of CPU" : "",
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
    if (suspect.has_agent)
        return;
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    AUTO_FREE char *waits = describe_waits(erratic);
    AUTO_FREE char *agent = suggest_agent(&suspect, "who keeps it busy");
    name_cause(
        exam, (struct diagnosis){
                  "server-busy",
                  SPECIFIC_CAUSE,
                  format("requests wait their turn at %s", server),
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
