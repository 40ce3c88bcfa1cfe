#include "report/summary.h"

#include "base/units.h"
#include "report/figures.h"
#include "report/replayed.h"

#include <inttypes.h>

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

char *describe_run(const struct run *run)
{
    AUTO_FREE char *metadata = describe_servers(run, ROLE_METADATA);
    AUTO_FREE char *data = describe_servers(run, ROLE_DATA);
    AUTO_FREE char *both = describe_servers(run, ROLE_BOTH);
    uint64_t round_trip = typical_round_trip(run);
    const char *layer =
        run->passthrough ? "through the layer, with kernel passthrough" : "through the layer";
    AUTO_FREE char *ranks = run->clients.count
                                ? format(", %" PRIu64 " ranks on %zu client%s", run->ranks,
                                         run->clients.count, run->clients.count == 1 ? "" : "s")
                                : COPY_TEXT("");
    return format("%s: %s%s%s%s%s%s%s, %s%s%s", run->path, vocabulary_of(run).filesystem, ranks,
                  metadata, data, both, round_trip ? ", round trip " : "",
                  round_trip ? show_duration((double)round_trip).text : "",
                  run->via_layer ? layer : "direct", run->filter ? "; only " : "",
                  run->filter ?: "");
}

static char *subject_of(const struct run *run, enum part part)
{
    const char *sole = vocabulary_of(run).sole_server;
    if (sole && (part == PART_METADATA || part == PART_DATA))
        return format("The %s, over %s requests, takes", sole, part_name(part));
    switch (part) {
    case PART_LAYER:
        return format("fsprism's own layer takes");
    case PART_CLIENT:
        return format("The client, this host, takes");
    case PART_NETWORK:
        return format("The network takes");
    case PART_METADATA:
        return format("The %s takes", vocabulary_of(run).metadata);
    case PART_DATA:
        return format("The %ss take", vocabulary_of(run).data);
    case PART_DISK:
        return format("The disk takes");
    default:
        return format("The evidence does not explain");
    }
}

/* The operation of one phase that spent the most time in this part. */
static const struct op_stats *chief_sufferer(const struct run *run, enum part part, enum op *op)
{
    const struct op_stats *chief = NULL;
    for (size_t phase = 0; phase < run->profile.phases.count; phase++)
        for (enum op each = 0; each < OP_COUNT; each++) {
            const struct op_stats *stats = profile_find_op(&run->profile, phase, each);
            if (stats &&
                (!chief || split_part(&stats->split, part) > split_part(&chief->split, part))) {
                chief = stats;
                *op = each;
            }
        }
    return chief;
}

static const char *client_remark(const struct split *split)
{
    static const char *const remarks[] = {
        [CAUSE_KERNEL] = "in the kernel",
        [CAUSE_FUSE_QUEUE] = "in the FUSE queue",
        [CAUSE_DAEMON] = "in the client daemon",
        [CAUSE_RUN_QUEUE] = "waiting for a CPU",
        [CAUSE_LOCK] = "waiting for a lock or a capability",
    };
    enum cause largest = CAUSE_KERNEL;
    for (enum cause cause = CAUSE_KERNEL; cause <= CAUSE_LOCK; cause++)
        if (split->ns[cause] > split->ns[largest])
            largest = cause;
    return remarks[largest];
}

static char *evidence_for(const struct run *run, const struct split *total, enum part part)
{
    enum op op = OP_NONE;
    const struct op_stats *chief = chief_sufferer(run, part, &op);
    if (part == PART_UNKNOWN || !chief)
        return format("The warnings say what is missing.");
    if (part == PART_LAYER)
        return format("The filesystem is quick beside it; `bench --via direct` leaves it out.");
    if (part == PART_CLIENT)
        return format("Most of that is spent %s.", client_remark(total));
    double count = (double)chief->latency.count, round_trip = (double)typical_round_trip(run);
    if (part == PART_NETWORK &&
        share_of_cause(total, CAUSE_ROUND_TRIP) > share_of_part(total, part) / 2)
        return format("Each %s waits for %.1f round trips of %s.", op_name(op),
                      ratio((double)chief->split.ns[CAUSE_ROUND_TRIP] / count, round_trip),
                      show_duration(round_trip).text);
    if (part == PART_NETWORK)
        return format("Most of that is %s, not round trips.",
                      total->ns[CAUSE_TRANSFER] > total->ns[CAUSE_RETRANSMISSION]
                          ? "moving data"
                          : "waiting for lost packets");
    return format("Each %s waits %s there.", op_name(op),
                  show_duration((double)split_part(&chief->split, part) / count).text);
}

char *summarize(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    if (!total.latency.count)
        return format("No file operations were seen.");
    enum part part = split_largest_part(&total.split);
    double share = share_of_part(&total.split, part);
    AUTO_FREE char *subject = subject_of(run, part);
    AUTO_FREE char *evidence = evidence_for(run, &total.split, part);
    AUTO_FREE char *comparison = run->replayed ? summarize_replay(run) : NULL;
    return format("%s%s%s %s of the time%s. %s", comparison ?: "", comparison ? " " : "", subject,
                  show_percent(share, 1).text, share < 0.5 ? ", the largest of several parts" : "",
                  evidence);
}
