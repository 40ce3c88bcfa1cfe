/* Writers are paused until writeback catches up. */
#include "analyze/causes/causes.h"

void find_dirty_throttle(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(DIRTY_PAGES)),
                   worst = worst_of(exam, OF(DIRTY_PAGES), TEXT_ACTOR);
    if (!is_worth_naming(exam, all.waited))
        return;
    const char *process = worst.actor ?: "a process";
    AUTO_FREE char *waits = describe_waits(&worst);
    name_cause(exam,
               (struct diagnosis){
                   "dirty-throttle",
                   SPECIFIC_CAUSE,
                   format("%s writes faster than its pages are written back", process),
                   format("%s while the kernel paused it at the limit on dirty pages.", waits),
                   COPY_TEXT(process),
                   all,
                   {TROUBLE_DIRTY_PAGES, .process = worst.actor},
                   {"link-limit"}});
}
