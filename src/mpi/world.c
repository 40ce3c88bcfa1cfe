#include "mpi/world.h"

#include "base/file.h"
#include "base/signals.h"
#include "base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { TAG_HELLO, TAG_ROSTER, TAG_ARRIVED, TAG_RELEASED, TAG_FAILURE };

/*
 * The shell of `srun --pty` has the variables of its step, and hands them on to what is typed
 * there. The tasks of a further srun have no terminal.
 */
static bool is_beneath_interactive_step(void)
{
    const char *task = getenv("SLURM_TASK_PID");
    if (!getenv("SLURM_PTY_PORT") || (task && strtol(task, NULL, 10) == getpid()))
        return false;
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return terminal >= 0;
}

int world_launched_size(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    /* MPICH's own launcher sets MPI_LOCALNRANKS. Slurm may set PMI_SIZE too. */
    if (!size && (getenv("MPI_LOCALNRANKS") || !is_beneath_interactive_step()))
        size = getenv("PMI_SIZE") ?: getenv("SLURM_STEP_NUM_TASKS");
    return size ? (int)MAX(MIN(strtol(size, NULL, 10), INT_MAX), 1) : 1;
}

/* Beside the program, as in a build folder, or where it is installed. */
static const struct transport *load_transport(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside =
        program ? format("%.*s/" TRANSPORT_MODULE, (int)(strrchr(program, '/') - program), program)
                : NULL;
    bool built_here = beside && access(beside, F_OK) == 0;
    void *module =
        dlopen(built_here ? beside : MODULE_FOLDER "/" TRANSPORT_MODULE, RTLD_NOW | RTLD_GLOBAL);
    return module ? dlsym(module, "fsprism_transport") : NULL;
}

int world_join(struct world *world, struct error *error)
{
    if (STATIC_BUILD)
        return fail(error, -ENOTSUP,
                    "this is one of %d ranks, but the static fsprism cannot load MPI; use the "
                    "Debian packages, or build it from source",
                    world_launched_size());
    const struct transport *transport = load_transport();
    if (!transport)
        return fail(error, -ENOENT,
                    "this is one of %d ranks, but MPI cannot be loaded: %s; install MPI, and build "
                    "fsprism with -Dmpi=enabled",
                    world_launched_size(), dlerror());
    if (!transport->start(&world->rank, &world->size) || world->size != world_launched_size())
        return fail(error, -EPROTO,
                    "the %d ranks cannot find each other; use the launcher of the MPI that fsprism "
                    "was built with, or srun with --mpi=pmix for Open MPI and --mpi=pmi2 for MPICH",
                    world_launched_size());
    world->transport = transport;
    world->members = must(calloc((size_t)world->size, sizeof(struct member)));
    gethostname(world->members[world->rank].host, HOST_NAME_MAX);
    return 0;
}

void world_send(const struct world *world, int to, int tag, const void *bytes, size_t size)
{
    if (!world->broken)
        world->transport->send(to, tag, bytes, size);
}

void world_send_to_others(const struct world *world, int tag, const void *bytes, size_t size)
{
    for (int rank = 0; rank < world->size; rank++)
        if (rank != world->rank)
            world_send(world, rank, tag, bytes, size);
}

void world_fail(struct world *world, const struct error *why)
{
    if (world->failure.text[0])
        return;
    error_describe(&world->failure, "rank %d on %s: %.900s", world->rank,
                   world->members[world->rank].host, why->text);
    world_send_to_others(world, TAG_FAILURE, world->failure.text, strlen(world->failure.text));
}

/* A failure reaches rank 0 before its sender arrives, so the release carries it to all in time. */
static void count_arrival(struct world *world)
{
    if (++world->arrivals < world->size)
        return;
    world->arrivals = 0;
    world->barriers++;
    world->failed = world->failure.text[0];
    if (world->barriers == 1)
        world_send_to_others(world, TAG_ROSTER, world->members,
                             (size_t)world->size * sizeof(struct member));
    world_send_to_others(world, TAG_RELEASED, world->failure.text, strlen(world->failure.text));
}

static void take(struct world *world, const struct message_in *message)
{
    if (message->tag == TAG_HELLO && message->size == sizeof(struct member))
        memcpy(&world->members[message->from], message->bytes, message->size);
    else if (message->tag == TAG_ROSTER &&
             message->size == (size_t)world->size * sizeof(struct member))
        memcpy(world->members, message->bytes, message->size);
    else if (message->tag == TAG_ARRIVED)
        count_arrival(world);
    else if (message->tag >= WORLD_FIRST_TAG)
        world->take(world->context, message);
    if ((message->tag == TAG_FAILURE || message->tag == TAG_RELEASED) && !world->failure.text[0])
        error_describe(&world->failure, "%s", message->bytes);
    if (message->tag == TAG_RELEASED) {
        world->barriers++;
        world->failed = message->size;
    }
}

void world_listen(struct world *world)
{
    for (struct message_in message; !world->broken && world->transport->receive(&message);
         free(message.bytes))
        take(world, &message);
}

/* MPI's own waits would keep a CPU busy, and so disturb what is measured. */
bool world_wait(struct world *world)
{
    world->broken = world->broken || wait_for(-1, 1).signal;
    world_listen(world);
    return !world->broken;
}

int world_barrier(struct world *world, struct error *error)
{
    unsigned before = world->barriers;
    world_send(world, 0, TAG_ARRIVED, "", 0);
    while (world->barriers == before && world_wait(world))
        continue;
    if (world->broken)
        return fail(error, -EINTR,
                    "the launcher ended the run, as it does at Ctrl-C and when a rank dies; see "
                    "its own message");
    return world->failed ? fail(error, -EREMOTEIO, "%s", world->failure.text) : 0;
}

static bool share_client(const struct member *one, const struct member *other)
{
    return equal(one->host, other->host) && one->device == other->device &&
           one->namespace == other->namespace;
}

int world_introduce(struct world *world, const char *path, uint64_t device, struct error *error)
{
    struct member *own = &world->members[world->rank];
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    text_fit(own->path, sizeof(own->path), path);
    own->device = device;
    own->namespace = namespace.st_ino;
    own->pid = getpid();
    world_send(world, 0, TAG_HELLO, own, sizeof(*own));
    int result = world_barrier(world, error);
    for (struct member *member = world->members; member < world->members + world->size; member++)
        for (member->leader = 0; !share_client(member, &world->members[member->leader]);)
            member->leader++;
    return result;
}

int world_reading_shift(const struct world *world)
{
    int best = 1, most = 0;
    for (int shift = 1; shift < world->size && most < world->size; shift++) {
        int apart = 0;
        for (int rank = 0; rank < world->size; rank++)
            apart +=
                world->members[rank].leader != world->members[(rank + shift) % world->size].leader;
        best = apart > most ? shift : best;
        most = MAX(most, apart);
    }
    return best;
}

char *world_client_name(const struct world *world, int rank)
{
    const struct member *own = &world->members[rank];
    bool several = false;
    for (const struct member *other = world->members; other < world->members + world->size; other++)
        several |= equal(other->host, own->host) && other->leader != own->leader;
    AUTO_FREE char *name =
        format("%s%s%s", own->host, several ? ":" : "", several ? own->path : "");
    return text_as_utf8(name);
}

void world_leave(struct world *world)
{
    if (world->transport && !world->broken)
        world->transport->finish();
    free(world->members);
}
