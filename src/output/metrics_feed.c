#include "output/metrics_feed.h"

#include "analyze/findings.h"
#include "analyze/moment.h"

#include <pthread.h>

struct metrics_feed {
    const struct run *run;
    struct last_seconds recent; /* the collector's thread alone uses this and the next */
    uint64_t last_end;
    pthread_mutex_t lock; /* of the rest */
    struct current_cause cause;
};

struct metrics_feed *metrics_feed_new(const struct run *run)
{
    struct metrics_feed *feed = NEW(struct metrics_feed);
    feed->run = run;
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

static struct current_cause find_cause(const struct metrics_feed *feed)
{
    CLEANUP(profile_free) struct profile sum = last_seconds_sum(&feed->recent);
    struct run briefly = *feed->run; /* borrows all that it holds */
    briefly.profile = sum;
    CLEANUP(findings_free) findings list = findings_of(&briefly);
    const struct finding *first = list.items;
    if (!list.count || !can_lead(first))
        return (struct current_cause){0};
    return (struct current_cause){first->id, COPY_TEXT(first->culprit ?: ""), first->share};
}

void metrics_feed_put(void *context, const struct profile *second)
{
    struct metrics_feed *feed = context;
    last_seconds_add(&feed->recent, second, feed->last_end);
    feed->last_end = second->end;
    struct current_cause cause = find_cause(feed);
    pthread_mutex_lock(&feed->lock);
    free(feed->cause.culprit);
    feed->cause = cause;
    pthread_mutex_unlock(&feed->lock);
}

struct mount_series metrics_feed_read(struct metrics_feed *feed)
{
    struct mount_series mount = mount_series_of(feed->run);
    pthread_mutex_lock(&feed->lock);
    mount.cause = feed->cause;
    mount.cause.culprit = feed->cause.id ? COPY_TEXT(feed->cause.culprit) : NULL;
    pthread_mutex_unlock(&feed->lock);
    return mount;
}

void metrics_feed_free(struct metrics_feed *feed)
{
    if (!feed)
        return;
    last_seconds_free(&feed->recent);
    free(feed->cause.culprit);
    free(feed);
}
