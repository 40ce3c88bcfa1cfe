#include "analyze/projection.h"

#include "analyze/figures.h"
#include "base/clock.h"

#define PAYLOAD_SHARE (1448.0 / 1514) /* of a full Ethernet frame with TCP over IPv4 */
#define LEAST_SAVING 0.01

static uint64_t whole_ns(double ns)
{
    return (uint64_t)MIN(MAX(ns, 0), 0x1p62);
}

static double time_on_link(double bytes, double bandwidth)
{
    return bytes / PAYLOAD_SHARE * 8 / bandwidth * SECOND;
}

/*
 * A call that waited for the end of a request would wait for all of a longer round trip. It gains
 * from a shorter one only as much as it waited.
 */
static uint64_t round_trip_time(uint64_t waited, uint64_t count, double before, double after)
{
    double each_in_full = (double)waited + (double)count * (after - before);
    return whole_ns(after > before ? each_in_full : (double)waited * ratio(after, before));
}

/* No part that is made faster frees a lock, hurries another client, or ends a pause or failover. */
static bool follows_speed(enum cause cause)
{
    return cause != CAUSE_LOCK && cause != CAUSE_METADATA_HELD_BACK &&
           cause != CAUSE_DATA_HELD_BACK && cause != CAUSE_METADATA_LOCK &&
           cause != CAUSE_METADATA_OTHER_CLIENT && cause != CAUSE_DATA_OTHER_CLIENT;
}

/* An MDS that waits for its journal, or for what it has not cached, is as fast as the OSDs are. */
static enum part part_that_sets_speed(enum cause cause)
{
    return cause == CAUSE_METADATA_JOURNAL || cause == CAUSE_METADATA_FETCH ? PART_DATA
                                                                            : part_of(cause);
}

static double factor_of(const struct what_if *what_if, enum part part)
{
    return what_if->factors[part] > 0 ? what_if->factors[part] : 1;
}

/* Where a call waited for both kinds of server at once, it still waits for the slower. */
static uint64_t scaled_time(const struct op_stats *stats, enum cause cause, uint64_t ns,
                            const struct what_if *what_if)
{
    double own = factor_of(what_if, part_that_sets_speed(cause));
    double both = MAX(factor_of(what_if, PART_METADATA), factor_of(what_if, PART_DATA));
    uint64_t overlapped = MIN(stats->overlapped.ns[cause], ns);
    if (!follows_speed(cause) || (own == 1 && !overlapped))
        return ns;
    return whole_ns((double)(ns - overlapped) * own + (double)overlapped * both);
}

static struct split project_op(const struct op_stats *stats, const struct what_if *what_if,
                               const struct histogram *round_trips)
{
    struct split split = stats->split;
    uint64_t round_trip = histogram_percentile(round_trips, 50);
    /* On a full link echoes wait behind the data, and that wait goes with the link. */
    if (what_if->bandwidth > 0 && split.ns[CAUSE_TRANSFER] > split.ns[CAUSE_ROUND_TRIP]) {
        round_trip = histogram_percentile(round_trips, 0);
        split.ns[CAUSE_QUEUEING] = 0;
        split.ns[CAUSE_ROUND_TRIP] =
            MIN(split.ns[CAUSE_ROUND_TRIP], stats->round_trips * round_trip);
    }
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        split.ns[cause] = scaled_time(stats, cause, split.ns[cause], what_if);
    if (what_if->changes_round_trip)
        split.ns[CAUSE_ROUND_TRIP] =
            round_trip_time(split.ns[CAUSE_ROUND_TRIP], stats->round_trips, (double)round_trip,
                            (double)what_if->round_trip);
    if (what_if->bandwidth > 0)
        split.ns[CAUSE_TRANSFER] =
            whole_ns(time_on_link((double)stats->wire_bytes, what_if->bandwidth));
    return split;
}

/*
 * Calls share the link, with each other and with writeback and read-ahead. So a phase lasts at
 * least as long as all its bytes take, and the calls that waited for bytes make up the difference.
 */
static void share_link(const struct run *run, size_t phase, struct projected *rows, size_t count,
                       double bandwidth)
{
    double before = 0, after = 0, waited_bytes = 0, written = 0, read = 0;
    for (const struct projected *row = rows; row < rows + count; row++) {
        before += (double)split_total(&row->recorded->split);
        after += (double)split_total(&row->split);
        waited_bytes += (double)row->recorded->wire_bytes;
        written += row->op == OP_WRITE ? (double)row->recorded->bytes : 0;
        read += row->op == OP_READ ? (double)row->recorded->bytes : 0;
    }
    double bytes = MAX(written, MIN(read, (double)run->profile.phases.items[phase].fetched));
    double length = (double)run_phase_length(run, phase), at_once = MAX(ratio(before, length), 1);
    double lacking = before + at_once * (time_on_link(bytes, bandwidth) - length) - after;
    for (struct projected *row = rows; row < rows + count; row++)
        row->split.ns[CAUSE_TRANSFER] +=
            whole_ns(lacking * ratio((double)row->recorded->wire_bytes, waited_bytes));
}

