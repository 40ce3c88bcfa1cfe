/* Finds the process that serves a FUSE mount, by a walk through /proc. For any thread. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

typedef VECTOR(pid_t) pid_list;

/* 0 if there is none that we may see, or several that it could be. */
pid_t daemon_of_mount(dev_t device);

/* The same in two steps, so that many mounts need one walk. The caller frees the list's items. */
pid_list fuse_daemons(void);
pid_t daemon_among(const pid_list *candidates, dev_t device);

/* The caller frees it. */
char *daemon_name(pid_t pid);

struct code {
    const char *bytes; /* or NULL */
    size_t size;
};

/*
 * Its program, or its library whose name starts with `library`. The file stays mapped, and reading
 * it can hang, so this is for a child of output_unless_it_hangs().
 */
struct code daemon_map_code(pid_t daemon, const char *library);
