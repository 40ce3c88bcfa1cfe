/*
 * All that fsprism knows about one kind of filesystem. One whose traffic is read has a file of its
 * own, NAME.c, and a row in meson.build. The top of that file is its framing, which is compiled for
 * BPF too, in one unit with all the others. Any other filesystem is a row in fs_type.c. Every
 * struct fs_type is a constant, so any thread may use it and nobody frees it.
 */
#pragma once

#include "fs/server_side.h"
#include "shared/frame.h"

/* Prefixes of a mount's type and source, and of its FUSE daemon's name. The last two may be NULL.
 */
struct mount_pattern {
    const char *type, *source, *daemon;
};

/* What a filesystem calls itself and its servers. NULL leaves a report its general word. */
struct fs_nouns {
    const char *filesystem, *metadata, *data;
    const char *sole_server; /* where one serves both */
    const char *data_id;     /* what a data request's id stands for, if its logs give that in hex */
};

/* What the wire probe cannot see of one mount. Zeroed, it sees all. The texts are constants. */
struct unseen_traffic {
    const char *reason, *cure;
    bool only_data; /* the requests for all else are seen */
};

/* Where a client's options and version are found. Any member may be NULL. */
struct client_type {
    /*
     * The only options that are recorded, with spaces between. None may hold a secret or a name,
     * since --anonymize keeps them.
     */
    const char *options;
    const char *parameters; /* a file in the mount's root that the daemon makes: "name: value" */
    const char *library;    /* the start of the name of the file with the version; or the program */
    const char *before_version; /* the text before it there; "" if it is a string of its own */
    const char *version;        /* a pattern for fnmatch() */
};

/* For a fork that has kept the original's names for its mounts and its daemons. */
struct fork {
    const char *original; /* that filesystem's name */
    const char
        *mark; /* a text that is in each of the fork's programs, and in none of the original's */
};

struct advice;

struct fs_type {
    const char
        *name; /* in recordings and JSON; NULL keeps the kernel's name for the mount's type */
    struct mount_pattern mounts[3];
    struct fs_nouns nouns;
    struct fork fork;

    bool remote, in_memory;
    bool metadata_on_data_servers; /* so a metadata server is slow whenever those are */
    bool stacked;                  /* on another filesystem, as overlayfs is */
    bool inodes_flush;      /* fsync on any descriptor covers the writes made through all others */
    bool nodes_are_inodes;  /* its FUSE node ids and its requests have its inode numbers */
    bool rereads_groups;    /* its FUSE daemon does not remember a calling thread's groups */
    bool own_cache;         /* it bypasses the page cache, so /proc/self/io shows no misses */
    bool may_have_reflinks; /* FICLONE can succeed */
    enum kernel_client kernel_client; /* for its mounts that are not FUSE */
    struct client_type client;
    const struct advice *advice; /* a table that comes before the general one; or NULL */

    /* The rest is for a filesystem whose traffic can be read. All others leave it zero. */
    framer *frame; /* frame_NAME(), which BPF calls by that name, and the tests through this */
    /* Captures are untrusted, so this takes any bytes, any dialect and any `kept` to HEAD_MAX. */
    decoder *decode;
    /*
     * Zeroes all of the head but a list of fixed fields, so that a capture holds no name,
     * credential, checksum or content. It takes what `decode` takes, and changes neither `kept` nor
     * the meaning.
     */
    void (*redact)(struct message *message);
    /* May be NULL. It takes a mount's part of /proc/PID/mountstats, which has its options too. */
    struct unseen_traffic (*find_unseen)(const char *statistics);
    uint16_t monitor_port; /* a server there is a monitor, even if its traffic is encrypted */
    const struct server_side *servers; /* for an agent */
};

/* Neither returns NULL: what is not known counts as a plain filesystem on a local disk. */
const struct fs_type *fs_type_of_mount(const char *type, const char *source, const char *daemon);
const struct fs_type *fs_type_named(const char *name); /* as in run->filesystem */

/* Or NULL. */
const struct fs_type *fs_fork_of(const struct fs_type *fs);

/* Whether --all follows such a mount. Any FUSE mount may be remote, but for a few known types. */
bool fs_is_networked(const char *type, const char *source);

/* The filesystem that a daemon of this name serves, and which of its daemons that is; or NULL. */
const struct fs_type *fs_type_of_daemon(const char *program, const struct daemon_type **type);

/* What a server's port alone says of it: usually ROLE_UNKNOWN. */
enum role fs_role_of_port(const struct fs_type *fs, uint16_t port);

/* The number that selects its framing in BPF, or 0. It holds only within one build. */
uint32_t fs_protocol(const struct fs_type *fs);
