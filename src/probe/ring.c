#include "probe/ring.h"

#include "base/error.h"
#include "base/thread.h"

#include <assert.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define SMALL_QUEUE (1U << 17) /* words */

/* Each event has a word with its size, and then takes whole words. */
typedef VECTOR(uint64_t) event_queue;

struct event_ring {
    struct ring_buffer *buffers[MOST_RINGS];
    struct ring_source sources[MOST_RINGS];
    size_t count, first;  /* of `buffers`; the one whose turn it is */
    size_t ring_words;    /* of all rings; the thread queues no more, and then they fill up */
    pthread_mutex_t lock; /* over `buffers`, `first`, `limit` and `filling` */
    size_t limit;         /* of the current turn at a ring */
    event_queue filling, taken;
    int epoll, stop, waiting;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
};

static size_t words_for(size_t size)
{
    return 1 + howmany(size, sizeof(uint64_t));
}

static int copy_event(void *context, void *event, size_t size)
{
    struct event_ring *ring = context;
    event_queue *queue = &ring->filling;
    size_t at = queue->count;
    queue->count += words_for(size);
    if (queue->count > queue->capacity)
        queue->items =
            vector_reserve(queue->items, &queue->capacity, queue->count, sizeof(uint64_t));
    queue->items[at] = size;
    memcpy(&queue->items[at + 1], event, size);
    return queue->count < ring->limit ? 0 : -ENOBUFS;
}

/* libbpf returns only once a ring is empty, which on a busy host it may never be. */
static void copy_events(struct event_ring *ring, size_t index, size_t limit)
{
    ring->limit = limit;
    uint8_t *shift = ring->sources[index].sampling_shift;
    if (ring->filling.count < limit && ring_buffer__consume(ring->buffers[index]) >= 0 && shift)
        __atomic_store_n(shift, 0, __ATOMIC_RELAXED);
}

static void *drain(void *argument)
{
    struct event_ring *ring = argument;
    while (epoll_wait(ring->epoll, &(struct epoll_event){0}, 1, -1), !ring->stopping) {
        pthread_mutex_lock(&ring->lock);
        ring->first++;
        for (size_t i = 0; i < ring->count; i++)
            copy_events(ring, (ring->first + i) % ring->count, ring->ring_words);
        pthread_mutex_unlock(&ring->lock);
        eventfd_write(ring->waiting, 1);
    }
    return NULL;
}

/* The probes signal only when a ring is filling up, but it is readable with any event. */
static bool wake_on_signal(const struct event_ring *ring, int fd)
{
    struct epoll_event on_signal = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(ring->epoll, EPOLL_CTL_ADD, fd, &on_signal) == 0;
}

struct event_ring *ring_start(const struct ring_source *sources, size_t count)
{
    struct event_ring *ring = NEW(struct event_ring);
    pthread_mutex_init(&ring->lock, NULL);
    ring->epoll = epoll_create1(EPOLL_CLOEXEC);
    ring->stop = eventfd(0, EFD_CLOEXEC);
    ring->waiting = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    bool wakes = true;
    assert(count <= MOST_RINGS);
    for (const struct ring_source *source = sources; source < sources + count; source++) {
        ring->sources[ring->count] = *source;
        ring->buffers[ring->count++] = must(ring_buffer__new(source->fd, copy_event, ring, NULL));
        ring->ring_words += source->bytes / sizeof(uint64_t);
        wakes = wakes && wake_on_signal(ring, source->fd);
    }
    ring->has_thread = wakes && wake_on_signal(ring, ring->stop) &&
                       thread_start_small(&ring->thread, "fsprism-drain", drain, ring) == 0;
    if (!ring->has_thread)
        log_debug("no thread drains the ring buffer, so a stall of the collector may lose events");
    return ring;
}

int ring_fd(const struct event_ring *ring)
{
    return ring->has_thread ? ring->waiting : ring->epoll;
}

void ring_take(struct event_ring *ring,
               void (*handle)(void *context, const void *event, size_t size), void *context)
{
    event_queue *taken = &ring->taken, empty = {taken->items, 0, taken->capacity};
    eventfd_read(ring->waiting, &(eventfd_t){0});
    if (!ring->has_thread)
        epoll_wait(ring->epoll, (struct epoll_event[LENGTH(ring->buffers)]){0}, (int)ring->count,
                   0);
    pthread_mutex_lock(&ring->lock);
    for (size_t i = 0; i < ring->count; i++)
        copy_events(ring, i, ring->filling.count + ring->ring_words);
    *taken = ring->filling;
    ring->filling = empty;
    pthread_mutex_unlock(&ring->lock);
    for (size_t at = 0; at < taken->count; at += words_for(taken->items[at]))
        handle(context, &taken->items[at + 1], taken->items[at]);
    /* The memory of a burst is given back once it is over. */
    if (taken->capacity > SMALL_QUEUE && taken->count < taken->capacity / 16) {
        free(taken->items);
        *taken = (event_queue){0};
    }
}

void ring_stop(struct event_ring *ring)
{
    ring->stopping = true;
    eventfd_write(ring->stop, 1);
    if (ring->has_thread)
        pthread_join(ring->thread, NULL);
    close(ring->epoll);
    close(ring->stop);
    close(ring->waiting);
    for (size_t i = 0; i < ring->count; i++) {
        ring_buffer__free(ring->buffers[i]);
        if (ring->sources[i].owned)
            close(ring->sources[i].fd);
    }
    free(ring->filling.items);
    free(ring->taken.items);
    free(ring);
}
