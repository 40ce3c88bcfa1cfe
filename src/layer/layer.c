/* Mounts the layer and takes it down. */
#include "layer/layer.h"

#include "base/file.h"
#include "layer/compat.h"
#include "layer/handlers.h"
#include "layer/mounting.h"
#include "layer/pool.h"

#include <limits.h>
#include <linux/capability.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#define SPARE_DESCRIPTORS 16384
#define MAX_BACKGROUND 1024
#define SWITCHES_IDENTITY (CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID))

static char last_complaint[256];

/* libfuse says why a mount failed only through its log. */
static void keep_complaint(enum fuse_log_level level, const char *pattern, va_list arguments)
{
    if (self)
        return;
    vsnprintf(last_complaint, sizeof(last_complaint), pattern, arguments);
    last_complaint[strcspn(last_complaint, "\n")] = '\0';
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    struct layer *layer = context;
    unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_PARALLEL_DIROPS |
                      FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS | FUSE_CAP_ATOMIC_O_TRUNC |
                      FUSE_CAP_DONT_MASK | FUSE_CAP_AUTO_INVAL_DATA |
                      (layer->kernel_checks_access ? FUSE_CAP_POSIX_ACL : 0);
    connection->want = connection->capable & wanted;
    connection->max_write = LAYER_MAX_WRITE;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
    compat_negotiate(layer, connection);
    layer->negotiated = true;
}

/* A node finds its file again with the daemon's rights: the caller's were checked at the lookup. */
static int open_name(int parent, const char *name, struct stat *attributes)
{
    bool privileged = self->identity.capabilities == self->layer->own.capabilities;
    AUTO_CLOSE int fd = (privileged ? 0 : become_daemon())
                            ?: (int)or_errno(openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    int result = fd < 0 ? fd : read_attributes(fd, "", false, attributes);
    return (privileged ? 0 : become_caller()) ?: (result ?: take_fd(&fd));
}

/* How many users our user namespace has: UINT32_MAX in the first one. */
static uint64_t count_users(void)
{
    char map[4096], *at = map;
    uint64_t count = 0;
    if (read_text_at(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) <= 0)
        return UINT32_MAX;
    for (int column = 1; at[strspn(at, " \n")] && column < 1000; column++) {
        uint64_t number = strtoull(at, &at, 10);
        count += column % 3 == 0 ? number : 0;
    }
    return count;
}

/* Its last mention, or NULL. */
static const char *find_option(const char *options, const char *name)
{
    const char *found = NULL;
    size_t length = strlen(name);
    for (const char *at = options; at && (at = strstr(at, name)); at += length)
        if ((at == options || at[-1] == ',') && (at[length] == ',' || !at[length]))
            found = at;
    return found;
}

static bool ends_up_set(const char *options, const char *name, const char *opposite)
{
    const char *set = find_option(options, name);
    return set && !find_option(set, opposite);
}

static void choose_behaviour(struct layer *layer)
{
    const struct layer_options *options = &layer->options;
    uint64_t powers = layer->own.capabilities;
    bool shared = find_option(options->mount_options, "allow_other");
    uint64_t users = count_users();
    layer->knows_one_user = users == 1;
    layer->switches_identity =
        layer->own.uid == 0 && users > 1 && (powers & SWITCHES_IDENTITY) == SWITCHES_IDENTITY;
    /* A cached name skips our lookup, and with it the check of the folder's permissions. */
    layer->kernel_checks_access = options->cache || (shared && !layer->switches_identity) ||
                                  find_option(options->mount_options, "default_permissions");
    layer->synchronous = ends_up_set(options->mount_options, "sync", "async");
    if (!(powers & CAPABILITY(CAP_SYS_ADMIN)) || users < UINT32_MAX)
        return;
    if (options->passthrough == PASSTHROUGH_NEVER) {
        layer->stack_depth = 1; /* only so that the kernel can hold locks: see guard.h */
        return;
    }
    layer->stack_depth = options->stacked || options->remote ? 2 : 1;
    /* Where writes must come to us anyway, the kernel's second open would only load the server. */
    layer->may_pass_through = options->passthrough == PASSTHROUGH_ALWAYS ||
                              (options->inodes_flush && !options->report_calls);
}

/* The source's own restrictions carry over. Devices never work: FUSE would not check their modes.
 */
static int add_mount_options(const struct layer *layer, int source, char **list)
{
    struct statvfs backing;
    if (fstatvfs(source, &backing) < 0)
        return -errno;
    const char *given = layer->options.mount_options;
    bool privileged = layer->switches_identity;
    const char *all[] = {
        privileged ? "allow_other" : NULL,
        privileged && !(backing.f_flag & ST_NOSUID) ? "suid" : NULL,
        layer->kernel_checks_access ? "default_permissions" : NULL,
        given && given[0] ? given : NULL,
        backing.f_flag & ST_RDONLY ? "ro" : NULL,
        backing.f_flag & ST_NOEXEC ? "noexec" : NULL,
        backing.f_flag & ST_NOSUID ? "nosuid" : NULL,
        "nodev",
    };
    int result = 0;
    for (size_t i = 0; i < LENGTH(all) && result == 0; i++)
        result = all[i] ? fuse_opt_add_opt(list, all[i]) : 0;
    return result < 0 ? -ENOMEM : 0;
}

static int new_session(struct layer *layer, const char *options, struct error *error)
{
    struct fuse_lowlevel_ops handlers = {.init = on_init};
    add_name_handlers(&handlers);
    add_attribute_handlers(&handlers);
    add_xattr_handlers(&handlers);
    add_open_handlers(&handlers);
    add_io_handlers(&handlers);
    add_folder_handlers(&handlers);
    add_lock_handlers(&handlers);
    char name[PATH_MAX + sizeof("fsname=")];
    snprintf(name, sizeof(name), "fsname=%s", layer->options.source);
    AUTO_FREE char *list = NULL;
    if (fuse_opt_add_opt_escaped(&list, name) < 0 ||
        fuse_opt_add_opt(&list, "subtype=fsprism") < 0 || fuse_opt_add_opt(&list, options) < 0)
        return fail(error, -ENOMEM, "out of memory");
    char program[] = "fsprism", flag[] = "-o", *words[] = {program, flag, list};
    struct fuse_args arguments = FUSE_ARGS_INIT(LENGTH(words), words);
    layer->session = fuse_session_new(&arguments, &handlers, sizeof(handlers), layer);
    fuse_opt_free_args(&arguments);
    if (!layer->session)
        return fail(error, -EINVAL, "%s; see `fsprism mount --help` for the options",
                    last_complaint);
    return 0;
}

static unsigned raise_descriptor_limit(void)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return (unsigned)MIN(limit.rlim_cur > 4096 ? limit.rlim_cur / 2 : limit.rlim_cur / 8,
                         SPARE_DESCRIPTORS);
}

