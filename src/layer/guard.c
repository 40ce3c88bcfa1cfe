#include "layer/guard.h"

#include "base/util.h"

#include <fcntl.h>
#include <libmount.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

dev_t mounted_device(const char *path)
{
    struct statx about;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW, 0, &about) < 0)
        return 0;
    return makedev(about.stx_dev_major, about.stx_dev_minor);
}

char *where_mounted(dev_t device)
{
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *mount = table ? mnt_table_find_devno(table, device, MNT_ITER_FORWARD) : NULL;
    char *path = mount ? COPY_TEXT(mnt_fs_get_target(mount)) : NULL;
    mnt_unref_table(table);
    return path;
}

void unmount_lazily(const char *path, dev_t device)
{
    if (mounted_device(path) != device || umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return;
    pid_t helper = fork();
    if (helper == 0) {
        execlp("fusermount3", "fusermount3", "-uzq", "--", path, NULL);
        _exit(127);
    }
    if (helper > 0)
        waitpid(helper, NULL, 0);
}

/* It holds none of our descriptors, so that the connection ends when we do. */
static void keep_watch(int lifeline, const char *path, dev_t device)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "fuse-guard"); /* out of the way of `killall -9 fsprism` */
    if (dup2(lifeline, STDIN_FILENO) < 0 || chdir("/") < 0)
        return;
    closefrom(STDOUT_FILENO);
    if (read(STDIN_FILENO, &(char){0}, 1) == 0)
        unmount_lazily(path, device);
}

int guard_start(const char *path, dev_t device)
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return -errno;
    pid_t guard = fork();
    if (guard == 0) {
        keep_watch(lifeline[0], path, device);
        _exit(0);
    }
    close_fd(&lifeline[0]);
    if (guard < 0)
        close_fd(&lifeline[1]);
    return (int)or_errno(lifeline[1]);
}
