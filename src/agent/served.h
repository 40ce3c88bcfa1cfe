/*
 * A request that a daemon has answered, or a notice that it has sent, as its socket and its marks
 * showed it. It is a plain value, which holds for the length of one call. Private to this folder.
 */
#pragma once

#include "model/visit.h"

#define MOST_MARKS 32

struct mark {
    uint64_t time;
    uint64_t busy_until; /* when its thread last marked another request */
    uint32_t thread;
    uint8_t stage; /* as in struct mark_meaning */
    bool held;     /* the same */
};

struct served {
    uint16_t daemon, peer;
    struct request_identity identity; /* with the agent's own number for the connection */
    bool notice, needs_journal, has_one_thread;
    uint64_t lineage;
    uint64_t bytes;

    /* The daemon had all of the request, had read all of it, and had written the reply. */
    uint64_t arrived, read, left;
    uint32_t reader, writer; /* the threads that did the last two, or 0 */
    uint64_t refused;        /* before `arrived`, while the daemon left its socket full or unread */
    uint64_t backlogged;     /* while earlier bytes were waiting in the socket to be sent */
    double sharing;          /* how many requests a daemon's only thread had in hand, or 0 */

    bool marks_expected; /* its daemon puts requests aside, and only marks show for what */
    const struct mark *marks;
    size_t mark_count;
    uint64_t stored; /* the time of the mark that says so, or 0 */
};
