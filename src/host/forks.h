/* Tells a filesystem from a fork that has kept the names of its mounts and its daemons. */
#pragma once

#include "fs/fs_type.h"

#include <sys/types.h>

/* The fork, if the daemon's program can be read and is the fork's; otherwise `fs`. */
const struct fs_type *fork_or_original(const struct fs_type *fs, pid_t daemon);
