#include "collect/collector.h"

#include "base/clock.h"
#include "collect/pipeline.h"
#include "host/cpu_limit.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define BUSY_TICK_MS 20
#define IDLE_TICK_MS 250
#define IDLE_TICK_WITH_RING_MS 100 /* nothing wakes us when that fills up */
#define IDLE_AFTER SECOND
#define BUSY_SHRINK_EVERY (3 * SECOND)
#define IDLE_RECORD_EVERY (60 * SECOND)
/* A call is divided this long after it ends: all its evidence is in by then, and so is an echo. */
#define LOCAL_LAG (100 * MILLISECOND)
#define REMOTE_LAG (300 * MILLISECOND)
#define OWN_MAPPING_FROM (128 << 10)

/* A call that is older than this has been listed as waiting. */
#define LONGEST_UNLISTED (2 * SPLITTER_STUCK_AFTER)
#define GROUPS_OF_ALL_MOUNTS 512 /* of each grouping, in the runs of --all */
#define FEWEST_GROUPS 16

struct collector {
    struct collector_parts parts;
    struct pipeline *pipeline;
    const struct fs_type *fs;
    bool captures;
    bool driven;
    bool throttle_is_stale;
    bool finishing;
    bool has_totals;       /* the interval that is ending has some */
    uint64_t activity;     /* of the pipeline, as last seen */
    uint64_t lost_events;  /* in this interval */
    struct profile totals; /* from the generator's threads, under `totals_lock` */
    pthread_mutex_t totals_lock;
    struct throttle_meter throttle;
    pid_t client;
    pthread_t thread;
    pthread_mutex_t lock;
    int wake;
    atomic_bool stopping, run_changed;
    _Atomic uint64_t slow_threshold;
    _Atomic uint64_t flush_to; /* or 0 */
    uint64_t busy_since, last_busy, last_drain, last_close, last_recorded, last_shrink;
    uint64_t last_long_wait; /* or 0 */
};

/* Whatever reaches the pipeline passes here, so that a capture has all of it and nothing else. */
static void feed(struct collector *collector, enum observation_kind kind, const void *data)
{
    struct observation observation = {kind, {data}};
    if (collector->captures)
        live_recording_add_observation(collector->parts.recording, observation);
    pipeline_observe(collector->pipeline, observation);
}

static void take_span(void *context, const struct span *span)
{
    struct collector *collector = context;
    if (span->kind == SPAN_ROUND_TRIP) {
        const struct in6_addr *host = &collector->parts.servers->hosts.items[span->round_trip.host];
        feed(collector, OBSERVED_ECHO, &(struct echo_reply){span->start, span->end, *host});
    } else if (collector->parts.anonymizer &&
               (span->kind == SPAN_CALL || span->kind == SPAN_WAITING)) {
        struct span anonymous = *span;
        anonymize_call(collector->parts.anonymizer, &anonymous.call);
        feed(collector, OBSERVED_SPAN, &anonymous);
    } else {
        feed(collector, OBSERVED_SPAN, span);
    }
}

/* The head of a message can hold names, credentials and checksums of a file's contents. */
static void take_redacted(struct collector *collector, const struct message_event *event)
{
    struct message_event redacted = {0};
    memcpy(&redacted, event, offsetof(struct message_event, message.head) + event->message.kept);
    collector->fs->redact(&redacted.message);
    feed(collector, OBSERVED_MESSAGE, &redacted);
}

static void take_anonymous_visit(struct collector *collector, const struct visit *visit)
{
    struct anonymous_visit kept;
    anonymize_visit(collector->parts.anonymizer, visit, &kept);
    feed(collector, OBSERVED_VISIT, &kept.visit);
}

static void ask_agents(void *context, const struct query *query)
{
    const struct collector *collector = context;
    agents_ask(collector->parts.agents, query, collector->parts.number);
}

static void take_observation(void *context, struct observation observation)
{
    struct collector *collector = context;
    if (observation.kind == OBSERVED_SPAN)
        take_span(collector, observation.span);
    else if (observation.kind == OBSERVED_MESSAGE && collector->captures)
        take_redacted(collector, observation.message);
    else if (observation.kind == OBSERVED_VISIT && collector->parts.anonymizer)
        take_anonymous_visit(collector, observation.visit);
    else
        feed(collector, observation.kind, observation.data);
}

