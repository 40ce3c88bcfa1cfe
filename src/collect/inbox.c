#include "collect/inbox.h"

#include "base/clock.h"
#include "collect/reorder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define SHARDS 8
#define SHARD_LIMIT 262144
#define PATIENT_LIMIT 4096

struct shard {
    pthread_mutex_t lock;
    span_list filling, spare;
    uint64_t dropped;
} __attribute__((aligned(64)));

struct inbox {
    struct shard shards[SHARDS];
    atomic_uint threads;
    int filling_up;
};

struct inbox *inbox_new(void)
{
    struct inbox *inbox = must(aligned_alloc(_Alignof(struct inbox), sizeof(*inbox)));
    memset(inbox, 0, sizeof(*inbox));
    inbox->filling_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_init(&inbox->shards[i].lock, NULL);
    return inbox;
}

static bool try_put(struct inbox *inbox, const struct span *span, bool patient)
{
    static _Thread_local unsigned number;
    if (!number)
        number = ++inbox->threads;
    struct shard *shard = &inbox->shards[number % SHARDS];
    pthread_mutex_lock(&shard->lock);
    size_t count = shard->filling.count;
    bool fits = count < (patient ? PATIENT_LIMIT : SHARD_LIMIT);
    if (fits)
        *PUSH(shard->filling) = *span;
    shard->dropped += !fits && !patient;
    pthread_mutex_unlock(&shard->lock);
    if (patient && count == PATIENT_LIMIT / 2)
        eventfd_write(inbox->filling_up, 1);
    return fits;
}

static void put_or_drop(void *inbox, const struct span *span)
{
    if (!try_put(inbox, span, false))
        span_discard(span);
}

static void put_or_wait(void *inbox, const struct span *span)
{
    while (!try_put(inbox, span, true))
        clock_sleep(MILLISECOND);
}

int inbox_fd(const struct inbox *inbox)
{
    return inbox->filling_up;
}

struct span_sink inbox_sink(struct inbox *inbox)
{
    return (struct span_sink){put_or_drop, inbox};
}

struct span_sink inbox_patient_sink(struct inbox *inbox)
{
    return (struct span_sink){put_or_wait, inbox};
}

uint64_t inbox_drain(struct inbox *inbox, const struct span_sink *to)
{
    uint64_t dropped = 0;
    eventfd_read(inbox->filling_up, &(eventfd_t){0});
    for (struct shard *shard = inbox->shards; shard < inbox->shards + SHARDS; shard++) {
        span_list empty = {shard->spare.items, 0, shard->spare.capacity};
        pthread_mutex_lock(&shard->lock);
        shard->spare = shard->filling;
        shard->filling = empty;
        dropped += shard->dropped;
        shard->dropped = 0;
        pthread_mutex_unlock(&shard->lock);
        FOR_EACH (span, shard->spare)
            sink_put(to, span);
    }
    return dropped;
}

bool inbox_shrink(struct inbox *inbox)
{
    bool shrunk = false;
    /* The two lists of a shard change places each time. */
    for (struct shard *shard = inbox->shards; shard < inbox->shards + SHARDS; shard++)
        shrunk |= span_list_shrink(&shard->spare);
    return shrunk;
}

void inbox_free(struct inbox *inbox)
{
    for (struct shard *shard = inbox->shards; shard < inbox->shards + SHARDS; shard++) {
        FOR_EACH (span, shard->filling)
            span_discard(span);
        free(shard->filling.items);
        free(shard->spare.items);
    }
    close(inbox->filling_up);
    free(inbox);
}
