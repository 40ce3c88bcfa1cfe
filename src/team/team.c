#include "team/team.h"

#include "base/text.h"

#include <dlfcn.h>
#include <sys/stat.h>

enum { TAG_HELLO, TAG_ROSTER, TAG_VOTE, TAG_VERDICT, TAG_ALARM };

int team_launched_size(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *size = getenv(names[i]);
        if (size)
            return (int)MAX(MIN(strtol(size, NULL, 10), INT_MAX), 1);
    }
    return 1;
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

int team_join(struct team *team, struct error *error)
{
    const struct transport *transport = load_transport();
    if (!transport)
        return fail(error, -ENOENT,
                    "this is one of %d ranks, but MPI cannot be loaded: %s; install MPI, and build "
                    "fsprism with -Dmpi=enabled",
                    team_launched_size(), dlerror());
    if (!transport->start(&team->rank, &team->size) || team->size != team_launched_size())
        return fail(error, -EPROTO,
                    "the %d ranks cannot find each other; use the launcher of the MPI that fsprism "
                    "was built with, or `srun --mpi=pmix`",
                    team_launched_size());
    team->transport = transport;
    team->members = must(calloc((size_t)team->size, sizeof(struct member)));
    gethostname(team->members[team->rank].host, HOST_NAME_MAX);
    return 0;
}

void team_send(const struct team *team, int to, int tag, const void *bytes, size_t size)
{
    if (!team->broken)
        team->transport->send(to, tag, bytes, size);
}

void team_send_to_others(const struct team *team, int tag, const void *bytes, size_t size)
{
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank)
            team_send(team, rank, tag, bytes, size);
}

void team_raise_alarm(struct team *team, const struct error *why)
{
    if (team->alarm.text[0])
        return;
    error_describe(&team->alarm, "rank %d on %s: %.900s", team->rank,
                   team->members[team->rank].host, why->text);
    team_send_to_others(team, TAG_ALARM, team->alarm.text, strlen(team->alarm.text));
}

/* An alarm reaches rank 0 before its sender's vote, so the verdict carries it to all in time. */
static void count_vote(struct team *team)
{
    if (++team->votes < team->size)
        return;
    team->votes = 0;
    team->verdicts++;
    team->failed = team->alarm.text[0];
    if (team->verdicts == 1)
        team_send_to_others(team, TAG_ROSTER, team->members,
                            (size_t)team->size * sizeof(struct member));
    team_send_to_others(team, TAG_VERDICT, team->alarm.text, strlen(team->alarm.text));
}

static void take(struct team *team, const struct message_in *message)
{
    if (message->tag == TAG_HELLO && message->size == sizeof(struct member))
        memcpy(&team->members[message->from], message->bytes, message->size);
    else if (message->tag == TAG_ROSTER &&
             message->size == (size_t)team->size * sizeof(struct member))
        memcpy(team->members, message->bytes, message->size);
    else if (message->tag == TAG_VOTE)
        count_vote(team);
    else if (message->tag >= TEAM_FIRST_TAG)
        team->take(team->context, message);
    if ((message->tag == TAG_ALARM || message->tag == TAG_VERDICT) && !team->alarm.text[0])
        error_describe(&team->alarm, "%s", message->bytes);
    if (message->tag == TAG_VERDICT) {
        team->verdicts++;
        team->failed = message->size;
    }
}

void team_listen(struct team *team)
{
    for (struct message_in message; !team->broken && team->transport->receive(&message);
         free(message.bytes))
        take(team, &message);
}

/* MPI's own waits would keep a CPU busy, and so disturb what is measured. */
bool team_wait(struct team *team)
{
    team->broken = team->broken || !team->nap(1);
    team_listen(team);
    return !team->broken;
}

int team_meet(struct team *team, struct error *error)
{
    unsigned before = team->verdicts;
    team_send(team, 0, TAG_VOTE, "", 0);
    while (team->verdicts == before && team_wait(team))
        continue;
    if (team->broken)
        return fail(error, -EINTR,
                    "the launcher ended the run, as it does at Ctrl-C and when a rank dies; see "
                    "its own message");
    return team->failed ? fail(error, -EREMOTEIO, "%s", team->alarm.text) : 0;
}

static bool share_client(const struct member *one, const struct member *other)
{
    return equal(one->host, other->host) && one->device == other->device &&
           one->namespace == other->namespace;
}

int team_introduce(struct team *team, const char *path, uint64_t device, struct error *error)
{
    struct member *own = &team->members[team->rank];
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    text_fit(own->path, sizeof(own->path), path);
    own->device = device;
    own->namespace = namespace.st_ino;
    own->pid = getpid();
    team_send(team, 0, TAG_HELLO, own, sizeof(*own));
    int result = team_meet(team, error);
    for (struct member *member = team->members; member < team->members + team->size; member++)
        for (member->leader = 0; !share_client(member, &team->members[member->leader]);)
            member->leader++;
    return result;
}

int team_reading_shift(const struct team *team)
{
    int best = 1, most = 0;
    for (int shift = 1; shift < team->size && most < team->size; shift++) {
        int apart = 0;
        for (int rank = 0; rank < team->size; rank++)
            apart +=
                team->members[rank].leader != team->members[(rank + shift) % team->size].leader;
        best = apart > most ? shift : best;
        most = MAX(most, apart);
    }
    return best;
}

char *team_client_name(const struct team *team, int rank)
{
    const struct member *own = &team->members[rank];
    bool several = false;
    for (const struct member *other = team->members; other < team->members + team->size; other++)
        several |= equal(other->host, own->host) && other->leader != own->leader;
    AUTO_FREE char *name =
        format("%s%s%s", own->host, several ? ":" : "", several ? own->path : "");
    return text_as_utf8(name);
}

void team_leave(struct team *team)
{
    if (team->transport && !team->broken)
        team->transport->finish();
    free(team->members);
}
