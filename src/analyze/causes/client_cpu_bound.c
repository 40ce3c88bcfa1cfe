/* Calls wait for a CPU on this host. */
#include "analyze/causes/causes.h"

/* One other process that takes its turn on a CPU can account for less. */
#define LEAST_WAIT_FOR_CPU (100 * MILLISECOND)
#define LEAST_SHARE 0.3

void find_client_cpu_bound(struct examination *exam)
{
    const struct run *run = exam->run;
    struct symptom sum = sum_of(exam, OF(NO_CPU));
    AUTO_FREE char *waits = sum.calls ? describe_waits(&sum) : COPY_TEXT("Calls waited");
    if (!run->profile.symptoms.count) /* a recording may have only the split */
        sum.waited = exam->total->split.ns[CAUSE_RUN_QUEUE];
    if (sum.waited < LEAST_WAIT_FOR_CPU || share_of(exam, sum.waited) < LEAST_SHARE ||
        is_trivial(run, sum.waited))
        return;
    name_cause(exam,
               (struct diagnosis){"client-cpu-bound",
                                  SPECIFIC_CAUSE,
                                  COPY_TEXT("this host is short of CPU"),
                                  format("%s for a CPU, while the caller%s%s was ready to run.",
                                         waits, run->client ? " or " : "", run->client ?: ""),
                                  COPY_TEXT(sum.actor ?: "this host"),
                                  sum,
                                  {TROUBLE_CLIENT_CPU, .process = sum.actor}});
}
