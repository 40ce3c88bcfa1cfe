/* A server froze, failed over or was away. */
#include "analyze/causes/causes.h"

#define STALLS (OF(STALL) | OF(STALL_OR_WAIT) | OF(OUTAGE) | OF(FAILOVER))
#define UNMISTAKABLE_STALL (1500 * MILLISECOND)

/* What the client alone cannot tell, or NULL. */
static const char *doubt_about(const struct symptom *worst, const struct suspect *suspect)
{
    if (!suspect->address)
        return "which one it was";
    if (worst->kind != SYMPTOM_STALL_OR_WAIT)
        return suspect->role == ROLE_DATA ? "whether it froze or its disk did" : NULL;
    return suspect->role == ROLE_DATA ? "whether it froze, or its disk or another copy's server did"
                                      : "whether it froze, or waited for an OSD or another client";
}

static char *describe_evidence(const struct symptom *worst, const struct suspect *suspect)
{
    AUTO_FREE char *waits = describe_waits(worst);
    if (worst->kind == SYMPTOM_OUTAGE)
        return format("%s while its host broke or refused connections, so the network was working.",
                      waits);
    if (worst->kind == SYMPTOM_FAILOVER)
        return format("%s, until the client had connected to it anew.", waits);
    const char *doubt = doubt_about(worst, suspect);
    AUTO_FREE char *agent = doubt ? suggest_agent(suspect, doubt) : COPY_TEXT("");
    return format("%s for it, and the network does not account for that.%s", waits, agent);
}

/* Where all requests are slow, the slowest of them is no stall, and must not get a stall's cure. */
static bool is_tail_of_slow_server(const struct examination *exam, const struct symptom *worst)
{
    if (worst->kind != SYMPTOM_STALL && worst->kind != SYMPTOM_STALL_OR_WAIT)
        return false;
    enum part part = suspect_of(exam, worst).role == ROLE_DATA ? PART_DATA : PART_METADATA;
    struct symptom all = sum_of(exam, STALLS);
    uint64_t span = elapsed(all.start, all.end);
    bool one_after_another = span > 2 * all.longest && all.waited > span / 4 * 3;
    return all.longest < UNMISTAKABLE_STALL &&
           (one_after_another || worst->waited < split_inside(&exam->total->split, part) / 2);
}

void find_server_stalled(struct examination *exam)
{
    struct symptom all = sum_of(exam, STALLS), worst = worst_of(exam, STALLS, TEXT_ADDRESS);
    if (!is_worth_naming(exam, all.waited) || is_tail_of_slow_server(exam, &worst))
        return;
    struct suspect suspect = suspect_of(exam, &worst);
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    size_t others = MAX(count_of(exam, STALLS, TEXT_ADDRESS), 1) - 1;
    AUTO_FREE char *too = others ? format(", as did %zu more", others) : COPY_TEXT("");
    enum trouble_kind kind = TROUBLE_SERVER_FROZE;
    const char *deed = "stopped answering";
    if (worst.kind == SYMPTOM_STALL_OR_WAIT) {
        deed = "stopped answering, or was itself kept waiting";
    } else if (worst.kind == SYMPTOM_OUTAGE) {
        kind = TROUBLE_SERVER_AWAY;
        deed = "went away";
    } else if (worst.kind == SYMPTOM_FAILOVER) {
        kind = TROUBLE_FAILOVER;
        deed = "had to take over or start again";
        too[0] = '\0';
    }
    name_cause(exam, (struct diagnosis){"server-stalled",
                                        SPECIFIC_CAUSE,
                                        format("%s %s%s", server, deed, too),
                                        describe_evidence(&worst, &suspect),
                                        name_suspect(exam, &suspect),
                                        all,
                                        trouble_with(kind, &suspect),
                                        {"slow-server", "dirty-throttle", "folder-lock"}});
}
