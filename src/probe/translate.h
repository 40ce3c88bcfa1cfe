/* Turns the kernel's events into spans. */
#pragma once

#include "probe/cgroups.h"
#include "probe/sockets.h"

struct translator {
    struct sockets sockets;
    struct cgroup_names cgroups;
    struct span_sink sink;
    char *mountpoint, *mount_root; /* where the filesystem's own paths, those of faults, lie */
    const char *only_beneath;      /* or NULL */
};

void translate_event(struct translator *translator, const void *event, size_t size);

/* `name_bytes` follow the event. The caller frees the path. */
struct call translate_call(struct translator *translator, const struct call_event *event,
                           size_t name_bytes);
