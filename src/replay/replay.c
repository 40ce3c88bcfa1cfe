/* The coordinator: builds the initial files, then reads ahead and deals the calls out. */
#include "replay/replay.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "load/content.h"
#include "replay/planner.h"
#include "replay/player.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define SPARE_DESCRIPTORS 64
#define READ_AHEAD 32768 /* calls */
#define DEALT_AT_ONCE 1024

struct replay {
    struct operation_source source;
    struct survey survey;
    struct initial_files initial_files;
    struct replay_needs needs;
    struct replay_state state;
    struct copy *copies;
    struct player *players; /* lane by lane */
    size_t started;
    call_list undealt;
    pthread_t coordinator;
    int done;
};

static uint64_t most_open_files(const struct survey *survey)
{
    uint64_t files = 0, most = 0;
    FOR_EACH (use, survey->uses) {
        files += !!(*use & FIRST_USE(PARTY_FILE)) + !!(*use & FIRST_USE(PARTY_SOURCE));
        most = MAX(most, files);
        files -= !!(*use & LAST_USE(PARTY_FILE)) + !!(*use & LAST_USE(PARTY_SOURCE));
    }
    return most;
}

static int read_recording(struct replay *replay, struct planner *planner, struct error *error)
{
    const struct run *original = replay->state.outcome->original;
    planner->survey = &replay->survey;
    tree_begin(&planner->tree, original->root, original->alias);
    int result = replay->source.read(replay->source.source, planner_add, planner);
    if (result == -EBADMSG)
        return fail(error, result, "the recording's operations are not sound; record again");
    if (result == -E2BIG)
        return fail(error, result,
                    "the recording's paths and links are over the limit for a file of its size; it "
                    "is damaged or was not written by fsprism, so record again");
    return result < 0 ? fail(error, result,
                             "cannot read the recording again: %s; leave it in place, and name a "
                             "file, not a pipe",
                             strerror(-result))
                      : 0;
}

