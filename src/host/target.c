#include "host/target.h"

#include "base/file.h"
#include "host/forks.h"
#include "host/mounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* An NVMe namespace has the file `nsid`, and a disk that takes block requests itself has `mq`. */
static bool has_nvme_paths(int disk)
{
    return faccessat(disk, "nsid", F_OK, 0) == 0 && faccessat(disk, "mq", F_OK, 0) < 0;
}

static void add_disks(struct target *target, const char *folder, int depth)
{
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || depth > 8)
        return;
    if (faccessat(fd, "partition", F_OK, 0) == 0) {
        AUTO_FREE char *whole = format("%s/..", folder);
        add_disks(target, whole, depth + 1);
        return;
    }
    size_t before = target->disks.count;
    AUTO_FREE char *lower = format("%s/slaves", folder);
    DIR *list = opendir(lower);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        AUTO_FREE char *member = format("%s/%s", lower, entry->d_name);
        if (entry->d_name[0] != '.')
            add_disks(target, member, depth + 1);
    }
    if (list)
        closedir(list);
    char text[32], *colon;
    if (target->disks.count == before && read_text_at(fd, "dev", text, sizeof(text)) > 0) {
        unsigned long high = strtoul(text, &colon, 10);
        *PUSH(target->disks) = makedev(high, strtoul(colon + 1, NULL, 10));
        target->nvme_multipath |= has_nvme_paths(fd);
    }
}

static void find_disks(struct target *target, const char *source)
{
    /* Some filesystems, such as btrfs, have a device number of their own. */
    struct stat about;
    bool named = source && source[0] == '/' && stat(source, &about) == 0 && S_ISBLK(about.st_mode);
    dev_t device = major(target->device) == 0 && named ? about.st_rdev : target->device;
    AUTO_FREE char *folder = format("/sys/dev/block/%u:%u", major(device), minor(device));
    add_disks(target, folder, 0);
}

static void describe(struct target *target, struct libmnt_fs *mount, pid_t viewer,
                     const pid_list *daemons)
{
    const char *type = mnt_fs_get_fstype(mount);
    target->device = mnt_fs_get_devno(mount);
    target->mountpoint = COPY_TEXT(mnt_fs_get_target(mount));
    target->mount_root = COPY_TEXT(mnt_fs_get_root(mount));
    target->options = COPY_TEXT(mnt_fs_get_options(mount) ?: "");
    target->viewer = viewer;
    target->fuse = is_fuse_mount(mount);
    if (target->fuse)
        target->client =
            daemons ? daemon_among(daemons, target->device) : daemon_of_mount(target->device);
    if (target->client)
        target->client_name = daemon_name(target->client);
    const struct fs_type *fs = target->fs = fork_or_original(
        fs_type_of_mount(type, mnt_fs_get_source(mount), target->client_name), target->client);
    target->filesystem = COPY_TEXT(fs->name ?: type);
    target->kernel_client = target->fuse ? KERNEL_CLIENT_NONE : fs->kernel_client;
    struct statx about;
    target->stat_shows_device =
        !fs->stacked && statx(target->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &about) == 0 &&
        makedev(about.stx_dev_major, about.stx_dev_minor) == target->device;
    if (fs->find_unseen) {
        AUTO_FREE char *statistics = mount_statistics(viewer, target->mountpoint);
        target->unseen = fs->find_unseen(statistics);
    }
    if (!fs->remote)
        find_disks(target, mnt_fs_get_source(mount));
    log_debug("the target's mount has type %s and counts as %s; FUSE daemon %d, %zu disks", type,
              target->filesystem, target->client, target->disks.count);
}

int target_describe(struct target *target, int fd, pid_t viewer, struct error *error)
{
    *target = (struct target){.path = descriptor_path(fd), .fd = fd};
    int id = (int)descriptor_fact(fd, "mnt_id");
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(viewer);
    for (struct libmnt_fs *mount; target->path && (mount = mounts_next(&mounts));)
        if (mnt_fs_get_id(mount) == id) {
            describe(target, mount, viewer, NULL);
            return 0;
        }
    return fail(error, -ENOENT,
                "cannot find the mount of %s; mount /proc, and in a chroot bind-mount its root",
                target->path ?: "the directory");
}

void target_of_mount(struct target *target, struct libmnt_fs *mount, pid_t viewer,
                     const pid_list *daemons)
{
    *target =
        (struct target){.path = COPY_TEXT(mnt_fs_get_target(mount)), .fd = -1, .untouched = true};
    describe(target, mount, viewer, daemons);
}

int target_find(struct target *target, const char *path, pid_t viewer, struct error *error)
{
    *target = (struct target){.fd = -1};
    int fd = open_as_seen_by(viewer, path, 0), code = -fd;
    if (fd >= 0)
        return target_describe(target, fd, viewer, error);
    if (code == ENOENT && viewer)
        return fail(error, -code, "process %d sees no %s; name the directory as that process does",
                    viewer, path);
    if (code == ENOENT)
        return fail(error, -code, "%s does not exist; create it, or name another directory", path);
    if (code == ENOTDIR)
        return fail(error, -code, "%s is not a directory; name the directory to measure", path);
    return fail(error, -code,
                "cannot open %s: %s; check that it is mounted and that you may enter it", path,
                strerror(code));
}

void target_free(struct target *target)
{
    if (target->path)
        close_fd(&target->fd);
    free(target->path);
    free(target->filesystem);
    free(target->mountpoint);
    free(target->mount_root);
    free(target->options);
    free(target->client_name);
    free(target->disks.items);
    *target = (struct target){.fd = -1};
}
