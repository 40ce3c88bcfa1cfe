#include "model/slow_call.h"

static struct step step_copy(const struct step *step)
{
    struct step copy = *step;
    memset(&copy.inside, 0, sizeof(copy.inside));
    FOR_EACH (stage, step->inside)
        *PUSH(copy.inside) = *stage;
    return copy;
}

struct slow_call slow_call_copy(const struct slow_call *slow)
{
    struct slow_call copy = *slow;
    copy.path = slow->path ? COPY_TEXT(slow->path) : NULL;
    copy.workload = slow->workload ? COPY_TEXT(slow->workload) : NULL;
    /* Steps are large, and most calls have one, so the list gets no room to spare. */
    size_t steps = slow->steps.count;
    copy.steps =
        (__typeof__(copy.steps)){steps ? must(calloc(steps, sizeof(struct step))) : NULL, 0, steps};
    FOR_EACH (step, slow->steps)
        *PUSH(copy.steps) = step_copy(step);
    memset(&copy.stretches, 0, sizeof(copy.stretches));
    FOR_EACH (stretch, slow->stretches)
        *PUSH(copy.stretches) = *stretch;
    return copy;
}

void slow_call_free(struct slow_call *slow)
{
    free(slow->path);
    free(slow->workload);
    FOR_EACH (step, slow->steps)
        free(step->inside.items);
    free(slow->steps.items);
    free(slow->stretches.items);
}

void slow_calls_free(slow_calls *list)
{
    FOR_EACH (slow, *list)
        slow_call_free(slow);
    free(list->items);
    *list = (slow_calls){0};
}
