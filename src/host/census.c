#include "host/census.h"

#include "base/map.h"
#include "fs/fs_type.h"
#include "host/namespaces.h"

bool is_network_mount(struct libmnt_fs *mount)
{
    const char *type = mnt_fs_get_fstype(mount);
    return type && fs_is_networked(type, mnt_fs_get_source(mount));
}

const struct network_mount *census_find(const struct census *census, dev_t device)
{
    FOR_EACH (known, census->filesystems)
        if (known->device == device)
            return known;
    return NULL;
}

static uint64_t fingerprint_of(uint64_t hash, struct libmnt_fs *mount)
{
    const char *point = mnt_fs_get_target(mount);
    uint64_t numbers[] = {(uint64_t)mnt_fs_get_id(mount), mnt_fs_get_devno(mount)};
    return map_key(map_key(hash, numbers, sizeof(numbers)), point, strlen(point));
}

static void add_namespace(struct census *census, pid_t viewer)
{
    struct mounts mounts = mounts_of(viewer);
    uint64_t fingerprint = census->fingerprint;
    bool matters = false;
    for (struct libmnt_fs *mount; (mount = mounts_next(&mounts));) {
        fingerprint = fingerprint_of(fingerprint, mount);
        if (!is_network_mount(mount))
            continue;
        matters = true;
        if (!census_find(census, mnt_fs_get_devno(mount)))
            *PUSH(census->filesystems) =
                (struct network_mount){mnt_fs_get_devno(mount), viewer, mount};
    }
    if (!matters) {
        mounts_free(&mounts);
        return;
    }
    *PUSH(census->tables) = (struct mount_table){viewer, mounts};
    census->fingerprint = fingerprint;
}

/* /proc lists process 1 first. */
struct census census_take(void)
{
    struct census census = {0};
    namespaces all = namespaces_of_kind("mnt");
    FOR_EACH (namespace, all)
        add_namespace(&census, namespace->member);
    free(all.items);
    return census;
}

void census_free(struct census *census)
{
    FOR_EACH (table, census->tables)
        mounts_free(&table->mounts);
    free(census->tables.items);
    free(census->filesystems.items);
}

char *network_mount_name(const struct network_mount *mount)
{
    const char *point = mnt_fs_get_target(mount->entry);
    if (mount->viewer == 1 || mount->viewer == getpid())
        return COPY_TEXT(point);
    return format("/proc/%d/root%s", mount->viewer, equal(point, "/") ? "" : point);
}

bool network_mount_is_there(const struct network_mount *mount)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(mount->viewer);
    uint64_t fingerprint = fingerprint_of(0, mount->entry);
    for (struct libmnt_fs *each; (each = mounts_next(&mounts));)
        if (fingerprint_of(0, each) == fingerprint && is_network_mount(each))
            return true;
    return false;
}
