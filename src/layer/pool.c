#include "layer/pool.h"

#include "base/clock.h"
#include "base/thread.h"
#include "layer/guard.h"

#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define MAX_WORKERS 4096 /* each blocked lock waiter keeps one */
#define MAX_IDLE_WORKERS 64
#define HEADROOM (16U << 20) /* of address space, which more workers must leave for the heap */
#define POLL_FOR (50 * MICROSECOND)
#define LATE (500 * MICROSECOND) /* a receiver that takes this long has lost its CPU */
#define LATENESS_DIVISOR 16      /* of all time, which late receivers may cost the callers */
#define LATENESS_MEMORY (100 * MILLISECOND)
#define PRIORITY_RAISE 10
#define TICK_MS 2
#define QUIET_TICKS 10
#define REST_AFTER_MS 1000
#define ALIGNMENT 65536U

/* A request lies where the data of a write falls on a boundary that suits O_DIRECT. */
#define REQUEST_OFFSET (ALIGNMENT - sizeof(struct fuse_in_header) - sizeof(struct fuse_write_in))
#define REQUEST_ROOM (LAYER_MAX_WRITE + ALIGNMENT)
#define SCRATCH_OFFSET (REQUEST_ROOM + ALIGNMENT)
#define BUFFER_SIZE (SCRATCH_OFFSET + LAYER_MAX_WRITE)

struct pool {
    struct layer *layer;
    pthread_t supervisor;
    int standby;                /* the epoll set in which idle workers sleep */
    int alarm, stopping, ended; /* eventfds: for the supervisor, the workers and the owner */
    int backlog;                /* another, which wakes one idle worker */
    bool polls;
    unsigned most_running; /* more workers than CPUs help only those that block */
    atomic_bool has_receiver, on_call, help_is_coming, supervisor_sleeps, stopped;
    atomic_uint workers, idle, waiting, polling;
    atomic_uint failed_starts;
    unsigned most_workers; /* that there have been at once */
    sem_t started;
    int start_result;
    atomic_uint_fast64_t taken;
    atomic_uint_fast64_t polls_from; /* the time until which lateness has stopped all polling */
};

static void signal_event(int fd)
{
    eventfd_write(fd, 1);
}

static unsigned running(const struct pool *pool)
{
    return (unsigned)elapsed(pool->idle, pool->workers);
}

/* Has the next request wake one idle worker. Always safe: at worst one wakes in vain. */
static void put_on_call(struct pool *pool)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT};
    int device = pool->layer->device_fd;
    pool->on_call = true;
    while (epoll_ctl(pool->standby, EPOLL_CTL_ADD, device, &event) < 0 && errno == EEXIST &&
           epoll_ctl(pool->standby, EPOLL_CTL_MOD, device, &event) < 0 && errno == ENOENT)
        continue;
    pool->on_call = true;
}

/* Only the receiver takes the others off call, and it puts them back after it gives the role up. */
static bool become_receiver(struct worker *worker)
{
    struct pool *pool = worker->layer->pool;
    if (!worker->receives && !pool->has_receiver && !atomic_exchange(&pool->has_receiver, true)) {
        worker->receives = true;
        worker->receives_since = clock_now();
        worker->taken_before = pool->taken;
        if (pool->on_call && atomic_exchange(&pool->on_call, false))
            epoll_ctl(pool->standby, EPOLL_CTL_DEL, pool->layer->device_fd, NULL);
    }
    return worker->receives;
}

static void stop_receiving(struct worker *worker)
{
    worker->receives = false;
    worker->layer->pool->has_receiver = false;
}

static bool may_poll(const struct pool *pool)
{
    return pool->polls && clock_now() >= pool->polls_from;
}

/* The receiver has found a request, which may have waited all this while with nobody on call. */
static void note_lateness(struct worker *worker)
{
    struct pool *pool = worker->layer->pool;
    uint64_t now = clock_now(), late = now - worker->receives_since;
    if (late >= LATE && pool->taken == worker->taken_before)
        pool->polls_from = MAX(pool->polls_from, elapsed(LATENESS_MEMORY, now)) +
                           MIN(late * LATENESS_DIVISOR, 2 * LATENESS_MEMORY);
}

void pool_replying(struct worker *worker)
{
    if (may_poll(worker->layer->pool))
        become_receiver(worker);
}

/* The size of a request, 0 if none is waiting, or a negative errno when the connection is over. */
static long try_receive(struct worker *worker)
{
    long size = or_errno(read(worker->layer->device_fd, (void *)worker->request, REQUEST_ROOM));
    return size == -EAGAIN || size == -EINTR || size == -ENOENT ? 0 : size;
}

