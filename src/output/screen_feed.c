#include "output/screen_feed.h"

#include "base/clock.h"

void screen_feed_put(void *context, const struct profile *second)
{
    struct screen_feed *feed = context;
    if (elapsed(feed->last_end, second->end) < SECOND / 2) /* the scrap at the end */
        return;
    last_seconds_add(&feed->recent, second, feed->last_end);
    screen_feed_show(feed, moment_of(feed->run, &feed->recent));
    feed->last_end = second->end;
}

void screen_feed_show(struct screen_feed *feed, struct moment moment)
{
    pthread_mutex_lock(&feed->lock);
    moment_free(&feed->latest);
    feed->latest = moment;
    pthread_mutex_unlock(&feed->lock);
}

bool screen_feed_take(struct screen_feed *feed, struct moment *moment)
{
    pthread_mutex_lock(&feed->lock);
    bool fresh = feed->latest.title;
    if (fresh) {
        moment_free(moment);
        *moment = feed->latest;
        feed->latest = (struct moment){0};
    }
    pthread_mutex_unlock(&feed->lock);
    return fresh;
}

void screen_feed_free(struct screen_feed *feed)
{
    moment_free(&feed->latest);
    last_seconds_free(&feed->recent);
}
