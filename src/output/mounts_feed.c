#include "output/mounts_feed.h"

#include "base/clock.h"

struct shown_mount {
    const struct run *run;
    struct last_seconds recent;
    uint64_t last_end, waiting;
};

void *mounts_feed_join(void *context, const struct run *run)
{
    struct mounts_feed *feed = context;
    struct shown_mount *mount = *PUSH(feed->mounts) = NEW(struct shown_mount);
    mount->run = run;
    return mount;
}

void mounts_feed_put(void *context, const struct profile *second)
{
    struct shown_mount *mount = context;
    last_seconds_add(&mount->recent, second, mount->last_end);
    mount->last_end = second->end;
    mount->waiting = last_seconds_waiting(&mount->recent);
}

void mounts_feed_leave(void *context, void *gone)
{
    struct mounts_feed *feed = context;
    struct shown_mount *mount = gone;
    FOR_EACH (each, feed->mounts)
        if (*each == mount)
            *each = feed->mounts.items[--feed->mounts.count];
    last_seconds_free(&mount->recent);
    free(mount);
}

static int worst_first(const void *a, const void *b)
{
    const struct shown_mount *first = *(struct shown_mount *const *)a,
                             *second = *(struct shown_mount *const *)b;
    return COMPARE(second->waiting, first->waiting) ?: strcmp(first->run->path, second->run->path);
}

static struct moment moment_of_none(void)
{
    return (struct moment){.title = COPY_TEXT("No network filesystem is mounted."),
                           .headline = COPY_TEXT("One is shown as soon as it is."),
                           .evidence = COPY_TEXT(""),
                           .clock = clock_read(CLOCK_REALTIME),
                           .remote = true};
}

void mounts_feed_show(void *context)
{
    struct mounts_feed *feed = context;
    SORT(feed->mounts, worst_first);
    struct shown_mount **worst = feed->mounts.items;
    struct moment moment =
        feed->mounts.count ? moment_of((*worst)->run, &(*worst)->recent) : moment_of_none();
    moment.end = ++feed->seconds * SECOND;
    FOR_EACH (mount, feed->mounts)
        moment_add_mount(&moment, (*mount)->run, &(*mount)->recent);
    screen_feed_show(feed->screen, moment);
}

void mounts_feed_free(struct mounts_feed *feed)
{
    free(feed->mounts.items);
}
