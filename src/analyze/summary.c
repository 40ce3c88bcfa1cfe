#include "analyze/summary.h"

#include "analyze/figures.h"
#include "analyze/replayed.h"
#include "analyze/words.h"
#include "base/clock.h"

#include <assert.h>
#include <inttypes.h>

#define OUTLIER_FACTOR 8 /* by which slow calls must exceed the others for a mean to mislead */
#define HEALTHY_LENGTH (10 * MILLISECOND)

static char *describe_servers(const struct run *run, enum role role)
{
    size_t count = 0;
    const char *address = NULL;
    FOR_EACH (server, run->profile.servers)
        if (server->role == role && requests_total(&server->requests)) {
            count++;
            address = server->address;
        }
    if (count == 1)
        return format(", %s %s", server_word(run, role), address);
    return count ? format(", %zu %ss", count, server_word(run, role)) : COPY_TEXT("");
}

/* Each item starts with a comma. */
static char *list_circumstances(const struct run *run)
{
    AUTO_FREE char *metadata = describe_servers(run, ROLE_METADATA);
    AUTO_FREE char *data = describe_servers(run, ROLE_DATA);
    AUTO_FREE char *both = describe_servers(run, ROLE_BOTH);
    uint64_t round_trip = typical_round_trip(run);
    AUTO_FREE char *ranks = run->clients.count
                                ? format(", %" PRIu64 " ranks on %zu client%s", run->ranks,
                                         run->clients.count, plural(run->clients.count))
                                : COPY_TEXT("");
    return format("%s%s%s%s%s%s%s%s", ranks, metadata, data, both,
                  round_trip ? ", round trip " : "",
                  round_trip ? show_duration((double)round_trip).text : "",
                  run->via_layer ? ", through fsprism's own mount" : "",
                  run->via_layer && run->passthrough ? " with kernel passthrough" : "");
}

char *describe_run(const struct run *run)
{
    AUTO_FREE char *circumstances = list_circumstances(run);
    return format("%s: %s%s%s%s", run->path, nouns_of(run).filesystem, circumstances,
                  run->filter ? "; only " : "", run->filter ?: "");
}

char *describe_circumstances(const struct run *run)
{
    AUTO_FREE char *circumstances = list_circumstances(run);
    return format("Measured by `fsprism %s`%s%s.", run->command,
                  is_trace(run) && !run->filter ? " on the whole filesystem (--path narrows it)"
                                                : "",
                  circumstances);
}

/* Time that a server had the request, but spent waiting for something else. */
static char *subject_behind(const struct run *run, enum cause cause)
{
    struct fs_nouns nouns = nouns_of(run);
    const char *server = nouns.sole_server
                             ?: part_of(cause) == PART_DATA ? nouns.data
                                                            : nouns.metadata;
    switch (cause) {
    case CAUSE_METADATA_JOURNAL:
        return format("The %s's wait for its journal takes", server);
    case CAUSE_METADATA_FETCH:
        return format("The %s's wait for metadata that it had not cached takes", server);
    case CAUSE_METADATA_OTHER_CLIENT:
    case CAUSE_DATA_OTHER_CLIENT:
        return format("The %s's wait for another client takes", server);
    case CAUSE_METADATA_REPLICA:
    case CAUSE_DATA_REPLICA:
        return format("One %s's wait for the replica on another takes", server);
    case CAUSE_METADATA_DISK:
    case CAUSE_DATA_DISK:
        return format("The %s's wait for its disk takes", server);
    default:
        return NULL;
    }
}

/* The largest of those waits, if together they are most of the part; or else CAUSE_COUNT. */
static enum cause chief_wait_behind(const struct run *run, const struct split *split,
                                    enum part part)
{
    enum cause largest = CAUSE_COUNT;
    uint64_t ns = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        AUTO_FREE char *subject = part_of(cause) == part ? subject_behind(run, cause) : NULL;
        ns += subject ? split->ns[cause] : 0;
        if (subject && (largest == CAUSE_COUNT || split->ns[cause] > split->ns[largest]))
            largest = cause;
    }
    return ns > split_part(split, part) / 2 ? largest : CAUSE_COUNT;
}

static char *subject_of(const struct run *run, enum part part)
{
    const char *sole = nouns_of(run).sole_server;
    if (sole && (part == PART_METADATA || part == PART_DATA))
        return format("The %s, over %s requests, takes", sole, part_name(part));
    switch (part) {
    case PART_LAYER:
        return format("fsprism's own mount takes");
    case PART_CLIENT:
        return format("The client, this host, takes");
    case PART_NETWORK:
        return format("The network takes");
    case PART_METADATA:
        return format("The %s takes", nouns_of(run).metadata);
    case PART_DATA:
        return format("The %ss take", nouns_of(run).data);
    case PART_DISK:
        return format("The disk takes");
    default:
        return format("The evidence does not explain");
    }
}

