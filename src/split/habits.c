/*
 * Calls that are slow only because there are so many of them: a walk over every file, names that
 * are asked for again, an fsync after each small write, and tiny reads and writes. It takes a
 * little memory of names, files and processes. That is kept in tables of a bounded size, where a
 * collision forgets something, and so can only hide a habit.
 */
#include "split/symptoms.h"

#define FEWEST_NAME_SLOTS 1024
#define MOST_NAME_SLOTS 65536
#define FILE_SLOTS 1024
#define PROCESS_SLOTS 256

struct known_name {
    uint32_t tag;
    uint32_t visitor; /* the last process to look at its attributes */
    uint32_t asked;   /* when a server was last asked about it, in seconds from 1; or 0 */
    bool listed;      /* it is a folder that some process has read */
};

/* As one process uses it. */
struct known_file {
    uint64_t key;
    uint64_t transfers, bytes; /* its reads and writes */
    uint64_t next_offset;
    uint64_t unsynced; /* bytes */
    uint64_t syncs;
};

struct known_process {
    uint32_t pid;
    uint64_t visits, listings, in_listed, changes;
    uint64_t other_work;    /* files that it made, removed, read or wrote */
    struct symptom pending; /* its calls, until they are known to be a walk */
};

struct habits {
    uint32_t name_slots;
    uint32_t new_names; /* since `counted_from` */
    uint64_t counted_from;
    struct known_process processes[PROCESS_SLOTS];
    struct known_name names[];
};

/* A host may have many mounts, so the names get only as much room as the last minute's need. */
static struct habits *with_room(struct habits *habits, uint64_t now)
{
    if (habits && elapsed(habits->counted_from, now) > LONGEST_REPEAT) {
        habits->counted_from = now;
        habits->new_names = 0;
    }
    uint32_t had = habits ? habits->name_slots : 0, slots = MAX(4 * had, FEWEST_NAME_SLOTS);
    if (habits && (habits->new_names < had / 8 || had == MOST_NAME_SLOTS))
        return habits;
    struct habits *larger = must(calloc(1, sizeof(*larger) + slots * sizeof(struct known_name)));
    if (habits)
        *larger = *habits;
    larger->name_slots = slots;
    for (uint32_t i = 0; i < had; i++)
        if (habits->names[i].tag)
            larger->names[habits->names[i].tag % slots] = habits->names[i];
    free(habits);
    return larger;
}

static struct known_name *find_name(struct habits *habits, const char *path, size_t length)
{
    uint32_t tag = (uint32_t)map_key(0, path, length);
    struct known_name *name = &habits->names[tag % habits->name_slots];
    if (name->tag != tag) {
        *name = (struct known_name){tag};
        habits->new_names++;
    }
    return name;
}

static struct known_file *find_file(struct examiner *examiner)
{
    const struct call *call = examiner->call;
    if (!examiner->files)
        examiner->files = must(calloc(FILE_SLOTS, sizeof(struct known_file)));
    uint64_t key = map_key(call->pid, call->path, strlen(call->path));
    struct known_file *file = &examiner->files[key % FILE_SLOTS];
    if (file->key != key)
        *file = (struct known_file){key};
    return file;
}

static struct known_process *find_process(struct habits *habits, uint32_t pid)
{
    struct known_process *process = &habits->processes[pid % PROCESS_SLOTS];
    if (process->pid != pid)
        *process = (struct known_process){pid};
    return process;
}

static bool is_in_listed_folder(struct habits *habits, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && find_name(habits, path, (size_t)MAX(slash - path, 1))->listed;
}

/* In `find | xargs chown`, one process lists the folders and another visits the files. */
static bool is_walking(const struct known_process *process)
{
    return process->visits >= FEWEST_VISITS &&
           (process->listings || 2 * process->in_listed >= process->visits) &&
           process->other_work <= process->visits / OTHER_WORK_DIVISOR;
}

static void note_walk(struct examiner *examiner, struct known_process *process, bool first_visit)
{
    const struct span *span = examiner->breakdown->call;
    uint64_t origin = examiner->breakdown->evidence->conditions.origin;
    symptom_merge(&process->pending,
                  &(struct symptom){.calls = 1,
                                    .waited = span_length(span),
                                    .in_requests = time_in_requests(&examiner->breakdown->split),
                                    .amount = first_visit,
                                    .longest = span_length(span),
                                    .op = span->call.op,
                                    .start = elapsed(origin, span->start),
                                    .end = elapsed(origin, span->end)});
    if (!is_walking(process))
        return;
    process->pending.kind =
        2 * process->changes >= process->visits ? SYMPTOM_CHANGING_WALK : SYMPTOM_WALK;
    process->pending.actor = examiner->process;
    symptoms_add(examiner->noted, &process->pending);
    process->pending = (struct symptom){0};
}

static void note_visit(struct examiner *examiner, struct known_process *process)
{
    const struct call *call = examiner->call;
    bool in_listed = is_in_listed_folder(examiner->habits, call->path);
    struct known_name *name = find_name(examiner->habits, call->path, strlen(call->path));
    bool first = call->result >= 0 && name->visitor != call->pid;
    name->visitor = first ? call->pid : name->visitor;
    name->listed |= call->op == OP_READDIR;
    process->visits += first;
    process->in_listed += first && in_listed;
    process->listings += call->op == OP_READDIR;
    process->changes += op_changes_attributes(call->op);
    note_walk(examiner, process, first);
}

