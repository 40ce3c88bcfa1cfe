#include "replay/playback.h"

#include "base/clock.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>

static int read_original(struct playback *playback, const char *path, struct run *original,
                         struct error *error)
{
    const study *runs = &playback->review.runs;
    int result = review_read(&playback->review, path,
                             &(struct review_request){playback->config->window}, error);
    if (result < 0)
        return result;
    if (runs->items->among_mounts)
        return fail(error, -EINVAL, "%s has %zu mounts; name one of its files", path, runs->count);
    *original = runs->items[0];
    runs->items[0] = (struct run){0};
    hindsight_free(&original->hindsight);
    original->begin = 0; /* the plan counts from its first operation */
    return 0;
}

static uint64_t size_of(const excerpts *files)
{
    uint64_t size = 0;
    struct stat about;
    FOR_EACH (file, *files)
        size += stat(file->path, &about) == 0 ? (uint64_t)about.st_size : 0;
    return size;
}

int playback_read(struct playback *playback, const struct playback_config *config, const char *path,
                  struct error *error)
{
    playback->config = config;
    struct replayed *outcome = playback->outcome = NEW(struct replayed);
    struct run *original = outcome->original = NEW(struct run);
    int result = read_original(playback, path, original, error);
    if (result < 0)
        return result;
    if (!original->events || !original->root || original->replayed)
        return fail(error, -EINVAL,
                    "%s does not hold a workload's single operations; record it with "
                    "`fsprism trace DIR --events --record FILE -- COMMAND`",
                    path);
    if (original->profile.lost_events)
        log_line("%s lost %" PRIu64
                 " events, so operations may be missing and others may then fail",
                 path, original->profile.lost_events);
    if (original->incomplete)
        log_line("%s is partial: %s", path, original->incomplete);
    const struct call_source *calls = &playback->review.calls;
    result = replay_prepare(&playback->replay, chosen_operations(calls), size_of(&calls->files),
                            outcome, &playback->needs, error);
    if (result == 0 && !playback->needs.operations)
        return fail(
            error, -EINVAL,
            "%s has no operation beneath %s to play; record the folder that the workload uses",
            path, original->root);
    return result;
}

static int check_limits(const struct replay_needs *needs, uint64_t copies, struct error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    uint64_t descriptors = replay_descriptors(needs, copies);
    if (needs->threads * copies > REPLAY_MAX_THREADS)
        return fail(error, -E2BIG,
                    "the replay would run %" PRIu64
                    " threads at once; keep to %d, with fewer copies or a filter on the recording",
                    needs->threads * copies, REPLAY_MAX_THREADS);
    if (descriptors > limit.rlim_max)
        return fail(error, -EMFILE,
                    "the replay needs %" PRIu64
                    " descriptors; raise `ulimit -Hn`, or use fewer copies",
                    descriptors);
    return 0;
}

int playback_check(const struct playback *playback, struct error *error)
{
    uint64_t copies = playback->config->copies;
    return workdir_check_space(playback->harness.session.target.path,
                               playback->needs.space * (double)copies, false,
                               copies > 1 ? "use fewer copies" : "name another directory", error)
               ?: check_limits(&playback->needs, copies, error);
}

int playback_prepare(struct playback *playback, struct error *error)
{
    struct harness *harness = &playback->harness;
    playback->outcome->pace = playback->config->pace;
    playback->outcome->copies = playback->config->copies;
    harness_choose_via(harness, harness->config->via == VIA_LAYER ? VIA_LAYER : VIA_DIRECT);
    int result = workdir_open(&harness->workdir, harness->session.target.path, false, false, error);
    harness->workdir.left = harness->config->keep;
    return result;
}

static struct progress progress_of(void *playback)
{
    return replay_progress(((struct playback *)playback)->replay);
}

static void cancel(void *playback)
{
    replay_cancel(((struct playback *)playback)->replay);
}

static int end_replay(void *context, struct error *error)
{
    struct playback *playback = context;
    struct session *session = &playback->harness.session;
    uint64_t start, end;
    int result = replay_end(playback->replay, &start, &end, error);
    collector_lock(session->collector);
    session->run.phases.items[0].start = elapsed(session->origin, start);
    session->run.phases.items[0].length = elapsed(start, end);
    session->run.replayed = playback->outcome;
    playback->outcome = NULL;
    collector_unlock(session->collector, true);
    return result;
}

static int play(void *context, struct error *error)
{
    struct playback *playback = context;
    struct session *session = &playback->harness.session;
    struct replay_options options = {
        .folder = playback->harness.workdir.path,
        .backing = playback->harness.workdir.fd,
        .top = workdir_top(&playback->harness.workdir),
        .pace = playback->config->pace,
        .copies = playback->config->copies,
        .pid = (uint32_t)getpid(),
        .sink = inbox_patient_sink(session->inbox),
        .sink_fd = inbox_fd(session->inbox),
        .slow_threshold = session_slow_threshold(session),
    };
    session_begin_phase(session, (struct phase){COPY_TEXT("replay")});
    return replay_begin(playback->replay, &options, error)
               ?: harness_await(&playback->harness,
                                (struct running_load){"replay", replay_done_fd(playback->replay),
                                                      playback, progress_of, cancel, end_replay},
                                error);
}

int playback_measure(struct playback *playback, struct error *error)
{
    return harness_measure(&playback->harness, play, playback, error);
}

void playback_close(struct playback *playback)
{
    if (!harness_close(&playback->harness))
        return;
    if (playback->replay)
        replay_free(playback->replay);
    replayed_free(playback->outcome);
    review_free(&playback->review);
}
