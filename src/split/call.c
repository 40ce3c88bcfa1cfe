/*
 * Divides a call by what its thread, and the layer's workers on its behalf, were doing.
 *
 * Take a stat on a FUSE mount. Its thread runs in the kernel, sends a FUSE request, sleeps, is
 * woken, waits for a CPU, and runs until it returns. The FUSE request says most, so it is followed
 * first, into the daemon and on to the servers (daemon.c). Then come the thread's block requests,
 * and then what is left of its sleeps. A thread that was not asleep was on a CPU.
 */
#include "split/breakdown.h"

#include <linux/fuse.h>

static bool lies_within(const struct span *span, struct range range)
{
    return span->start >= range.from && span->end <= range.to;
}

bool is_brief(struct breakdown *breakdown, struct range wait, uint64_t limit)
{
    uint64_t excess = elapsed(limit, ledger_unclaimed(&breakdown->ledger, wait));
    if (!excess)
        return true;
    size_t searched = 0;
    FOR_SPANS (entry, search_all(&breakdown->evidence->sleeps, wait.from, wait.to)) {
        struct range runnable = range_within(runnable_part(&entry->span), wait);
        if (elapsed(runnable.from, runnable.to) >= excess / THREADS_IN_A_HAND_OVER + 1)
            return true;
        if (++searched == MOST_SLEEPS_SEARCHED)
            return false;
    }
    return false;
}

bool is_hand_over(struct breakdown *breakdown, struct range wait)
{
    uint64_t explained = elapsed(wait.from, wait.to) - ledger_unclaimed(&breakdown->ledger, wait);
    return is_brief(breakdown, wait, LONGEST_HAND_OVER + explained / HAND_OVER_DIVISOR);
}

/*
 * Read-ahead, writeback and the parts of a large O_DIRECT call are sent in the background, often by
 * another thread. The caller is tied to them by the FUSE node whose request ended its sleep.
 */
static void attribute_background_wait(struct breakdown *breakdown, const struct span *sleep,
                                      struct range wait)
{
    uint64_t node = sleep->sleep.woken_node;
    if (node == WOKEN_BY_CLIENT && !breakdown->evidence->conditions.fuse) {
        attribute_unknown_request(breakdown, sleep, wait);
        return;
    }
    FOR_SPANS (entry,
               search_key(&breakdown->evidence->fuse, key_of_file(node, false), wait.from, wait.to))
        if (entry->span.fuse.node == node)
            attribute_fuse_request(breakdown, &entry->span, wait);
    blame_rest(breakdown, wait,
               is_hand_over(breakdown, wait) ? RULE_FUSE_HAND_OVER : RULE_UNMATCHED_WAIT, sleep);
}

/*
 * balance_dirty_pages() pauses a writer for a time that it computes from the rate of writeback, so
 * no reply ends the sleep. The pause goes to whatever the mount's writeback was waiting for then,
 * whichever file that was of. While none was under way, nothing shows what it was for.
 */
static void attribute_throttle(struct breakdown *breakdown, const struct span *sleep,
                               struct range wait)
{
    struct evidence *evidence = breakdown->evidence;
    const struct conditions *conditions = &evidence->conditions;
    uint64_t until = wait.to + MIN(LONGEST_THROTTLE, UINT64_MAX - wait.to);
    breakdown->throttled += ledger_unclaimed(&breakdown->ledger, wait);
    if (!conditions->remote || conditions->served_by_host) {
        blame_cause(breakdown, wait, RULE_DIRTY_THROTTLE, sleep,
                    conditions->remote ? CAUSE_DATA : CAUSE_DISK);
        return;
    }
    size_t first = breakdown->claims.count;
    FOR_SPANS (entry, search_all(&evidence->fuse, wait.from, until))
        if (entry->span.fuse.background && entry->span.fuse.opcode == FUSE_WRITE)
            attribute_fuse_request(breakdown, &entry->span, wait);
    /* A daemon answers a write from its cache, and its own writeback is not what the kernel sees.
     */
    if (conditions->kernel_client)
        FOR_SPANS (entry, search_all(&evidence->requests, wait.from, until))
            if (entry->span.request.role == ROLE_DATA &&
                entry->span.request.sent > entry->span.request.received)
                charge_request(breakdown, entry, wait, RULE_DIRTY_THROTTLE);
    blame_cause(breakdown, wait, RULE_DIRTY_THROTTLE, sleep, CAUSE_UNEXPLAINED);
    mark_estimates(breakdown, first);
}

