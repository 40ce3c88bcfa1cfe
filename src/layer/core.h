/*
 * The state that all files of the layer share. Private to this folder.
 *
 * Take a stat through the layer. A worker reads the request from /dev/fuse (pool.c), and becomes
 * the caller (dispatch.c, identity.c). libfuse runs the handler (attributes.c), which holds the
 * node's descriptor (nodes.c) and calls statx on it. The reply passes through compat.c, and the
 * worker then reports a span.
 *
 * There are three locks:
 *
 *   opened->lock       what the open files of one node share (nodes.h)
 *   handle->mode_lock  the flags of one backing descriptor, held across a read or write (handle.h)
 *   the store's lock   all nodes and names, taken only inside nodes.c
 *
 * The store's comes last. The other two are never held at once, and no lock is held during a wait
 * for a file lock.
 */
#pragma once

#define FUSE_USE_VERSION 312

#include "base/util.h"
#include "layer/cached_groups.h"
#include "layer/identity.h"
#include "layer/nodes.h"
#include "layer/options.h"
#include "layer/sync.h"
#include "shared/hint.h"

#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>
#include <sys/stat.h>

#define LAYER_MAX_WRITE (1U << 20)

/* What the layer and its guard process both hold; see guard.h. */
struct guard {
    pid_t pid;
    int device_fd;    /* its own way to the connection */
    int locks_fd;     /* a `struct kept_lock` for each descriptor number */
    int namespace_fd; /* see guard_start() */
};

/* Set before the first worker starts, and constant from then on, unless a field says otherwise. */
struct layer {
    struct layer_options options;
    struct fuse_session *session;
    struct store *store;
    struct pool *pool;
    struct identity own; /* the daemon's */
    struct guard guard;
    filesystem_list filesystems;                 /* workers add to it */
    int device_fd, descriptors_fd, processes_fd; /* /dev/fuse, /proc/self/fd and /proc */
    _Atomic dev_t device;
    bool switches_identity;    /* workers take on their callers'; see identity.h */
    bool knows_one_user;       /* its user namespace has no other */
    bool kernel_checks_access; /* mounted with default_permissions */
    bool synchronous;          /* mounted with sync */
    bool needs_syncfs;         /* it does something on the source */
    bool hears_syncfs;         /* see mount_on_block_device() */
    /* Settled by the first request: */
    bool may_pass_through, passes_through, direct_mmap;
    unsigned stack_depth;
    atomic_bool negotiated;
};

/*
 * A thread that serves requests. It lives on that thread's stack, and needs no lock. Its working
 * directory is /proc/self/fd, which is what makes fd_name() a path.
 */
struct worker {
    struct layer *layer;
    const struct fuse_in_header *request; /* followed by its arguments */
    struct identity identity;             /* who the thread is now */
    struct identity_cache identities;
    struct cached_groups cached_groups;
    mode_t umask;
    char *scratch; /* LAYER_MAX_WRITE bytes, aligned for O_DIRECT */
    bool receives; /* it holds the pool's right to wait for the next request */
    uint64_t receives_since, taken_before; /* the time then, and the pool's count of requests */
    /* The request in hand: */
    union hint hint;
    struct span backing; /* the time that it spends on the source */
    int64_t result;
    int backing_id;
    struct {
        uint32_t thread, pid;
        char name[PROCESS_NAME_SIZE];
    } last_caller;
};

extern _Thread_local struct worker *self;

/*
 * dispatch.c. These are the only calls that go upwards: the pool hands each request to dispatch(),
 * and compat.c shows each reply to dispatch_replying().
 */
void dispatch(void);
bool may_block(const struct layer *layer, const struct fuse_in_header *request);
/* Before each reply. If it returns an error, that is sent instead. */
int dispatch_replying(const struct fuse_out_header *reply);

/* The id by which the kernel knows a node is its address. */
static inline struct node *node_of(fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? store_root(self->layer->store) : (struct node *)id;
}

static inline double cache_seconds(void)
{
    return (double)self->layer->options.cache / 1e9;
}

/* Holds a node's O_PATH descriptor, or a negative errno, in `name.fd` until the scope ends. */
#define HOLD(name, id)                                                                             \
    CLEANUP(store_let_go) struct hold name = store_hold(self->layer->store, node_of(id))

/* Runs `call` only if the node could be reached. */
#define WITH(hold, call) ((hold).fd < 0 ? (hold).fd : or_errno(call))

/* A path to a descriptor, for calls that take no O_PATH one. No link beyond it is followed. */
struct fd_name {
    char text[12];
};

static inline struct fd_name fd_name(int fd)
{
    struct fd_name name;
    snprintf(name.text, sizeof(name.text), "%d", fd);
    return name;
}

static inline void reply_status(fuse_req_t request, long result)
{
    fuse_reply_err(request, result < 0 ? (int)-result : 0);
}

/* The backing filesystem applies it, since a default ACL overrides it. */
static inline void use_callers_umask(fuse_req_t request)
{
    mode_t wanted = fuse_req_ctx(request)->umask;
    if (self->umask != wanted)
        umask(self->umask = wanted);
}

/* For the rest of the request, or until the worker becomes the caller again. */
static inline int become_daemon(void)
{
    const struct layer *layer = self->layer;
    return layer->switches_identity ? identity_become(&self->identity, &layer->own, &layer->own)
                                    : 0;
}

static inline int become_caller(void)
{
    const struct layer *layer = self->layer;
    return layer->switches_identity
               ? identity_become(&self->identity, &self->identities.caller, &layer->own)
               : 0;
}