static void take_visit(void *context, uint32_t asker, const struct visit *visit)
{
    take_observation(context, (struct observation){OBSERVED_VISIT, {visit}});
}

/* Those that it has to attend to itself, or NULL. */
static struct agents *own_agents(const struct collector *collector)
{
    return collector->driven ? NULL : collector->parts.agents;
}

void collector_note_loss(struct collector *collector, uint64_t events)
{
    log_debug("%" PRIu64 " events were lost", events);
    collector->lost_events += events;
    take_span(collector,
              &(struct span){.kind = SPAN_GAP, .start = collector->last_drain, .end = clock_now()});
}

static void gather(struct collector *collector, uint64_t now)
{
    struct span_sink sink = {take_span, collector};
    struct probes *probes = collector->parts.probes;
    uint64_t lost =
        probes ? probes_drain(probes, (struct observer){take_observation, collector}) : 0;
    lost += span_reader_drain(&collector->parts.layer_spans, &sink);
    lost += inbox_drain(collector->parts.inbox, &sink);
    if (own_agents(collector))
        agents_exchange(collector->parts.agents, (struct visit_listener){take_visit, collector});
    uint64_t activity = pipeline_status(collector->pipeline).activity;
    if (lost)
        collector_note_loss(collector, lost);
    if (activity != collector->activity && collector->throttle_is_stale) {
        throttle_meter_read(&collector->throttle, collector->client);
        collector->throttle_is_stale = false;
    }
    if (activity != collector->activity && elapsed(collector->last_busy, now) > IDLE_AFTER)
        collector->busy_since = now;
    if (activity != collector->activity)
        collector->last_busy = now;
    collector->activity = activity;
    collector->last_drain = now;
}

static uint64_t lag_of(const struct collector *collector)
{
    return collector->parts.conditions.remote ? REMOTE_LAG : LOCAL_LAG;
}

static void release(struct collector *collector, uint64_t time)
{
    if (!pipeline_status(collector->pipeline).queued)
        return;
    feed(collector, OBSERVED_WATERMARK, &time);
    collector->slow_threshold = pipeline_status(collector->pipeline).slow_threshold;
    if (collector->parts.probes)
        probes_set_slow_threshold(collector->parts.probes, collector->slow_threshold);
}

static bool review_agents(struct collector *collector, struct run *run)
{
    if (!own_agents(collector) || !agents_review(collector->parts.agents, &run->agents))
        return false;
    if (collector->parts.anonymizer)
        anonymize_agents(collector->parts.anonymizer, &run->agents);
    return true;
}

static void record_run(struct collector *collector, bool finished)
{
    pthread_mutex_lock(&collector->lock);
    struct run *run = collector->parts.run;
    struct anonymizer *anonymizer = collector->parts.anonymizer;
    bool reviewed = collector->parts.echo && echo_review(collector->parts.echo, run);
    reviewed |= review_agents(collector, run);
    bool changed = atomic_exchange(&collector->run_changed, false) || reviewed;
    if (anonymizer && finished)
        anonymize_outcome(anonymizer, run);
    if (anonymizer && !finished && (changed || collector->parts.recording->owes_ending)) {
        CLEANUP(run_free) struct run kept = anonymous_copy(anonymizer, run);
        live_recording_update(collector->parts.recording, &kept, changed, false);
    } else {
        live_recording_update(collector->parts.recording, run, changed, finished);
    }
    pthread_mutex_unlock(&collector->lock);
}

static void add_aggregates(struct collector *collector, struct aggregate_batch *batch, uint64_t now,
                           struct profile *totals)
{
    bool sampled = false;
    FOR_EACH (calls, batch->groups) {
        sampled |= calls->kind == AGGREGATE_LEFT_OUT;
        if (collector->parts.anonymizer)
            anonymize_call(collector->parts.anonymizer, &calls->call);
    }
    /* The sample must be divided first, even if the mount has only just been seen to be busy. */
    if (sampled && elapsed(collector->busy_since, now) < lag_of(collector))
        release(collector, now - lag_of(collector));
    uint64_t middle = now - elapsed(collector->last_close, now) / 2;
    pipeline_count_aggregates(collector->pipeline, batch, middle, totals);
}

