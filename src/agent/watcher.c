#include "agent/watcher.h"

#include "agent/ceph_sessions.h"
#include "agent/server_probes.h"
#include "agent/traffic.h"
#include "agent/visits.h"
#include "base/clock.h"
#include "base/text.h"

#include <malloc.h>
#include <sys/utsname.h>

#define DISCOVER_EVERY SECOND
/* A listing holds the MDS's lock, for about as long as it takes. So it is kept to a small share. */
#define LEAST_BETWEEN_LISTINGS (2 * SECOND)
#define BETWEEN_LISTINGS_PER_SESSION (20 * MILLISECOND)
#define NO_DAEMON "any request, since no storage daemon runs in the agent's network namespace"

/* What the watcher keeps of a daemon, beside its entry in the list. */
struct account {
    uint64_t since, cpu; /* when its load was last taken, and its CPU time then */
    uint64_t stages[STAGE_COUNT];
    struct session_query listing;
    uint64_t next_listing;
    bool wants_listing;
};

struct watcher {
    const struct watcher_config *config;
    struct server_probes *probes;
    struct daemons daemons;
    struct account accounts[MAX_DAEMONS];
    struct peers peers;
    struct activity activity;
    struct traffic *traffic;
    struct stage_finder finder;
    struct visits visits;
    struct agent_facts facts;
    uint64_t lost, next_discovery;
    /* Those of the last answer. */
    struct stage stages[VISIT_MAX_STAGES];
    char culprits[VISIT_MAX_STAGES][AGENT_NAME_SIZE];
};

/* The client's connection ends at the proxy, so that is where the server's time begins and ends. */
static void keep_proxied_visit(struct watcher *watcher, const struct served *front)
{
    const struct kept_visit *inner = visits_find_within(&watcher->visits, front);
    if (!inner)
        return;
    struct in6_addr client = peer_at(&watcher->peers, front->peer)->address.ip;
    uint16_t peer = traffic_move_peer(watcher->traffic, inner->socket, &client);
    visits_add_around(&watcher->visits, front, inner, peer ?: inner->peer);
}

static void keep_visit(void *context, const struct served *served)
{
    struct watcher *watcher = context;
    if (watcher->daemons.list[served->daemon].is_proxy) {
        keep_proxied_visit(watcher, served);
        return;
    }
    struct kept_stage stages[VISIT_MAX_STAGES];
    size_t count = find_stages(&watcher->finder, &watcher->activity, served, stages);
    visits_add(&watcher->visits, served, stages, count);
    if (served->notice)
        return;
    struct client_load *load = &peer_at(&watcher->peers, served->peer)->load;
    uint64_t time = 0;
    for (size_t i = 0; i < count; i++) {
        time += stages[i].length;
        watcher->accounts[served->daemon].stages[stages[i].kind] += stages[i].length;
    }
    load->requests++;
    load->bytes += served->bytes;
    load->time += time;
    recovery_note_served(&watcher->activity.recovery[served->daemon], served, time);
}

static void note_losses(struct watcher *watcher)
{
    uint64_t lost = server_probes_lost(watcher->probes);
    if (lost == watcher->lost)
        return;
    watcher->lost = lost;
    watcher->activity.complete_from = server_probes_now(watcher->probes);
    agent_facts_add_gap(&watcher->facts, "the stages of some requests, since events were lost",
                        "give the agent more CPU time, or fewer daemons with --pid");
}

static void take_event(void *context, const void *event, size_t size)
{
    struct watcher *watcher = context;
    note_losses(watcher);
    switch (*(const uint32_t *)event) {
    case EVENT_SOCKET:
        traffic_opened(watcher->traffic, event);
        break;
    case EVENT_SOCKET_CLOSED:
        traffic_closed(watcher->traffic, event);
        break;
    case EVENT_MESSAGE:
        traffic_message(watcher->traffic, event);
        break;
    case EVENT_OFF_CPU:
        activity_add_sleep(&watcher->activity, event);
        break;
    case EVENT_BLOCK_REQUEST:
        activity_add_block_request(&watcher->activity, event);
        break;
    case EVENT_MARK:
        if (traffic_mark(watcher->traffic, event))
            server_probes_confirm_mark(watcher->probes, event);
        break;
    default:
        traffic_stream(watcher->traffic, event);
    }
}

