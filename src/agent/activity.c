#include "agent/activity.h"

#include "base/clock.h"

/* A request's stages are worked out as its reply leaves, so these need only span one request. */
#define SLEEPS_KEPT 131072
#define BLOCK_REQUESTS_KEPT 32768
#define DEPENDENCIES_KEPT 65536 /* these also wait for the client's query */

void activity_init(struct activity *activity)
{
    activity->sleeps = RECENT(struct off_cpu_event, SLEEPS_KEPT);
    activity->block_requests = RECENT(struct block_request, BLOCK_REQUESTS_KEPT);
    activity->dependencies = RECENT(struct dependency, DEPENDENCIES_KEPT);
}

void activity_add_sleep(struct activity *activity, const struct off_cpu_event *event)
{
    *(struct off_cpu_event *)recent_add(&activity->sleeps, event->event.thread) = *event;
    activity->totals[event->daemon].run_queue += elapsed(event->woken, event->event.end);
}

void activity_add_block_request(struct activity *activity, const struct block_event *event)
{
    struct thread_totals *totals = &activity->totals[event->daemon];
    *(struct block_request *)recent_add(&activity->block_requests, 0) =
        (struct block_request){event->event.start,
                               event->event.end,
                               event->event.thread,
                               event->daemon,
                               names_number(&activity->disks, event->disk),
                               event->stacked};
    totals->disk += elapsed(MAX(event->event.start, totals->disk_busy_until), event->event.end);
    totals->disk_busy_until = MAX(totals->disk_busy_until, event->event.end);
    if (!event->stacked) /* or the same bytes would count again beneath it */
        recovery_note_disk_read(&activity->recovery[event->daemon], event->bytes_read,
                                event->event.end);
}

void activity_add_dependency(struct activity *activity, uint16_t daemon,
                             struct dependency dependency)
{
    dependency.number = activity->dependencies.count + 1;
    *(struct dependency *)recent_add(&activity->dependencies, daemon) = dependency;
}

uint64_t activity_sleeps_known_from(const struct activity *activity)
{
    const struct recent *sleeps = &activity->sleeps;
    const struct off_cpu_event *oldest =
        sleeps->count > sleeps->capacity ? recent_at(sleeps, sleeps->count - sleeps->capacity + 1)
                                         : NULL;
    return MAX(activity->complete_from, oldest ? oldest->event.end : 0);
}

void activity_free(struct activity *activity)
{
    recent_free(&activity->sleeps);
    recent_free(&activity->block_requests);
    recent_free(&activity->dependencies);
    names_free(&activity->disks);
}
