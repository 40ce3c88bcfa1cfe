#include "host/pod.h"

#include "base/path.h"

/* What follows KUBELET/pods/UID/FOLDER in a path, or NULL. The kubelet's folder may be anywhere. */
static const char *within_pod(const struct cgroup_owner *owner, const char *path,
                              const char *folder)
{
    const char *uid = strstr(path, owner->pod_uid);
    if (!uid || uid - path < (ptrdiff_t)strlen("/pods/") ||
        !starts_with(uid - strlen("/pods/"), "/pods/"))
        return NULL;
    const char *rest = uid + strlen(owner->pod_uid);
    return starts_with(rest, folder) ? rest + strlen(folder) : NULL;
}

/* Until the runtime has changed the root, these two lie deeper. */
bool pod_has_mounts(const struct cgroup_owner *owner, struct mounts *mounts)
{
    bool found = false;
    for (struct libmnt_fs *mount; (mount = mounts_next(mounts));) {
        const char *point = mnt_fs_get_target(mount);
        found |= (equal(point, "/etc/hosts") || equal(point, "/dev/termination-log")) &&
                 within_pod(owner, mnt_fs_get_root(mount), "/");
    }
    return found;
}

/* /var/log/pods/NAMESPACE_POD_UID. No name in Kubernetes has an underscore. */
static bool name_pod(struct cgroup_owner *owner, struct node *node)
{
    AUTO_FREE char *ending = format("_%s", owner->pod_uid);
    AUTO_FREE char *names = node_name_before(node, "/var/log/pods", ending);
    const char *gap = names ? strchr(names, '_') : NULL;
    if (!gap || gap == names || !gap[1])
        return false;
    workload_name_set(&owner->workload, WORKLOAD_NAMESPACE, names, (size_t)(gap - names));
    workload_name_set(&owner->workload, WORKLOAD_POD, gap + 1, SIZE_MAX);
    return true;
}

/* /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log, which appears once the container runs. */
static bool name_all_by_log(struct cgroup_owner *owner, struct node *node)
{
    AUTO_FREE char *ending = format("-%s.log", owner->container_id);
    AUTO_FREE char *names = node_name_before(node, "/var/log/containers", ending);
    char *container = names, *pod = strsep(&container, "_"), *space = strsep(&container, "_");
    if (!container || !pod[0] || !space[0] || !container[0])
        return false;
    workload_name_set(&owner->workload, WORKLOAD_NAMESPACE, space, SIZE_MAX);
    workload_name_set(&owner->workload, WORKLOAD_POD, pod, SIZE_MAX);
    workload_name_set(&owner->workload, WORKLOAD_CONTAINER, container, SIZE_MAX);
    return true;
}

/* Its termination log is pods/UID/containers/NAME/..., and is there before its first call. */
static bool name_container(struct cgroup_owner *owner, struct mounts *inside)
{
    bool found = false;
    for (struct libmnt_fs *mount; inside && (mount = mounts_next(inside));) {
        const char *name = within_pod(owner, mnt_fs_get_root(mount), "/containers/");
        if (name)
            workload_name_set(&owner->workload, WORKLOAD_CONTAINER, name, strcspn(name, "/"));
        found |= name != NULL;
    }
    return found;
}

bool pod_find_names(struct cgroup_owner *owner, struct node *node, struct mounts *inside)
{
    if (!owner->container_id[0])
        return name_pod(owner, node);
    if (name_all_by_log(owner, node))
        return true;
    bool container_named = name_container(owner, inside);
    return name_pod(owner, node) && container_named;
}

/* volumes/PLUGIN/NAME, with /mount after it for CSI; or volume-subpaths/NAME/CONTAINER/INDEX. */
static char *volume_mounted_at(const struct cgroup_owner *owner, const char *point)
{
    const char *plugin = within_pod(owner, point, "/volumes/");
    const char *slash = plugin ? strchr(plugin, '/') : NULL;
    const char *name = slash ? slash + 1 : within_pod(owner, point, "/volume-subpaths/");
    return name ? must(strndup(name, strcspn(name, "/"))) : NULL;
}

/* The one name that some mounts agree on. */
struct agreement {
    const char *volume;
    size_t count;
};

static void consult(struct agreement *agreement, const char *volume)
{
    if (!agreement->count++)
        agreement->volume = volume;
    else if (!volume || (agreement->volume && !equal(agreement->volume, volume)))
        agreement->volume = NULL;
}

/* NFS shows the folder in the source, and / for every root. */
static char *origin_of(struct libmnt_fs *mount)
{
    return format("%s %s", mnt_fs_get_source(mount) ?: "", mnt_fs_get_root(mount));
}

/* A bind mount has the device and the origin of the mount that it was made from. */
static void add_if_bound(volume_mounts *bound, const volume_mounts *on_node,
                         struct libmnt_fs *mount)
{
    AUTO_FREE char *origin = origin_of(mount);
    struct agreement sources = {0};
    bool shares_filesystem = false;
    FOR_EACH (source, *on_node) {
        if (source->device != mnt_fs_get_devno(mount))
            continue;
        shares_filesystem = true;
        if (equal(source->origin, origin))
            consult(&sources, source->volume);
    }
    if (shares_filesystem)
        *PUSH(*bound) = (struct volume_mount){mnt_fs_get_devno(mount), COPY_TEXT(origin),
                                              COPY_TEXT(mnt_fs_get_target(mount)),
                                              sources.volume ? COPY_TEXT(sources.volume) : NULL};
}

volume_mounts pod_find_volumes(const struct cgroup_owner *owner, struct node *node,
                               struct mounts *inside)
{
    volume_mounts on_node = {0}, bound = {0};
    for (struct libmnt_fs *mount; (mount = mounts_next(&node->mounts));) {
        char *volume = volume_mounted_at(owner, mnt_fs_get_target(mount));
        if (volume)
            *PUSH(on_node) =
                (struct volume_mount){mnt_fs_get_devno(mount), origin_of(mount), NULL, volume};
    }
    if (!inside)
        return on_node;
    for (struct libmnt_fs *mount; (mount = mounts_next(inside));)
        add_if_bound(&bound, &on_node, mount);
    volume_mounts_free(&on_node);
    return bound;
}

const char *volume_of_call(const volume_mounts *mounts, dev_t device, const char *path)
{
    const struct volume_mount *nearest = NULL;
    struct agreement all = {0};
    FOR_EACH (mount, *mounts) {
        if (mount->device != device)
            continue;
        consult(&all, mount->volume);
        if (path && mount->point && path_beneath(path, mount->point) &&
            (!nearest || strlen(mount->point) >= strlen(nearest->point)))
            nearest = mount;
    }
    return nearest ? nearest->volume : all.volume;
}

void volume_mounts_free(volume_mounts *mounts)
{
    FOR_EACH (mount, *mounts) {
        free(mount->origin);
        free(mount->point);
        free(mount->volume);
    }
    free(mounts->items);
    *mounts = (volume_mounts){0};
}
