#include "probe/routes.h"

#include "base/path.h"
#include "base/util.h"
#include "host/mounts.h"
#include "host/namespaces.h"
#include "shared/events.h"

#include <bpf/bpf.h>
#include <linux/openat2.h>

static void put_route(const struct routes *routes, struct route route, const char *path, dev_t to)
{
    struct route_end end = {kernel_device(to), routes->generation};
    int length = snprintf(route.path, sizeof(route.path), "%s/", path);
    route.bits = ROUTE_BITS((uint32_t)length);
    if ((size_t)length < sizeof(route.path))
        bpf_map_update_elem(routes->map, &route, &end, BPF_ANY);
}

/* From each folder above `path`, which may be a working directory or some process's root. */
static void add_routes(const struct routes *routes, pid_t viewer, const char *path, dev_t to)
{
    for (const char *slash = path; slash && slash[1]; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *above = format("%.*s/", (int)(slash - path), path);
        /* Only from the cache, since the filesystem under study may hang. */
        AUTO_CLOSE int folder = open_as_seen_by(viewer, above, RESOLVE_CACHED);
        if (folder == -EINVAL && slash == path) /* before Linux 5.12; the root needs no look-up */
            folder = open_as_seen_by(viewer, above, 0);
        if (folder < 0)
            continue;
        struct route from = {.mount = (uint32_t)descriptor_fact(folder, "mnt_id"),
                             .inode = inode_of_descriptor(folder)};
        put_route(routes, from, slash, to);
        put_route(routes, from, slash + 1, to);
    }
}

/* With no device, any network filesystem is meant. */
static bool leads_in(struct libmnt_fs *mount, dev_t device)
{
    return device ? mnt_fs_get_devno(mount) == device : is_network_mount(mount);
}

/* Later mounts cover earlier ones, and so do their routes. */
static unsigned add_namespace(struct routes *routes, pid_t viewer, struct mounts *mounts,
                              dev_t device)
{
    VECTOR(const char *) entrances = {0};
    for (struct libmnt_fs *mount; (mount = mounts_next(mounts));)
        if (leads_in(mount, device))
            *PUSH(entrances) = mnt_fs_get_target(mount);
    for (struct libmnt_fs *mount; (mount = mounts_next(mounts));) {
        const char *point = mnt_fs_get_target(mount);
        size_t above = 0;
        FOR_EACH (entrance, entrances)
            above += path_beneath(point, *entrance) != NULL;
        bool enters = above && leads_in(mount, device);
        if (above)
            add_routes(routes, viewer, point, enters ? mnt_fs_get_devno(mount) : 0);
        routes->lead_out |= enters ? !device && above > 1 : above > 0;
    }
    free(entrances.items);
    return (unsigned)entrances.count;
}

static void drop_old_routes(const struct routes *routes)
{
    VECTOR(struct route) old = {0};
    struct route route;
    struct route_end end;
    for (const void *last = NULL; bpf_map_get_next_key(routes->map, last, &route) == 0;
         last = &route)
        if (bpf_map_lookup_elem(routes->map, &route, &end) == 0 &&
            end.generation != routes->generation)
            *PUSH(old) = route;
    FOR_EACH (each, old)
        bpf_map_delete_elem(routes->map, each);
    free(old.items);
}

unsigned routes_refresh(struct routes *routes, dev_t device, pid_t viewer, const char *alias)
{
    namespaces all = namespaces_of_kind("mnt");
    unsigned count = 0;
    routes->generation++;
    routes->lead_out = false;
    FOR_EACH (namespace, all) {
        CLEANUP(mounts_free) struct mounts mounts = mounts_of(namespace->member);
        count += add_namespace(routes, namespace->member, &mounts, device);
    }
    if (alias)
        add_routes(routes, viewer, alias, device);
    drop_old_routes(routes);
    free(all.items);
    return count;
}

void routes_refresh_all(struct routes *routes, struct census *census)
{
    routes->generation++;
    routes->lead_out = false;
    FOR_EACH (table, census->tables)
        add_namespace(routes, table->viewer, &table->mounts, 0);
    drop_old_routes(routes);
}
