/* How one thread reports its calls and its failures. */
#include "load/runner.h"

#include "base/text.h"
#include "load/content.h"

#include <inttypes.h>

#define NEVER_SLOW (20 * MICROSECOND)
#define TOTALS_EVERY (100 * MILLISECOND)
#define LONGEST_NAP (100 * MILLISECOND)

static const char *cure_for(const struct runner *runner, int code)
{
    if (code == ENOSPC || code == EDQUOT)
        return "free some space, or shrink the workload with --scale";
    if (code == EINVAL && runner->span.call.direct)
        return "this filesystem refuses O_DIRECT or this block size; try a multiple of its sector, "
               "such as 4k, or leave O_DIRECT out";
    if (code == EFBIG)
        return "use smaller files";
    if (code == EOPNOTSUPP || code == ENODEV)
        return "this filesystem cannot do that; choose another operation or engine";
    if (code == EMFILE)
        return "lower openfiles or the threads, or raise `ulimit -n`";
    return "check the filesystem and its servers";
}

int fail_on_file(struct runner *runner, const char *doing, int code)
{
    if (!runner->error.text[0])
        error_describe(&runner->error, "%s of %.400s/%.300s failed: %s; %s", doing,
                       runner->folder_path, runner->name, strerror(code), cure_for(runner, code));
    return -code;
}

void hand_over_totals(struct runner *runner)
{
    const struct totals_sink *sink = &runner->options->totals;
    runner->totals_due = runner->span.end + TOTALS_EVERY;
    for (enum op op = 0; op < OP_COUNT; op++)
        if (runner->totals[op]) {
            sink->add(sink->context, runner->span.call.phase, op, runner->totals[op]);
            op_stats_free(runner->totals[op]);
            free(runner->totals[op]);
            runner->totals[op] = NULL;
        }
}

static void add_to_totals(struct runner *runner, uint64_t bytes)
{
    const struct span *span = &runner->span;
    struct op_stats **totals = &runner->totals[span->call.op];
    if (!*totals)
        *totals = NEW(struct op_stats);
    histogram_add(&(*totals)->latency, span_length(span));
    (*totals)->split.ns[CAUSE_BACKLOG] += span->call.backlog;
    (*totals)->split.ns[CAUSE_UNEXPLAINED] += span_length(span) - span->call.backlog;
    op_stats_count_errors(*totals, span->call.result, 1);
    (*totals)->bytes += bytes;
    (*totals)->direct += span->call.direct;
    if (span->end >= runner->totals_due)
        hand_over_totals(runner);
}

static bool may_be_among_slowest(struct runner *runner, uint64_t length)
{
    bool record = length > runner->longest;
    runner->longest = MAX(runner->longest, length);
    return (record || length >= NEVER_SLOW) &&
           length >= atomic_load_explicit(runner->options->slow_threshold, memory_order_relaxed);
}

static void add_to_accounts(struct runner *runner, enum op op, const struct transfer_times *times,
                            uint64_t bytes)
{
    struct accounts *accounts = &runner->accounts;
    if (!runner->calls && runner->job->kind == JOB_BLOCKS && runner->job->blocks.ramp)
        accounts_restart_cpu(accounts);
    if (op == OP_READ || op == OP_WRITE)
        accounts_add(accounts, op == OP_WRITE ? WRITING : READING, bytes, times);
    else if (op == runner->substitute.op)
        accounts_add(accounts, runner->substitute.way, runner->substitute.bytes, times);
    else if (op == OP_FSYNC && !runner->is_closing)
        timings_add(&accounts->stats->syncs, times->end - times->start);
}

long finish_call(struct runner *runner, enum op op, uint64_t start, long result)
{
    struct transfer_times times = {runner->due, start, clock_now()};
    runner->due = 0;
    runner->idle += times.end - start;
    return finish_queued_call(runner, op, times, start, result);
}

long finish_queued_call(struct runner *runner, enum op op, struct transfer_times times,
                        uint64_t begun, long result)
{
    struct span *span = &runner->span;
    span->end = times.end;
    span->start = times.due = times.due ? MIN(times.due, times.start) : times.start;
    add_to(&runner->steps, 1);
    if (result < 0 && -result != runner->expected)
        fail_on_file(runner, op_name(op), (int)-result);
    if (!is_counting(runner))
        return result;

    uint64_t bytes = op_moves_bytes(op) && result > 0 ? (uint64_t)result : 0;
    if (result >= 0)
        add_to_accounts(runner, op, &times, bytes);
    add_to(&runner->transfers,
           bytes > 0 || (op == OP_FALLOCATE && runner->job->kind == JOB_BLOCKS));
    add_to(&runner->bytes, bytes);
    runner->calls++;
    runner->latency += span_length(span);
    span->call.op = op;
    span->call.result = result;
    span->call.backlog = begun - span->start;
    span->call.path = NULL;
    if (!runner->options->slow_threshold || may_be_among_slowest(runner, span_length(span))) {
        AUTO_FREE char *path = format("%s/%s", runner->folder_path, runner->name);
        span->call.path = text_as_utf8(path);
    }
    if (span->call.path || !runner->options->totals.add)
        sink_put(&runner->options->sink, span);
    else
        add_to_totals(runner, bytes);
    return result;
}

int check_transfer(struct runner *runner, enum op op, long result, uint64_t wanted)
{
    if (result < 0 || (uint64_t)result == wanted)
        return (int)MIN(result, 0);
    runner->accounts.stats->directions[op == OP_WRITE].short_transfers++;
    /* A call that moves some of its bytes does not say what stopped it. */
    if (!runner->error.text[0])
        error_describe(
            &runner->error, "%s of %.400s/%.300s moved only %ld of %" PRIu64 " bytes; %s",
            op_name(op), runner->folder_path, runner->name, result, wanted,
            op == OP_WRITE ? "see whether the filesystem or a quota is full, then check its servers"
                           : "see whether the file was cut, then check the filesystem");
    return -EIO;
}

int check_contents(struct runner *runner, const char *block, uint64_t key, uint64_t offset,
                   uint64_t size)
{
    uint64_t right = content_check(block, key, offset, size);
    return right == size ? 0 : fail_on_contents(runner, offset + right);
}

int fail_on_contents(struct runner *runner, uint64_t offset)
{
    return fail(&runner->error, -EILSEQ,
                "%.400s/%.300s does not hold what was written, from byte %" PRIu64
                " on; unless something else changed it, the filesystem is losing data",
                runner->folder_path, runner->name, offset);
}

void rest_until(struct runner *runner, uint64_t time)
{
    uint64_t start = runner->span.end = clock_now();
    while (runner->span.end < time && should_go_on(runner)) {
        clock_sleep(MIN(MIN(time, runner->deadline) - runner->span.end, LONGEST_NAP));
        runner->span.end = clock_now();
        add_to(&runner->steps, 1);
    }
    runner->idle += runner->span.end - start;
}
