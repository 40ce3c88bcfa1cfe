/* The ranks of one run: who they are, their barriers, and how one stops them all. */
#pragma once

#include "base/error.h"
#include "team/transport.h"

#include <limits.h>

/* What the team's users send starts here. */
#define TEAM_FIRST_TAG 16

struct member {
    char host[HOST_NAME_MAX + 1], path[256];
    uint64_t device, namespace; /* of its mount, and of its process ids */
    int32_t pid;
    int32_t leader; /* the first rank with the same three, which probes for all of them */
};

struct team {
    int rank, size;
    struct member *members;
    const struct transport *transport;

    void (*take)(void *context, const struct message_in *message);
    bool (*nap)(int milliseconds); /* false if a signal came */
    void *context;

    bool broken;        /* by a signal: the others may be gone, and nothing waits for them */
    struct error alarm; /* why some rank failed, or empty */
    bool failed;        /* the last barrier says so, and so all ranks agree on it */
    int votes;
    unsigned verdicts;
};

/* How many ranks a launcher says that there are; 1 without one. */
int team_launched_size(void);

int team_join(struct team *team, struct error *error);

/* All ranks call these together. They fail once any rank has raised the alarm. */
int team_introduce(struct team *team, const char *path, uint64_t device, struct error *error);
int team_meet(struct team *team, struct error *error);

void team_send(const struct team *team, int to, int tag, const void *bytes, size_t size);
void team_send_to_others(const struct team *team, int tag, const void *bytes, size_t size);
void team_raise_alarm(struct team *team, const struct error *why);

/* Hands what has come to `take`. The second first waits a moment, and is false once broken. */
void team_listen(struct team *team);
bool team_wait(struct team *team);

/* The distance to a rank whose files this one reads, such that most are on another client. */
int team_reading_shift(const struct team *team);

/* Its host, and its DIR if the host has several clients. The caller frees it. */
char *team_client_name(const struct team *team, int rank);

void team_leave(struct team *team);
