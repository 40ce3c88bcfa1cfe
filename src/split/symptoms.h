/*
 * Notes how each call suffered, once it has been divided (model/symptom.h). Private to this folder.
 * The splitter owns one examiner and uses it on its own thread. Zeroed, it remembers nothing.
 */
#pragma once

#include "model/symptom.h"
#include "split/breakdown.h"

#include <linux/fuse.h>

struct examiner {
    /* Of the call in hand: */
    struct breakdown *breakdown;
    const struct call *call;
    const char *process;
    struct symptoms *noted;
    bool stalled; /* a stall explains it */

    /* The latest stall, for the calls that queued behind the one which met it. */
    struct symptoms last_stall;
    struct habits *habits;
    struct known_file *files; /* for habits.c too; NULL until a call reads or writes */
    struct lock_user *lock_users;
};

void examine_call(struct examiner *examiner, struct breakdown *breakdown, const char *process,
                  struct symptoms *noted);
void examiner_free(struct examiner *examiner);

/* Fills in the call's own figures, unless `waited` is 0. The second is for a stall of any kind. */
void note_symptom(struct examiner *examiner, struct symptom symptom);
void note_stall(struct examiner *examiner, struct symptom symptom);

/*
 * Whether a request lasted long, and its server answered nothing else for that file meanwhile. The
 * last of many writes to a slow server also lasts long, but behind others that are being answered.
 * So does each request to a server with a long queue, whatever its file.
 */
bool stood_still(struct evidence *evidence, const struct span *request);

/* The call's time on the network and in servers. */
uint64_t time_in_requests(const struct split *split);

/* The folder that `path` is in, or NULL if that is not known. The caller frees it. */
char *folder_of(const char *path);

static inline bool op_changes_folder(enum op op)
{
    return op == OP_CREATE || op == OP_MKDIR || op == OP_MKNOD || op == OP_SYMLINK ||
           op == OP_LINK || op == OP_RENAME || op == OP_DELETE || op == OP_RMDIR;
}

static inline bool op_changes_attributes(enum op op)
{
    return op == OP_CHMOD || op == OP_CHOWN || op == OP_UTIMES || op == OP_SETXATTR ||
           op == OP_REMOVEXATTR;
}

static inline bool op_reads_attributes(enum op op)
{
    return op == OP_STAT || op == OP_ACCESS || op == OP_READLINK || op == OP_GETXATTR ||
           op == OP_LISTXATTR || op == OP_LOOKUP;
}

/* Each has a file of its name. */
void note_server_symptoms(struct examiner *examiner); /* as the client alone sees them */
void note_stage_symptoms(struct examiner *examiner);  /* as agents see them */
void note_sharing_symptoms(struct examiner *examiner);
void note_client_symptoms(struct examiner *examiner);
void note_habits(struct examiner *examiner);

/* The first of that kind that the call waited for, or NULL. */
const struct fuse_request *find_fuse_request(const struct breakdown *breakdown,
                                             enum fuse_opcode opcode);