static void begin_account(struct watcher *watcher, struct daemon *daemon)
{
    struct account *account = &watcher->accounts[daemon->number];
    bool first = !account->since;
    account->since = account->since ?: clock_now();
    account->cpu = daemon_cpu_time(daemon);
    account->wants_listing = daemon->type->lists_sessions;
    daemon->is_new = false;
    watcher->visits.behind_proxy |= daemon->is_proxy;
    if (first && !daemon->is_proxy)
        *PUSH(watcher->facts.daemons) = COPY_TEXT(daemon->name);
    if (daemon->fs)
        return;
    AUTO_FREE char *reason =
        format("the requests of %s, whose protocol fsprism does not read", daemon->name);
    agent_facts_add_gap(&watcher->facts, reason, "go by its CPU, run queue and disk");
}

static void follow_new_daemons(struct watcher *watcher)
{
    bool any_new = false;
    FOR_DAEMONS (daemon, &watcher->daemons)
        any_new |= daemon->is_new;
    if (any_new)
        server_probes_follow(watcher->probes, &watcher->daemons, !watcher->config->no_uprobes,
                             &watcher->facts);
    FOR_DAEMONS (daemon, &watcher->daemons)
        if (daemon->is_new)
            begin_account(watcher, daemon);
}

static void review_daemons(struct watcher *watcher)
{
    FOR_DAEMONS (daemon, &watcher->daemons)
        if (daemon_has_ended(daemon)) {
            server_probes_forget(watcher->probes, daemon);
            session_query_end(&watcher->accounts[daemon->number].listing);
            daemon_forget_process(daemon);
        }
    if (!watcher->config->pids.count)
        daemons_discover(&watcher->daemons);
    follow_new_daemons(watcher);
    server_probes_find_proxies(watcher->probes, &watcher->daemons);
    follow_new_daemons(watcher);
    if (watcher->daemons.overflowed)
        agent_facts_add_gap(&watcher->facts, "the daemons beyond the first 255",
                            "run several agents, each with --pid");
    if (watcher->daemons.last)
        agent_facts_remove_gap(&watcher->facts, NO_DAEMON);
    else
        agent_facts_add_gap(&watcher->facts, NO_DAEMON,
                            "run the agent where it sees their processes, or name them with --pid");
    watcher->next_discovery = clock_now() + DISCOVER_EVERY;
}

static void list_sessions(struct watcher *watcher, const struct daemon *daemon)
{
    struct account *account = &watcher->accounts[daemon->number];
    sessions listed = {0};
    int result = 0;
    account->wants_listing |= watcher->peers.has_news;
    if (!account->listing.open && account->wants_listing && clock_now() >= account->next_listing) {
        account->wants_listing = false;
        result = session_query_begin(&account->listing, daemon->pid);
    }
    if (account->listing.open)
        result = session_query_continue(&account->listing, &listed);
    if (!result)
        return;
    peers_add_sessions(&watcher->peers, &listed);
    session_query_end(&account->listing);
    account->next_listing =
        clock_now() + LEAST_BETWEEN_LISTINGS + listed.count * BETWEEN_LISTINGS_PER_SESSION;
    free(listed.items);
    AUTO_FREE char *reason = format(
        "the host names of the clients of %s, whose admin socket did not list them", daemon->name);
    if (result < 0)
        agent_facts_add_gap(&watcher->facts, reason, "check `ceph daemon NAME session ls` there");
    else
        agent_facts_remove_gap(&watcher->facts, reason);
    log_debug("listing the sessions of %s: %s", daemon->name, strerror(-MIN(result, 0)));
}

bool watcher_update(struct watcher *watcher)
{
    size_t daemons = watcher->facts.daemons.count, gaps = watcher->facts.gaps.count;
    server_probes_drain(watcher->probes, take_event, watcher);
    if (clock_now() >= watcher->next_discovery)
        review_daemons(watcher);
    FOR_DAEMONS (daemon, &watcher->daemons)
        if (daemon->pid && daemon->type->lists_sessions)
            list_sessions(watcher, daemon);
    watcher->peers.has_news = false;
    return daemons != watcher->facts.daemons.count || gaps != watcher->facts.gaps.count;
}

static void watcher_free(struct watcher *watcher)
{
    FOR_DAEMONS (daemon, &watcher->daemons) {
        session_query_end(&watcher->accounts[daemon->number].listing);
        daemon_forget_process(daemon);
    }
    agent_facts_free(&watcher->facts);
    free(watcher);
}

