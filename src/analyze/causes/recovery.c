/* A data server is recovering, scrubbing or replicating, and its clients' requests wait behind
 * that. */
#include "analyze/causes/causes.h"

#include "analyze/loads.h"

/*
 * A sound hard disk moves over 100 MiB, or 100 small objects, in a second. If a tenth of that is
 * too much for a server, the fault is the server's.
 */
#define LEAST_BYTES_PER_SECOND (10.0 * MIB)
#define LEAST_MESSAGES_PER_SECOND 50 /* an object takes two or more */

#define LEAST_SLOW_REQUEST (2 * MILLISECOND)

/* Its clients' reads are among the bytes of a scrub. */
static uint64_t bytes_of_work(const struct recovery_load *load, enum work_kind kind)
{
    return elapsed(kind == WORK_SCRUB ? load->bytes : 0, load->work[kind].bytes);
}

static enum work_kind main_work(const struct recovery_load *load)
{
    enum work_kind most = 0;
    for (enum work_kind kind = 0; kind < WORK_COUNT; kind++)
        if ((COMPARE(bytes_of_work(load, kind), bytes_of_work(load, most))
                 ?: COMPARE(load->work[kind].time, load->work[most].time)) > 0)
            most = kind;
    return most;
}

static double rate_during(const struct work_load *work, uint64_t count)
{
    return ratio((double)count * SECOND, (double)work->time);
}

/* It is no trickle, and a third or more of the daemon's load. A shallow scrub may touch no disk. */
static bool is_heavy(const struct recovery_load *load)
{
    enum work_kind kind = main_work(load);
    const struct work_load *work = &load->work[kind];
    uint64_t bytes = bytes_of_work(load, kind);
    if (rate_during(work, bytes) >= LEAST_BYTES_PER_SECOND)
        return bytes >= load->bytes / 2;
    return kind == WORK_RECOVERY && work->messages >= load->requests && bytes >= load->bytes / 2 &&
           rate_during(work, work->messages) >= LEAST_MESSAGES_PER_SECOND;
}

/* The mean time of the requests that met no such work, or 0 if they were too few to tell. */
static uint64_t usual_time(const struct daemon_load *daemon)
{
    struct client_load total = daemon_total(daemon);
    uint64_t requests = elapsed(daemon->recovery.requests, total.requests);
    return requests < FEWEST_SUFFERERS ? 0 : elapsed(daemon->recovery.time, total.time) / requests;
}

/* What the work added to the time of all requests, by competing with them. */
static uint64_t time_lost(const struct daemon_load *daemon)
{
    const struct recovery_load *load = &daemon->recovery;
    uint64_t mean = load->time / MAX(load->requests, 1);
    if (!is_heavy(load) || mean < LEAST_SLOW_REQUEST)
        return 0;
    return elapsed(usual_time(daemon), mean) * load->requests;
}

static bool is_daemon(const struct daemon_load *daemon, const char *host, const char *name)
{
    return equal(daemon->host, host ?: "") && equal(daemon->name, name ?: "");
}

/* Copies share the link between two servers with the work's own data. */
static bool competes_in(const struct server_place *place)
{
    return place->kind == STAGE_DISK || place->kind == STAGE_QUEUE || place->kind == STAGE_CPU ||
           place->kind == STAGE_RUN_QUEUE || place->kind == STAGE_LOCK ||
           (place->kind == STAGE_SENDING && place->depth);
}

/* Our calls' share of the loss is taken to be that of all the daemon's clients. */
static uint64_t waited_for_work(const struct examination *exam, const struct daemon_load *daemon)
{
    if (!has_recovery(&daemon->recovery))
        return 0;
    uint64_t inside = 0, for_locks = 0;
    FOR_EACH (row, exam->run->profile.culprits)
        if (is_daemon(daemon, row->place.host, row->place.daemon) && competes_in(&row->place)) {
            inside += row->waited;
            for_locks += row->place.kind == STAGE_LOCK ? row->waited : 0;
        }
    double lost = MIN(ratio((double)time_lost(daemon), (double)daemon_total(daemon).time), 1);
    return MAX((uint64_t)(lost * (double)inside), MIN(for_locks, daemon->recovery.held));
}

