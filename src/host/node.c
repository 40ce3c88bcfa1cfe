#include "host/node.h"

#include "base/path.h"
#include "base/text.h"
#include "base/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <pwd.h>
#include <sys/stat.h>

#define LOCAL_FILESYSTEMS                                                                          \
    "ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs tmpfs ramfs rootfs overlay squashfs erofs"
#define MOST_LINKS 8
#define LARGEST_JSON (4 << 20)

/* The topmost, or NULL. libmount's own search would look at the path. */
static struct libmnt_fs *mount_at(struct mounts *mounts, const char *path)
{
    struct libmnt_fs *found = NULL;
    for (struct libmnt_fs *mount; (mount = mounts_next(mounts));)
        if (equal(mnt_fs_get_target(mount), path))
            found = mount;
    return found;
}

/* A service's sandbox has mounts of its own too, but the node's root. */
struct node node_find(void)
{
    struct node own = {"", mounts_of(0)}, first = {"/proc/1/root", mounts_of(1)};
    struct libmnt_fs *our_root = mount_at(&own.mounts, "/"), *root = mount_at(&first.mounts, "/");
    bool contained = root && (!our_root || mnt_fs_get_devno(root) != mnt_fs_get_devno(our_root) ||
                              !equal(mnt_fs_get_root(root), mnt_fs_get_root(our_root)));
    node_free(contained ? &own : &first);
    return contained ? first : own;
}

void node_free(struct node *node)
{
    mounts_free(&node->mounts);
}

static bool leaves_local_filesystems(struct node *node, const char *path)
{
    struct libmnt_fs *mount = mount_at(&node->mounts, path);
    return mount && text_place_among(LOCAL_FILESYSTEMS, mnt_fs_get_fstype(mount)) < 0;
}

/* Where a path leads if its first `length` bytes name a symbolic link, or else NULL. */
static char *through_link(const struct node *node, const char *path, size_t length)
{
    char target[PATH_MAX];
    AUTO_FREE char *link = format("%s%.*s", node->root, (int)length, path);
    ssize_t size = readlink(link, target, sizeof(target));
    if (size <= 0)
        return NULL;
    char *next = format("%.*s/../%.*s%s", target[0] == '/' ? 0 : (int)length, path, (int)size,
                        target, path + length);
    path_tidy(next);
    return next;
}

/* Each step is checked against the mount table before it is taken, so links are followed here. */
static int open_stepwise(struct node *node, const char *path, unsigned links)
{
    if (links > MOST_LINKS)
        return -ELOOP;
    for (size_t length = 0; path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        AUTO_FREE char *step = must(strndup(path, length));
        if (leaves_local_filesystems(node, step))
            return -EREMOTE;
        AUTO_FREE char *next = through_link(node, path, length);
        if (next)
            return open_stepwise(node, next, links + 1);
    }
    AUTO_FREE char *whole = format("%s%s", node->root, path);
    return (int)or_errno(open(whole, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
}

int node_open(struct node *node, const char *path)
{
    return leaves_local_filesystems(node, "/") ? -EREMOTE : open_stepwise(node, path, 0);
}

char *node_name_before(struct node *node, const char *folder, const char *ending)
{
    AUTO_CLOSE int fd = node_open(node, folder);
    DIR *list = fd >= 0 ? fdopendir(fd) : NULL;
    if (!list)
        return NULL;
    take_fd(&fd);
    char *found = NULL;
    for (const struct dirent *entry; !found && (entry = readdir(list));) {
        size_t length = strlen(entry->d_name);
        if (length > strlen(ending) && equal(entry->d_name + length - strlen(ending), ending))
            found = must(strndup(entry->d_name, length - strlen(ending)));
    }
    closedir(list);
    return found;
}

/* NULL unless it is a regular file of at most that size. */
static FILE *open_file(struct node *node, const char *path, off_t largest)
{
    AUTO_CLOSE int fd = node_open(node, path);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) || about.st_size > largest)
        return NULL;
    return must(fdopen(take_fd(&fd), "r"));
}

char *node_user_name(struct node *node, uid_t uid)
{
    AUTO_FCLOSE FILE *file = open_file(node, "/etc/passwd", INT32_MAX);
    char line[4096];
    /* The lines for NIS start with a sign, and read as uid 0. */
    for (struct passwd room, *user; file && !fgetpwent_r(file, &room, line, sizeof(line), &user);)
        if (user->pw_uid == uid && !strchr("+-", user->pw_name[0]))
            return COPY_TEXT(user->pw_name);
    return NULL;
}

static json_t *load_json(struct node *node, const char *path)
{
    AUTO_FCLOSE FILE *file = open_file(node, path, LARGEST_JSON);
    return file ? json_loadf(file, 0, NULL) : NULL;
}

static char *copy_name(const char *name)
{
    return name && name[0] ? must(strndup(name, NAME_MAX)) : NULL;
}

static char *name_in_docker(struct node *node, const char *id)
{
    AUTO_FREE char *path = format("/var/lib/docker/containers/%s/config.v2.json", id);
    json_auto_t *config = load_json(node, path);
    const char *name = json_string_value(json_object_get(config, "Name"));
    return name ? copy_name(name + (name[0] == '/')) : NULL;
}

static char *name_in_podman(struct node *node, const char *driver, const char *list, const char *id)
{
    AUTO_FREE char *path = format("/var/lib/containers/storage/%s-containers/%s", driver, list);
    json_auto_t *containers = load_json(node, path);
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const char *its_id, *name;
        if (!json_unpack(json_array_get(containers, i), "{ss s[s]}", "id", &its_id, "names",
                         &name) &&
            equal(its_id, id))
            return copy_name(name);
    }
    return NULL;
}

/* Podman keeps the containers of `run --rm` in a list of their own. */
char *node_container_name(struct node *node, const char *id)
{
    static const char *const drivers[] = {"overlay", "btrfs", "zfs", "vfs"};
    char *name = name_in_docker(node, id);
    for (size_t i = 0; !name && i < LENGTH(drivers); i++)
        name = name_in_podman(node, drivers[i], "containers.json", id)
                   ?: name_in_podman(node, drivers[i], "volatile-containers.json", id);
    return name;
}