/* In a part, or with a cause other than CAUSE_COUNT in that alone. */
static uint64_t time_in(const struct split *split, enum part part, enum cause cause)
{
    return cause == CAUSE_COUNT ? split_part(split, part) : split->ns[cause];
}

/* The operation of one phase that spent the most time there. */
struct sufferer {
    enum op op;
    const struct op_stats *stats;
    uint64_t ns;
};

static struct sufferer chief_sufferer(const struct run *run, enum part part, enum cause cause)
{
    struct sufferer chief = {0};
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        FOR_OPS (op, stats, &run->profile, phase)
            if (!chief.stats || time_in(&stats->split, part, cause) > chief.ns)
                chief = (struct sufferer){op, stats, time_in(&stats->split, part, cause)};
    return chief;
}

/* A quarter of all the time went to calls at least this long. */
static uint64_t length_of_slowest_quarter(const struct histogram *latency)
{
    double ns = 0;
    for (unsigned bucket = histogram_bucket(latency->max); bucket > 0; bucket--) {
        ns += (double)histogram_bucket_count(latency, bucket) *
              (double)histogram_bucket_middle(bucket);
        if (4 * ns >= (double)latency->sum)
            return MIN(histogram_bucket_middle(bucket), latency->max);
    }
    return 0;
}

static struct label show_rank(const struct histogram *latency, uint64_t rank)
{
    return show_duration(
        (double)histogram_percentile(latency, 100 * ratio((double)rank, (double)latency->count)));
}

/* NULL unless some calls took so much longer than the others that their mean describes none. */
static char *describe_outliers(const struct sufferer *chief)
{
    const struct histogram *latency = &chief->stats->latency;
    uint64_t length = length_of_slowest_quarter(latency);
    uint64_t others = histogram_count_up_to(latency, length / 2), slow = latency->count - others;
    double share = ratio((double)others, (double)latency->count);
    if (!slow || share < 0.2 || histogram_percentile(latency, 50 * share) > length / OUTLIER_FACTOR)
        return NULL;
    struct label least = show_rank(latency, others + 1), most = show_duration((double)latency->max);
    bool alike = equal(least.text, most.text);
    return format("%s of %s %s calls took %s%s%s, and the others typically %s.",
                  show_count(slow).text, show_count(latency->count).text, op_name(chief->op),
                  alike ? "" : least.text, alike ? "" : " to ", most.text,
                  show_rank(latency, (others + 1) / 2).text);
}

static char *describe_waits(const struct sufferer *chief)
{
    uint64_t count = chief->stats->latency.count;
    struct label mean = show_duration((double)chief->ns / (double)count);
    if (count == 1)
        return format("The one %s waited %s there.", op_name(chief->op), mean.text);
    return describe_outliers(chief)
               ?: format("Each %s waits %s there, on average.", op_name(chief->op), mean.text);
}

static bool is_most_of_part(const struct split *split, enum cause cause)
{
    return split->ns[cause] > split_part(split, part_of(cause)) / 2;
}

/* Of the part's causes that have a remark. Round trips get a sentence of their own. */
static char *describe_largest_cause(const struct split *split, enum part part)
{
    static const char *const remarks[CAUSE_COUNT] = {
        [CAUSE_KERNEL] = "in the kernel",
        [CAUSE_FUSE_QUEUE] = "in the queue for the client daemon",
        [CAUSE_DAEMON] = "in the client daemon",
        [CAUSE_RUN_QUEUE] = "waiting for a CPU",
        [CAUSE_LOCK] = "waiting for a lock or a capability",
        [CAUSE_TRANSFER] = "moving data, not on round trips",
        [CAUSE_QUEUEING] = "in queues and spikes on the way",
        [CAUSE_RETRANSMISSION] = "waiting for packets to be resent",
    };
    enum cause largest = CAUSE_COUNT;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (part_of(cause) == part && remarks[cause] &&
            (largest == CAUSE_COUNT || split->ns[cause] > split->ns[largest]))
            largest = cause;
    assert(largest != CAUSE_COUNT);
    if (is_most_of_part(split, largest))
        return format("Most of that is spent %s.", remarks[largest]);
    return format("Of that, %s is spent %s.",
                  show_percent((double)split->ns[largest], (double)split_part(split, part)).text,
                  remarks[largest]);
}