/* Whether the server that has most of these symptoms lost about as much to its work. */
static bool accounts_for(const struct examination *exam, symptom_set kinds)
{
    struct symptom worst = {0};
    FOR_EACH (row, exam->symptoms)
        if (kinds >> row->kind & 1 && row->waited > worst.waited)
            worst = *row;
    worst.host = worst.kind == SYMPTOM_BACK_LINK ? NULL : worst.host; /* that is the sender's */
    struct suspect suspect = suspect_of(exam, &worst);
    const struct daemon_load *daemon = load_of(exam, &suspect);
    return daemon && waited_for_work(exam, daemon) >= worst.waited / 2;
}

static void list_effects(const struct examination *exam, struct diagnosis *diagnosis)
{
    static const struct {
        const char *id;
        symptom_set kinds; /* or 0 if it need not be of the same server */
    } effects[] = {
        {"slow-disk", OF(DISK)},
        {"slow-replica", OF(REPLICA) | OF(BACK_LINK)},
        {"slow-journal", OF(JOURNAL)},
        {"server-busy", OF(QUEUE)},
        {"slow-server"},
        {"dirty-throttle"},
        {"folder-lock"},
    };
    _Static_assert(LENGTH(effects) <= LENGTH(diagnosis->explains), "all of them may apply");
    for (size_t i = 0, count = 0; i < LENGTH(effects); i++)
        if (!effects[i].kinds || accounts_for(exam, effects[i].kinds))
            diagnosis->explains[count++] = effects[i].id;
}

static char *describe_work(const struct daemon_load *daemon, uint64_t waited)
{
    const struct recovery_load *load = &daemon->recovery;
    enum work_kind kind = main_work(load);
    const struct work_load *work = &load->work[kind];
    if (time_lost(daemon) <= load->held)
        return format("Calls waited %s in all for it to be done with the objects that they needed.",
                      show_duration((double)waited).text);
    AUTO_FREE char *otherwise =
        usual_time(daemon)
            ? format(", and %s at other times", show_duration((double)usual_time(daemon)).text)
            : COPY_TEXT("");
    return format("It %s %s/s for that, against %s/s for its clients. Their requests took %s there "
                  "on average%s.",
                  kind == WORK_SCRUB ? "read" : "moved",
                  show_size(rate_during(work, bytes_of_work(load, kind))).text,
                  show_size(rate_during(work, load->bytes)).text,
                  show_duration(ratio((double)load->time, (double)load->requests)).text, otherwise);
}

/* The work has two ends, so several servers add up, and the one that cost the most is named. */
void find_recovery(struct examination *exam)
{
    static const char *const doing[WORK_COUNT] = {[WORK_RECOVERY] = "recovering or backfilling",
                                                  [WORK_SCRUB] = "scrubbing",
                                                  [WORK_REPLICATION] = "replicating chunks"};
    const struct daemon_load *worst = NULL;
    uint64_t all = 0, most = 0;
    FOR_EACH (daemon, exam->run->profile.loads) {
        uint64_t waited = waited_for_work(exam, daemon);
        all += waited;
        worst = waited > most ? daemon : worst;
        most = MAX(most, waited);
    }
    if (!worst || !is_worth_naming(exam, all) || share_of(exam, all) < LEAST_LEADING_SHARE)
        return;
    struct suspect suspect =
        suspect_of(exam, &(struct symptom){.daemon = worst->name, .host = worst->host});
    AUTO_FREE char *server = describe_suspect(exam, &suspect);
    enum work_kind kind = main_work(&worst->recovery);
    struct diagnosis diagnosis = {"recovery",
                                  SPECIFIC_CAUSE,
                                  format("%s is busy %s", server, doing[kind]),
                                  describe_work(worst, most),
                                  name_suspect(exam, &suspect),
                                  {.waited = all},
                                  trouble_with(TROUBLE_RECOVERY, &suspect)};
    diagnosis.trouble.changes = kind != WORK_SCRUB;
    list_effects(exam, &diagnosis);
    name_cause(exam, diagnosis);
}
