/* The client daemon keeps hitting a cgroup's CPU limit. */
#include "analyze/causes/causes.h"

void find_client_throttled(struct examination *exam)
{
    const struct run *run = exam->run;
    const struct split *split = &exam->total->split;
    /* A handler that waits for a throttled thread of its daemon shows no wait for a CPU itself. */
    uint64_t exposed =
        split_part(split, PART_CLIENT) - split->ns[CAUSE_KERNEL] + split->ns[CAUSE_UNEXPLAINED];
    double at_once = MAX(ratio((double)exam->waited, (double)run_length(run)), 1);
    struct symptom sum = {
        .waited = (uint64_t)MIN((double)run->profile.client_throttled * at_once, (double)exposed)};
    if (!is_worth_naming(exam, sum.waited))
        return;
    name_cause(exam, (struct diagnosis){
                         "client-throttled",
                         SPECIFIC_CAUSE,
                         format("%s, on this host, keeps hitting its CPU limit",
                                run->client ?: "the client daemon"),
                         format("Its cgroup was throttled for %s, counted over all CPUs, while it "
                                "had calls to serve.",
                                show_duration((double)run->profile.client_throttled).text),
                         name_client_daemon(run),
                         sum,
                         {TROUBLE_CLIENT_THROTTLED, .process = run->client, .pid = run->client_pid},
                         {"client-cpu-bound"}});
}