/* What keeps the time of a kind of server from meaning that it is slow, or NULL. */
static char *describe_excuse(const struct run *run, const struct op_stats *total, enum part part)
{
    struct fs_nouns nouns = nouns_of(run);
    bool of_data = part == PART_DATA;
    if (part != PART_METADATA && !of_data)
        return NULL;
    if (is_most_of_part(&total->split, of_data ? CAUSE_DATA_HELD_BACK : CAUSE_METADATA_HELD_BACK))
        return format("The client mostly held requests back: %s.",
                      of_data ? "a server was away, or a pool was paused, full or inactive"
                              : "a server was away, or failing over");
    if (!of_data && metadata_may_wait_for_data(run))
        return format(
            "It may be waiting for the %ss, one of which was about as slow: look at those first.",
            nouns.data);
    if (split_part(&total->overlapped, part) > split_part(&total->split, part) / 2)
        return format("For most of that, the calls were waiting for %s requests as well.",
                      part_name(of_data ? PART_METADATA : PART_DATA));
    if (!of_data && metadata_is_mostly_journal(run))
        return format("Most of that is fsync waiting for its journal, which it keeps on the %ss.",
                      nouns.data);
    return NULL;
}

static char *evidence_for(const struct run *run, const struct split *total, enum part part)
{
    struct sufferer chief = chief_sufferer(run, part, CAUSE_COUNT);
    if (part == PART_UNKNOWN && is_most_of_part(total, CAUSE_BACKLOG))
        return format("Most of that passed between when calls were due and when they were made.");
    if (part == PART_UNKNOWN && is_most_of_part(total, CAUSE_UNDIVIDED))
        return format("Most of that is waiting for replies, on the network or in a server.");
    if (part == PART_UNKNOWN || !chief.stats)
        return format("The warnings say what is missing.");
    if (part == PART_LAYER)
        return format("The filesystem is quick beside it; %s leaves it out.",
                      generates_load(run) ? "`--via direct`"
                                          : "`fsprism trace` on the filesystem itself");
    if (part == PART_CLIENT)
        return describe_largest_cause(total, part);
    if (part != PART_NETWORK)
        return describe_waits(&chief);
    if (!is_most_of_part(total, CAUSE_ROUND_TRIP))
        return describe_largest_cause(total, part);
    double count = (double)chief.stats->latency.count, round_trip = (double)typical_round_trip(run);
    return format("Each %s waits for %.1f round trips of %s, on average.", op_name(chief.op),
                  ratio((double)chief.stats->split.ns[CAUSE_ROUND_TRIP] / count, round_trip),
                  show_duration(round_trip).text);
}

/* Who took the most time, up to the verb; its share; and a sentence on how. */
struct account {
    char *subject;
    uint64_t ns;
    char *evidence;
};

static struct account account_for(const struct run *run, const struct op_stats *total)
{
    const struct split *split = &total->split;
    enum part part = split_largest_part(split);
    /* Their holder may be anywhere, so these are not said to be this host's. */
    CLEANUP(op_stats_free) struct op_stats locks = run_total(run, OP_LOCK);
    if (part == PART_CLIENT && locks.split.ns[CAUSE_LOCK] > split_part(split, part) / 2)
        return (struct account){
            COPY_TEXT("Waiting for file locks takes"), locks.split.ns[CAUSE_LOCK],
            format("Others held them%s.", run->remote ? ", on this client or another" : "")};
    enum cause behind = chief_wait_behind(run, split, part);
    struct sufferer chief = chief_sufferer(run, part, behind);
    if (behind != CAUSE_COUNT && chief.stats)
        return (struct account){subject_behind(run, behind), split->ns[behind],
                                describe_waits(&chief)};
    return (struct account){subject_of(run, part), split_part(split, part),
                            describe_excuse(run, total, part) ?: evidence_for(run, split, part)};
}

/* Lest a share of next to nothing pass for the reason why a program is slow. */
static bool hardly_waited(const struct run *run, const struct op_stats *total)
{
    bool all_counted = !run->profile.waiting.count && !run->profile.lost_events;
    return !generates_load(run) && all_counted && is_trivial(run, total->latency.sum);
}

char *summarize(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    if (!total.latency.count)
        return COPY_TEXT(run->profile.waiting.count ? "No file operation has returned."
                                                    : "No file operations were seen.");
    struct account account = account_for(run, &total);
    AUTO_FREE char *subject = account.subject;
    AUTO_FREE char *evidence = account.evidence;
    double share = ratio((double)account.ns, (double)split_total(&total.split));
    if (hardly_waited(run, &total))
        return format("File operations took only %s in all, during %s. %s %s of that.",
                      show_duration((double)total.latency.sum).text,
                      show_duration((double)run_length(run)).text, subject,
                      show_percent(share, 1).text);
    return format("%s %s of the time%s. %s", subject, show_percent(share, 1).text,
                  run->profile.waiting.count ? " in calls that returned" : "", evidence);
}

char *summarize_with_replay(const struct run *run)
{
    AUTO_FREE char *replay = run->replayed ? summarize_replay(run) : NULL;
    AUTO_FREE char *summary = summarize(run);
    return format("%s%s%s", replay ?: "", replay ? " " : "", summary);
}

bool is_plainly_healthy(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    return length_of_slowest_quarter(&total.latency) < HEALTHY_LENGTH;
}