/* Any thread that can run on this CPU goes first, and its request may be the next. */
static long poll_briefly(struct worker *worker)
{
    struct pool *pool = worker->layer->pool;
    long size = 0;
    pool->polling++;
    for (uint64_t until = clock_now() + POLL_FOR; size == 0 && clock_now() < until;) {
        sched_yield();
        size = try_receive(worker);
    }
    pool->polling--;
    return size;
}

static bool stand_by(struct pool *pool)
{
    if (pool->idle >= MAX_IDLE_WORKERS)
        return false;
    pool->idle++;
    epoll_wait(pool->standby, &(struct epoll_event){0}, 1, -1);
    pool->idle--;
    pool->help_is_coming = false;
    return !pool->stopped;
}

/* Several callers' requests are queueing, and a CPU has no worker. */
static void call_for_help(struct pool *pool)
{
    if (!pool->polling && pool->idle && running(pool) < pool->most_running &&
        !pool->help_is_coming && !atomic_exchange(&pool->help_is_coming, true))
        signal_event(pool->backlog);
}

/* `queued` tells that the request was there already. 0 means that this worker should end. */
static long receive(struct worker *worker, bool *queued)
{
    struct pool *pool = worker->layer->pool;
    for (*queued = true;; *queued = false) {
        bool receives = become_receiver(worker);
        long size = try_receive(worker);
        bool has_cpu = !worker->layer->options.remote && running(pool) <= pool->most_running;
        if (size == 0 && (receives || has_cpu) && may_poll(pool)) {
            *queued = false;
            size = poll_briefly(worker);
        }
        if (receives && size)
            note_lateness(worker);
        if (receives)
            stop_receiving(worker);
        if (size)
            return size;
        if (receives)
            put_on_call(pool);
        if (!stand_by(pool))
            return 0;
    }
}

static void serve(struct worker *worker)
{
    struct pool *pool = worker->layer->pool;
    uint32_t last_caller = 0;
    bool queued;
    long size;
    while ((size = receive(worker, &queued)) > 0) {
        uint32_t caller = worker->request->pid;
        bool crowded = queued && caller && caller != last_caller && pool->polls;
        bool blocks = may_block(worker->layer, worker->request);
        last_caller = caller ?: last_caller;
        pool->taken++;
        if ((blocks || (pool->polls && !may_poll(pool))) && !pool->has_receiver)
            put_on_call(pool);
        else if (crowded)
            call_for_help(pool);
        if ((blocks && !pool->idle) ||
            (pool->supervisor_sleeps && atomic_exchange(&pool->supervisor_sleeps, false)))
            signal_event(pool->alarm);
        dispatch();
        if (worker->cached_groups.stale) {
            if (worker->receives)
                stop_receiving(worker);
            put_on_call(pool);
            break;
        }
    }
    if (size < 0) {
        pool->stopped = true;
        signal_event(pool->stopping);
    }
}

/* A working directory and a umask of its own. */
static int prepare_worker(struct worker *worker)
{
    worker->backing = (struct span){.kind = SPAN_BACKING, .backing.worker = (uint32_t)gettid()};
    if (unshare(CLONE_FS) < 0 || fchdir(worker->layer->descriptors_fd) < 0)
        return -errno;
    return identity_of_self(&worker->identity);
}

/* The supervisor waits until `result` is set. */
struct launch {
    struct layer *layer;
    char *buffer;
    sem_t done;
    int result;
};

static void *run_worker(void *argument)
{
    struct launch *launch = argument;
    struct pool *pool = launch->layer->pool;
    char *buffer = launch->buffer;
    struct worker worker = {.layer = launch->layer,
                            .request = (const void *)(buffer + REQUEST_OFFSET),
                            .scratch = buffer + SCRATCH_OFFSET,
                            .umask = (mode_t)-1};
    int result = launch->result = prepare_worker(&worker);
    pool->workers += result == 0;
    sem_post(&launch->done);
    if (result == 0) {
        self = &worker;
        pool->idle--; /* it counted as idle while it started */
        serve(&worker);
        self = NULL;
    }
    munmap(buffer, BUFFER_SIZE);
    free(worker.identity.groups);
    identity_cache_free(&worker.identities);
    if (result == 0) {
        signal_event(pool->alarm);
        pool->workers--; /* the last use of the pool */
    }
    return NULL;
}

static char *map_buffer(size_t headroom)
{
    size_t size = BUFFER_SIZE + headroom;
    char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return NULL;
    if (headroom)
        munmap(buffer + BUFFER_SIZE, headroom);
    return buffer;
}

static int start_worker(struct pool *pool)
{
    bool grows = pool->workers && pool->workers >= pool->most_workers;
    struct launch launch = {pool->layer, map_buffer(grows ? HEADROOM : 0)};
    if (!launch.buffer)
        return -ENOMEM;
    pthread_t thread;
    sem_init(&launch.done, 0, 0);
    int result = thread_start(&thread, LARGE_STACK, run_worker, &launch);
    if (result < 0) {
        munmap(launch.buffer, BUFFER_SIZE);
        return result;
    }
    pthread_detach(thread);
    while (sem_wait(&launch.done) < 0)
        continue;
    pool->most_workers = MAX(pool->most_workers, pool->workers);
    return launch.result;
}

