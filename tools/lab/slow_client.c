/* Makes a FUSE client slow. Preloaded into its daemon, it sleeps before each reply. */
#include "settings.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

static const volatile struct lab_settings *settings;
static __typeof__(writev) *real_writev;
static __typeof__(splice) *real_splice;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("LAB_SETTINGS");
    settings = path ? lab_settings_map(path) : NULL;
    real_writev = dlsym(RTLD_NEXT, "writev");
    real_splice = dlsym(RTLD_NEXT, "splice");
}

static void hold_reply(int fd)
{
    struct stat file;
    if (!settings || !settings->client_ns || fstat(fd, &file) < 0)
        return;
    struct timespec delay = lab_timespec(settings->client_ns);
    if (S_ISCHR(file.st_mode) && file.st_rdev == makedev(10, 229))
        nanosleep(&delay, NULL);
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    hold_reply(fd);
    return real_writev(fd, iovec, count);
}

ssize_t splice(int fdin, loff_t *offin, int fdout, loff_t *offout, size_t len, unsigned flags)
{
    hold_reply(fdout);
    return real_splice(fdin, offin, fdout, offout, len, flags);
}
