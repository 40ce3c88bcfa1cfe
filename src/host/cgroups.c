#include "host/cgroups.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "host/mounts.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MOST_NAMES 4096
#define KERNFS_HANDLE 0xfe

int cgroup_open_root(void)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(0);
    int fd = -ENOENT;
    for (struct libmnt_fs *mount; fd < 0 && (mount = mounts_next(&mounts));)
        if (equal(mnt_fs_get_fstype(mount), "cgroup2") && equal(mnt_fs_get_root(mount), "/"))
            fd = (int)or_errno(open(mnt_fs_get_target(mount), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return fd;
}

static int open_group(int folder, const char *path)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs about;
    bool found = fd >= 0 && fstatfs(fd, &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC;
    return found ? take_fd(&fd) : -ENOENT;
}

/* Only the true top lacks this file. A namespace's root has it, like any other group. */
static int open_top_seen_by(pid_t viewer)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(viewer);
    for (struct libmnt_fs *mount; (mount = mounts_next(&mounts));) {
        if (!equal(mnt_fs_get_fstype(mount), "cgroup2"))
            continue;
        AUTO_CLOSE int point = open_as_seen_by(viewer, mnt_fs_get_target(mount), 0);
        AUTO_CLOSE int fd = open_group(point, ".");
        if (fd >= 0 && faccessat(fd, "cgroup.type", F_OK, 0) < 0 && errno == ENOENT)
            return take_fd(&fd);
    }
    return -ENOENT;
}

int cgroup_open_top(void)
{
    int fd = open_top_seen_by(0);
    return fd >= 0 ? fd : open_top_seen_by(1);
}

int cgroup_open(const char *name)
{
    AUTO_CLOSE int root = cgroup_open_root();
    AUTO_FREE char *within = format("./%s", name);
    int fd = open_group(root, within);
    return fd >= 0 ? fd : open_group(AT_FDCWD, name);
}

static int open_widest(void)
{
    int top = cgroup_open_top();
    return top >= 0 ? top : cgroup_open_root();
}

pid_t cgroup_first_member(const char *name)
{
    char members[32];
    AUTO_CLOSE int tree = open_widest();
    AUTO_FREE char *path = format("./%s/cgroup.procs", name);
    return read_text_at(tree, path, members, sizeof(members)) > 0 ? (pid_t)strtol(members, NULL, 10)
                                                                  : 0;
}

/* Each line is NUMBER:CONTROLLERS:PATH. */
char *cgroup_of_process(pid_t pid, const char *controllers)
{
    char lines[8192];
    AUTO_FREE char *path = format("/proc/%d/cgroup", pid);
    if (read_text_at(AT_FDCWD, path, lines, sizeof(lines)) <= 0)
        return NULL;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *listed = strsep(&line, ":");
        if (line && equal(listed, controllers))
            return text_as_utf8(line);
    }
    return NULL;
}

/* A group's id is its file handle. */
static char *name_by_handle(int tree, uint64_t id)
{
    AUTO_FREE struct file_handle *handle = must(malloc(sizeof(*handle) + sizeof(id)));
    *handle = (struct file_handle){.handle_bytes = sizeof(id), .handle_type = KERNFS_HANDLE};
    memcpy(handle->f_handle, &id, sizeof(id));
    AUTO_CLOSE int group = open_by_handle_at(tree, handle, O_PATH | O_CLOEXEC);
    AUTO_FREE char *top = descriptor_path(tree);
    AUTO_FREE char *path = descriptor_path(group);
    const char *name = top && path && !strstr(path, " (deleted)") ? path_beneath(path, top) : NULL;
    return name ? text_as_utf8(name[0] ? name : "/") : NULL;
}

/* Opening by handle needs CAP_DAC_READ_SEARCH. The process may have been moved since its call. */
static char *name_by_member(int tree, uint64_t id, pid_t pid)
{
    AUTO_FREE char *name = cgroup_of_process(pid, "");
    AUTO_FREE char *within = format("./%s", name ?: "");
    struct stat about;
    bool moved = fstatat(tree, within, &about, 0) == 0 && about.st_ino != id;
    return name && !moved ? COPY_TEXT(name) : NULL;
}

static char *find_name(const struct cgroup_names *names, uint64_t id, pid_t pid)
{
    char *name = name_by_handle(names->tree, id);
    if (!name && names->name_removed)
        name = names->name_removed(names->context, id);
    return name ?: name_by_member(names->tree, id, pid) ?: COPY_TEXT("(removed)");
}

const char *cgroup_name(struct cgroup_names *names, uint64_t id, pid_t pid)
{
    if (!names->known.capacity) {
        names->known = RECENT(char *, MOST_NAMES);
        names->tree = open_widest();
    }
    char **name = recent_latest(&names->known, id);
    if (name)
        return *name;
    if (recent_next_to_go(&names->known))
        free_pointer(recent_next_to_go(&names->known));
    name = recent_add(&names->known, id);
    return *name = find_name(names, id, pid);
}

void cgroup_names_free(struct cgroup_names *names)
{
    if (!names->known.capacity)
        return;
    for (uint64_t number = names->known.count; recent_at(&names->known, number); number--)
        free_pointer(recent_at(&names->known, number));
    recent_free(&names->known);
    close_fd(&names->tree);
}