/* True if there was anything to add. */
static bool add_kernel_totals(struct collector *collector, uint64_t now, struct profile *totals)
{
    CLEANUP(aggregate_batch_free) struct aggregate_batch batch = {0};
    collector->lost_events += probes_take_aggregates(collector->parts.probes, &batch);
    add_aggregates(collector, &batch, now, totals);
    return probes_take_layer_differences(collector->parts.probes, totals->layer_differences);
}

bool collector_list_unanswered(struct collector *collector)
{
    feed(collector, OBSERVED_LISTING, &(uint64_t){clock_now()});
    return pipeline_status(collector->pipeline).unanswered;
}

static void list_waiting(struct collector *collector)
{
    bool unanswered = collector_list_unanswered(collector);
    probes_list_waiting(collector->parts.probes, unanswered || collector->finishing,
                        (struct observer){take_observation, collector});
}

/* What holds an idle daemon back delays no call. Among many mounts it is not even read. */
static uint64_t read_throttling(struct collector *collector)
{
    bool busy = collector->last_busy >= collector->last_close;
    collector->throttle_is_stale = collector->client && collector->driven && !busy;
    if (!collector->client || collector->throttle_is_stale)
        return 0;
    uint64_t ns = throttle_meter_read(&collector->throttle, collector->client);
    return busy ? ns : 0;
}

static void end_interval(struct collector *collector, uint64_t now, struct profile *totals,
                         bool differed)
{
    if (collector->parts.anonymizer)
        anonymize_loads(collector->parts.anonymizer, &totals->loads);
    totals->client_throttled = read_throttling(collector);
    totals->lost_events = collector->lost_events;
    collector->lost_events = 0;
    collector->last_close = now;
    collector->has_totals = differed || totals->phases.count || totals->lost_events ||
                            totals->loads.count || totals->client_throttled;
    feed(collector, OBSERVED_INTERVAL_END,
         &(struct interval_end){now, collector->has_totals ? totals : NULL});
}

static void close_interval(struct collector *collector, uint64_t now)
{
    pthread_mutex_lock(&collector->totals_lock);
    CLEANUP(profile_free) struct profile totals = collector->totals;
    collector->totals = (struct profile){0};
    pthread_mutex_unlock(&collector->totals_lock);
    bool differed = collector->parts.probes && add_kernel_totals(collector, now, &totals);
    if (collector->parts.probes) {
        list_waiting(collector);
        gather(collector, now);
    }
    if (collector->parts.agents)
        agents_take_loads(collector->parts.agents, &totals.loads, collector->finishing);
    end_interval(collector, now, &totals, differed);
}

/* The pipeline calls this from within close_interval(). */
static void add_interval(void *context, const struct profile *interval)
{
    struct collector *collector = context;
    struct profile *whole = &collector->parts.run->profile;
    bool eventful = collector->has_totals || interval->phases.count || interval->servers.count ||
                    interval->waiting.count || whole->waiting.count;
    if (eventful || collector->finishing ||
        live_recording_is_retained(collector->parts.recording) ||
        elapsed(collector->last_recorded, collector->last_close) > IDLE_RECORD_EVERY) {
        live_recording_add_profile(collector->parts.recording, interval);
        collector->last_recorded = collector->last_close;
    }
    if (collector->parts.archive)
        archive_add_second(collector->parts.archive, interval);
    if (interval->waiting.count || pipeline_status(collector->pipeline).unanswered)
        collector->last_long_wait = collector->last_close;
    collector_lock(collector);
    profile_merge(whole, interval);
    collector_unlock(collector, false);
    if (collector->parts.each_second.tell)
        collector->parts.each_second.tell(collector->parts.each_second.context, interval);
}

/* On the run's whole seconds, so that aggregated calls fall in the right interval. */
static uint64_t next_close(const struct collector *collector)
{
    uint64_t origin = collector->parts.conditions.origin;
    return origin + (elapsed(origin, collector->last_close) / SECOND + 1) * SECOND;
}

static void wait_for_tick(struct collector *collector)
{
    struct probes *probes = collector->parts.probes;
    struct pollfd fds[] = {{.fd = collector->wake, .events = POLLIN},
                           {.fd = inbox_fd(collector->parts.inbox), .events = POLLIN},
                           {.fd = probes ? probes_fd(probes) : -1, .events = POLLIN}};
    bool busy = collector_is_busy(collector, clock_now());
    uint64_t until_close = elapsed(clock_now(), next_close(collector)) / MILLISECOND + 1;
    int idle_tick = collector->parts.layer_spans.ring ? IDLE_TICK_WITH_RING_MS : IDLE_TICK_MS;
    poll(fds, LENGTH(fds), MIN(busy ? BUSY_TICK_MS : idle_tick, (int)until_close));
}

