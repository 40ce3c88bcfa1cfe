/*
 * What the user asks of a trace, of one filesystem or of all, and what follows from that for the
 * probes. Whoever starts the trace owns it, and it must not change meanwhile.
 */
#pragma once

#include "probe/probes.h"

/* Which calls are counted. Zeroed, all. */
struct trace_filter {
    uint64_t pid, tree;
    const char *cgroup, *path;
    uint64_t ops; /* a bit for each */
    uint64_t min_latency;
};

struct trace_config {
    bool all; /* every network filesystem, and no DIR */
    struct trace_filter filter;
    const char *program; /* that this process will start, and whose calls are meant; or NULL */
    uint64_t duration;   /* or 0 for no limit */
    bool lists_slow;     /* the slow log will want each call that takes `slower` or more */
    uint64_t slower;
};

/* Checks the processes, and opens the cgroup for the caller to close. That is -1 if there is none.
 */
int trace_filter_open(const struct trace_filter *filter, int *cgroup, struct error *error);

/* `only_beneath` is the filter's path as the probes see it. The caller frees the text, or gets
 * NULL. */
char *trace_describe_filter(const struct trace_config *config, const char *only_beneath);
struct probe_options trace_probe_options(const struct trace_config *config, int cgroup,
                                         const char *only_beneath);
