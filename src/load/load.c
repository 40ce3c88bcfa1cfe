#include "load/runner.h"

#include "base/random.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct load {
    struct load_options options;
    struct runner *runners;
    unsigned started;
    int done;
    atomic_bool cancelled;
    atomic_uint running;
    _Atomic uint64_t start;
    pthread_mutex_t gate;
    pthread_cond_t all_ready;
    unsigned unready;
};

struct load *load_new(const struct load_options *options)
{
    unsigned threads = options->workload->threads;
    struct load *load = NEW(struct load);
    load->options = *options;
    load->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    load->runners = must(aligned_alloc(_Alignof(struct runner), threads * sizeof(struct runner)));
    pthread_mutex_init(&load->gate, NULL);
    pthread_cond_init(&load->all_ready, NULL);
    for (unsigned i = 0; i < threads; i++)
        load->runners[i] = (struct runner){
            .load = load,
            .options = &load->options,
            .cancelled = &load->cancelled,
            .folder_path = format("%s/t%03u", options->folder, i),
            .random = random_mix(i + 1),
        };
    return load;
}

/*
 * A table of descriptors of its own. If this thread shared the layer's, a kill while it waited for
 * the layer would keep /dev/fuse open, and the two would wait for each other for ever.
 */
static void leave_descriptors(int keep)
{
    if (close_range((unsigned)keep + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        close_range(STDERR_FILENO + 1, (unsigned)keep - 1, 0);
}

static size_t buffer_size(const struct runner *runner)
{
    return roundup(runner->phase->block_size * MAX(runner->phase->depth, 1), sizeof(uint64_t));
}

static int prepare(struct runner *runner)
{
    runner->buffer =
        mmap(NULL, buffer_size(runner), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (runner->buffer == MAP_FAILED)
        return fail(&runner->error, -errno,
                    "cannot allocate buffers: %m; lower --block-size, --depth or --threads");
    for (size_t i = 0; i < buffer_size(runner) / sizeof(uint64_t); i++)
        ((uint64_t *)runner->buffer)[i] = random_next(&runner->random);
    if ((!runner->has_folder && mkdir(runner->folder_path, 0700) < 0) ||
        (runner->folder =
             open(runner->folder_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return fail(&runner->error, -errno,
                    "cannot make %s: %m; check the space and the quota there", runner->folder_path);
    runner->has_folder = true;
    runner->span.thread = (uint32_t)gettid();
    return 0;
}

/* A barrier, but one that threads which never started can be counted out of. */
static void arrive(struct load *load, bool wait)
{
    pthread_mutex_lock(&load->gate);
    if (--load->unready == 0) {
        load->start = clock_now();
        pthread_cond_broadcast(&load->all_ready);
    }
    while (wait && load->unready)
        pthread_cond_wait(&load->all_ready, &load->gate);
    pthread_mutex_unlock(&load->gate);
}

static void *run(void *argument)
{
    struct runner *runner = argument;
    struct load *load = runner->load;
    leave_descriptors(load->done);
    runner->result = prepare(runner);
    arrive(load, true);
    runner->deadline =
        runner->phase->time_limit ? load->start + runner->phase->time_limit : UINT64_MAX;
    if (runner->result == 0 && !load->cancelled)
        runner->result = is_small_file_action(runner->phase->action) ? run_small_files(runner)
                                                                     : run_direct(runner);
    runner->end = clock_now();
    if (runner->result < 0)
        load->cancelled = true;
    close_fd(&runner->folder);
    if (runner->buffer != MAP_FAILED)
        munmap(runner->buffer, buffer_size(runner));
    if (--load->running == 0)
        eventfd_write(load->done, 1);
    return NULL;
}

static void reset(struct runner *runner, const struct workload_phase *phase, uint16_t number)
{
    runner->phase = phase;
    runner->folder = -1;
    runner->done = runner->files = 0;
    runner->total = 0;
    runner->span =
        (struct span){.kind = SPAN_CALL,
                      .call = {.pid = (uint32_t)getpid(), .phase = number, .process = "fsprism"}};
}

int load_begin_phase(struct load *load, const struct workload_phase *phase, uint16_t number,
                     struct error *error)
{
    unsigned threads = load->options.workload->threads;
    int result = 0;
    load->start = 0;
    load->running = load->unready = threads;
    for (load->started = 0; load->started < threads && result == 0; load->started += result == 0) {
        struct runner *runner = &load->runners[load->started];
        reset(runner, phase, number);
        result = -pthread_create(&runner->thread, NULL, run, runner);
    }
    if (result == 0)
        return 0;
    load_cancel(load);
    for (unsigned i = load->started; i < threads; i++)
        arrive(load, false);
    for (unsigned i = 0; i < load->started; i++)
        pthread_join(load->runners[i].thread, NULL);
    return fail(error, result, "cannot start %u threads: %s; lower --threads", threads,
                strerror(-result));
}

int load_done_fd(const struct load *load)
{
    return load->done;
}

double load_progress(const struct load *load)
{
    double done = 0, total = 0;
    for (unsigned i = 0; i < load->started; i++) {
        done += (double)load->runners[i].done;
        total += (double)load->runners[i].total;
    }
    uint64_t spent = load->start ? elapsed(load->start, clock_now()) : 0;
    double by_time = ratio((double)spent, (double)load->runners[0].phase->time_limit);
    return MIN(1, MAX(ratio(done, total), by_time));
}

void load_cancel(struct load *load)
{
    load->cancelled = true;
}

int load_end_phase(struct load *load, struct load_result *result, struct error *error)
{
    int failure = 0;
    *result = (struct load_result){.start = load->start};
    for (struct runner *runner = load->runners; runner < load->runners + load->started; runner++) {
        pthread_join(runner->thread, NULL);
        result->end = MAX(result->end, runner->end);
        result->files += runner->files;
        if (runner->result < 0 && !failure) {
            failure = runner->result;
            *error = runner->error;
        }
    }
    eventfd_read(load->done, &(eventfd_t){0});
    return failure;
}

void load_free(struct load *load)
{
    for (unsigned i = 0; i < load->options.workload->threads; i++)
        free(load->runners[i].folder_path);
    close(load->done);
    free(load->runners);
    free(load);
}