/* Under load too, or each rare stall of this thread would raise the memory for good. */
static void give_back_memory(struct collector *collector, uint64_t now)
{
    bool idle = elapsed(collector->last_busy, now) > IDLE_AFTER;
    if (!idle && elapsed(collector->last_shrink, now) < BUSY_SHRINK_EVERY)
        return;
    collector->last_shrink = now;
    bool inbox = inbox_shrink(collector->parts.inbox), queue = pipeline_shrink(collector->pipeline);
    if ((inbox || queue) && idle && !collector->driven) /* trimming locks every thread's heap */
        malloc_trim(0);
}

static void finish(struct collector *collector)
{
    uint64_t end = clock_now();
    if (collector->parts.probes)
        probes_stop_counting(collector->parts.probes);
    gather(collector, end);
    if (collector->parts.run->probes[PROBE_ECHO].attached &&
        elapsed(collector->busy_since, end) < FIRST_ECHOES)
        clock_sleep(FIRST_ECHOES);
    gather(collector, clock_now());
    if (collector->parts.agents)
        agents_finish(collector->parts.agents, (struct visit_listener){take_visit, collector});
    collector->lost_events += span_reader_stranded(&collector->parts.layer_spans);
    release(collector, clock_now() + SECOND); /* all, even where clocks differ a little */
    collector->finishing = true;
    record_run(collector, false); /* so that the last figures never precede their phases' names */
    close_interval(collector, end);
    record_run(collector, true);
}

/* Gives the time up to which all evidence is in. */
static uint64_t advance(struct collector *collector, uint64_t now, uint64_t answered)
{
    uint64_t lag = lag_of(collector);
    uint64_t complete = MIN(now - lag, answered);
    if (elapsed(collector->busy_since, now) >= lag)
        release(collector, complete);
    give_back_memory(collector, now);
    record_run(collector, false);
    return complete;
}

