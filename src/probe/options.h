/* What a measurement asks of the probes. It borrows all that it points to. */
#pragma once

#include "base/util.h"
#include "shared/events.h"

#include <sys/types.h>

struct probe_options {
    unsigned skipped;        /* a bit for each probe that the user turned off */
    bool report_calls;       /* of other processes; the generator times its own */
    bool details;            /* of every call, for --events */
    bool with_layer;         /* one that takes hints from these probes */
    pid_t layer_pid;         /* of a layer in another process, or 0 */
    pid_t recorder_pid;      /* of the process that writes the recording, or 0 */
    bool follow_routes;      /* see probes_follow_routes() */
    uint64_t whole_from;     /* if not 0, no call this slow is added up in the kernel */
    VECTOR(pid_t) teammates; /* processes that count as part of the generator */
    struct call_filter filter;
    int cgroup;               /* for the filter */
    const char *only_beneath; /* a tidy path, or NULL */
};
