/* Writes wait for a further copy, and no disk there accounts for that. */
#include "analyze/causes/causes.h"

#define COPYING (OF(REPLICA) | OF(BACK_LINK))

void find_slow_replica(struct examination *exam)
{
    struct symptom all = sum_of(exam, COPYING), worst = worst_of(exam, COPYING, TEXT_ADDRESS);
    if ((all.calls < FEWEST_SUFFERERS && all.waited < SECOND) || !is_worth_naming(exam, all.waited))
        return;
    bool on_link = worst.kind == SYMPTOM_BACK_LINK;
    const char *sender = worst.host;
    worst.host = NULL;
    struct suspect replica = suspect_of(exam, &worst);
    AUTO_FREE char *server = describe_suspect(exam, &replica);
    AUTO_FREE char *waits = describe_waits(&worst);
    AUTO_FREE char *agent = suggest_agent(&replica, "whether it or the link to it is slow");
    struct trouble trouble =
        trouble_with(on_link ? TROUBLE_SLOW_BACK_LINK : TROUBLE_SLOW_REPLICA, &replica);
    trouble.host = on_link ? sender : trouble.host;
    name_cause(
        exam,
        (struct diagnosis){
            "slow-replica",
            SPECIFIC_CAUSE,
            on_link ? format("the servers' own network delays the copy on %s", server)
                    : format("writes wait for their copy on %s", server),
            on_link ? format("%s for the way from %s to that server and back, and not for either "
                             "of the two.",
                             waits, sender ?: "the first copy")
                    : format("%s for it after the first copy was written.%s", waits, agent),
            name_suspect(exam, &replica),
            all,
            trouble,
            {"slow-server", "dirty-throttle", "folder-lock"}});
}
