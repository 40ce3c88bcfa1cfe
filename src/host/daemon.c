#include "host/daemon.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "host/mounts.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define LONGEST_PROGRAM (64 * MIB) /* its constants come before any symbols for debugging */

enum match { NO_MATCH, SERVES_SOME_MOUNT, NAMES_THE_MOUNT, SERVES_THE_MOUNT };
_Static_assert(NO_MATCH < SERVES_SOME_MOUNT && SERVES_SOME_MOUNT < NAMES_THE_MOUNT &&
                   NAMES_THE_MOUNT < SERVES_THE_MOUNT,
               "a greater match is a surer one");

static bool command_line_names(int process, const char *mountpoint)
{
    char line[8192];
    ssize_t length = read_text_at(process, "cmdline", line, sizeof(line));
    size_t size = strlen(mountpoint);
    /* Some daemons rewrite their arguments into a title. */
    for (const char *at = line; length > 0 && at < line + length; at += size) {
        at = memmem(at, (size_t)(line + length - at), mountpoint, size);
        if (!at)
            break;
        const char *after = at + size + (at[size] == '/');
        if (at > line && strchr(" =", at[-1]) && strchr(" )", *after))
            return true;
    }
    return false;
}

/*
 * A pod sees its volume at one path, and the daemon, in its driver's container, at another. So the
 * daemon's arguments are held against its own mount table.
 */
static bool names_device(pid_t pid, int process, dev_t device)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(pid);
    for (struct libmnt_fs *mount; (mount = mounts_next(&mounts));)
        if (mnt_fs_get_devno(mount) == device &&
            command_line_names(process, mnt_fs_get_target(mount)))
            return true;
    return false;
}

/*
 * A daemon can outlive its mount, and its connection then keeps a device number that the kernel
 * gives to the next mount. Only poll() tells that a connection has ended.
 */
static bool has_ended(pid_t pid, const char *descriptor)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, strtol(descriptor, NULL, 10), 0);
    struct pollfd connection = {.fd = copy};
    return poll(&connection, 1, 0) > 0 && (connection.revents & POLLERR);
}

/* From Linux 6.16, the kernel says which connection a descriptor belongs to. */
static enum match match_descriptor(pid_t pid, int process, const char *descriptor, dev_t device)
{
    char info[512];
    AUTO_FREE char *path = format("fdinfo/%s", descriptor);
    read_text_at(process, path, info, sizeof(info));
    const char *field = strstr(info, "fuse_connection:");
    if (!field)
        return SERVES_SOME_MOUNT;
    unsigned long connection = strtoul(field + strlen("fuse_connection:"), NULL, 10);
    bool same_device = connection == (major(device) << 20 | minor(device));
    return same_device && !has_ended(pid, descriptor) ? SERVES_THE_MOUNT : NO_MATCH;
}

/* The next descriptor of /dev/fuse in a process's folder of them, or NULL. */
static const char *next_connection(DIR *descriptors)
{
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char link[16] = {0};
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link) - 1) > 0 &&
            equal(link, "/dev/fuse"))
            return entry->d_name;
    }
    return NULL;
}

static enum match match_process(pid_t pid, int process, dev_t device)
{
    int fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *descriptors = fd < 0 ? NULL : fdopendir(fd);
    if (!descriptors)
        return NO_MATCH;
    enum match best = NO_MATCH;
    for (const char *name; best != SERVES_THE_MOUNT && (name = next_connection(descriptors));) {
        enum match match = match_descriptor(pid, process, name, device);
        best = MAX(best, match);
    }
    closedir(descriptors);
    return best == SERVES_SOME_MOUNT && names_device(pid, process, device) ? NAMES_THE_MOUNT : best;
}

struct search {
    enum match best;
    pid_t found;
};

static void consider(struct search *search, pid_t pid, dev_t device)
{
    AUTO_FREE char *path = format("/proc/%d", pid);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    enum match match = process < 0 ? NO_MATCH : match_process(pid, process, device);
    if (match != NO_MATCH && match >= search->best)
        search->found = match > search->best ? pid : 0;
    search->best = MAX(search->best, match);
}

pid_t daemon_among(const pid_list *candidates, dev_t device)
{
    struct search search = {NO_MATCH};
    FOR_EACH (pid, *candidates)
        if (search.best != SERVES_THE_MOUNT)
            consider(&search, *pid, device);
    /* A lone FUSE daemon may serve some other mount while ours is out of sight. */
    return search.best >= NAMES_THE_MOUNT ? search.found : 0;
}

static pid_list all_processes(void)
{
    pid_list all = {0};
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));)
        if (isdigit((unsigned char)entry->d_name[0]))
            *PUSH(all) = (pid_t)strtol(entry->d_name, NULL, 10);
    if (processes)
        closedir(processes);
    return all;
}

pid_t daemon_of_mount(dev_t device)
{
    pid_list all = all_processes();
    pid_t found = daemon_among(&all, device);
    free(all.items);
    return found;
}

static bool has_fuse_open(pid_t pid)
{
    AUTO_FREE char *path = format("/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = next_connection(descriptors);
    closedir(descriptors);
    return found;
}

pid_list fuse_daemons(void)
{
    pid_list all = all_processes();
    size_t kept = 0;
    FOR_EACH (pid, all)
        if (has_fuse_open(*pid))
            all.items[kept++] = *pid;
    all.count = kept;
    return all;
}

char *daemon_name(pid_t pid)
{
    char name[32];
    AUTO_FREE char *path = format("/proc/%d/comm", pid);
    read_text_at(AT_FDCWD, path, name, sizeof(name));
    name[strcspn(name, "\n")] = '\0';
    return text_as_utf8(name);
}

/* Through /proc, which has the file that is running, even in a container or after an upgrade. */
static char *path_of_code(pid_t daemon, const char *library)
{
    if (!library)
        return format("/proc/%d/exe", daemon);
    AUTO_FREE char *path = format("/proc/%d/maps", daemon);
    AUTO_FREE char *line = NULL;
    AUTO_FCLOSE FILE *maps = fopen(path, "re");
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        const char *name = strrchr(line, '/');
        if (name && starts_with(name + 1, library))
            return format("/proc/%d/map_files/%.*s", daemon, (int)strcspn(line, " "), line);
    }
    return NULL;
}

struct code daemon_map_code(pid_t daemon, const char *library)
{
    AUTO_FREE char *path = path_of_code(daemon, library);
    struct stat about;
    if (!path || stat(path, &about) < 0 || !S_ISREG(about.st_mode))
        return (struct code){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t size = MIN((size_t)about.st_size, LONGEST_PROGRAM);
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? (struct code){0} : (struct code){bytes, size};
}
