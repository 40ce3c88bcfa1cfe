#include "mpi/rank.h"

#include "record/recording.h"

#define LISTEN_EVERY_MS 10

enum {
    TAG_FOLDER = WORLD_FIRST_TAG,
    TAG_LAYER,
    TAG_INVENTORY,
    TAG_OPERATIONS,
    TAG_FINISHER,
    TAG_SPANS,
    TAG_RESULTS,
    TAG_CLIENT
};

struct finisher {
    uint64_t stage_number, job;
};

/* Each span is followed by its path, which may be empty. */
static void pack_span(void *out, const struct span *span)
{
    fwrite(span, sizeof(*span), 1, out);
    fwrite(span->call.path ?: "", strlen(span->call.path ?: "") + 1, 1, out);
    call_free(&span->call);
}

static void forward_spans(struct rank *rank)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&bytes, &size));
    inbox_drain(rank->bench.harness.session.inbox, &(struct span_sink){pack_span, out});
    fclose(out);
    if (size)
        world_send(&rank->world, leader_of(rank), TAG_SPANS, bytes, size);
}

static void take_spans(struct rank *rank, const struct message_in *message)
{
    struct span_sink sink = inbox_patient_sink(rank->bench.harness.session.inbox);
    for (size_t at = 0; at + sizeof(struct span) < message->size;) {
        struct span span;
        const char *path = message->bytes + at + sizeof(span);
        memcpy(&span, message->bytes + at, sizeof(span));
        span.call.path = path[0] ? COPY_TEXT(path) : NULL;
        sink_put(&sink, &span);
        at += sizeof(span) + strlen(path) + 1;
    }
}

/* They travel as the phases of a run that has nothing else, and are freed with it. */
static void send_results(struct rank *rank)
{
    CLEANUP(run_free)
    struct run run = {.command = COPY_TEXT(""), .path = COPY_TEXT(""), .filesystem = COPY_TEXT("")};
    for (struct load_result *own = rank->results; own < rank->results + rank->bench.count; own++) {
        struct phase *phase = PUSH(run.phases);
        *phase = (struct phase){COPY_TEXT(""), .threads = own->threads, .stats = own->stats};
        *PUSH(phase->samples) = own->sample;
    }
    AUTO_FREE char *packed = run_pack(&run);
    world_send(&rank->world, leader_of(rank), TAG_RESULTS, packed, strlen(packed));
}

static void join_result(struct load_result *sum, const struct sample *sample, amounts_list threads,
                        const struct job_stats *stats)
{
    sample_join(&sum->sample, sample);
    job_stats_merge(&sum->stats, stats, SIDE_BY_SIDE);
    FOR_EACH (thread, threads)
        *PUSH(sum->threads) = *thread;
}

static void take_results(struct rank *rank, const struct message_in *message)
{
    CLEANUP(run_free) struct run run = {0};
    run_unpack(message->bytes, &run);
    for (size_t job = 0; rank->results && job < MIN(rank->bench.count, run.phases.count); job++) {
        const struct phase *phase = &run.phases.items[job];
        FOR_EACH (sample, phase->samples)
            join_result(&rank->results[job], sample, phase->threads, phase->stats);
    }
    rank->results_awaited--;
}

static void take_finisher(struct rank *rank, const struct message_in *message)
{
    struct finisher finisher = {0};
    memcpy(&finisher, message->bytes, MIN(sizeof(finisher), message->size));
    if (!rank->running || !rank->released || finisher.stage_number != rank->stage_number ||
        finisher.job >= rank->bench.count)
        return;
    rank->finishers_told[finisher.job] = true;
    stage_note_finisher(rank->bench.stage, finisher.job);
}

void rank_take(void *context, const struct message_in *message)
{
    struct rank *rank = context;
    switch (message->tag) {
    case TAG_FOLDER:
        rank->shared_name = COPY_TEXT(message->bytes);
        break;
    case TAG_LAYER:
        rank->layer_path = COPY_TEXT(message->bytes);
        break;
    case TAG_OPERATIONS:
        operations_take(&rank->operations, message);
        break;
    case TAG_INVENTORY:
        inventory_free(rank->neighbour.inventory);
        inventory_load(rank->neighbour.inventory = inventory_new(), message->bytes);
        rank->has_inventory = true;
        break;
    case TAG_FINISHER:
        take_finisher(rank, message);
        break;
    case TAG_SPANS:
        take_spans(rank, message);
        break;
    case TAG_RESULTS:
        take_results(rank, message);
        break;
    default:
        run_free(&rank->clients[message->from]);
        run_unpack(message->bytes, &rank->clients[message->from]);
    }
}

int rank_agree(struct rank *rank, int result, struct error *error)
{
    if (result < 0)
        world_fail(&rank->world, error);
    return world_barrier(&rank->world, error);
}

int rank_share_folder(struct rank *rank, const char *name, struct error *error)
{
    if (name) {
        rank->shared_name = COPY_TEXT(name);
        world_send_to_others(&rank->world, TAG_FOLDER, name, strlen(name));
    }
    return world_barrier(&rank->world, error);
}

/* The layer may be in a mount namespace of the leader's own, and a descriptor leads there. */
int rank_share_layer(struct rank *rank, int leaders_fd, struct error *error)
{
    struct world *world = &rank->world;
    AUTO_FREE char *path = format("/proc/%d/fd/%d", getpid(), leaders_fd);
    for (int other = 0; other < world->size; other++)
        if (world->members[other].leader == world->rank)
            world_send(world, other, TAG_LAYER, path, strlen(path));
    while (!rank->layer_path && world_wait(world))
        continue;
    return world_barrier(world, error);
}

