/* Turns a diagnosis into a finding, and holds the bars that several causes must pass. */
#include "analyze/causes/causes.h"

#include "analyze/advice.h"

/* Nobody notices less, however large a share of the waiting it is. */
#define LEAST_NAMED_WAIT (50 * MILLISECOND)

/* Every program looks names up. That is a cause once it takes this long, or each request does. */
#define LEFT_OUT_DIVISOR 10
#define LONG_LOOK_UPS SECOND
#define SLOW_LOOK_UP (2 * MILLISECOND)

bool is_worth_naming(const struct examination *exam, uint64_t ns)
{
    return ns >= LEAST_NAMED_WAIT && share_of(exam, ns) >= LEAST_NAMED_SHARE &&
           !is_trivial(exam->run, ns);
}

/* A disk or a replica slows the servers that wait for it, but a stall or a queue only its own. */
static bool is_of_another_server(const struct finding *effect, const struct diagnosis *diagnosis)
{
    bool spreads = !equal(diagnosis->id, "server-stalled") && !equal(diagnosis->id, "server-busy");
    return !spreads && effect->blames_server && diagnosis->trouble.address &&
           !equal(effect->server, diagnosis->trouble.address);
}

/* A cause explains an effect only if it is of about that size. Else they are two troubles. */
static void explain_effects(struct examination *exam, const struct diagnosis *diagnosis)
{
    double share = share_of(exam, diagnosis->sum.waited);
    for (size_t i = 0; i < LENGTH(diagnosis->explains) && diagnosis->explains[i]; i++)
        FOR_EACH (effect, exam->list)
            if (equal(effect->id, diagnosis->explains[i]) && 2 * share >= effect->share &&
                share >= LEAST_LEADING_SHARE && !is_of_another_server(effect, diagnosis))
                effect->explained_by = diagnosis->id;
}

/* A habit costs more on a slow server, and the user should hear of both. */
static char *describe_unseen_server(const struct examination *exam)
{
    const struct server_stats *server = slow_unseen_server(exam->run);
    if (!server)
        return COPY_TEXT("");
    struct suspect suspect = suspect_of(exam, &(struct symptom){.address = server->address});
    return format(" Much of it is inside the %s; an agent on %s would show why.",
                  server_word(exam->run, server->role), suspect.ip);
}

static const char *public_culprit(const struct diagnosis *diagnosis)
{
    const struct trouble *trouble = &diagnosis->trouble;
    bool of_users = trouble->path || (trouble->process && !trouble->pid); /* a daemon has its pid */
    return (of_users ? trouble->client : diagnosis->culprit) ?: "";
}

static bool is_on_network(enum trouble_kind kind)
{
    return kind == TROUBLE_JITTER || kind == TROUBLE_LOSS || kind == TROUBLE_LOSS_OF_LARGE ||
           kind == TROUBLE_LINK_LIMIT || kind == TROUBLE_ROUND_TRIPS;
}

/* With many calls left out, the writes between two fsyncs may be among them. */
static bool sees_habits(const struct examination *exam)
{
    return exam->total->left_out <= exam->total->latency.count / LEFT_OUT_DIVISOR;
}

void name_cause(struct examination *exam, struct diagnosis diagnosis)
{
    if (diagnosis.specificity == HABIT_CAUSE && !sees_habits(exam)) {
        free(diagnosis.headline);
        free(diagnosis.evidence);
        free(diagnosis.culprit);
        return;
    }
    struct finding finding = {diagnosis.id,
                              .warning = diagnosis.specificity != NO_CAUSE,
                              .headline = diagnosis.headline,
                              .culprit = diagnosis.culprit,
                              .share = share_of(exam, diagnosis.sum.waited),
                              .specificity = diagnosis.specificity};
    finding.public_culprit = COPY_TEXT(public_culprit(&diagnosis));
    SET_TEXT(finding.server, diagnosis.trouble.address ?: "");
    finding.blames_server = finding.server[0] && !is_on_network(diagnosis.trouble.kind);
    AUTO_FREE char *evidence = diagnosis.evidence;
    AUTO_FREE char *unseen =
        finding.specificity == HABIT_CAUSE ? describe_unseen_server(exam) : COPY_TEXT("");
    finding.evidence = format("%s%s", evidence, unseen);
    /* A headline may begin with a program's name, which must keep its case. */
    finding.text = format("%s of the waiting is because %s. %s", percent(finding.share).text,
                          finding.headline, finding.evidence);
    diagnosis.trouble.share = finding.share;
    diagnosis.trouble.share_in_requests = share_of(exam, diagnosis.sum.in_requests);
    finding.advice = advice_on(exam->run, &diagnosis.trouble);
    if (finding.specificity)
        explain_effects(exam, &diagnosis);
    *PUSH(exam->list) = finding;
}

const struct daemon_load *load_of(const struct examination *exam, const struct suspect *suspect)
{
    FOR_EACH (load, exam->run->profile.loads)
        if (equal(load->name, suspect->daemon ?: "") && equal(load->host, suspect->host ?: ""))
            return load;
    return NULL;
}

bool is_short_of_cpu(const struct daemon_load *load)
{
    return load && load->run_queue > 2 * load->cpu;
}

enum specificity weigh_look_ups(const struct examination *exam, const struct symptom *sum)
{
    const struct split *split = &exam->total->split;
    uint64_t in_requests = split_part(split, PART_NETWORK) + split_part(split, PART_METADATA);
    bool slow = typical_round_trip(exam->run) >= DISTANT_ROUND_TRIP ||
                in_requests / MAX(exam->total->round_trips, 1) >= SLOW_LOOK_UP;
    return slow || sum->waited >= LONG_LOOK_UPS ? HABIT_CAUSE : NO_CAUSE;
}
