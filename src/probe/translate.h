/*
 * Turns the kernel's events into observations: paths are put together, and callers get their names.
 * What needs this host is settled here, so that all that follows can run anywhere. It belongs to
 * the thread that takes the events.
 */
#pragma once

#include "host/cgroups.h"
#include "host/workloads.h"
#include "model/observation.h"
#include "probe/details.h"
#include "probe/echo.h"

struct translator {
    struct echo *echo; /* or NULL */
    struct cgroup_names cgroups;
    struct workloads workloads;
    dev_t device; /* of the filesystem whose calls these are */
    struct details details;
    bool gives_details;
    struct observer observer;
    char *mountpoint, *mount_root; /* where the filesystem's own paths, those of faults, lie */
    const char *only_beneath;      /* or NULL */
};

/* For `name_removed` in struct cgroup_names. `map` is the BPF map `cgroup_paths`. */
char *translate_removed_cgroup(void *map, uint64_t id);

void translate_event(struct translator *translator, const void *event, size_t size);

/* `name_bytes` follow the event. The caller frees the call. */
struct call translate_call(struct translator *translator, const struct call_event *event,
                           size_t name_bytes);