/*
 * A wait for the journal looks like a wait for a lock, but for the disk being busy meanwhile. If
 * the journal's requests cannot be seen, a long wait may be either.
 */
static void attribute_local_wait(struct breakdown *breakdown, const struct span *sleep,
                                 struct range wait)
{
    FOR_SPANS (entry, search_all(&breakdown->evidence->disk, wait.from, wait.to))
        if (entry->span.disk.by_kernel)
            blame(breakdown, range_of(&entry->span), wait, RULE_JOURNAL_IO, &entry->span);
    bool may_be_disk =
        !breakdown->evidence->conditions.disks && elapsed(wait.from, wait.to) > LONGEST_LOCK_WAIT;
    blame_rest(breakdown, wait, may_be_disk ? RULE_PROBE_MISSING : RULE_KERNEL_LOCK, sleep);
}

/*
 * A lock is handed over by the thread that had it. A timer or an interrupt ends other waits, such
 * as an NFS client's pause before it asks a busy server again.
 */
static enum rule_id rule_for_remote_wait(const struct conditions *conditions,
                                         const struct span *sleep)
{
    if (!conditions->daemon) /* only a client that is watched is known not to have woken it */
        return RULE_PROBE_MISSING;
    return sleep->sleep.waker == WAKER_OTHER ? RULE_UNMATCHED_WAIT : RULE_KERNEL_LOCK;
}

/*
 * An NFS client also sleeps between its tries while the server is recovering, so there it takes a
 * denial, or a holder on this host that hands the lock over.
 */
static bool waits_for_file_lock(struct breakdown *breakdown, const struct span *sleep)
{
    const struct conditions *conditions = &breakdown->evidence->conditions;
    if (breakdown->call->call.op != OP_LOCK)
        return false;
    if (conditions->daemon || !conditions->remote)
        return true;
    if (!conditions->kernel_client)
        return false;
    struct search earlier = search_thread(&breakdown->evidence->requests, sleep->thread,
                                          breakdown->call->start, sleep->start);
    const struct entry *last = search_next(&earlier);
    return sleep->sleep.waker != WAKER_OTHER || (last && last->span.request.lock_denied);
}

/* The kind of sleep, and who ended it, tell what the thread was blocked on. */
static void attribute_wait(struct breakdown *breakdown, const struct span *sleep, struct range wait)
{
    const struct conditions *conditions = &breakdown->evidence->conditions;
    enum sleep_reason reason = sleep->sleep.reason;
    if (reason == SLEEP_LAYER || reason == SLEEP_MUTEX)
        blame_rest(breakdown, wait, reason == SLEEP_LAYER ? RULE_LAYER_OVERHEAD : RULE_MUTEX,
                   sleep);
    else if (reason == SLEEP_LEFT_OUT)
        blame_rest(breakdown, wait, RULE_EVIDENCE_GAP, sleep);
    else if (reason == SLEEP_THROTTLED)
        attribute_throttle(breakdown, sleep, wait);
    else if (sleep->sleep.woken_node && conditions->kernel_client)
        attribute_kernel_wait(breakdown, sleep, wait);
    else if (sleep->sleep.woken_node)
        attribute_background_wait(breakdown, sleep, wait);
    else if (reason == SLEEP_IO)
        blame_rest(breakdown, wait, conditions->remote ? RULE_UNMATCHED_WAIT : RULE_IO_WAIT, sleep);
    else if (waits_for_file_lock(breakdown, sleep))
        blame_rest(breakdown, wait, RULE_FILE_LOCK, sleep);
    else if (conditions->remote)
        blame_rest(breakdown, wait, rule_for_remote_wait(conditions, sleep), sleep);
    else
        attribute_local_wait(breakdown, sleep, wait);
}

