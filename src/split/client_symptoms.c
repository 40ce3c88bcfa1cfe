/* Calls that waited on this host: for a lock, for a CPU, for writeback or for a stopped daemon. */
#include "split/symptoms.h"

#define LOCK_USER_SLOTS 256

/* The last process that may have given up a file's lock. */
struct lock_user {
    uint64_t file, time;
    uint32_t pid;
    char process[PROCESS_NAME_SIZE];
};

static struct lock_user *user_of(struct examiner *examiner, uint64_t file)
{
    if (!examiner->lock_users)
        examiner->lock_users = must(calloc(LOCK_USER_SLOTS, sizeof(struct lock_user)));
    return &examiner->lock_users[file % LOCK_USER_SLOTS];
}

/* The holder is a process whose unlock or close came just as the wait ended. */
static void note_file_lock(struct examiner *examiner)
{
    const struct call *call = examiner->call;
    uint64_t now = examiner->breakdown->call->end, ns = examiner->breakdown->split.ns[CAUSE_LOCK];
    struct lock_user *last = user_of(examiner, call->inode);
    bool released = call->inode && last->file == call->inode && last->pid != call->pid &&
                    elapsed(last->time, now) <= LONGEST_WAKE_UP;
    if (call->op == OP_LOCK && ns >= SHORTEST_CONTENTION)
        note_symptom(examiner,
                     (struct symptom){SYMPTOM_FILE_LOCK, .object = call->path,
                                      .actor = released ? last->process : NULL, .waited = ns});
    *last = (struct lock_user){call->inode, now, call->pid};
    SET_TEXT(last->process, examiner->process);
}

/* The kernel holds a folder's lock while it waits for the server to make or find a name there. */
static void note_folder_lock(struct examiner *examiner, uint64_t ns)
{
    enum op op = examiner->call->op;
    if (!ns || !(op_changes_folder(op) || op == OP_STAT || op == OP_OPEN || op == OP_ACCESS))
        return;
    AUTO_FREE char *folder = folder_of(examiner->call->path);
    note_symptom(examiner, (struct symptom){SYMPTOM_FOLDER_LOCK, .object = folder,
                                            .actor = examiner->process, .waited = ns});
}

/* A daemon's idle thread that was woken and had to wait for a CPU counts as the FUSE queue. */
static uint64_t time_without_cpu(const struct blamed *blamed)
{
    if (blamed->rule == RULE_FUSE_QUEUE)
        return MIN(blamed->ns, elapsed(blamed->evidence->sleep.woken, blamed->evidence->end));
    return blamed->rule == RULE_RUN_QUEUE ? blamed->ns : 0;
}

void note_client_symptoms(struct examiner *examiner)
{
    const struct breakdown *breakdown = examiner->breakdown;
    bool in_kernel = breakdown->evidence->conditions.kernel_client;
    uint64_t stopped = 0, locked = 0, runnable = 0;
    FOR_EACH (each, breakdown->blamed) {
        stopped += each->rule == RULE_DAEMON_STOPPED ? each->ns : 0;
        if (each->rule == RULE_KERNEL_LOCK || (each->rule == RULE_MUTEX && in_kernel))
            locked += each->ns;
        runnable += time_without_cpu(each) >= SHORTEST_TIME_SLICE ? time_without_cpu(each) : 0;
    }
    note_stall(examiner, (struct symptom){SYMPTOM_CLIENT_STOPPED, .waited = stopped});
    if (examiner->stalled)
        return;
    if (examiner->call->op == OP_LOCK || examiner->call->op == OP_CLOSE)
        note_file_lock(examiner);
    note_folder_lock(examiner, locked);
    note_symptom(examiner,
                 (struct symptom){SYMPTOM_NO_CPU, .actor = examiner->process, .waited = runnable});
    note_symptom(examiner, (struct symptom){SYMPTOM_DIRTY_PAGES, .actor = examiner->process,
                                            .waited = breakdown->throttled});
}
