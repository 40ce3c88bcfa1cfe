/* The same names, often missing ones, are asked for again and again. */
#include "analyze/causes/causes.h"

#define REPEATS (OF(REPEATED_NAME) | OF(MISSING_NAME))
#define FEWEST_REPEATS 50

void find_repeated_lookups(struct examination *exam)
{
    struct symptom all = sum_of(exam, REPEATS), worst = worst_of(exam, REPEATS, TEXT_ACTOR),
                   missing = sum_of(exam, OF(MISSING_NAME));
    if (all.calls < FEWEST_REPEATS || !is_worth_naming(exam, all.waited))
        return;
    const char *process = worst.actor ?: "a process";
    bool mostly_missing = 2 * missing.waited > all.waited;
    AUTO_FREE char *waits = describe_waits(&all);
    AUTO_FREE char *absent =
        missing.calls ? format(" %s of those names do not exist.",
                               show_percent((double)missing.calls, (double)all.calls).text)
                      : COPY_TEXT("");
    name_cause(
        exam, (struct diagnosis){"repeated-lookups",
                                 weigh_look_ups(exam, &all),
                                 format("%s asks for the same %snames again and again", process,
                                        mostly_missing ? "missing " : ""),
                                 format("%s for names that had been looked up within the minute.%s",
                                        waits, absent),
                                 COPY_TEXT(process),
                                 all,
                                 {mostly_missing ? TROUBLE_MISSING_NAMES : TROUBLE_REPEATED_NAMES,
                                  .process = worst.actor, .path = worst.object},
                                 {"round-trips-dominate"}});
}