static int prepare(struct layer *layer, char **options, struct error *error)
{
    const char *path = layer->options.source;
    AUTO_CLOSE int source = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (source < 0)
        return fail(error, -errno, "cannot open %s: %m", path);
    layer->processes_fd = open("/proc", O_PATH | O_CLOEXEC);
    layer->descriptors_fd = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    if (layer->descriptors_fd < 0 || identity_of_self(&layer->own) < 0)
        return fail(error, -ENOENT, "the layer needs /proc; mount it");
    choose_behaviour(layer);
    int result = add_mount_options(layer, source, options);
    if (result < 0)
        return fail(error, result, "cannot examine %s: %s", path, strerror(-result));
    result = new_session(layer, *options, error);
    if (result < 0)
        return result;
    layer->needs_syncfs =
        !ends_up_set(*options, "ro", "rw") && sync_add(&layer->filesystems, source, false);
    struct store_options store = {raise_descriptor_limit(), !layer->options.remote, open_name};
    reserve_descriptors(source, 2UL * SPARE_DESCRIPTORS); /* as many again for open files */
    layer->store = store_new(take_fd(&source), &store);
    return layer->store ? 0 : fail(error, -ENOMEM, "out of memory");
}

static int mount_either_way(struct layer *layer, const char *options)
{
    const char *path = layer->options.mountpoint;
    int connection =
        layer->needs_syncfs ? mount_on_block_device(layer->options.source, path, options) : -1;
    if (connection < 0)
        return fuse_session_mount(layer->session, path);
    char mounted[32]; /* libfuse's way of taking over a connection */
    snprintf(mounted, sizeof(mounted), "/dev/fd/%d", connection);
    layer->hears_syncfs = true;
    return fuse_session_mount(layer->session, mounted);
}

