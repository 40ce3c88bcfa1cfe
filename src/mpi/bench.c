#include "mpi/bench.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/progress_bar.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>

int mpi_bench_join(struct mpi_bench *mpi, struct error *error)
{
    mpi->covered = -1;
    mpi->rank.world = (struct world){.take = rank_take, .context = &mpi->rank};
    signals_take_over(); /* before MPI starts threads of its own */
    return world_join(&mpi->rank.world, error);
}

int mpi_bench_introduce(struct mpi_bench *mpi, int opened, struct error *error)
{
    struct rank *rank = &mpi->rank;
    const struct target *target = &rank->bench.harness.session.target;
    if (opened < 0)
        world_fail(&rank->world, error);
    return world_introduce(&rank->world, target->path ?: "", target->device, error);
}

/* Rank 0 makes the folder of all, and tells the others its name. */
static int open_shared_folder(struct mpi_bench *mpi, struct error *error)
{
    struct rank *rank = &mpi->rank;
    if (rank->world.rank > 0)
        return rank_share_folder(rank, NULL, error);
    rank->clients = must(calloc((size_t)rank->world.size, sizeof(struct run)));
    int result = workdir_open(&mpi->shared, rank->bench.harness.session.target.path,
                              rank->bench.harness.config->keep, false, error);
    return result < 0 ? rank_agree(rank, result, error)
                      : rank_share_folder(rank, strrchr(mpi->shared.path, '/') + 1, error);
}

int mpi_bench_prepare(struct mpi_bench *mpi, struct error *error)
{
    struct rank *rank = &mpi->rank;
    struct harness *harness = &rank->bench.harness;
    const struct world *world = &rank->world;
    int result = open_shared_folder(mpi, error);
    if (result < 0)
        return result;
    AUTO_FREE char *shared = format("%s/%s", harness->session.target.path, rank->shared_name);
    int neighbour = (world->rank + world_reading_shift(world)) % world->size;
    log_debug("rank %d is probed by rank %d, and reads the files of rank %d", world->rank,
              leader_of(rank), neighbour);
    enum rank_folder own = harness->config->keep ? RANK_FOLDER_KEPT : RANK_FOLDER_FRESH;
    result = rank_agree(
        rank, workdir_open_within(&harness->workdir, shared, world->rank, own, error), error);
    return result
               ?: rank_agree(rank,
                             workdir_open_within(&rank->neighbour, shared, neighbour,
                                                 RANK_FOLDER_BORROWED, error),
                             error);
}

static void attach_probes(struct rank *rank)
{
    struct session *session = &rank->bench.harness.session;
    struct probe_options options = {.with_layer = rank->bench.harness.config->via == VIA_LAYER};
    for (int other = rank->world.rank + 1; other < rank->world.size; other++)
        if (rank->world.members[other].leader == rank->world.rank)
            *PUSH(options.teammates) = rank->world.members[other].pid;
    session->run.label = world_client_name(&rank->world, rank->world.rank);
    session->run.ranks = options.teammates.count + 1;
    bench_describe_workload(&rank->bench);
    if (session->run.events)
        operations_record(&rank->operations, &session->recording);
    session_attach_probes(session, options);
    free(options.teammates.items);
}