int watcher_start(const struct watcher_config *config, struct watcher **started,
                  struct error *error)
{
    struct watcher *watcher = NEW(struct watcher);
    struct utsname system = {0};
    int result = 0;
    uname(&system);
    watcher->config = config;
    watcher->facts.host = text_as_utf8(system.nodename);
    FOR_EACH (pid, config->pids)
        result = result ?: daemons_add(&watcher->daemons, *pid, error);
    if (result < 0 ||
        (result = server_probes_start(&watcher->probes, &watcher->facts, error)) < 0) {
        watcher_free(watcher);
        return result;
    }
    activity_init(&watcher->activity);
    visits_init(&watcher->visits);
    watcher->traffic = traffic_new(&(struct traffic_setup){
        &watcher->daemons, &watcher->peers, &watcher->activity, keep_visit, watcher});
    review_daemons(watcher);
    watcher->activity.complete_from = server_probes_now(watcher->probes);
    malloc_trim(0); /* the kernel's types were needed only for loading */
    *started = watcher;
    return 0;
}

void watcher_stop(struct watcher *watcher)
{
    server_probes_stop(watcher->probes);
    traffic_free(watcher->traffic);
    stage_finder_free(&watcher->finder);
    visits_free(&watcher->visits);
    activity_free(&watcher->activity);
    peers_free(&watcher->peers);
    watcher_free(watcher);
}

int watcher_fd(const struct watcher *watcher)
{
    return server_probes_fd(watcher->probes);
}

const struct agent_facts *watcher_facts(const struct watcher *watcher)
{
    return &watcher->facts;
}

static struct stage stage_of(struct watcher *watcher, const struct kept_stage *kept,
                             char name[AGENT_NAME_SIZE])
{
    const struct dependency *hop = recent_at(&watcher->activity.dependencies, kept->dependency);
    struct stage stage = {kept->kind, kept->length};
    if (kept->kind == STAGE_DISK) {
        stage.culprit = names_text(&watcher->activity.disks, kept->culprit);
    } else if (kept->culprit) {
        peer_name(&watcher->peers, kept->culprit, name);
        stage.culprit = name;
    }
    if (hop) {
        struct address server = {peer_at(&watcher->peers, hop->peer)->address.ip, hop->port};
        stage.hop = (struct query){hop->identity, server, hop->start, hop->end, .of_server = true};
        stage.into_hop = kept->into_dependency;
    }
    return stage;
}

bool watcher_answer(struct watcher *watcher, const struct query *query, struct visit *visit)
{
    const struct kept_visit *kept = visits_find(&watcher->visits, &query->identity);
    if (!kept)
        return false;
    for (size_t i = 0; i < kept->stage_count; i++)
        watcher->stages[i] =
            stage_of(watcher, visits_stage(&watcher->visits, kept, i), watcher->culprits[i]);
    peer_at(&watcher->peers, kept->peer)->load.own |= !query->of_server;
    *visit = (struct visit){query->identity, watcher->facts.host,
                            watcher->daemons.list[kept->daemon].name, kept->stage_count,
                            watcher->stages};
    return true;
}

void watcher_take_loads(struct watcher *watcher, daemon_loads *loads)
{
    uint64_t now = clock_now();
    FOR_DAEMONS (daemon, &watcher->daemons) {
        struct account *account = &watcher->accounts[daemon->number];
        if (daemon->is_proxy)
            continue;
        struct thread_totals *totals = &watcher->activity.totals[daemon->number];
        uint64_t cpu = daemon_cpu_time(daemon);
        struct daemon_load load = {.role = daemon->type->role,
                                   .watched = elapsed(account->since, now),
                                   .cpu = elapsed(account->cpu, cpu),
                                   .run_queue = totals->run_queue,
                                   .disk = totals->disk};
        load.recovery = recovery_take_load(&watcher->activity.recovery[daemon->number],
                                           server_probes_now(watcher->probes));
        SET_TEXT(load.host, watcher->facts.host);
        SET_TEXT(load.name, daemon->name);
        memcpy(load.stages, account->stages, sizeof(load.stages));
        peers_take_load(&watcher->peers, daemon->number, &load);
        daemon_loads_add(loads, &load);
        free(load.clients.items);
        memset(account->stages, 0, sizeof(account->stages));
        totals->run_queue = totals->disk = 0;
        account->since = now;
        account->cpu = cpu;
    }
}
