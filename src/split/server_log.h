/*
 * What each server was, and when it was down. Private to this folder. The evidence owns it, and
 * only the splitter's thread uses it. With `servers` set and the rest zeroed, it is empty.
 */
#pragma once

#include "base/util.h"
#include "model/address.h"
#include "split/history.h"

/* The roles that a server's traffic has shown, the latest first. Unused ones are unknown. */
struct shown_roles {
    struct {
        uint64_t since;
        enum role role;
    } list[ROLES_KEPT];
};

/* A time in which a server kept giving late replies, as one does that has a long queue. */
struct backlog {
    uint64_t since, last_reply;
};

struct server_log {
    const struct servers *servers;
    VECTOR(struct shown_roles) roles; /* by server */
    VECTOR(struct backlog) backlogs;  /* the latest, by server */
    VECTOR(struct span) down;         /* outages that go on, and so end at UINT64_MAX */
    struct history outages;           /* those that have ended */
    uint64_t work;                    /* the steps of searches through `down` */
};

void server_log_role(struct server_log *log, const struct span *role);

/*
 * The role that the user named, or else the last one shown by `time`. The first role that a server
 * shows also holds for the time before, since it was the same server while it could not be read.
 */
enum role server_role_at(const struct server_log *log, uint32_t server, uint64_t time);

/*
 * An outage begins when a server's host ends or refuses a connection, which shows that the network
 * works. It ends with the next reply in that server's place. These must come in time order.
 */
void server_log_refusal(struct server_log *log, const struct span *refusal);
void server_log_reply(struct server_log *log, const struct span *request);

/* Whether its server was working through a backlog for all of the request's life. */
bool server_kept_answering(const struct server_log *log, const struct span *request);

void server_log_free(struct server_log *log);
