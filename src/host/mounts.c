#include "host/mounts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/util.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#define LOOK_UP_PATIENCE_MS 1000

static char *in_proc(pid_t pid, const char *name)
{
    return pid ? format("/proc/%d/%s", pid, name) : format("/proc/self/%s", name);
}

struct mounts mounts_of(pid_t viewer)
{
    AUTO_FREE char *path = in_proc(viewer, "mountinfo");
    return (struct mounts){mnt_new_table_from_file(path), must(mnt_new_iter(MNT_ITER_FORWARD))};
}

struct libmnt_fs *mounts_next(struct mounts *mounts)
{
    struct libmnt_fs *mount;
    if (mounts->table && mnt_table_next_fs(mounts->table, mounts->place, &mount) == 0)
        return mount;
    mnt_reset_iter(mounts->place, MNT_ITER_FORWARD);
    return NULL;
}

void mounts_free(struct mounts *mounts)
{
    mnt_free_iter(mounts->place);
    mnt_unref_table(mounts->table);
}

bool is_fuse_mount(struct libmnt_fs *mount)
{
    const char *type = mnt_fs_get_fstype(mount);
    return starts_with(type, "fuse") && !equal(type, "fusectl");
}

int open_as_seen_by(pid_t viewer, const char *path, unsigned resolve)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = resolve};
    if (!viewer && !resolve)
        return (int)or_errno(open(path, (int)how.flags));
    AUTO_FREE char *root_path = in_proc(viewer, "root");
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    how.resolve |= RESOLVE_IN_ROOT;
    return (int)or_errno(root < 0 ? -1 : syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

/* A thread that is stuck in a FUSE request would keep this process from ever exiting. */
static bool child_hangs(pid_t child)
{
    if (child < 0)
        return false;
    AUTO_CLOSE int ended = (int)syscall(SYS_pidfd_open, child, 0);
    bool hangs = ended >= 0 && poll(&(struct pollfd){ended, POLLIN}, 1, LOOK_UP_PATIENCE_MS) == 0;
    if (hangs)
        kill(child, SIGKILL);
    waitpid(child, NULL, hangs ? WNOHANG : 0);
    return hangs;
}

bool look_up_hangs(pid_t viewer, const char *path)
{
    AUTO_CLOSE int cached = open_as_seen_by(viewer, path, RESOLVE_CACHED);
    /* Before Linux 5.12 the flag is refused, so any look-up may hang. */
    pid_t child = cached == -EAGAIN || cached == -EINVAL ? fork() : -1;
    if (child == 0) {
        closefrom(STDIN_FILENO);
        _exit(open_as_seen_by(viewer, path, 0) < 0);
    }
    return child_hangs(child);
}

void ask_for_free_space(const char *path)
{
    pid_t child = fork();
    if (child == 0) {
        closefrom(STDIN_FILENO);
        _exit(statfs(path, &(struct statfs){0}) < 0);
    }
    child_hangs(child);
}

char *output_unless_it_hangs(void (*print)(int out, const void *context), const void *context)
{
    char text[4096] = "";
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return COPY_TEXT("");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    pid_t child = fork();
    if (child == 0) {
        dup2(writer, STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        print(STDIN_FILENO, context);
        _exit(0);
    }
    child_hangs(child);
    return COPY_TEXT(read(reader, text, sizeof(text) - 1) > 0 ? text : "");
}

/* Each mount has a line that names it, and the lines of its statistics are indented or empty. */
char *mount_statistics(pid_t viewer, const char *mountpoint)
{
    AUTO_FREE char *path = in_proc(viewer, "mountstats");
    AUTO_FREE char *escaped = must(mnt_mangle(mountpoint));
    AUTO_FREE char *heading = format(" mounted on %s with fstype ", escaped);
    AUTO_FREE char *all = NULL;
    FILE *file = fopen(path, "re");
    bool read = file && getdelim(&all, &(size_t){0}, '\0', file) > 0;
    if (file)
        fclose(file);
    const char *start = "";
    for (const char *at = all; read && (at = strstr(at, heading)); at++)
        start = at;
    const char *end = strchrnul(start, '\n');
    while (end[0] && (end[1] == '\t' || end[1] == '\n' || end[1] == ' '))
        end = strchrnul(end + 1, '\n');
    return must(strndup(start, (size_t)(end - start)));
}

char *mountpoint_above(pid_t viewer, const char *path)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(viewer);
    const char *longest = "/";
    for (struct libmnt_fs *mount; (mount = mounts_next(&mounts));)
        if (path_beneath(path, mnt_fs_get_target(mount)) &&
            strlen(mnt_fs_get_target(mount)) > strlen(longest))
            longest = mnt_fs_get_target(mount);
    return COPY_TEXT(longest);
}

unsigned long long descriptor_fact(int fd, const char *name)
{
    char info[512];
    AUTO_FREE char *path = format("/proc/self/fdinfo/%d", fd);
    AUTO_FREE char *line = format("\n%s:", name);
    read_text_at(AT_FDCWD, path, info, sizeof(info));
    const char *field = strstr(info, line);
    return field ? strtoull(field + strlen(line), NULL, 10) : 0;
}

unsigned long long inode_of_descriptor(int fd)
{
    struct statx status = {.stx_ino = descriptor_fact(fd, "ino")};
    if (!status.stx_ino) /* before Linux 5.14 */
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status);
    return status.stx_ino;
}
