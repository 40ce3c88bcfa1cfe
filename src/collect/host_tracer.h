/*
 * The engine of `trace --all` and `top --all`: it follows every network filesystem of the host,
 * from its mounting to its end. A thread of its own reads the mount tables soon after each change.
 * It opens no mount. These functions are for the main thread, and it borrows its configurations.
 */
#pragma once

#include "collect/mount_watch.h"

/* What a command adds before the start. Zeroed, nothing. */
struct host_listeners {
    struct mount_listener mounts;
    const struct slow_log *slow_log; /* one that is started */
    run_concluder *conclude;
    bool tells_of_mounts; /* in the log, as they come and go */
};

struct host_tracer;

/* Checks all that the user named, and opens the folder. Even after a failure it must be closed. */
int host_tracer_open(struct host_tracer **out, const struct trace_config *config,
                     const struct session_config *session_config, struct error *error);

/* Fails if not even the system calls can be timed. The mounts that exist are followed afterwards.
 */
int host_tracer_begin(struct host_tracer *tracer, struct host_listeners listeners,
                      struct error *error);

/* How long until the time is up, in milliseconds: 0 once it is, and -1 if there is no limit. */
int host_tracer_patience(const struct host_tracer *tracer);

/* For any thread, between the beginning and the end. See host_collector_visit(). */
void host_tracer_visit(struct host_tracer *tracer, void (*visit)(void *context, void *feed),
                       void *context);

/* Gives a run for each mount, the worst first. The caller frees them. */
study host_tracer_end(struct host_tracer *tracer);

/* After that: fails unless the recording is whole. */
int host_tracer_check(const struct host_tracer *tracer, struct error *error);
void host_tracer_close(struct host_tracer *tracer);
