#include "collect/host_collector.h"

#include "base/clock.h"
#include "host/client.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>

/* A tick costs the same whatever it finds. Agents are asked at one, and answer by the next. */
#define IDLE_TICK_MS 1000
#define BUSY_TICK_MS 125
#define TICK_WITH_AGENTS_MS 40
#define LAST_EVIDENCE (300 * MILLISECOND) /* may come this long after a mount's last call */
#define LOADS_MATTER_FOR (10 * SECOND)    /* after an agent last knew a mount's request */
#define TRIM_EVERY (30 * SECOND)
#define TRIM_EVERY_AS_MOUNTS_GO (5 * SECOND)
#define SPARE_HEAP (8 << 20)

struct host_collector {
    struct host_collector_parts parts;
    VECTOR(struct collected_mount *) mounts;
    struct anonymizer anonymizer;
    agent_statuses agents;
    pthread_t thread;
    pthread_mutex_t lock;
    int wake;
    atomic_bool stopping;
    bool busy, may_trim, mount_went;
    uint64_t origin, last_close, last_trim;
};

static void take_visit(void *context, uint32_t asker, const struct visit *visit)
{
    struct host_collector *host = context;
    FOR_EACH (each, host->mounts)
        if ((*each)->probed.recipient.number == asker) {
            (*each)->last_visit = host->last_close;
            observe(&(*each)->probed.recipient.observer, OBSERVED_VISIT, visit);
        }
}

/* Nothing tells whose they were. */
static void note_loss(struct host_collector *host, uint64_t events)
{
    FOR_EACH (mount, host->mounts)
        if (events)
            collector_note_loss((*mount)->session.collector, events);
}

static void review_agents(struct host_collector *host)
{
    if (agents_review(host->parts.agents, &host->agents))
        FOR_EACH (mount, host->mounts)
            collector_set_agents((*mount)->session.collector, &host->agents);
}

static void advance(struct host_collector *host, uint64_t now)
{
    struct agents *agents = host->parts.agents;
    note_loss(host, host_probes_drain(host->parts.probes));
    if (agents) {
        agents_exchange(agents, (struct visit_listener){take_visit, host});
        review_agents(host);
    }
    uint64_t answered = agents ? agents_answered_until(agents, now) : now;
    host->busy = false;
    FOR_EACH (mount, host->mounts) {
        struct collector *collector = (*mount)->session.collector;
        collector_advance(collector, now, answered);
        host_probes_set_slow_threshold(host->parts.probes, &(*mount)->probed,
                                       *collector_slow_threshold(collector));
        host->busy |= collector_is_busy(collector, now);
    }
    host->may_trim |= host->busy;
}

static void hand_back(struct host_collector *host, struct collected_mount *mount)
{
    const struct mount_listener *listener = &host->parts.listener;
    host_probes_remove(host->parts.probes, &mount->probed);
    if (listener->left)
        listener->left(listener->context, mount->session.parts.each_second.context);
    mount->ended = host->mount_went = true;
    eventfd_write(host->parts.ended, 1);
}

static void end_second_of(struct collected_mount *mount, struct driven_second second)
{
    struct aggregate_batch *batch = second.aggregates = &mount->probed.recipient.aggregates;
    static const daemon_loads none;
    if (!mount->last_visit || elapsed(mount->last_visit, second.end) > LOADS_MATTER_FOR)
        second.loads = &none;
    collector_end_second(mount->session.collector, &second);
    if (batch->groups.count) {
        aggregate_batch_free(batch);
        *batch = (struct aggregate_batch){0};
    }
}

static void end_second(struct host_collector *host, uint64_t now, bool last)
{
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    struct driven_second second = {now, .loads = &loads, .mounts = host->mounts.count};
    bool unanswered = last;
    note_loss(host, host_probes_take_aggregates(host->parts.probes));
    FOR_EACH (mount, host->mounts) {
        unanswered |= collector_list_unanswered((*mount)->session.collector);
        second.waiting_mounts += collector_has_long_waits((*mount)->session.collector, now);
    }
    if (host->mounts.count)
        host_probes_list_waiting(host->parts.probes, unanswered);
    if (host->parts.agents)
        agents_take_loads(host->parts.agents, &loads, last);
    size_t kept = 0;
    FOR_EACH (mount, host->mounts) {
        second.last = last || ((*mount)->left && elapsed((*mount)->left, now) > LAST_EVIDENCE);
        end_second_of(*mount, second);
        if (second.last)
            hand_back(host, *mount);
        else
            host->mounts.items[kept++] = *mount;
    }
    host->mounts.count = kept;
    host->last_close = now;
    if (host->parts.folder && !kept) /* its oldest files must go even so */
        flight_recorder_tend(host->parts.folder);
    if (host->parts.listener.all_told && !last)
        host->parts.listener.all_told(host->parts.listener.context);
}

static uint64_t whole_second(const struct host_collector *host, uint64_t time)
{
    return time - elapsed(host->origin, time) % SECOND;
}

static void wait_for_tick(struct host_collector *host)
{
    struct pollfd fds[] = {{.fd = host->wake, .events = POLLIN},
                           {.fd = host_probes_fd(host->parts.probes), .events = POLLIN}};
    uint64_t until_close = elapsed(clock_now(), whole_second(host, host->last_close) + SECOND);
    int tick = !host->busy ? IDLE_TICK_MS : host->parts.agents ? TICK_WITH_AGENTS_MS : BUSY_TICK_MS;
    if (!host->busy)
        host_probes_doze(host->parts.probes);
    poll(fds, LENGTH(fds), MIN(tick, (int)(until_close / MILLISECOND + 1)));
}