int replay_prepare(struct replay **out, struct operation_source source, uint64_t recording_size,
                   struct replayed *outcome, struct replay_needs *needs, struct error *error)
{
    struct replay *replay = *out = NEW(struct replay);
    const struct survey *survey = &replay->survey;
    struct profile *recorded = &outcome->original->profile;
    uint64_t lost = recorded->lost_events;
    *replay = (struct replay){source, .state.outcome = outcome,
                              .done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    pthread_mutex_init(&replay->state.lock, NULL);
    profile_free(recorded);
    CLEANUP(planner_free)
    struct planner planner = {.recorded = recorded, .recording_size = recording_size};
    int result = read_recording(replay, &planner, error);
    replay->initial_files = planner.tree.initial_files;
    planner.tree.initial_files = (struct initial_files){0};
    initial_files_settle(&replay->initial_files);
    replay->needs = (struct replay_needs){survey->played,
                                          survey->last_end - survey->first_start,
                                          .threads = lanes_assign(&replay->survey.lifetimes),
                                          .open_files = most_open_files(survey),
                                          .initial_files = replay->initial_files.list.count - 1,
                                          .space = initial_files_space(&replay->initial_files) +
                                                   planner.tree.most_growth};
    *needs = replay->needs;
    log_debug("%" PRIu64 " lanes play %zu threads", needs->threads, survey->lifetimes.count);
    recorded->end = needs->length;
    recorded->lost_events = lost;
    outcome->threads = needs->threads;
    outcome->outside = survey->outside;
    outcome->unplayable = survey->unplayable;
    return result;
}

static int build_copy(struct replay *replay, uint64_t number, struct error *error)
{
    struct replay_state *state = &replay->state;
    struct copy *copy = &replay->copies[number];
    AUTO_FREE char *name = state->options.copies > 1 ? format("/%" PRIu64, number) : COPY_TEXT("");
    AUTO_FREE char *within = format(".%s", name);
    copy->path = format("%s%s", state->options.folder, name);
    copy->slots = must(calloc(replay->needs.open_files + 1, sizeof(*copy->slots)));
    mkdirat(state->options.backing, within, 0700);
    AUTO_CLOSE int backing =
        openat(state->options.backing, within, O_PATH | O_DIRECTORY | O_CLOEXEC);
    copy->folder = openat(state->options.top, within, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (backing < 0 || copy->folder < 0)
        return fail(error, -errno, "cannot make %s: %m; check the filesystem and its free space",
                    copy->path);
    return initial_files_build(
        &replay->initial_files,
        &(struct building){backing, &state->cancelled, &state->steps, &state->done}, error);
}

static int start_players(struct replay *replay, struct error *error)
{
    uint64_t copies = replay->state.options.copies, count = replay->needs.threads * copies;
    replay->players = must(calloc(count, sizeof(struct player)));
    for (; replay->started < count; replay->started++) {
        struct player *player = &replay->players[replay->started];
        *player = (struct player){&replay->state, &replay->copies[replay->started % copies],
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .more = PTHREAD_COND_INITIALIZER, .base_fd = -1};
        int code = -thread_start(&player->thread, SMALL_STACK, player_run, player);
        if (code)
            return fail(error, -code, "cannot start %" PRIu64 " threads: %s; use fewer copies",
                        count, strerror(code));
    }
    return 0;
}

static void deal(struct replay *replay)
{
    uint64_t copies = replay->state.options.copies;
    if (!replay->state.start) {
        replay->state.done = 0;
        replay->state.start = clock_now();
    }
    FOR_EACH (call, replay->undealt) {
        struct player *first = &replay->players[(*call)->lane * copies];
        for (struct player *player = first; player < first + copies; player++) {
            pthread_mutex_lock(&player->lock);
            *PUSH(player->inbox) = *call;
            pthread_cond_signal(&player->more);
            pthread_mutex_unlock(&player->lock);
        }
    }
    replay->undealt.count = 0;
}

/* In one block with all that it points to. */
static struct planned_call *copy_call(const struct planned_call *call)
{
    size_t turns = call->turn_count * sizeof(struct turn), path = strlen(call->path) + 1;
    size_t other = call->detail.other ? strlen(call->detail.other) + 1 : 0;
    struct planned_call *copy =
        memcpy(must(malloc(sizeof(*call) + turns + path + other)), call, sizeof(*call));
    char *rest = (char *)(copy + 1);
    copy->turns = turns ? memcpy(rest, call->turns, turns) : NULL;
    copy->path = memcpy(rest + turns, call->path, path);
    copy->detail.other = other ? memcpy(rest + turns + path, call->detail.other, other) : NULL;
    return copy;
}

static int take_call(void *context, const struct planned_call *call)
{
    struct replay *replay = context;
    struct replay_state *state = &replay->state;
    if (call->lane >= replay->needs.threads ||
        MAX(call->slot, call->source_slot) > replay->needs.open_files)
        return -EBADMSG; /* the file has changed since the survey */
    struct planned_call *copy = *PUSH(replay->undealt) = copy_call(call);
    copy->copies_left = (unsigned)state->options.copies;
    state->outstanding++;
    if (replay->undealt.count < DEALT_AT_ONCE)
        return 0;
    deal(replay);
    while (state->outstanding > READ_AHEAD && !state->cancelled)
        clock_sleep(MILLISECOND);
    return state->cancelled ? -ECANCELED : 0;
}

static void stop_players(struct replay *replay)
{
    for (struct player *player = replay->players; player < replay->players + replay->started;
         player++) {
        pthread_mutex_lock(&player->lock);
        player->last_given = true;
        pthread_cond_signal(&player->more);
        pthread_mutex_unlock(&player->lock);
    }
    for (size_t i = 0; i < replay->started; i++) {
        pthread_join(replay->players[i].thread, NULL);
        free(replay->players[i].inbox.items);
    }
    replay->state.end = clock_now();
}

static int play_all(struct replay *replay, struct error *error)
{
    int result = 0;
    for (uint64_t i = 0; i < replay->state.options.copies && result == 0; i++)
        result = build_copy(replay, i, error);
    initial_files_free(&replay->initial_files);
    CLEANUP(planner_free)
    struct planner planner = {
        .give = take_call, .context = replay, .keeper = NEW(struct turn_keeper)};
    result = result ?: start_players(replay, error) ?: read_recording(replay, &planner, error);
    deal(replay);
    return result;
}

uint64_t replay_descriptors(const struct replay_needs *needs, uint64_t copies)
{
    return (needs->open_files + 3 * needs->threads + 1) * copies + SPARE_DESCRIPTORS;
}

static void *coordinate(void *argument)
{
    struct replay *replay = argument;
    struct error error;
    int needed[] = {replay->done, replay->state.options.top, replay->state.options.backing,
                    replay->state.options.sink_fd};
    keep_only_descriptors(needed, LENGTH(needed));
    reserve_descriptors(replay->done,
                        replay_descriptors(&replay->needs, replay->state.options.copies));
    int result = play_all(replay, &error);
    if (result < 0)
        replay_fail(&replay->state, result, &error);
    stop_players(replay);
    for (struct copy *copy = replay->copies;
         copy < replay->copies + replay->state.options.copies && copy->path; copy++) {
        for (struct open_slot *slot = copy->slots; slot < copy->slots + replay->needs.open_files;
             slot++)
            if (slot->is_open)
                close(slot->fd);
        close_fd(&copy->folder);
    }
    eventfd_write(replay->done, 1);
    return NULL;
}

int replay_begin(struct replay *replay, const struct replay_options *options, struct error *error)
{
    struct replay_state *state = &replay->state;
    state->options = *options;
    state->deepest = replay->survey.deepest;
    state->to_write = must(aligned_alloc(4 * KIB, BUFFER_BYTES));
    state->to_read = must(aligned_alloc(4 * KIB, BUFFER_BYTES));
    content_fill(state->to_write, content_key(""), 0, BUFFER_BYTES);
    replay->copies = must(calloc(options->copies, sizeof(struct copy)));
    int code = pthread_create(&replay->coordinator, NULL, coordinate, replay);
    return code ? fail(error, -code, "cannot start a thread: %s; raise `ulimit -u`", strerror(code))
                : 0;
}

int replay_done_fd(const struct replay *replay)
{
    return replay->done;
}

struct progress replay_progress(const struct replay *replay)
{
    const struct replay_state *state = &replay->state;
    uint64_t each = state->start ? replay->needs.operations : replay->needs.initial_files + 1;
    return (struct progress){!state->start,
                             ratio((double)state->done, (double)(each * state->options.copies)),
                             state->steps};
}

void replay_cancel(struct replay *replay)
{
    replay->state.cancelled = true;
}

int replay_end(struct replay *replay, uint64_t *start, uint64_t *end, struct error *error)
{
    pthread_join(replay->coordinator, NULL);
    *start = replay->state.start;
    *end = replay->state.end;
    if (replay->state.failure)
        *error = replay->state.error;
    return replay->state.failure;
}

void replay_free(struct replay *replay)
{
    for (uint64_t i = 0; i < replay->state.options.copies; i++) {
        free(replay->copies[i].path);
        free(replay->copies[i].slots);
    }
    initial_files_free(&replay->initial_files);
    close(replay->done);
    free(replay->survey.uses.items);
    free(replay->survey.lifetimes.items);
    free(replay->undealt.items);
    free(replay->state.to_write);
    free(replay->state.to_read);
    free(replay->copies);
    free(replay->players);
    free(replay);
}