static int mount_session(struct layer *layer, const char *options, struct error *error)
{
    const char *path = layer->options.mountpoint;
    if (access("/dev/fuse", R_OK | W_OK) < 0)
        return fail(error, -errno, "cannot open /dev/fuse: %m; %s",
                    errno == ENOENT ? "run `modprobe fuse`, or give the container that device"
                                    : "run it with sudo, or `chmod 666 /dev/fuse`");
    if (mount_either_way(layer, options) != 0)
        return fail(error, -EPERM,
                    "cannot mount on %s%s%s; run it with sudo, or install fusermount3", path,
                    last_complaint[0] ? ": " : "", last_complaint);
    layer->device_fd = fuse_session_fd(layer->session);
    layer->device = mounted_device(path);
    fcntl(layer->device_fd, F_SETFD, FD_CLOEXEC);
    int result = compat_take_over_io(layer->session) ?: pool_start(layer);
    if (result < 0) {
        /* Nobody would answer the request that ends a fuseblk mount, so the connection goes first.
         */
        if (layer->hears_syncfs)
            dup3(layer->processes_fd, layer->device_fd, O_CLOEXEC);
        unmount_lazily(path, layer->device);
        layer->device = (dev_t)-1;
        return fail(error, result, "cannot start the layer: %s", strerror(-result));
    }
    return 0;
}

static void tune_allocator(void)
{
    /* Left to itself, it keeps the memory of forgotten inodes. */
    mallopt(M_MXFAST, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 20);
    /* Each further arena takes 64 MiB of address space, however little it holds. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

int layer_start(struct layer **out, const struct layer_options *options, struct error *error)
{
    struct layer *layer = calloc(1, sizeof(*layer));
    if (!layer)
        return fail(error, -ENOMEM, "out of memory");
    layer->options = *options;
    layer->device_fd = layer->descriptors_fd = layer->processes_fd = -1;
    layer->guard = (struct guard){.device_fd = -1, .locks_fd = -1, .namespace_fd = -1};
    fuse_set_log_func(keep_complaint);
    tune_allocator();
    AUTO_FREE char *list = NULL;
    int result = prepare(layer, &list, error) ?: mount_session(layer, list, error);
    if (result < 0) {
        layer_free(layer);
        return result;
    }
    /* The kernel's first request is waiting already. */
    for (int waited = 0; !layer->negotiated && waited < 10000; waited++)
        usleep(500);
    if (layer->knows_one_user) /* until it asks, the kernel takes root for the owner of the top */
        stat(options->mountpoint, &(struct stat){0});
    *out = layer;
    return 0;
}

dev_t layer_device(const struct layer *layer)
{
    return layer->device;
}

bool layer_passes_through(const struct layer *layer)
{
    return layer->passes_through;
}

bool layer_is_topmost(const struct layer *layer)
{
    return layer->stack_depth == 2;
}

int layer_ended_fd(const struct layer *layer)
{
    return pool_ended_fd(layer->pool);
}

/* A mount moves with a folder that is renamed. While the connection lasts, the device is ours. */
void layer_detach(struct layer *layer)
{
    struct pollfd connection = {layer->device_fd};
    bool moved = mounted_device(layer->options.mountpoint) != layer->device;
    AUTO_FREE char *found = moved ? where_mounted(layer->device) : NULL;
    unmount_lazily(found && poll(&connection, 1, 0) == 0 ? found : layer->options.mountpoint,
                   layer->device);
}

static bool is_dead(const char *mountpoint)
{
    return statvfs(mountpoint, &(struct statvfs){0}) < 0 &&
           (errno == ENOTCONN || errno == ECONNABORTED);
}

void layer_free(struct layer *layer)
{
    pool_free(layer->pool);
    /* A connection that was aborted leaves its mount behind, dead. */
    if (layer->pool && mounted_device(layer->options.mountpoint) == layer->device &&
        is_dead(layer->options.mountpoint))
        layer_detach(layer);
    if (layer->session) {
        fuse_session_unmount(layer->session); /* does nothing once the connection is over */
        fuse_session_destroy(layer->session);
    }
    store_free(layer->store);
    sync_free(&layer->filesystems);
    close_fd(&layer->guard.namespace_fd);
    close_fd(&layer->descriptors_fd);
    close_fd(&layer->processes_fd);
    free(layer->own.groups);
    free(layer);
}