/* Mounts come and go, and what they free lies between what others keep. */
static void give_back_memory(struct host_collector *host, uint64_t now)
{
    uint64_t pause = host->mount_went ? TRIM_EVERY_AS_MOUNTS_GO : TRIM_EVERY;
    if (!host->may_trim || elapsed(host->last_trim, now) < pause)
        return;
    host->may_trim = host->mount_went = false;
    host->last_trim = now;
    malloc_trim(0);
}

static void finish(struct host_collector *host)
{
    uint64_t end = clock_now();
    host_probes_stop_counting(host->parts.probes);
    advance(host, end);
    if (host->busy)
        clock_sleep(FIRST_ECHOES);
    advance(host, clock_now());
    if (host->parts.agents) {
        agents_finish(host->parts.agents, (struct visit_listener){take_visit, host});
        review_agents(host);
    }
    end_second(host, end, true);
}

static void *collect(void *argument)
{
    struct host_collector *host = argument;
    pthread_setname_np(pthread_self(), "fsprism-split");
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    while (!host->stopping) {
        wait_for_tick(host);
        pthread_mutex_lock(&host->lock);
        uint64_t now = clock_now();
        advance(host, now);
        if (now >= whole_second(host, host->last_close) + SECOND)
            end_second(host, now, false);
        pthread_mutex_unlock(&host->lock);
        give_back_memory(host, now);
    }
    pthread_mutex_lock(&host->lock);
    finish(host);
    pthread_mutex_unlock(&host->lock);
    return NULL;
}

struct host_collector *host_collector_start(const struct host_collector_parts *parts)
{
    /* Or each second's profiles would be given back to the kernel, and faulted in again. */
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
    struct host_collector *host = NEW(struct host_collector);
    host->parts = *parts;
    host->wake = eventfd(0, EFD_CLOEXEC);
    host->origin = host->last_close = clock_now();
    pthread_mutex_init(&host->lock, NULL);
    if (pthread_create(&host->thread, NULL, collect, host) != 0)
        must(NULL);
    return host;
}

/* Its run starts on one of the host's whole seconds, so that all intervals end together. */
void host_collector_add(struct host_collector *host, struct collected_mount *mount)
{
    const struct mount_listener *listener = &host->parts.listener;
    struct session *session = &mount->session;
    pthread_mutex_lock(&host->lock);
    host_probes_add(host->parts.probes, &mount->probed);
    session->parts.number = mount->probed.recipient.number;
    session->parts.echo = mount->probed.recipient.echo;
    session->parts.agents = host->parts.agents;
    session->parts.each_second.tell = listener->tell;
    if (listener->joined)
        session->parts.each_second.context = listener->joined(listener->context, &session->run);
    session_begin_driven(session, whole_second(host, host->last_close), &host->anonymizer);
    if (host->agents.count)
        collector_set_agents(session->collector, &host->agents);
    host_probes_connect(host->parts.probes, &mount->probed, collector_observer(session->collector));
    *PUSH(host->mounts) = mount;
    pthread_mutex_unlock(&host->lock);
}

void host_collector_let_go(struct host_collector *host, struct collected_mount *mount)
{
    host_probes_leave(host->parts.probes, &mount->probed);
    pthread_mutex_lock(&host->lock);
    mount->left = clock_now();
    if (live_recording_is_retained(&mount->session.recording))
        segmenter_make_way(mount->session.recording.segmenter);
    host->may_trim = true;
    pthread_mutex_unlock(&host->lock);
}

void host_collector_describe_client(struct host_collector *host, struct collected_mount *mount)
{
    struct run *run = &mount->session.run, facts = {0};
    client_describe(&mount->session.target, &facts);
    pthread_mutex_lock(&host->lock);
    collector_lock(mount->session.collector);
    run->client_kind = facts.client_kind;
    run->client_version = facts.client_version;
    run->options = facts.options;
    collector_unlock(mount->session.collector, true);
    pthread_mutex_unlock(&host->lock);
}

void host_collector_visit(struct host_collector *host, void (*visit)(void *context, void *feed),
                          void *context)
{
    pthread_mutex_lock(&host->lock);
    FOR_EACH (mount, host->mounts)
        if (!(*mount)->left)
            visit(context, (*mount)->session.parts.each_second.context);
    pthread_mutex_unlock(&host->lock);
}

void host_collector_stop(struct host_collector *host)
{
    host->stopping = true;
    eventfd_write(host->wake, 1);
    pthread_join(host->thread, NULL);
}

void host_collector_free(struct host_collector *host)
{
    map_free(&host->anonymizer.numbers);
    agent_statuses_free(&host->agents);
    free(host->mounts.items);
    close(host->wake);
    free(host);
}

/* The pipeline tells the echo of its connections to the last, and the echo fills the inbox. */
void collected_mount_close(struct collected_mount *mount)
{
    struct session *session = &mount->session;
    if (session->collector)
        collector_free(session->collector);
    if (mount->probed.recipient.echo)
        echo_stop(mount->probed.recipient.echo);
    aggregate_batch_free(&mount->probed.recipient.aggregates);
    session->collector = NULL;
    session->parts.agents = NULL;
    session_close(session);
}