static void attribute_sleep(struct breakdown *breakdown, const struct span *sleep,
                            struct range window, bool layered)
{
    struct range wait = range_within(blocked_part(sleep), window);
    if (ledger_unclaimed(&breakdown->ledger, wait))
        attribute_wait(breakdown, sleep, wait);
    /* Without the layer there would have been no such sleep to come back from. */
    bool for_layer = layered || sleep->sleep.reason == SLEEP_LAYER;
    blame(breakdown, runnable_part(sleep), window, for_layer ? RULE_LAYER_OVERHEAD : RULE_RUN_QUEUE,
          sleep);
}

/*
 * A call that sent a long request in the background, and returned just as that was answered, slept
 * for it. Once in a long while the scheduler's probe misses such a sleep, which must not pass for
 * CPU time.
 */
static void attribute_unseen_sleep(struct breakdown *breakdown, uint32_t thread,
                                   struct range window)
{
    size_t first = breakdown->claims.count;
    uint64_t lately = MAX(window.from, elapsed(LONGEST_HAND_OVER, window.to));
    FOR_SPANS (entry, search_thread(&breakdown->evidence->fuse, thread, lately, window.to))
        if (entry->span.fuse.background && lies_within(&entry->span, window) &&
            span_length(&entry->span) > SHORTEST_UNSEEN_SLEEP) {
            attribute_fuse_request(breakdown, &entry->span, window);
            mark_estimates(breakdown, first);
        }
}

/*
 * Follows the thread that made `call`, which is the application's call or a backing call of the
 * layer. If `layered`, the time for which the thread could run is the layer's doing.
 */
static void attribute_thread(struct breakdown *breakdown, const struct span *call,
                             struct range window, bool layered)
{
    struct evidence *evidence = breakdown->evidence;
    uint32_t thread = call->kind == SPAN_BACKING ? call->backing.worker : call->thread;
    if (!evidence->conditions.sched) {
        blame_rest(breakdown, window, layered ? RULE_LAYER_OVERHEAD : RULE_PROBE_MISSING, call);
        return;
    }
    FOR_SPANS (entry, search_thread(&evidence->fuse, thread, window.from, window.to))
        if (!entry->span.fuse.background)
            attribute_fuse_request(breakdown, &entry->span, window);
    FOR_SPANS (entry, search_thread(&evidence->disk, thread, window.from, window.to))
        if (lies_within(&entry->span, window))
            blame_rest(breakdown, range_of(&entry->span), RULE_BLOCK_REQUEST, &entry->span);
    bool slept = false;
    FOR_SPANS (entry, search_thread(&evidence->sleeps, thread, window.from, window.to)) {
        attribute_sleep(breakdown, &entry->span, window, layered);
        slept = true;
    }
    if (!slept)
        attribute_unseen_sleep(breakdown, thread, window);

    /* Where events are missing, a thread that seems to have been running may not have been. */
    uint64_t forgotten = MAX(evidence->sleeps.forgotten, evidence->fuse.forgotten);
    if (forgotten > window.from)
        blame(breakdown, (struct range){0, forgotten}, window, RULE_HISTORY_FULL, call);
    FOR_SPANS (entry, search_all(&evidence->gaps, window.from, UINT64_MAX))
        blame(breakdown, range_of(&entry->span), window, RULE_EVIDENCE_GAP, &entry->span);
    blame_rest(breakdown, window, layered ? RULE_LAYER_OVERHEAD : RULE_ON_CPU, call);
}