/* A FUSE daemon that answers from its own cache still costs a trip to it for each name. */
static void note_repeat(struct examiner *examiner)
{
    const struct breakdown *breakdown = examiner->breakdown;
    const struct call *call = examiner->call;
    if (!breakdown->charges.count && !find_fuse_request(breakdown, FUSE_LOOKUP))
        return;
    struct known_name *name = find_name(examiner->habits, call->path, strlen(call->path));
    uint64_t now = elapsed(breakdown->evidence->conditions.origin, breakdown->call->end) / SECOND;
    bool again = name->asked && elapsed(name->asked, now + 1) <= LONGEST_REPEAT / SECOND;
    name->asked = (uint32_t)now + 1;
    AUTO_FREE char *folder = again ? folder_of(call->path) : NULL;
    if (again)
        note_symptom(examiner, (struct symptom){call->result == -ENOENT ? SYMPTOM_MISSING_NAME
                                                                        : SYMPTOM_REPEATED_NAME,
                                                .object = folder, .actor = examiner->process,
                                                .waited = span_length(breakdown->call)});
}

/* After a change of its own, a program has a reason to look again. */
static void forget_answer(struct examiner *examiner)
{
    find_name(examiner->habits, examiner->call->path, strlen(examiner->call->path))->asked = 0;
}

/* A file that is synced once, when it is complete, is no habit. */
static void note_sync(struct examiner *examiner, struct known_file *file)
{
    if (++file->syncs > FEWEST_REPEATS && file->unsynced <= LARGEST_SMALL_SYNC)
        note_symptom(examiner, (struct symptom){SYMPTOM_SYNC, .object = examiner->call->path,
                                                .actor = examiner->process,
                                                .waited = span_length(examiner->breakdown->call),
                                                .amount = file->unsynced});
    file->unsynced = 0;
}

/*
 * A database reads scattered pages, and larger ones would not help it. So a call of a page counts
 * only if it follows on from the last, or straddles pages, and had to wait for a server.
 * With O_DIRECT, each read is a trip to the daemon even if that has read ahead.
 */
static bool is_needlessly_small(const struct examiner *examiner, struct known_file *file)
{
    const struct call *call = examiner->call;
    const struct fuse_request *request =
        find_fuse_request(examiner->breakdown, call->op == OP_READ ? FUSE_READ : FUSE_WRITE);
    uint64_t size = (uint64_t)call->result;
    bool own = request && request->size == size; /* and not read-ahead */
    bool follows = own && request->offset == file->next_offset;
    bool unaligned = own && (request->offset | size) % SMALL_IO_PAGE;
    file->next_offset = own ? request->offset + size : 0;
    if (file->transfers <= FEWEST_REPEATS)
        return false;
    return file->bytes / file->transfers < LARGEST_TINY_IO ||
           (size <= LARGEST_SMALL_IO && (follows || unaligned) && !call->asynchronous &&
            (examiner->breakdown->charges.count || (call->direct && call->op == OP_READ)));
}

static void note_transfer(struct examiner *examiner, struct known_process *process)
{
    const struct call *call = examiner->call;
    struct known_file *file = find_file(examiner);
    process->other_work += !file->transfers++;
    file->bytes += (uint64_t)call->result;
    file->unsynced += call->op == OP_WRITE ? (uint64_t)call->result : 0;
    if (find_fuse_request(examiner->breakdown, FUSE_FSYNC)) /* the file is open with O_SYNC */
        note_sync(examiner, file);
    else if (is_needlessly_small(examiner, file))
        note_symptom(examiner, (struct symptom){call->op == OP_READ ? SYMPTOM_SMALL_READ
                                                                    : SYMPTOM_SMALL_WRITE,
                                                .object = call->path, .actor = examiner->process,
                                                .waited = span_length(examiner->breakdown->call),
                                                .amount = (uint64_t)call->result});
}

void note_habits(struct examiner *examiner)
{
    const struct call *call = examiner->call;
    examiner->habits = with_room(examiner->habits, examiner->breakdown->call->end);
    struct known_process *process = find_process(examiner->habits, call->pid);
    if (op_reads_attributes(call->op) || (call->op == OP_OPEN && call->result == -ENOENT))
        note_repeat(examiner);
    else if (op_changes_folder(call->op) || op_changes_attributes(call->op) || call->op == OP_WRITE)
        forget_answer(examiner);

    if (op_reads_attributes(call->op) || op_changes_attributes(call->op) || call->op == OP_READDIR)
        note_visit(examiner, process);
    else if (call->op == OP_OPEN || call->op == OP_CLOSE)
        note_walk(examiner, process, false);
    else if (op_changes_folder(call->op))
        process->other_work++;
    else if (call->op == OP_FSYNC)
        note_sync(examiner, find_file(examiner));
    else if ((call->op == OP_READ || call->op == OP_WRITE) && call->result > 0)
        note_transfer(examiner, process);
}
