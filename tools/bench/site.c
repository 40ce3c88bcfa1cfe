/* Writes the capture of an invented site, or counts the events of any capture. */
#include "collect/pipeline.h"
#include "collect/reorder.h"
#include "record/recording.h"

#include "site.h"

#include <inttypes.h>

#define USAGE                                                                                      \
    "usage: bench-site CAPTURE [ceph-fuse|ceph-kernel|moosefs SERVERS THREADS CPUS RATE "          \
    "SECONDS HANDLERS]\n"

struct writing {
    struct recorder *recorder;
    struct pipeline *pipeline;
    struct run run;
    int result;
};

static void add_interval(void *context, const struct profile *interval)
{
    struct writing *writing = context;
    writing->result = writing->result ?: recorder_add_profile(writing->recorder, interval);
    profile_merge(&writing->run.profile, interval);
}

static void add_observation(void *context, struct observation observation)
{
    struct writing *writing = context;
    writing->result = writing->result ?: recorder_add_observation(writing->recorder, observation);
    if (observation.kind != OBSERVED_START)
        pipeline_observe(writing->pipeline, observation);
}

static struct run describe_run(const struct run_start *start)
{
    struct run run = {COPY_TEXT("trace"), COPY_TEXT("/mnt"), COPY_TEXT(start->filesystem),
                      .remote = true, .captured = true};
    PUSH(run.phases)->name = COPY_TEXT("all");
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
        run.probes[probe].attached = true;
    return run;
}

static int write_site(const char *path, struct site_shape shape, struct error *error)
{
    struct run_start start = site_start(&shape);
    struct writing writing = {0};
    int result = recorder_open(&writing.recorder, path, error);
    if (result < 0)
        return result;
    CLEANUP(servers_free) struct servers servers = {0};
    struct observer to = {add_observation, &writing};
    writing.run = describe_run(&start);
    writing.pipeline = pipeline_new(&start, &(struct pipeline_setup){&servers, &writing.run.profile,
                                                                     .interval_ended = add_interval,
                                                                     .context = &writing});
    writing.result = recorder_add_run(writing.recorder, &writing.run, false);
    observe(&to, OBSERVED_START, &start);
    struct site_truth truth = invent_site(shape, to);
    printf("{\"events\": %" PRIu64 ", \"steps\": %" PRIu64 ", \"seconds\": {", truth.events,
           pipeline_status(writing.pipeline).work);
    for (enum part part = PART_NETWORK; part <= PART_DATA; part++)
        printf("\"%s\": %f%s", part_name(part), (double)truth.ns[part] / SECOND,
               part == PART_DATA ? "}}\n" : ", ");
    result = writing.result ?: recorder_add_run(writing.recorder, &writing.run, true);
    result = recorder_close(writing.recorder) ?: result;
    pipeline_free(writing.pipeline);
    run_free(&writing.run);
    return result < 0 ? fail(error, result, "cannot write %s: %s", path, strerror(-result)) : 0;
}

static struct capture_cost count_event(void *count, size_t run, struct observation observation)
{
    ++*(uint64_t *)count;
    if (observation.kind == OBSERVED_SPAN)
        span_discard(observation.span);
    return (struct capture_cost){0};
}

static int count_events(const char *path, struct error *error)
{
    uint64_t count = 0;
    int result = recording_read_capture(path, count_event, &count, error);
    if (result == 0)
        printf("{\"events\": %" PRIu64 "}\n", count);
    return result;
}

static bool parse_shape(char **words, struct site_shape *shape)
{
    static const char *const clients[] = {
        [CEPH_FUSE] = "ceph-fuse", [CEPH_KERNEL] = "ceph-kernel", [MOOSEFS] = "moosefs"};
    uint32_t *numbers[] = {&shape->servers, &shape->threads, &shape->cpus, &shape->rate,
                           &shape->seconds};
    while (shape->client < LENGTH(clients) && !equal(words[0], clients[shape->client]))
        shape->client++;
    shape->handlers = (uint32_t)strtoul(words[LENGTH(numbers) + 1], NULL, 10);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        if (!(*numbers[i] = (uint32_t)strtoul(words[i + 1], NULL, 10)))
            return false;
    return shape->client < LENGTH(clients) && shape->servers > 1;
}

int main(int count, char **words)
{
    struct site_shape shape = {0};
    struct error error = {0};
    if (count != 2 && !(count == 9 && parse_shape(words + 2, &shape))) {
        fputs(USAGE, stderr);
        return 2;
    }
    if ((count == 2 ? count_events(words[1], &error) : write_site(words[1], shape, &error)) == 0)
        return 0;
    fprintf(stderr, "bench-site: %s\n", error.text);
    return 1;
}