static void list_assumptions(struct projection *projection, const struct run *run,
                             const struct what_if *what_if)
{
    *PUSH(projection->assumptions) =
        "The same operations send the same requests, so caches hit and miss as they did.";
    if (what_if->changes_round_trip)
        *PUSH(projection->assumptions) = "Every server is that far away, and the servers' traffic "
                                         "among themselves is as it was.";
    if (what_if->bandwidth > 0)
        *PUSH(projection->assumptions) = "This client has that link to itself, and TCP fills it.";
    if (what_if->factors[PART_METADATA] > 0 && metadata_may_wait_for_data(run))
        *PUSH(projection->assumptions) =
            "The metadata servers' time is their own. In this run that is in doubt: they may have "
            "been waiting for a data server.";
    if (run->profile.culprits.count &&
        (what_if->factors[PART_METADATA] > 0 || what_if->factors[PART_DATA] > 0))
        *PUSH(projection->assumptions) =
            "A wait for the metadata server's journal or for a fetch goes with the data servers' "
            "speed, and a wait for another client with neither.";
    *PUSH(projection->assumptions) =
        "All other time stays as it was, also that spent in queues and waiting for locks.";
}

struct projection project(const struct run *run, const struct what_if *what_if)
{
    struct projection projection = {0};
    CLEANUP(histogram_free) struct histogram round_trips = all_round_trips(run);
    for (size_t phase = 0; phase < MIN(run->phases.count, run->profile.phases.count); phase++) {
        size_t first = projection.rows.count;
        FOR_OPS (op, stats, &run->profile, phase)
            *PUSH(projection.rows) =
                (struct projected){phase, op, stats, project_op(stats, what_if, &round_trips)};
        if (what_if->bandwidth > 0 && projection.rows.count > first)
            share_link(run, phase, projection.rows.items + first, projection.rows.count - first,
                       what_if->bandwidth);
    }
    FOR_EACH (row, projection.rows) {
        projection.before += split_total(&row->recorded->split);
        projection.after += split_total(&row->split);
    }
    list_assumptions(&projection, run, what_if);
    return projection;
}

void projection_free(struct projection *projection)
{
    free(projection->rows.items);
    free(projection->assumptions.items);
}

int what_if_check(const struct what_if *what_if, const struct run *run, struct error *error)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    for (enum part part = 0; part < PART_COUNT; part++) {
        bool of_network =
            part == PART_NETWORK && (what_if->changes_round_trip || what_if->bandwidth > 0);
        if (!of_network && what_if->factors[part] <= 0)
            continue;
        if (!can_have_part(run->remote, part))
            return fail(error, -EINVAL, "a run on %s has no %s time to change; %s", run->filesystem,
                        part_name(part),
                        run->remote ? "a server's disks count as data or metadata"
                                    : "replay it on a cluster with --record, and project that");
        if (!run_measures(run, &total.split, part) || (of_network && !typical_round_trip(run)))
            return fail(error, -EINVAL,
                        "this run did not measure the %s; record it again as root, with all probes "
                        "and pings",
                        of_network ? "round trip" : "split");
    }
    return 0;
}

/* The share of all time that this part would save at twice its speed. */
static double saving_of(const struct op_stats *total, enum part part)
{
    struct what_if twice = {0};
    uint64_t saved = 0;
    twice.factors[part] = 0.5;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        saved += elapsed(scaled_time(total, cause, total->split.ns[cause], &twice),
                         total->split.ns[cause]);
    return ratio((double)saved, (double)split_total(&total->split));
}

/* Of all time: what no change in the list would touch, and what may belong to another part. */
static double share_beyond_reach(const struct op_stats *total, bool metadata_in_doubt)
{
    uint64_t ns = split_part(&total->split, PART_UNKNOWN);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (!follows_speed(cause) || (cause == CAUSE_METADATA && metadata_in_doubt))
            ns = MAX(ns, total->split.ns[cause]);
    return ratio((double)MAX(ns, split_total(&total->overlapped)),
                 (double)split_total(&total->split));
}

struct best_change best_change(const struct run *run)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    const struct split *split = &total.split;
    double transfer = (double)split->ns[CAUSE_TRANSFER];
    bool in_doubt = metadata_may_wait_for_data(run) || metadata_is_mostly_journal(run);
    const struct best_change changes[] = {
        {{true, typical_round_trip(run) / 2},
         "half the round trip",
         share_of_cause(split, CAUSE_ROUND_TRIP) / 2},
        {{.bandwidth = 2 * ratio(time_on_link((double)total.wire_bytes, 1), transfer)},
         "twice the bandwidth",
         share_of_cause(split, CAUSE_TRANSFER) / 2},
        {{.factors[PART_METADATA] = 0.5},
         "metadata served twice as fast",
         in_doubt ? 0 : saving_of(&total, PART_METADATA)},
        {{.factors[PART_DATA] = 0.5}, "data served twice as fast", saving_of(&total, PART_DATA)},
        {{.factors[PART_DISK] = 0.5}, "a disk twice as fast", saving_of(&total, PART_DISK)},
        {{.factors[PART_CLIENT] = 0.5}, "a client twice as fast", saving_of(&total, PART_CLIENT)},
    };
    /* None is the best while more time goes to something that is not in the list. */
    struct best_change best = {.saving =
                                   MAX(share_beyond_reach(&total, in_doubt) / 2, LEAST_SAVING)};
    for (size_t i = 0; i < LENGTH(changes) && !is_trivial(run, total.latency.sum); i++)
        if (changes[i].saving > best.saving)
            best = changes[i];
    return best;
}

char *describe_best_change(const struct run *run)
{
    struct best_change best = best_change(run);
    if (!best.text)
        return NULL;
    AUTO_FREE char *change = what_if_text(&best.what_if);
    return format("A projection, not advice: with %s, file operations would take %s less time "
                  "(report --what-if %s).",
                  best.text, show_percent(best.saving, 1).text, change);
}
