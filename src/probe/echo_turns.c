#include "probe/echo_turns.h"

#include "base/util.h"

#include <math.h>

#define FEW_HOSTS 16 /* in equal turns, each has more than an echo a second */
#define WAIT_HALF_LIFE (2 * SECOND)

static double awaited_by(const struct echo_turn *turn, uint64_t now)
{
    return turn->awaited * exp2(-(double)elapsed(turn->awaited_at, now) / WAIT_HALF_LIFE);
}

void echo_turn_add_wait(struct echo_turn *turn, uint64_t ns, uint64_t now)
{
    turn->awaited = awaited_by(turn, now) + (double)ns;
    turn->awaited_at = MAX(turn->awaited_at, now);
}

void echo_choice_count(struct echo_choice *choice, const struct echo_turn *turn)
{
    choice->hosts++;
    choice->awaited += awaited_by(turn, choice->now);
}

/* A host with twice the weight reaches the same urgency in half the time. */
bool echo_choice_prefers(struct echo_choice *choice, const struct echo_turn *turn)
{
    double share = ratio(awaited_by(turn, choice->now), choice->awaited);
    double weight = choice->hosts > FEW_HOSTS ? 1 + share * choice->hosts : 1;
    double urgency = weight * (double)(elapsed(turn->since, choice->now) + 1);
    if (urgency <= choice->best)
        return false;
    choice->best = urgency;
    return true;
}
