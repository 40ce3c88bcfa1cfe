/* Unmounting, now or when this process dies. */
#pragma once

#include <sys/types.h>

/* The device of what is mounted at `path`, without asking that filesystem; or 0. */
dev_t mounted_device(const char *path);

/* The caller frees it. NULL if it is mounted nowhere. */
char *where_mounted(dev_t device);

/* Detaches the mount at `path`, if it is still the one with this device. */
void unmount_lazily(const char *path, dev_t device);

/* Leaves a process behind that does so once the returned descriptor, or this process, is gone. */
int guard_start(const char *path, dev_t device);
