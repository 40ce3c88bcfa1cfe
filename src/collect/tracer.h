/*
 * A session of the probes alone, on a filesystem as it is mounted: the engine of `trace` and `top`.
 * It finds the target, sets the filter, and follows the mount tables. It owns its session, borrows
 * both configurations, and is for the main thread.
 */
#pragma once

#include "collect/attach.h"
#include "collect/session.h"
#include "collect/trace_config.h"

struct tracer {
    const struct trace_config *config;
    struct session session;
    struct attachment attachment; /* if DIR is a running `fsprism mount` */
    struct target layer;          /* that mount; the session's target is then its source */
    pid_t viewer;                 /* the process that sees DIR as it was named, or 0 for this one */
    char *alias;                  /* DIR as it was named, links and all */
    char *only_beneath;           /* the filter's path as the probes see it, or NULL */
    int cgroup;
    uint64_t routes_read;   /* when the mount tables were last read */
    uint32_t mount_changes; /* as they stood then */
};

/* Checks all that the user named, and changes nothing. A failure here is one of usage. */
int tracer_open(struct tracer *tracer, const struct trace_config *config,
                const struct session_config *session_config, const char *path, struct error *error);

/* Fails if not even the system calls can be timed. */
int tracer_begin(struct tracer *tracer, struct error *error);

/* To be asked often. False once the time is up, or the filesystem is mounted no more. */
bool tracer_goes_on(struct tracer *tracer);

/* How long to wait before asking again, in milliseconds. */
int tracer_patience(const struct tracer *tracer);

void tracer_end(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