static void tell_finishers(struct rank *rank)
{
    for (size_t job = 0; rank->released && job < rank->bench.count; job++)
        if (!rank->finishers_told[job] && stage_has_finisher(rank->bench.stage, job)) {
            rank->finishers_told[job] = true;
            world_send_to_others(&rank->world, TAG_FINISHER,
                                 &(struct finisher){rank->stage_number, job},
                                 sizeof(struct finisher));
        }
}

/* What the main thread does while the others work. */
static struct progress attend(void *context)
{
    struct rank *rank = context;
    struct load_stage *stage = rank->bench.stage;
    if (rank->bench.load.held && !rank->released && stage_is_ready(stage)) {
        if (world_barrier(&rank->world, &(struct error){0}) < 0)
            stage_cancel(stage);
        stage_release(stage);
        rank->released = true;
    }
    world_listen(&rank->world);
    tell_finishers(rank);
    if (leader_of(rank) != rank->world.rank)
        forward_spans(rank);
    if (rank->world.failure.text[0])
        stage_cancel(stage);
    struct progress progress = stage_progress(stage);
    progress.steps += rank->released; /* the wait for the others is no stall of ours */
    return progress;
}

static void cancel(void *context)
{
    struct rank *rank = context;
    rank->world.broken |= !rank->bench.harness.timed_out;
    stage_cancel(rank->bench.stage);
}

static int end_stage(void *context, struct error *error)
{
    struct rank *rank = context;
    AUTO_FREE struct load_result *own = must(calloc(rank->bench.count, sizeof(*own)));
    int result = stage_end(rank->bench.stage, own, error);
    for (size_t job = 0; job < rank->bench.count; job++) {
        struct load_result *sum = &rank->results[job];
        if (rank->bench.load.held) {
            sum->start = own[job].start;
            join_result(sum, &own[job].sample, own[job].threads, own[job].stats);
        }
        free(own[job].threads.items);
        job_stats_free(own[job].stats);
    }
    return result;
}

static int run_threads(struct rank *rank, const struct workdir *workdir, bool only_lays_out,
                       struct error *error)
{
    struct bench *bench = &rank->bench;
    bench_work_in(bench, workdir);
    bench->load.only_lays_out = only_lays_out;
    bench->load.held = !only_lays_out;
    int result = stage_begin(&bench->stage, &bench->load, bench_jobs(bench), bench->count,
                             &bench->phases[bench->first], error);
    rank->running = result == 0;
    result = result
                 ?: harness_await(&bench->harness,
                                  (struct running_load){bench_jobs(bench)->name,
                                                        stage_done_fd(bench->stage), rank, attend,
                                                        cancel, end_stage, LISTEN_EVERY_MS},
                                  error);
    rank->running = false;
    return result;
}

/* A client would serve its own files from its cache. */
static bool reads_files(const struct bench *bench)
{
    bool all = true;
    for (size_t i = 0; i < bench->count; i++)
        all &= job_only_reads(&bench_jobs(bench)[i]);
    return all;
}

/* Each rank lays out its own files, and tells the one that will read them what is there. */
static int swap_files(struct rank *rank, struct error *error)
{
    struct world *world = &rank->world;
    int result = run_threads(rank, &rank->bench.harness.workdir, true, error);
    if (result < 0)
        world_fail(world, error);
    AUTO_FREE char *inventory =
        result < 0 ? COPY_TEXT("") : inventory_text(rank->bench.harness.workdir.inventory);
    world_send(world, (world->rank + world->size - world_reading_shift(world)) % world->size,
               TAG_INVENTORY, inventory, strlen(inventory));
    while (!rank->has_inventory && world_wait(world))
        continue;
    rank->has_inventory = false;
    return world_barrier(world, error);
}

static void gather_client(struct rank *rank)
{
    struct session *session = &rank->bench.harness.session;
    while (rank->results_awaited > 0 && world_wait(&rank->world))
        continue;
    bench_add_results(&rank->bench, rank->results);
    if (rank->world.broken)
        return;
    collector_flush(session->collector);
    collector_lock(session->collector);
    AUTO_FREE char *packed = run_pack(&session->run);
    collector_unlock(session->collector, false);
    if (session->run.events)
        operations_send(&rank->operations, &rank->world, TAG_OPERATIONS);
    world_send(&rank->world, 0, TAG_CLIENT, packed, strlen(packed));
}

static int measure_stage(struct rank *rank, const struct workdir *workdir, struct error *error)
{
    int result = run_threads(rank, workdir, false, error);
    if (result < 0)
        world_fail(&rank->world, error);
    if (!rank->released)
        world_barrier(&rank->world, &(struct error){0});
    if (leader_of(rank) == rank->world.rank) {
        gather_client(rank);
    } else {
        forward_spans(rank);
        send_results(rank);
    }
    return world_barrier(&rank->world, error);
}

int rank_run_stage(struct rank *rank, struct error *error)
{
    struct bench *bench = &rank->bench;
    rank->finishers_told = must(calloc(bench->count, sizeof(bool)));
    rank->results = must(calloc(bench->count, sizeof(*rank->results)));
    rank->stage_number++;
    rank->released = false;
    rank->results_awaited = -1;
    for (int other = 0; other < rank->world.size; other++)
        rank->results_awaited += rank->world.members[other].leader == rank->world.rank;
    bool swaps = reads_files(bench);
    int result =
        (swaps ? swap_files(rank, error) : 0)
            ?: measure_stage(rank, swaps ? &rank->neighbour : &bench->harness.workdir, error);
    free(rank->finishers_told);
    free(rank->results);
    rank->results = NULL;
    return result;
}
