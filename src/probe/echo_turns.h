/*
 * Which host gets the next echo. A few hosts take equal turns. Among many, no turn would come soon
 * enough, so half of the echoes go to the hosts in proportion to how long calls have lately waited
 * for each. The other half still go round. This is arithmetic alone, with no lock and no clock.
 */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define ECHO_SPACING (52 * MILLISECOND)

struct echo_turn {
    uint64_t since;      /* its last echo, or else when it became known */
    uint64_t awaited_at; /* when `awaited` was last added to */
    double awaited;      /* nanoseconds, which fade with time */
};

void echo_turn_add_wait(struct echo_turn *turn, uint64_t ns, uint64_t now);

/* Set `now` and zero the rest. Count every host in use, and then offer each of them. */
struct echo_choice {
    uint64_t now;
    double hosts, awaited, best;
};

void echo_choice_count(struct echo_choice *choice, const struct echo_turn *turn);

/* Whether it comes before all that were offered so far. */
bool echo_choice_prefers(struct echo_choice *choice, const struct echo_turn *turn);
