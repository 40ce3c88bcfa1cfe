#include "base/errand.h"

#include "base/clock.h"

static bool is_idle(struct errand_runner *runner)
{
    if (runner->overdue && pthread_tryjoin_np(runner->thread, NULL) == 0) {
        runner->discard(runner->overdue);
        runner->overdue = NULL;
    }
    return !runner->overdue;
}

bool errand_run(struct errand_runner *runner, void *(*work)(void *errand), void *errand,
                void (*discard)(void *errand), uint64_t patience)
{
    if (!is_idle(runner) || pthread_create(&runner->thread, NULL, work, errand) != 0) {
        discard(errand);
        return false;
    }
    /* ThreadSanitizer does not know the join that takes another clock. */
    struct timespec deadline = to_timespec(clock_read(CLOCK_REALTIME) + patience);
    if (pthread_timedjoin_np(runner->thread, NULL, &deadline) == 0)
        return true;
    runner->overdue = errand;
    runner->discard = discard;
    return false;
}

void errand_runner_free(struct errand_runner *runner)
{
    if (!is_idle(runner))
        pthread_detach(runner->thread);
    runner->overdue = NULL;
}