static void attribute_backing_call(struct breakdown *breakdown, const struct span *backing,
                                   struct range whole)
{
    *PUSH(breakdown->passed) = backing;
    attribute_thread(breakdown, backing, range_within(range_of(backing), whole), false);
}

/*
 * Without the layer the application would make the backing calls itself, so all else is the
 * layer's doing. With kernel passthrough, a read, write or msync is its own backing call.
 */
static void attribute_synchronous(struct breakdown *breakdown, struct range whole)
{
    const struct span *call = breakdown->call;
    FOR_SPANS (entry,
               search_thread(&breakdown->evidence->backing, call->thread, whole.from, whole.to))
        attribute_backing_call(breakdown, &entry->span, whole);
    bool passed_through =
        (op_moves_bytes(call->call.op) || call->call.op == OP_FSYNC) && !breakdown->passed.count;
    attribute_thread(breakdown, call, whole,
                     breakdown->evidence->conditions.via_layer && !passed_through);
}

static bool moves_same_bytes(const struct call *call, uint64_t offset, uint64_t size)
{
    return offset < call->offset + (uint64_t)MAX(call->result, 1) && call->offset < offset + size;
}

static bool serves(const struct breakdown *breakdown, const struct span *request)
{
    const struct call *call = &breakdown->call->call;
    const struct fuse_request *fuse = &request->fuse;
    bool nodes_known = breakdown->evidence->conditions.nodes_are_inodes;
    if (!op_moves_bytes(call->op))
        return nodes_known && call->inode && fuse->node == call->inode;
    return moves_same_bytes(call, fuse->offset, fuse->size) &&
           (fuse->node == call->inode || !nodes_known);
}

/* A block request does not say which call it is for, so any within the call's life may be. */
static void guess_block_requests(struct breakdown *breakdown, struct range whole)
{
    const struct call *call = &breakdown->call->call;
    size_t first = breakdown->claims.count;
    uint64_t ns = 0;
    FOR_SPANS (entry, search_all(&breakdown->evidence->disk, whole.from, whole.to)) {
        const struct span *span = &entry->span;
        if (lies_within(span, whole) &&
            (span->disk.pid == call->pid || (call->op == OP_FSYNC && span->disk.by_kernel)))
            ns += blame_rest(breakdown, range_of(span), RULE_ASYNC_BLOCK_REQUEST, span);
    }
    if (ns)
        mark_estimates(breakdown, first);
}

/* What no request covers is this host's time only if no request can have gone unseen. */
static void blame_asynchronous_rest(struct breakdown *breakdown, struct range whole, bool served)
{
    const struct conditions *conditions = &breakdown->evidence->conditions;
    const struct span *call = breakdown->call, *gap = find_gap(breakdown->evidence, whole);
    bool seen = conditions->remote ? conditions->fuse && conditions->daemon : conditions->block;
    /* Only an O_DIRECT call is sure to send requests of its own for all that it waits for. */
    bool unseen_wait = !call->call.direct && !served &&
                       ledger_unclaimed(&breakdown->ledger, whole) > LONGEST_LOCK_WAIT;
    if (!seen || !conditions->sched)
        blame_rest(breakdown, whole, RULE_PROBE_MISSING, call);
    else if (gap)
        blame_rest(breakdown, whole, RULE_EVIDENCE_GAP, gap);
    else if (unseen_wait)
        blame_rest(breakdown, whole, RULE_UNMATCHED_WAIT, call);
    else
        blame_rest(breakdown, whole, served ? RULE_FUSE_HAND_OVER : RULE_ASYNC_IN_KERNEL, call);
}

/*
 * The kernel may send a file's asynchronous calls one at a time. If a call's request left just as
 * another's was answered, it waited its turn behind that one, which may have waited behind a third.
 * That time goes to whatever kept those requests. A long wait that they leave open is not known.
 */
