#include "output/metrics_feed.h"

#include "analyze/last_seconds.h"
#include "base/clock.h"
#include "output/worst_series.h"

#include <pthread.h>
#include <stdatomic.h>

/* The verdict is the dearest part of a second, and scrapes come far less often. */
#define JUDGE_EVERY 3

/* A call that is no longer listed as waiting is counted within this time, unless it was lost. */
#define LATEST_COUNT (10 * SECOND)

/* The time in calls, which grows while they are stuck and not only when they return. */
struct wait_counter {
    uint64_t returned, shown, shown_at;
};

struct metrics_feed {
    const struct run *run;
    uint64_t serial;
    struct last_seconds recent; /* the collector's thread alone uses this and the next two */
    uint64_t last_end;
    unsigned quiet_seconds; /* in a row, with no call */
    pthread_mutex_t lock;   /* of the rest, for writing and for other threads */
    struct worst_series worst;
    struct current_cause cause;
    struct wait_counter waited;
};

struct metrics_feed *metrics_feed_new(const struct run *run)
{
    static _Atomic uint64_t made;
    struct metrics_feed *feed = NEW(struct metrics_feed);
    *feed = (struct metrics_feed){run, ++made, .worst = worst_series_empty()};
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

static void count_waiting(struct wait_counter *counter, const struct profile *second)
{
    for (size_t phase = 0; phase < second->phases.count; phase++)
        FOR_OPS (op, stats, second, phase)
            counter->returned += split_total(&stats->split);
    uint64_t known = counter->returned;
    FOR_EACH (call, second->waiting)
        known += call->length;
    if (known >= counter->shown) {
        counter->shown = known;
        counter->shown_at = second->end;
    } else if (elapsed(counter->shown_at, second->end) > LATEST_COUNT) {
        counter->returned += counter->shown - known;
    }
}

static struct current_cause judge(struct metrics_feed *feed, const struct profile *second)
{
    bool quiet = !second->phases.count && !second->waiting.count;
    feed->quiet_seconds = quiet ? MIN(feed->quiet_seconds + 1, KEPT_SECONDS) : 0;
    if (feed->quiet_seconds == KEPT_SECONDS) {
        last_seconds_free(&feed->recent);
        return (struct current_cause){0};
    }
    last_seconds_add_evidence(&feed->recent, second, feed->last_end);
    if (feed->recent.added % JUDGE_EVERY && !second->waiting.count)
        return feed->cause;
    struct run lately = run_lately(feed->run, &feed->recent);
    struct current_cause cause = current_cause_of(&lately);
    profile_free(&lately.profile);
    return cause;
}

static void add(struct metrics_feed *feed, const struct profile *profile,
                const struct current_cause *cause)
{
    pthread_mutex_lock(&feed->lock);
    feed->cause = *cause;
    worst_series_add(&feed->worst, profile);
    count_waiting(&feed->waited, profile);
    pthread_mutex_unlock(&feed->lock);
}

void metrics_feed_put(void *context, const struct profile *second)
{
    struct metrics_feed *feed = context;
    struct current_cause cause = judge(feed, second);
    feed->last_end = second->end;
    add(feed, second, &cause);
}

struct mount_series metrics_feed_read(struct metrics_feed *feed)
{
    struct mount_series mount = mount_series_of(feed->run);
    mount.serial = feed->serial;
    pthread_mutex_lock(&feed->lock);
    mount.cause = feed->cause;
    mount.waited = feed->waited.shown;
    worst_series_copy_to(&feed->worst, &mount);
    pthread_mutex_unlock(&feed->lock);
    return mount;
}

void metrics_feed_free(struct metrics_feed *feed)
{
    if (!feed)
        return;
    last_seconds_free(&feed->recent);
    worst_series_free(&feed->worst);
    free(feed);
}

struct mount_series metrics_of_whole_run(const struct run *run)
{
    struct metrics_feed *feed = metrics_feed_new(run);
    struct current_cause cause = current_cause_of(run);
    add(feed, &run->profile, &cause);
    struct mount_series mount = metrics_feed_read(feed);
    metrics_feed_free(feed);
    return mount;
}
