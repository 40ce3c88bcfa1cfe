#include "base/own_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MOST_LINKS 40
#define PLANTED EKEYREJECTED /* no filesystem gives it for a path */

uid_t id_from_sudo(const char *variable)
{
    const char *id = geteuid() == 0 ? getenv(variable) : NULL;
    return id ? (uid_t)strtoul(id, NULL, 10) : 0;
}

static bool is_trusted(const struct stat *about)
{
    return about->st_uid == 0 || about->st_uid == geteuid() ||
           about->st_uid == id_from_sudo("SUDO_UID");
}

/* Those in /proc lead to an open file rather than to a path, and no user can plant one. */
static bool is_kernels(int link)
{
    struct statfs about;
    return fstatfs(link, &about) == 0 && about.f_type == PROC_SUPER_MAGIC;
}

static int walk(int start, const char *path, unsigned *links);

/* An O_PATH descriptor for what one name leads to. */
static int step(int folder, const char *name, unsigned *links)
{
    char target[PATH_MAX] = "";
    struct stat about;
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &about) < 0)
        return -errno;
    if (!S_ISLNK(about.st_mode))
        return take_fd(&fd);
    if (is_kernels(fd))
        return (int)or_errno(openat(folder, name, O_PATH | O_CLOEXEC));
    if (!is_trusted(&about) || about.st_nlink > 1)
        return -PLANTED;
    if (++*links > MOST_LINKS || readlinkat(fd, "", target, sizeof(target) - 1) < 0)
        return -ELOOP;
    return walk(folder, target, links);
}

static int walk(int start, const char *path, unsigned *links)
{
    AUTO_FREE char *names = COPY_TEXT(path);
    int at = (int)or_errno(openat(start, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC));
    for (char *rest = names, *name; at >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int folder = at;
        at = name[0] ? step(folder, name, links) : take_fd(&folder);
    }
    return at;
}

/* A second name may be a hard link to somebody's file. A pipe on standard output has none. */
static int open_existing(int folder, const char *name, int flags, unsigned *links)
{
    struct stat about;
    AUTO_CLOSE int place = step(folder, name, links);
    if (place < 0 || fstat(place, &about) < 0)
        return place < 0 ? place : -errno;
    bool is_ours_already = false;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat stream;
        is_ours_already |= fstat(fd, &stream) == 0 && stream.st_dev == about.st_dev &&
                           stream.st_ino == about.st_ino;
    }
    if (!is_ours_already && (!is_trusted(&about) || (S_ISREG(about.st_mode) && about.st_nlink > 1)))
        return -PLANTED;
    AUTO_FREE char *again = format("/proc/self/fd/%d", place);
    return (int)or_errno(open(again, flags | O_NOCTTY | O_CLOEXEC));
}

int own_file_open(const char *path, int flags, mode_t mode, bool *made, struct error *error)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    AUTO_FREE char *above = must(strndup(path, (size_t)(name - path)));
    unsigned links = 0;
    AUTO_CLOSE int folder = walk(AT_FDCWD, above, &links);
    int fd = folder < 0
                 ? folder
                 : (int)or_errno(openat(folder, name, flags | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    *made = fd >= 0;
    if (*made && id_from_sudo("SUDO_UID") &&
        fchown(fd, id_from_sudo("SUDO_UID"), id_from_sudo("SUDO_GID")) < 0)
        log_line("%s stays root's: %m", path);
    if (fd == -EEXIST)
        fd = open_existing(folder, name, flags, &links);
    if (fd == -PLANTED)
        return fail(error, -EPERM,
                    "%s is another user's file, has a second name, or lies behind another user's "
                    "symbolic link; name a file of your own",
                    path);
    return fd < 0 ? fail(error, fd,
                         "cannot write to %s: %s; name a file in a folder that you may write to",
                         path, strerror(-fd))
                  : fd;
}

static int make_folder(const char *path, unsigned *links)
{
    AUTO_FREE char *above = COPY_TEXT(path), *last = COPY_TEXT(path);
    const char *name = basename(last);
    AUTO_CLOSE int parent = walk(AT_FDCWD, dirname(above), links);
    if (parent < 0 || mkdirat(parent, name, 0700) < 0)
        return parent < 0 ? parent : -errno;
    struct stat about;
    int fd = (int)or_errno(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd >= 0 && id_from_sudo("SUDO_UID") && fstat(fd, &about) == 0 && about.st_uid == 0 &&
        fchownat(fd, "", id_from_sudo("SUDO_UID"), id_from_sudo("SUDO_GID"), AT_EMPTY_PATH) < 0)
        log_line("%s stays root's: %m", path);
    return fd;
}

int own_folder_open(const char *path, struct error *error)
{
    unsigned links = 0;
    struct stat about;
    AUTO_CLOSE int place = walk(AT_FDCWD, path, &links);
    if (place == -ENOENT)
        place = make_folder(path, &links);
    if (place == -PLANTED || (place >= 0 && fstat(place, &about) == 0 && !is_trusted(&about)))
        return fail(error, -EPERM,
                    "%s is another user's, or lies behind another user's symbolic link; name a "
                    "folder of your own",
                    path);
    int fd =
        place < 0 ? place : (int)or_errno(openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return fd < 0 ? fail(error, fd, "cannot keep recordings in %s: %s; name a new or empty folder",
                         path, strerror(-fd))
                  : fd;
}