/*
 * Threads inherit an identity, so only the supervisor, which keeps its own, starts workers. If it
 * cannot, requests wait in the kernel's queue for those that there are.
 */
static int keep_one_idle(struct pool *pool)
{
    if (pool->idle)
        return 0;
    pool->idle++;
    int result = pool->workers < MAX_WORKERS ? start_worker(pool) : -EAGAIN;
    if (result < 0) {
        pool->idle--;
        pool->failed_starts++;
    }
    return result;
}

bool pool_begin_wait(struct pool *pool)
{
    unsigned failed = pool->failed_starts;
    for (pool->waiting++; pool->waiting >= pool->workers; clock_sleep(100 * MICROSECOND)) {
        if (pool->failed_starts != failed || pool->stopped) {
            pool_end_wait(pool);
            return false;
        }
        signal_event(pool->alarm);
    }
    return true;
}

void pool_end_wait(struct pool *pool)
{
    pool->waiting--;
}

static bool wait_for_alarm(struct pool *pool, int milliseconds)
{
    bool rang = poll(&(struct pollfd){.fd = pool->alarm, .events = POLLIN}, 1, milliseconds) > 0;
    if (rang)
        eventfd_read(pool->alarm, &(eventfd_t){0});
    return rang;
}

/* With no request for a while, the supervisor sleeps until a worker takes one. */
static void doze(struct pool *pool, uint64_t taken)
{
    pool->supervisor_sleeps = true;
    if (pool->taken == taken && !wait_for_alarm(pool, REST_AFTER_MS)) {
        store_rest(pool->layer->store);
        wait_for_alarm(pool, -1);
    }
    pool->supervisor_sleeps = false;
}

static void supervise(struct pool *pool)
{
    uint64_t seen = 0;
    for (unsigned quiet = 0; !pool->stopped;) {
        bool unserved = keep_one_idle(pool) < 0 && pool->workers <= pool->waiting;
        if (quiet >= QUIET_TICKS && !unserved)
            doze(pool, seen);
        else if (wait_for_alarm(pool, TICK_MS))
            continue;
        uint64_t taken = pool->taken;
        quiet = taken == seen ? quiet + 1 : 0;
        seen = taken;
        if (quiet == 1 && !pool->has_receiver)
            put_on_call(pool);
    }
    while (pool->workers)
        wait_for_alarm(pool, TICK_MS);
}

static void *run_supervisor(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), "fsprism-layer");
    /* The workers inherit this. One does many callers' work, and with only one caller's share of
     * its CPU, each reply would cost it that CPU. Without the right to, they stay as they are. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - PRIORITY_RAISE);
    int result = pool->start_result = guard_start(pool->layer) ?: keep_one_idle(pool);
    sem_post(&pool->started);
    if (result == 0)
        supervise(pool);
    guard_stop(&pool->layer->guard);
    signal_event(pool->ended);
    return NULL;
}

int pool_start(struct layer *layer)
{
    struct pool *pool = calloc(1, sizeof(*pool));
    if (!pool)
        return -ENOMEM;
    cpu_set_t cpus;
    unsigned cpu_count =
        sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 2;
    pool->layer = layer;
    pool->polls = cpu_count > 1;
    pool->most_running = cpu_count;
    pool->standby = epoll_create1(EPOLL_CLOEXEC);
    pool->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pool->stopping = eventfd(0, EFD_CLOEXEC);
    pool->ended = eventfd(0, EFD_CLOEXEC);
    pool->backlog = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    layer->pool = pool;
    if (pool->alarm < 0 || pool->ended < 0 ||
        epoll_ctl(pool->standby, EPOLL_CTL_ADD, pool->stopping,
                  &(struct epoll_event){.events = EPOLLIN}) < 0 ||
        epoll_ctl(pool->standby, EPOLL_CTL_ADD, pool->backlog,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0 ||
        fcntl(layer->device_fd, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    sem_init(&pool->started, 0, 0);
    int result = thread_start(&pool->supervisor, LARGE_STACK, run_supervisor, pool);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result < 0) {
        pool->supervisor = 0;
        return result;
    }
    while (sem_wait(&pool->started) < 0)
        continue;
    return pool->start_result;
}

int pool_ended_fd(const struct pool *pool)
{
    return pool->ended;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    if (pool->supervisor)
        pthread_join(pool->supervisor, NULL);
    close_fd(&pool->standby);
    close_fd(&pool->alarm);
    close_fd(&pool->backlog);
    close_fd(&pool->stopping);
    close_fd(&pool->ended);
    free(pool);
}
