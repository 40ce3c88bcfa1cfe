/*
 * Turns the kernel's events into observations: paths are put together, and cgroups get their names.
 * What needs this host is settled here, so that all that follows can run anywhere. It belongs to
 * the thread that takes the events.
 */
#pragma once

#include "host/cgroups.h"
#include "model/observation.h"
#include "probe/details.h"
#include "probe/echo.h"

struct translator {
    struct echo *echo; /* or NULL */
    struct cgroup_names cgroups;
    struct details details;
    bool gives_details;
    struct observer observer;
    char *mountpoint, *mount_root; /* where the filesystem's own paths, those of faults, lie */
    const char *only_beneath;      /* or NULL */
};

void translate_event(struct translator *translator, const void *event, size_t size);

/* `name_bytes` follow the event. The caller frees the call. */
struct call translate_call(struct translator *translator, const struct call_event *event,
                           size_t name_bytes);
