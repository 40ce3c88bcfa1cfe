#include "collect/layer_setup.h"

#include "base/file.h"
#include "base/signals.h"

#include <sched.h>
#include <sys/mount.h>

struct layer_options layer_options_for(const struct session_config *config,
                                       const struct target *target, const char *source,
                                       const char *mountpoint, bool guard)
{
    return (struct layer_options){
        .source = source,
        .mountpoint = mountpoint,
        .mount_options = config->layer.mount_options,
        .passthrough = config->layer.passthrough,
        .cache = config->layer.cache,
        .remote = target->fs->remote,
        .stacked = target->fs->stacked,
        .inodes_flush = target->fs->inodes_flush,
        .remembers_threads = target->fuse && target->fs->remote && !target->fs->rereads_groups,
        .guard = guard,
    };
}

struct layer_facts layer_facts_of(const struct layer *layer)
{
    return (struct layer_facts){layer_device(layer), layer_is_topmost(layer),
                                layer_passes_through(layer)};
}

bool layer_unmount(struct layer *layer)
{
    int ended = layer_ended_fd(layer);
    if (!wait_for(ended, 0).ready)
        layer_detach(layer);
    struct wakeup wakeup = wait_for(ended, 1000);
    if (!wakeup.ready && !wakeup.signal)
        log_line("processes still have files open through the layer, or a container has a copy of "
                 "its mount; serving them until they let go, or until Ctrl-C");
    while (!wakeup.ready && !wakeup.signal)
        wakeup = wait_for(ended, -1);
    return wakeup.ready;
}

/* The user stays who they are there, with the right to mount. */
static int enter_user_namespace(void)
{
    AUTO_FREE char *users = format("%u %u 1", geteuid(), geteuid());
    AUTO_FREE char *groups = format("%u %u 1", getegid(), getegid());
    return (int)or_errno(unshare(CLONE_NEWUSER | CLONE_NEWNS))
               ?: write_text("/proc/self/setgroups", "deny")
               ?: write_text("/proc/self/uid_map", users)
               ?: write_text("/proc/self/gid_map", groups);
}

int enter_private_mounts(bool or_user_namespace, struct error *error)
{
    int result = (int)or_errno(unshare(CLONE_NEWNS));
    if (result == -EPERM && or_user_namespace)
        result = enter_user_namespace();
    result = result ?: (int)or_errno(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
    if (result < 0)
        return fail(error, result, "cannot make a private mount namespace: %s; run it with sudo",
                    strerror(-result));
    return 0;
}
