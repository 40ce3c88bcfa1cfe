#include "probe/target.h"

#include "base/file.h"
#include "probe/daemon.h"

#include <dirent.h>
#include <fcntl.h>
#include <libmount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct kind {
    const char *type, *source, *daemon; /* prefixes; NULL matches all */
    const char *name;
    enum protocol protocol;
    bool remote, in_memory, stacked, inodes_flush, nodes_are_inodes;
};

#define MOOSEFS                                                                                    \
    .name = "moosefs", .protocol = PROTOCOL_MOOSEFS, .remote = true, .nodes_are_inodes = true

/* The first row that fits decides. */
static const struct kind kinds[] = {
    {"fuse.ceph", .name = "cephfs", .protocol = PROTOCOL_CEPH, .remote = true, .inodes_flush = true,
     .nodes_are_inodes = true},
    {"fuse", .daemon = "lizardfs", .name = "lizardfs", .remote = true},
    {"fuse", .daemon = "sfsmount", .name = "saunafs", .remote = true},
    {"fuse", .source = "mfs#", MOOSEFS},
    {"fuse.mfs", MOOSEFS},
    {"fuse.moosefs", MOOSEFS},
    {"fuse.glusterfs", .name = "glusterfs", .protocol = PROTOCOL_GLUSTER, .remote = true},
    {"fuse.fsprism", .remote = true, .stacked = true},
    {"fuseblk", .inodes_flush = true},
    {"fuse", .remote = true},
    {"ceph", .name = "cephfs", .remote = true, .inodes_flush = true},
    {"nfs", .name = "nfs", .remote = true},
    {"cifs", .remote = true},
    {"smb3", .remote = true},
    {"9p", .remote = true},
    {"virtiofs", .remote = true},
    {"lustre", .remote = true},
    {"beegfs", .remote = true},
    {"gpfs", .remote = true},
    {"overlay", .stacked = true, .inodes_flush = true},
    {"ecryptfs", .stacked = true, .inodes_flush = true},
    {"tmpfs", .in_memory = true, .inodes_flush = true},
    {"ramfs", .in_memory = true, .inodes_flush = true},
    {.inodes_flush = true},
};

static bool fits(const char *text, const char *prefix)
{
    return !prefix || (text && starts_with(text, prefix));
}

static const struct kind *kind_of(struct libmnt_fs *mount, const char *daemon)
{
    const struct kind *kind = kinds;
    while (!fits(mnt_fs_get_fstype(mount), kind->type) ||
           !fits(mnt_fs_get_source(mount), kind->source) || !fits(daemon, kind->daemon))
        kind++;
    return kind;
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

static void describe(struct target *target, struct libmnt_fs *mount)
{
    const char *type = mnt_fs_get_fstype(mount);
    target->device = mnt_fs_get_devno(mount);
    target->fuse = starts_with(type, "fuse") && !equal(type, "fusectl");
    if (target->fuse)
        target->client = daemon_of_mount(target->device, mnt_fs_get_target(mount));
    if (target->client)
        target->client_name = daemon_name(target->client);
    const struct kind *kind = kind_of(mount, target->client_name);
    target->filesystem = COPY_TEXT(kind->name ?: type);
    target->protocol = kind->protocol;
    target->remote = kind->remote;
    target->in_memory = kind->in_memory;
    target->stacked = kind->stacked;
    target->inodes_flush = kind->inodes_flush;
    target->nodes_are_inodes = kind->nodes_are_inodes;
    if (!target->remote)
        find_disks(target, mnt_fs_get_source(mount));
}

static int describe_mount(struct target *target, int fd, struct error *error)
{
    char info[512];
    AUTO_FREE char *info_path = format("/proc/self/fdinfo/%d", fd);
    read_text_at(AT_FDCWD, info_path, info, sizeof(info));
    const char *field = strstr(info, "mnt_id:");
    long id = field ? strtol(field + strlen("mnt_id:"), NULL, 10) : -1;

    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_iter *place = must(mnt_new_iter(MNT_ITER_BACKWARD));
    struct libmnt_fs *mount;
    while (table && !target->filesystem && mnt_table_next_fs(table, place, &mount) == 0)
        if (mnt_fs_get_id(mount) == id)
            describe(target, mount);
    mnt_free_iter(place);
    mnt_unref_table(table);
    if (!target->filesystem)
        return fail(error, -ENOENT,
                    "cannot find the mount of %s; mount /proc, and in a chroot bind-mount its root",
                    target->path);
    return 0;
}

int target_find(struct target *target, const char *path, struct error *error)
{
    *target = (struct target){.path = realpath(path, NULL)};
    AUTO_CLOSE int fd = target->path ? open(target->path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return describe_mount(target, fd, error);
    int code = errno;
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
    free(target->path);
    free(target->filesystem);
    free(target->client_name);
    free(target->disks.items);
    *target = (struct target){0};
}
