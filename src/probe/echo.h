/*
 * Measures the network alone, with ICMP echoes. They go only to hosts that the mount's client is
 * connected to, from that connection's own network namespace and address. Each mount has a struct
 * echo. Those of one namespace share a thread, which owns the sockets and sends at most 20 a second
 * for all of them. Any thread may call these functions.
 */
#pragma once

#include "base/error.h"
#include "model/run.h"

#include <netinet/in.h>
#include <sys/types.h>

struct echo_route {
    struct in6_addr local, peer;
    uint32_t interface, network_namespace;
};

struct echo;

/* Samples go to `sink`, from a thread of the echo's own. */
int echo_start(struct echo **out, pid_t client, struct span_sink sink, struct error *error);

/* False if the connection is in a namespace other than the daemon's: it gets no echoes. */
bool echo_connected(struct echo *echo, uint32_t host, const struct echo_route *route);
void echo_disconnected(struct echo *echo, uint32_t host);

/* Echoes stop when the mount is idle, and go only to the hosts that it talks to. */
void echo_mount_used(struct echo *echo, uint64_t time);
void echo_host_used(struct echo *echo, uint32_t host, uint64_t time);

/* Calls waited this long for the host. Among many, it then gets more: see probe/echo_turns.h. */
void echo_host_awaited(struct echo *echo, uint32_t host, uint64_t ns, uint64_t time);

/* Notes in `run` whether a fair number were sent and none came back. True if that changed it. */
bool echo_review(struct echo *echo, struct run *run);

void echo_stop(struct echo *echo);
