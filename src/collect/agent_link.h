/*
 * The client's end of one agent's stream. It trusts nothing that the agent says, and never waits.
 * Whatever goes wrong ends the link, and its status then says why. One thread uses it at a time.
 */
#pragma once

#include "agent/channel.h"
#include "agent/stream.h"
#include "collect/agent_command.h"

#include <poll.h>

#define AGENT_LINK_FDS 3

/* A query that has had no answer yet. */
struct open_query {
    struct query query;
    uint64_t origin; /* the end of the client's own request that led to it */
    uint64_t sent;
    unsigned depth;
    uint32_t asker; /* the mount's number, where several share the agents */
};

struct agent_link {
    struct agent_status status;
    struct agent_command command;
    struct channel channel;
    enum { LINK_STARTING, LINK_GREETED, LINK_READY, LINK_ENDED } state;
    VECTOR(struct open_query) open; /* oldest first */
    size_t answered, sent;          /* the first so many of them */
    uint64_t started, hung_up;      /* the second is when its output ended, or 0 */
    bool behind;                    /* so nothing waits for it, until it has caught up */
    bool owes_mark;
    bool changed; /* its status has, and the owner has yet to clear this */
};

struct link_listener {
    /* `visit` is NULL if the agent does not know the request. It may ask any link for more. */
    void (*answered)(void *context, struct agent_link *link, struct open_query asked,
                     const struct visit *visit);
    daemon_loads *loads; /* are added to */
    void *context;
};

void agent_link_start(struct agent_link *link, const char *command, uint64_t now);

/* Call it when poll() shows anything on these, and also now and then. */
void agent_link_fds(const struct agent_link *link, struct pollfd fds[AGENT_LINK_FDS]);
void agent_link_receive(struct agent_link *link, const struct link_listener *listener,
                        uint64_t now);

/* The same for bytes that the caller has added to the channel. */
void agent_link_read(struct agent_link *link, const struct link_listener *listener);

/* Queries are sent with the next flush. */
void agent_link_ask(struct agent_link *link, struct open_query query);
void agent_link_flush(struct agent_link *link, uint64_t now);

/* The earliest origin of a query that is still worth waiting for, or UINT64_MAX. */
uint64_t agent_link_awaited(struct agent_link *link, uint64_t now);

/* Asks for its last loads. It owes a mark until they have come. */
void agent_link_mark(struct agent_link *link);

/* After the last answer that is wanted. The second waits for the command's keeper. */
void agent_link_end(struct agent_link *link);
void agent_link_free(struct agent_link *link);