/* Over the folder of all, so that it also serves the files of the ranks that are read. */
static int mount_layer(struct mpi_bench *mpi, struct error *error)
{
    struct harness *harness = &mpi->rank.bench.harness;
    AUTO_FREE char *shared = format("%s/%s", harness->session.target.path, mpi->rank.shared_name);
    harness_choose_via(harness, VIA_LAYER);
    int result = session_mount(&harness->session, shared, shared, !harness->private_mounts, error);
    if (result == 0)
        mpi->covered = open(shared, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return result;
}

static int work_through_layer(struct mpi_bench *mpi, struct error *error)
{
    struct rank *rank = &mpi->rank;
    struct harness *harness = &rank->bench.harness;
    int result =
        rank_agree(rank, leader_of(rank) == rank->world.rank ? mount_layer(mpi, error) : 0, error);
    result = result ?: rank_share_layer(rank, mpi->covered, error);
    harness->workdir.cached = rank->neighbour.cached = harness->session.config->layer.cache;
    return result
               ?: rank_agree(rank,
                             workdir_cover_within(&harness->workdir, rank->layer_path, error)
                                 ?: workdir_cover_within(&rank->neighbour, rank->layer_path, error),
                             error);
}

static struct run copy_of(const struct run *run)
{
    struct run copy = {0};
    AUTO_FREE char *packed = run_pack(run);
    run_unpack(packed, &copy);
    return copy;
}

/* Each client keeps its own operations, and the rest is in the sum alone. */
static study merge_clients(const struct rank *rank, const char *incomplete)
{
    study runs = {0};
    for (const struct run *client = rank->clients; client < rank->clients + rank->world.size;
         client++) {
        if (!client->path)
            continue;
        if (runs.count)
            run_join(runs.items, client);
        else
            *PUSH(runs) = copy_of(client);
        struct run *own = PUSH(runs.items->clients);
        *own = copy_of(client);
        struct profile rest = own->profile;
        own->profile = (struct profile){rest.end, .phases = rest.phases};
        memset(&rest.phases, 0, sizeof(rest.phases));
        profile_free(&rest);
    }
    FOR_EACH (run, runs) {
        free(run->label);
        run->label = NULL;
        run->incomplete = run->incomplete ?: (incomplete ? text_as_utf8(incomplete) : NULL);
    }
    return runs;
}

static int run_stage(void *context, struct error *error)
{
    struct mpi_bench *mpi = context;
    int result = rank_run_stage(&mpi->rank, error);
    /* In case rank 0 itself should die. */
    if (result == 0 && mpi->recorder) {
        CLEANUP(study_free) study runs = merge_clients(&mpi->rank, NULL);
        FOR_EACH (run, runs)
            run->events = false; /* copying them after each stage would take ever longer */
        recorder_replace(mpi->recorder, &runs, NULL, false);
    }
    return result;
}

int mpi_bench_measure(struct mpi_bench *mpi, struct error *error)
{
    struct rank *rank = &mpi->rank;
    struct session *session = &rank->bench.harness.session;
    if (leader_of(rank) == rank->world.rank)
        attach_probes(rank);
    int result = rank->bench.harness.config->via == VIA_LAYER ? work_through_layer(mpi, error)
                                                              : world_barrier(&rank->world, error);
    if (leader_of(rank) == rank->world.rank)
        session_begin(session);
    result = result ?: bench_run_stages(&rank->bench, run_stage, mpi, error);
    /* A failure between stages is this rank's alone, and the others are about to wait for it. */
    if (result < 0 && !rank->world.failed)
        result = rank_agree(rank, result, error);
    progress_bar_clear();
    if (rank->world.rank == 0)
        mpi->runs = merge_clients(rank, result < 0 ? error->text : NULL);
    struct operation_source operations = operations_of_all(&rank->operations);
    if (mpi->recorder && recorder_replace(mpi->recorder, &mpi->runs, &operations, true) < 0 &&
        result == 0)
        return fail(error, -EIO,
                    "the recording is not whole; record to a filesystem with free space");
    return result;
}

bool mpi_bench_tidy(struct mpi_bench *mpi)
{
    struct rank *rank = &mpi->rank;
    struct harness *harness = &rank->bench.harness;
    close_fd(&mpi->covered);
    workdir_uncover(&harness->workdir);
    workdir_uncover(&rank->neighbour);
    world_barrier(&rank->world, &(struct error){0}); /* so that no rank still uses a layer */
    session_unmount(&harness->session);
    bool clean =
        !harness->workdir.path || workdir_leave(&harness->workdir, harness->session.abandoned);
    world_barrier(&rank->world, &(struct error){0});
    if (mpi->shared.path && mpi->shared.fd >= 0 && !harness->session.abandoned)
        clean &= workdir_leave(&mpi->shared, false);
    if (harness->session.collector)
        session_end(&harness->session);
    return clean;
}

void mpi_bench_close(struct mpi_bench *mpi)
{
    struct rank *rank = &mpi->rank;
    /* Open MPI kills the rest as soon as one of the ranks that it has warned is gone. */
    if (rank->world.broken && rank->world.rank > 0)
        clock_sleep(SECOND);
    study_free(&mpi->runs);
    for (int i = 0; rank->clients && i < rank->world.size; i++)
        run_free(&rank->clients[i]);
    if (bench_close(&rank->bench))
        workdir_free(&rank->neighbour);
    workdir_free(&mpi->shared);
    operations_free(&rank->operations);
    free(rank->layer_path);
    world_leave(&rank->world);
}