static void *collect(void *argument)
{
    struct collector *collector = argument;
    pthread_setname_np(pthread_self(), "fsprism-split");
    /* It gets its share of the CPU, but does not push the measured threads off theirs to get it. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    while (!collector->stopping) {
        wait_for_tick(collector);
        uint64_t now = clock_now();
        gather(collector, now);
        struct agents *agents = collector->parts.agents;
        uint64_t complete =
            advance(collector, now, agents ? agents_answered_until(agents, now) : now);
        bool flushes = collector->flush_to && complete >= collector->flush_to;
        if (flushes)
            release(collector, complete);
        if (flushes || now >= next_close(collector))
            close_interval(collector, now);
        if (flushes)
            collector->flush_to = 0;
    }
    finish(collector);
    return NULL;
}

static void start_pipeline(struct collector *collector)
{
    const struct collector_parts *parts = &collector->parts;
    struct run_start start = {parts->conditions, parts->run->filesystem};
    if (collector->captures) {
        FOR_EACH (named, parts->servers->named)
            live_recording_add_observation(parts->recording,
                                           (struct observation){OBSERVED_NAMED_ROLE, {named}});
        live_recording_add_observation(parts->recording,
                                       (struct observation){OBSERVED_START, {&start}});
    }
    struct pipeline_setup setup = {
        .servers = parts->servers,
        .so_far = &parts->run->profile,
        .echo = parts->echo,
        .slow = parts->slow,
        .visit = parts->run->events ? live_recording_add_operation : NULL,
        .visitor = parts->recording,
        .interval_ended = add_interval,
        .ask = parts->agents ? ask_agents : NULL,
        .context = collector,
    };
    collector->pipeline = pipeline_new(&start, &setup);
}

static struct collector *collector_new(const struct collector_parts *parts, bool driven)
{
    /* Left to rise, this threshold has growing lists of spans copied, and the old ones kept. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    struct collector *collector = NEW(struct collector);
    collector->parts = *parts;
    collector->driven = driven;
    collector->fs = fs_type_named(parts->run->filesystem);
    collector->captures = parts->run->captured || live_recording_is_retained(parts->recording);
    collector->wake = -1;
    collector->last_drain = collector->last_close = collector->last_busy = collector->busy_since =
        clock_now();
    collector->run_changed = true;
    collector->client = (pid_t)parts->run->client_pid;
    read_throttling(collector);
    pthread_mutex_init(&collector->lock, NULL);
    pthread_mutex_init(&collector->totals_lock, NULL);
    record_run(collector, false);
    start_pipeline(collector);
    return collector;
}

struct collector *collector_start(const struct collector_parts *parts)
{
    struct collector *collector = collector_new(parts, false);
    collector->wake = eventfd(0, EFD_CLOEXEC);
    if (pthread_create(&collector->thread, NULL, collect, collector) != 0)
        must(NULL);
    return collector;
}

void collector_lock(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
}

void collector_unlock(struct collector *collector, bool run_changed)
{
    if (run_changed)
        collector->run_changed = true;
    pthread_mutex_unlock(&collector->lock);
}

void collector_add_totals(void *context, uint16_t phase, enum op op, const struct op_stats *totals)
{
    struct collector *collector = context;
    pthread_mutex_lock(&collector->totals_lock);
    profile_add_totals(&collector->totals, phase, op, totals,
                       elapsed(collector->parts.conditions.origin, clock_now()));
    pthread_mutex_unlock(&collector->totals_lock);
}

void collector_flush(struct collector *collector)
{
    for (collector->flush_to = clock_now(); collector->flush_to;)
        clock_sleep(5 * MILLISECOND);
}

const _Atomic uint64_t *collector_slow_threshold(const struct collector *collector)
{
    return &collector->slow_threshold;
}

void collector_stop(struct collector *collector)
{
    collector->stopping = true;
    eventfd_write(collector->wake, 1);
    pthread_join(collector->thread, NULL);
}

struct collector *collector_new_driven(const struct collector_parts *parts)
{
    struct collector *collector = collector_new(parts, true);
    pipeline_confine(collector->pipeline, 0, 0);
    return collector;
}

struct observer collector_observer(struct collector *collector)
{
    return (struct observer){take_observation, collector};
}

void collector_set_agents(struct collector *collector, const agent_statuses *statuses)
{
    agent_statuses *own = &collector->parts.run->agents;
    collector_lock(collector);
    agent_statuses_free(own);
    FOR_EACH (status, *statuses)
        *PUSH(*own) = agent_status_copy(status);
    if (collector->parts.anonymizer)
        anonymize_agents(collector->parts.anonymizer, own);
    collector_unlock(collector, true);
}

void collector_advance(struct collector *collector, uint64_t now, uint64_t answered)
{
    gather(collector, now);
    advance(collector, now, answered);
}

bool collector_is_busy(const struct collector *collector, uint64_t now)
{
    return elapsed(collector->last_busy, now) < IDLE_AFTER;
}

bool collector_has_long_waits(const struct collector *collector, uint64_t now)
{
    return collector->last_long_wait &&
           elapsed(collector->last_long_wait, now) < LONGEST_UNLISTED + SECOND;
}

static void keep_to_share(struct collector *collector, const struct driven_second *second)
{
    bool waits = collector_has_long_waits(collector, second->end);
    pipeline_confine(collector->pipeline, elapsed(LONGEST_UNLISTED, second->end),
                     waits ? MAX(second->waiting_mounts, 1) : 0);
    if (collector->parts.archive)
        collector->parts.archive->sharers = second->mounts;
    size_t most = MAX(GROUPS_OF_ALL_MOUNTS / second->mounts, FEWEST_GROUPS);
    struct groups *groups = collector->parts.run->profile.groups;
    collector_lock(collector);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        if (HASH_COUNT(groups[by].first) > 2 * most)
            groups_trim(&groups[by], most);
    collector_unlock(collector, false);
}

void collector_end_second(struct collector *collector, const struct driven_second *second)
{
    CLEANUP(profile_free) struct profile totals = {0};
    collector->finishing = second->last;
    if (second->last)
        release(collector, clock_now() + SECOND);
    add_aggregates(collector, second->aggregates, second->end, &totals);
    FOR_EACH (load, *second->loads)
        daemon_loads_add(&totals.loads, load);
    end_interval(collector, second->end, &totals, false);
    keep_to_share(collector, second);
    if (second->last)
        record_run(collector, true);
}

void collector_free(struct collector *collector)
{
    pipeline_free(collector->pipeline);
    throttle_meter_free(&collector->throttle);
    close_fd(&collector->wake);
    free(collector);
}