static void attribute_turn(struct breakdown *breakdown, struct range wait)
{
    if (ledger_unclaimed(&breakdown->ledger, wait) <= LONGEST_HAND_OVER)
        return;
    size_t first = breakdown->claims.count;
    uint64_t reached = wait.to;
    FOR_SPANS (entry, search_all(&breakdown->evidence->fuse, wait.from, wait.to))
        if (entry->span.end <= reached && reached - entry->span.end <= LONGEST_HAND_OVER &&
            entry->span.fuse.size) {
            attribute_fuse_request(breakdown, &entry->span, wait);
            reached = entry->span.start;
        }
    if (reached < wait.to)
        mark_estimates(breakdown, first);
    if (elapsed(wait.from, reached) > LONGEST_HAND_OVER)
        blame_rest(breakdown, (struct range){wait.from, reached}, RULE_UNMATCHED_WAIT,
                   breakdown->call);
}

/* No thread waits for an asynchronous call, so its requests are found by the bytes they move. */
static void attribute_asynchronous(struct breakdown *breakdown, struct range whole)
{
    struct evidence *evidence = breakdown->evidence;
    const struct call *call = &breakdown->call->call;
    FOR_SPANS (entry, search_all(&evidence->backing, whole.from, whole.to)) {
        const struct backing *backing = &entry->span.backing;
        if (lies_within(&entry->span, whole) && backing->inode == call->inode &&
            moves_same_bytes(call, backing->offset, backing->size))
            attribute_backing_call(breakdown, &entry->span, whole);
    }
    if (breakdown->passed.count) {
        blame_rest(breakdown, whole, RULE_LAYER_OVERHEAD, breakdown->call);
        return;
    }
    if (evidence->conditions.kernel_client) {
        attribute_kernel_asynchronous(breakdown, whole);
        return;
    }
    bool served = false;
    uint64_t sent = whole.from;
    FOR_SPANS (entry, search_all(&evidence->fuse, whole.from, whole.to))
        if (lies_within(&entry->span, whole) && serves(breakdown, &entry->span)) {
            attribute_fuse_request(breakdown, &entry->span, whole);
            sent = served ? MIN(sent, entry->span.start) : entry->span.start;
            served = true;
        }
    /* A daemon without asynchronous I/O blocks the submitter for each call of a batch in turn. */
    FOR_SPANS (entry, search_thread(&evidence->fuse, breakdown->call->thread, whole.from, whole.to))
        if (served && !entry->span.fuse.background)
            attribute_fuse_request(breakdown, &entry->span, whole);
    attribute_turn(breakdown, (struct range){whole.from, sent});
    guess_block_requests(breakdown, whole);
    blame_asynchronous_rest(breakdown, whole, served);
}

/* Claims the first `length` of `rest`, and returns what follows. */
static struct range blame_beginning(struct breakdown *breakdown, struct range rest, uint64_t length,
                                    enum rule_id rule)
{
    if (length)
        rest.from += blame(breakdown, (struct range){rest.from, rest.from + length}, rest, rule,
                           breakdown->call);
    return rest;
}

void attribute_call(struct breakdown *breakdown, const struct span *call)
{
    breakdown->call = call;
    breakdown->number++;
    breakdown->split = (struct split){0};
    breakdown->charges.count = breakdown->passed.count = breakdown->claims.count = 0;
    breakdown->waits.count = breakdown->blamed.count = breakdown->throttled = 0;
    breakdown->estimated = false;
    struct range rest = range_of(call);
    ledger_reset(&breakdown->ledger, rest);
    rest = blame_beginning(breakdown, rest, call->call.backlog, RULE_BACKLOG);
    rest = blame_beginning(breakdown, rest, call->call.unseen, RULE_ALREADY_BLOCKED);
    if (call->call.asynchronous)
        attribute_asynchronous(breakdown, rest);
    else
        attribute_synchronous(breakdown, rest);
    if (call->call.estimated)
        mark_estimates(breakdown, 0);
    assert(split_total(&breakdown->split) == elapsed(call->start, call->end));
}
