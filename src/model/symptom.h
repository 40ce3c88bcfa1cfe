/*
 * A symptom is one way in which calls suffered, such as "waited for a server that sent nothing" or
 * "asked for a name again", with the names of whatever was involved. The split notes them call by
 * call, since only it has the evidence, and they add up like any other figure. src/analyze/causes
 * decides which of them amount to a cause. One call can have several, so their times overlap.
 *
 * Zeroed, a list is empty. It owns its rows and their texts, and one thread uses it at a time.
 */
#pragma once

#include "base/map.h"
#include "base/util.h"
#include "shared/op.h"

#define PROFILE_MAX_SYMPTOMS 1024

/*
 * Each row has the kind and its name in recordings. The comments list the texts that it has, and
 * what `amount` adds up.
 */
#define SYMPTOMS(X)                                                                                \
    /* address, and with an agent daemon and host. The server gave no answer for long. */          \
    X(STALL, "stall")                                                                              \
    /* The same, but it may have been waiting for another server or client in turn. */             \
    X(STALL_OR_WAIT, "stall_or_wait")                                                              \
    X(OUTAGE, "outage")     /* address */                                                          \
    X(FAILOVER, "failover") /* address, of the server that took over */                            \
    X(PAUSED, "paused")     /* object: the pool. A new map let the request go. */                  \
    X(BACKOFF, "backoff")   /* the same, but the server had told the client to wait */             \
    X(NO_DATA_SERVER, "no_data_server")                                                            \
    /* address; amount: what its peers took for such requests at that time */                      \
    X(BEHIND_PEERS, "behind_peers")                                                                \
    /* address; amount: its best for such requests. It took longer, by a steady or varying time.   \
     */                                                                                            \
    X(SLOWED_DOWN, "slowed_down")                                                                  \
    X(ERRATIC, "erratic")                                                                          \
    X(QUEUE, "queue")               /* address, daemon, host */                                    \
    X(DISK, "disk")                 /* daemon, host; object: the device */                         \
    X(REPLICA, "replica")           /* address and daemon of the replica */                        \
    X(BACK_LINK, "back_link")       /* the same; host: the one that sends to it */                 \
    X(JOURNAL, "journal")           /* address, daemon and host of the data server; its device */  \
    X(JOURNAL_TICK, "journal_tick") /* daemon, host */                                             \
    X(FETCH, "fetch")               /* daemon, host */                                             \
    /* object: the path; actor: the other client, if an agent named it */                          \
    X(SHARED_SIZE, "shared_size")                                                                  \
    X(SHARED_FILE, "shared_file")                                                                  \
    X(SHARED_FOLDER, "shared_folder")                                                              \
    X(FILE_LOCK, "file_lock")     /* object: the path; actor: the holder, if it was seen */        \
    X(FOLDER_LOCK, "folder_lock") /* object: the folder; actor: the process that waited */         \
    X(SPIKE, "spike")             /* address */                                                    \
    X(LOSS, "loss")               /* address */                                                    \
    X(TRANSFER, "transfer")       /* address; amount: bytes */                                     \
    X(CLIENT_STOPPED, "client_stopped")                                                            \
    X(NO_CPU, "no_cpu")               /* actor */                                                  \
    X(DIRTY_PAGES, "dirty_pages")     /* actor */                                                  \
    X(WALK, "walk")                   /* actor; amount: the names visited */                       \
    X(CHANGING_WALK, "changing_walk") /* the same, by chown, chmod or setxattr */                  \
    X(REPEATED_NAME, "repeated_name") /* actor; object: the name's folder */                       \
    X(MISSING_NAME, "missing_name")   /* the same, for a name that does not exist */               \
    X(SYNC, "sync")                   /* actor; object: the file; amount: bytes written */         \
    X(SMALL_READ, "small_read")       /* actor; object: the file; amount: bytes */                 \
    X(SMALL_WRITE, "small_write")

#define DECLARE_SYMPTOM(kind, name) SYMPTOM_##kind,
enum symptom_kind { SYMPTOMS(DECLARE_SYMPTOM) SYMPTOM_COUNT };

const char *symptom_name(enum symptom_kind kind);
enum symptom_kind symptom_named(const char *name); /* SYMPTOM_COUNT for one of a later release */

enum symptom_text { TEXT_ADDRESS, TEXT_DAEMON, TEXT_HOST, TEXT_OBJECT, TEXT_ACTOR, TEXT_COUNT };

struct symptom {
    enum symptom_kind kind;
    union { /* any may be NULL */
        struct {
            const char *address, *daemon, *host, *object, *actor;
        };
        const char *texts[TEXT_COUNT];
    };
    uint64_t calls, waited;
    uint64_t in_requests; /* of that: on the network and in servers */
    uint64_t amount;
    uint64_t longest;    /* wait of one call */
    enum op op;          /* of that call */
    uint64_t start, end; /* of the first call and of the last, since the run began */
};

_Static_assert(offsetof(struct symptom, actor) == offsetof(struct symptom, texts[TEXT_ACTOR]),
               "the texts are in the order of their names");

/* A vector in no particular order, with an index. */
struct symptoms {
    struct symptom *items;
    size_t count, capacity;
    struct map numbers;
};

/* Adds up the figures, and leaves the kind and the texts alone. */
void symptom_merge(struct symptom *sum, const struct symptom *more);

/* Adds to the row of the same kind and texts. It copies the texts. */
void symptoms_add(struct symptoms *list, const struct symptom *more);

/* Keeps about `most` of the longest waits whole. The others lose their texts, but no time. */
void symptoms_trim(struct symptoms *list, size_t most);
void symptoms_free(struct symptoms *list);
