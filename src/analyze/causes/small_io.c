/* A program reads or writes a little at a time, and pays for each call. */
#include "analyze/causes/causes.h"

#define FEWEST_CALLS 100
#define LEAST_WAIT (200 * MILLISECOND)

void find_small_io(struct examination *exam)
{
    struct symptom reads = worst_of(exam, OF(SMALL_READ), TEXT_ACTOR),
                   writes = worst_of(exam, OF(SMALL_WRITE), TEXT_ACTOR),
                   all = sum_of(exam, OF(SMALL_READ) | OF(SMALL_WRITE));
    bool reading = reads.waited > writes.waited;
    const struct symptom *worst = reading ? &reads : &writes;
    if (worst->calls < FEWEST_CALLS || all.waited < LEAST_WAIT ||
        !is_worth_naming(exam, all.waited))
        return;
    uint64_t size = worst->amount / worst->calls;
    name_cause(exam, (struct diagnosis){
                         "small-io",
                         HABIT_CAUSE,
                         format("%s %s only %s at a time", worst->actor ?: "a process",
                                reading ? "reads" : "writes", show_size((double)size).text),
                         format("It took %" PRIu64 " calls and %s to move %s, most of all in %s.",
                                worst->calls, show_duration((double)worst->waited).text,
                                show_size((double)worst->amount).text, worst->object ?: "one file"),
                         name_process_and_file(worst),
                         all,
                         {reading ? TROUBLE_SMALL_READS : TROUBLE_SMALL_WRITES,
                          .process = worst->actor, .path = worst->object, .amount = size},
                         {"round-trips-dominate"}});
}
