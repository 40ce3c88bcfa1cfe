/*
 * A cause as its cure sees it: which case of it, and the names that a command would need. It only
 * borrows its texts, for the length of one call.
 */
#pragma once

#include "model/cause.h"

/* The comments name the members of struct trouble that each case has, where they are known. */
enum trouble_kind {
    TROUBLE_SERVER_FROZE,     /* role, address, daemon, host */
    TROUBLE_SERVER_AWAY,      /* the same: it broke or refused connections */
    TROUBLE_FAILOVER,         /* the same, of the metadata server that took over */
    TROUBLE_POOL_PAUSED,      /* or full, or without a data server; pool */
    TROUBLE_GROUP_INACTIVE,   /* a placement group; pool */
    TROUBLE_NO_DATA_SERVER,   /* the metadata server knew of none with the chunk, or with room */
    TROUBLE_SLOW_SERVER,      /* role, address, daemon, host */
    TROUBLE_STARVED_SERVER,   /* the same: it waits for a CPU */
    TROUBLE_BUSY_FOR_OTHER,   /* the same, and client */
    TROUBLE_BUSY_FOR_US,      /* the same: this host is its busiest client */
    TROUBLE_BUSY_FOR_UNKNOWN, /* the same, with no agent there */
    TROUBLE_SLOW_DISK,        /* daemon, host, device */
    TROUBLE_SLOW_REPLICA,     /* daemon and address, of the replica */
    TROUBLE_SLOW_BACK_LINK,   /* the same, and host, which sends to it */
    TROUBLE_SLOW_JOURNAL,     /* daemon and address of the data server; perhaps host and device */
    TROUBLE_JOURNAL_TICK,     /* daemon: it had not begun to write its journal */
    TROUBLE_CACHE_MISSES,     /* daemon, host */
    TROUBLE_RECOVERY,         /* daemon, host; changes, unless it is a scrub */
    TROUBLE_SIZES_OF_WRITTEN, /* stat of files that another client writes; path, client */
    TROUBLE_SHARED_FILE,      /* reads or writes of one; path, client */
    TROUBLE_SHARED_FOLDER,    /* names made in one; path, client */
    TROUBLE_FILE_LOCK,        /* path; process, if the holder is on this host */
    TROUBLE_FOLDER_LOCK,      /* path, process */
    TROUBLE_JITTER,           /* address */
    TROUBLE_LOSS,             /* address */
    TROUBLE_LOSS_OF_LARGE,    /* address */
    TROUBLE_LINK_LIMIT,       /* address */
    TROUBLE_ROUND_TRIPS,      /* address; amount: how many calls ran at once, rounded up */
    TROUBLE_CLIENT_STOPPED,   /* process and pid, of the client daemon */
    TROUBLE_CLIENT_THROTTLED, /* the same */
    TROUBLE_CLIENT_CPU,       /* process, of the caller */
    TROUBLE_DIRTY_PAGES,      /* process */
    TROUBLE_TREE_WALK,        /* process; changes, if it is a chown, a chmod or a relabel */
    TROUBLE_REPEATED_NAMES,   /* process, path */
    TROUBLE_MISSING_NAMES,    /* the same, of names that do not exist */
    TROUBLE_MANY_SYNCS,       /* process, path; amount: the bytes for each sync */
    TROUBLE_SMALL_READS,      /* process, path; amount: the bytes for each call */
    TROUBLE_SMALL_WRITES,     /* the same */
    TROUBLE_COUNT,
};

/* A text that is not known is NULL. */
struct trouble {
    enum trouble_kind kind;
    enum role role;
    const char *address; /* of a server: 10.0.0.7:6800, or without the port */
    const char *daemon;  /* osd.3, mds.a or mfschunkserver */
    const char *host, *device;
    const char *pool;   /* its number */
    const char *client; /* another: "builder7 (client.4312)", or its address */
    const char *process, *path;
    uint32_t pid;
    uint64_t amount;
    bool changes;
    /*
     * For a projection, as shares of all the waiting: what the cause explains; and of that, what
     * went to requests to servers, which a cache or parallel calls would save.
     */
    double share, share_in_requests;
};
