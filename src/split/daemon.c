/*
 * Divides a FUSE request by what its handler, the daemon's thread that replied, was doing.
 *
 * A daemon has many requests in flight, and most are not what this call waits for. Take a write
 * that the daemon only copies to its cache, while it sends earlier blocks to a server. That server
 * is busy all through the write, and is not to blame for any of it. But the close that follows does
 * wait for those blocks, and the difference shows: its handler is blocked.
 *
 * So the handler's own requests count in full, and any other request counts only while the handler
 * was blocked. The handler is followed from the moment that the FUSE request was sent, when it may
 * still have been serving another. Time in the FUSE queue thus goes to whatever kept it busy.
 */
#include "split/breakdown.h"

#include <linux/fuse.h>

/* What is being waited for. */
struct subject {
    const struct span *fuse; /* or NULL, where only the caller's sleep is known */
    struct range life;       /* requests that end outside it were not waited for */
    struct range window;
    uint64_t node; /* or 0 if it is not known */
    bool borrowed; /* it is another call's, which is left to count its requests */
};

/*
 * A way in which a server request can belong to the subject. Each has a search that finds all such
 * requests, and as few others as it can.
 */
typedef bool relation(const struct subject *subject, const struct entry *entry);

static bool sent_for(const struct span *fuse, const struct span *request)
{
    return request->thread == fuse->fuse.handler || request->thread == fuse->thread;
}

/*
 * MooseFS sends a request from the handler itself, and GlusterFS names the caller in it. Ceph does
 * neither, so there it is a request for the same inode that no other call has taken.
 */
static bool is_own(const struct subject *subject, const struct entry *entry)
{
    const struct span *span = &entry->span;
    if (span->request.kind != REQUEST_FOREGROUND || span->start < subject->life.from)
        return false;
    if (!subject->fuse)
        return !entry->charged_to;
    if (span->thread)
        return sent_for(subject->fuse, span);
    return (subject->borrowed || !entry->charged_to) && span->request.inode == subject->node;
}

static bool is_sent_by_handler(const struct subject *subject, const struct entry *entry)
{
    return entry->span.thread && is_own(subject, entry);
}

/* Many calls can wait for one such request, so it counts even if another call has taken it. */
static bool is_for_same_file(const struct subject *subject, const struct entry *entry)
{
    const struct request *request = &entry->span.request;
    if (request->kind == REQUEST_GRANT)
        return subject->node && request->inode == subject->node &&
               entry->span.start >= subject->life.from;
    return request->kind == REQUEST_BACKGROUND &&
           (!subject->node || request->inode == subject->node);
}

/* Handshakes, unreadable exchanges, and background requests that name no file. */
static bool is_for_any_file(const struct subject *subject, const struct entry *entry)
{
    const struct request *request = &entry->span.request;
    return !request->inode && request->kind != REQUEST_FOREGROUND &&
           request->kind != REQUEST_CROWDED && !entry->charged_to &&
           (request->kind != REQUEST_GUESSED || entry->span.start >= subject->life.from);
}

static struct search requests_during(struct breakdown *breakdown, struct range range)
{
    return search_all(&breakdown->evidence->requests, range.from, range.to);
}

static struct search requests_for_file(struct breakdown *breakdown, uint64_t inode, bool foreground,
                                       struct range range)
{
    return search_key(&breakdown->evidence->requests, key_of_file(inode, foreground), range.from,
                      range.to);
}

/* For is_sent_by_handler(). */
static struct search requests_of_threads(struct breakdown *breakdown, const struct span *fuse,
                                         struct range range)
{
    struct search search =
        search_thread(&breakdown->evidence->requests, fuse->fuse.handler, range.from, range.to);
    search_add_key(&search, key_of_thread(fuse->thread));
    return search;
}

/* For is_own(). */
static struct search own_requests(struct breakdown *breakdown, const struct span *fuse,
                                  struct range range)
{
    struct search search = requests_of_threads(breakdown, fuse, range);
    search_add_key(&search, key_of_file(fuse->fuse.node, true));
    return search;
}

/* For is_for_same_file(). */
static struct search background_requests(struct breakdown *breakdown, const struct subject *subject)
{
    return subject->node ? requests_for_file(breakdown, subject->node, false, subject->life)
                         : requests_during(breakdown, subject->life);
}

static struct search handler_sleeps(struct breakdown *breakdown, const struct subject *subject)
{
    return search_thread(&breakdown->evidence->sleeps, subject->fuse->fuse.handler,
                         subject->life.from, subject->life.to);
}

static uint64_t charge_for(struct breakdown *breakdown, const struct subject *subject,
                           struct entry *entry, enum rule_id rule)
{
    return subject->borrowed
               ? charge_borrowed(breakdown, entry, subject->window, RULE_EARLIER_REQUEST)
               : charge_request(breakdown, entry, subject->window, rule);
}

/*
 * The critical path: the last request to end, then the last to end before that began, and so on.
 * Where requests overlap, the time thus goes to the one that held the call up. Of three parallel
 * writes, that is the one to the slowest server.
 */
static void charge_chain(struct breakdown *breakdown, const struct subject *subject,
                         struct search search, relation *related, enum rule_id rule)
{
    for (struct entry *entry; (entry = search_next(&search));)
        if (related(subject, entry) && charge_for(breakdown, subject, entry, rule))
            search.to = entry->span.start;
}

/*
 * The time in which the subject's own requests can have ended. Ceph's requests for one folder look
 * alike, and when many are in flight, the last to end is often another call's. If a much longer one
 * ended just before it, that one is the subject's.
 */
static struct range time_of_own_replies(struct breakdown *breakdown, const struct subject *subject)
{
    struct range life = subject->life;
    if (life.to - life.from <= LONGEST_HAND_OVER)
        return life;
    struct range lately = {life.to - LONGEST_HAND_OVER, life.to};
    const struct span *best = NULL;
    FOR_SPANS (entry, requests_for_file(breakdown, subject->node, true, lately)) {
        const struct span *span = &entry->span;
        if (!is_own(subject, entry))
            continue;
        bool better = best && span->end > best->start &&
                      elapsed(span->start, best->start) > LONGEST_HAND_OVER;
        life.to = better ? span->end : life.to;
        best = better || !best ? span : best;
        if (best->start - life.from <= LONGEST_HAND_OVER)
            break;
    }
    return life;
}

/*
 * Requests that ran beside the critical path fill its gaps. If the call `waited` at all, those that
 * fill none are still counted among its requests.
 */
static void charge_parallel(struct breakdown *breakdown, const struct subject *subject,
                            struct search search, relation *related, enum rule_id rule, bool waited)
{
    FOR_SPANS (entry, search)
        if (related(subject, entry) && !charge_for(breakdown, subject, entry, rule) && waited &&
            !subject->borrowed && !entry->charged_to && entry->span.end > subject->window.from)
            add_charge(breakdown, entry, (struct split){0});
}

/* Before its first packet, a request may have sat in the socket behind a full link. */
static void charge_socket_queues(struct breakdown *breakdown, size_t first, struct range window)
{
    for (size_t i = first; i < breakdown->charges.count; i++) {
        struct charge *charge = &breakdown->charges.items[i];
        const struct span *span = &charge->request->span;
        struct range queued = {elapsed(span->request.queued * MICROSECOND, span->start),
                               span->start};
        charge->split.ns[CAUSE_TRANSFER] +=
            blame(breakdown, queued, window, RULE_SOCKET_QUEUE, span);
    }
}

/* While the link is busy with a file's own blocks, no server's answer could end the wait sooner. */
static void charge_uploads(struct breakdown *breakdown, const struct subject *subject)
{
    FOR_SPANS (entry, background_requests(breakdown, subject))
        if (entry->span.request.upload && is_for_same_file(subject, entry))
            charge_upload(breakdown, entry, subject->window);
}

/* mfsmount holds a mutex while it tries to reach its master, so an absence comes first. */
static void blame_mutexes(struct breakdown *breakdown, const struct subject *subject)
{
    FOR_SPANS (entry, handler_sleeps(breakdown, subject))
        if (entry->span.sleep.reason == SLEEP_MUTEX) {
            struct range blocked = range_within(blocked_part(&entry->span), subject->window);
            charge_absences(breakdown, blocked, subject->life);
            blame_rest(breakdown, blocked, RULE_MUTEX, &entry->span);
        }
}

static bool is_data_of_same_file(const struct subject *subject, const struct entry *entry)
{
    return entry->span.request.role == ROLE_DATA && is_for_same_file(subject, entry);
}

/*
 * If the file's data was held back, that is what the call waited for. A request to the MDS that is
 * merely in flight meanwhile, as a flush of capabilities often is for seconds, must not fill the
 * gap.
 */
static void charge_held_data(struct breakdown *breakdown, const struct subject *subject)
{
    struct range life = subject->life;
    bool held = false;
    if (!subject->node || ledger_unclaimed(&breakdown->ledger, subject->window) < SHORTEST_HOLD)
        return;
    FOR_SPANS (entry, search_all(&breakdown->evidence->holds, life.from, life.to))
        held |= entry->span.hold.inode == subject->node && entry->span.hold.role == ROLE_DATA &&
                entry->span.hold.reason != HOLD_REFUSED;
    if (!held || find_reconnect(breakdown->evidence, life))
        return;
    charge_chain(breakdown, subject, background_requests(breakdown, subject), is_data_of_same_file,
                 RULE_FILE_REQUEST);
    charge_holds(breakdown, subject->window, life, subject->node);
}

/*
 * Gives blocked time to requests that are not the handler's own, the closest ties first. A mutex is
 * better evidence than a request that names no file. The subject's charges begin at `first`.
 */
static void charge_background(struct breakdown *breakdown, const struct subject *subject,
                              size_t first)
{
    size_t before = breakdown->charges.count;
    struct search for_file = background_requests(breakdown, subject);
    charge_uploads(breakdown, subject);
    charge_held_data(breakdown, subject);
    charge_chain(breakdown, subject, for_file, is_for_same_file, RULE_FILE_REQUEST);
    charge_parallel(breakdown, subject, for_file, is_for_same_file, RULE_FILE_REQUEST,
                    breakdown->charges.count > before);
    charge_socket_queues(breakdown, first, subject->window);
    if (subject->fuse)
        blame_mutexes(breakdown, subject);
    charge_chain(breakdown, subject, requests_for_file(breakdown, 0, false, subject->life),
                 is_for_any_file, RULE_SHARED_REQUEST);
}

/*
 * The reply, or the grant of a capability, that came just before the sleeper woke. On a busy mount
 * some reply always did, so it must also be a likely one: its request was not much longer than the
 * sleep, or it brought data to a read or write that slept for long, or the call has waited for it
 * already. Among crowded unreadable exchanges there is nothing to judge by, and the last is taken.
 */
static struct entry *find_waker(struct breakdown *breakdown, const struct subject *subject,
                                struct range sleep)
{
    uint64_t length = sleep.to - sleep.from;
    uint64_t reach = MIN(length, LONGEST_WAKE_UP + length / WAKE_UP_DIVISOR);
    bool moves_data = subject->fuse && subject->fuse->fuse.size && length > LONGEST_LOCK_WAIT;
    FOR_SPANS (entry, requests_during(breakdown, (struct range){sleep.to - reach, sleep.to})) {
        const struct request *request = &entry->span.request;
        if (!may_wait_for(breakdown, &entry->span))
            continue;
        if (request->kind == REQUEST_GRANT) {
            if (subject->node && request->inode == subject->node)
                return entry;
        } else if (request->kind == REQUEST_CROWDED ||
                   length >= span_length(&entry->span) / WAKING_REQUEST_DIVISOR ||
                   (moves_data && request->role == ROLE_DATA) ||
                   entry->charged_to == breakdown->number) {
            return entry;
        }
    }
    return NULL;
}

/*
 * For a sleep that no request has any part of. A reply that went unseen would be handed over by
 * another thread of the daemon, just as a lock is. So only a brief sleep is taken for a lock.
 */
static enum rule_id rule_for_bare_sleep(struct breakdown *breakdown, const struct subject *subject,
                                        const struct span *waiter, struct range part)
{
    if (subject->fuse && subject->fuse->fuse.opcode == FUSE_SETLKW)
        return RULE_FILE_LOCK;
    /* A kernel client wakes a caller for replies, and on a LAN one that went unseen is brief too.
     */
    if (breakdown->evidence->conditions.kernel_client ||
        !is_brief(breakdown, part, LONGEST_LOCK_WAIT))
        return RULE_UNMATCHED_WAIT;
    if (!subject->fuse)
        return RULE_CLIENT_WAKE_UP;
    return waiter->sleep.waker == WAKER_SIBLING ? RULE_SHORT_SLEEP : RULE_UNMATCHED_WAIT;
}

/*
 * The last resort, for what is left of one sleep after the requests that are tied to the call. It
 * goes to a server's absence; or else to the reply that ended the sleep, which is how a call that
 * queued behind another's request is charged to the server; or else to a request that was held
 * back. What still remains is the client's only if it is brief and every packet was seen, since a
 * request that was missed would look just the same.
 */
static void attribute_blocked(struct breakdown *breakdown, const struct subject *subject,
                              const struct span *waiter, struct range sleep)
{
    struct range part = range_within(sleep, subject->window);
    charge_absences(breakdown, part, subject->life);
    uint64_t length = elapsed(part.from, part.to);
    uint64_t open = ledger_unclaimed(&breakdown->ledger, part);
    if (!open)
        return;
    struct entry *waker = find_waker(breakdown, subject, sleep);
    bool granted = waker && waker->span.request.kind == REQUEST_GRANT;
    if (granted && !is_seen_inside(breakdown, waker, sleep))
        charge_data_behind(breakdown, waker, sleep, part);
    else if (waker && (granted || waker->span.request.kind == REQUEST_CROWDED ||
                       open > length / EXPLAINED_SLEEP_DIVISOR))
        charge_request(breakdown, waker, part, RULE_WAKING_REPLY);
    if (!granted)
        charge_holds(breakdown, part, subject->life, subject->node);

    const struct span *gap = find_gap(breakdown->evidence, sleep);
    bool served = ledger_unclaimed(&breakdown->ledger, part) < length;
    if (!breakdown->evidence->conditions.wire)
        blame_rest(breakdown, part, RULE_PROBE_MISSING, waiter);
    else if (gap)
        blame_rest(breakdown, part, RULE_EVIDENCE_GAP, gap);
    else if (breakdown->evidence->conditions.data_unseen &&
             op_concerns_data(breakdown->call->call.op))
        blame_rest(breakdown, part, RULE_UNMATCHED_WAIT, waiter);
    else if (served && is_hand_over(breakdown, part))
        blame_rest(breakdown, part, RULE_AROUND_REQUEST, waiter);
    else if (granted)
        blame_rest(breakdown, part, RULE_CAPABILITY_WAIT, waiter);
    else
        blame_rest(breakdown, part,
                   served ? RULE_UNMATCHED_WAIT
                          : rule_for_bare_sleep(breakdown, subject, waiter, part),
                   waiter);
}

/* These sleeps say what they are for, so no request that happens to overlap them is to blame. */
static void blame_plain_sleeps(struct breakdown *breakdown, const struct subject *subject)
{
    FOR_SPANS (entry, handler_sleeps(breakdown, subject)) {
        const struct span *sleep = &entry->span;
        struct range blocked = range_within(blocked_part(sleep), subject->window);
        if (sleep->sleep.reason == SLEEP_IDLE) {
            blame(breakdown, range_of(sleep), subject->window, RULE_FUSE_QUEUE, sleep);
        } else if (sleep->sleep.reason == SLEEP_TIMER) {
            /* It may be pausing between tries. */
            charge_absences(breakdown, blocked, subject->life);
            charge_holds(breakdown, blocked, subject->life, subject->node);
            blame_rest(breakdown, blocked, RULE_DAEMON_TIMER, sleep);
        } else if (sleep->sleep.reason == SLEEP_STOPPED) {
            blame_rest(breakdown, blocked, RULE_DAEMON_STOPPED, sleep);
        } else if (sleep->sleep.reason == SLEEP_IO || sleep->sleep.reason == SLEEP_THROTTLED) {
            blame_rest(breakdown, blocked, RULE_IO_WAIT, sleep);
        }
    }
}

/* Leaves unclaimed only the time for which the handler was blocked. */
static void blame_running(struct breakdown *breakdown, const struct subject *subject)
{
    struct range awake = subject->life;
    FOR_SPANS (entry, handler_sleeps(breakdown, subject)) {
        const struct span *sleep = &entry->span;
        blame(breakdown, (struct range){sleep->end, awake.to}, subject->window, RULE_DAEMON_ON_CPU,
              subject->fuse);
        blame(breakdown, runnable_part(sleep), subject->window, RULE_RUN_QUEUE, sleep);
        awake.to = sleep->start;
    }
    /* Before its first known sleep, it may have been in one that went unseen. */
    const struct span *gap = find_gap(breakdown->evidence, awake);
    if (!breakdown->evidence->conditions.daemon)
        blame(breakdown, awake, subject->window, RULE_PROBE_MISSING, subject->fuse);
    else if (gap)
        blame(breakdown, awake, subject->window, RULE_EVIDENCE_GAP, gap);
    else
        blame(breakdown, awake, subject->window, RULE_DAEMON_ON_CPU, subject->fuse);
}

/* As is_own() and is_for_same_file(), but for a subject whose own call may have taken it already.
 */
static bool was_sent_for(const struct subject *subject, const struct entry *entry)
{
    const struct span *span = &entry->span;
    if (span->request.kind != REQUEST_FOREGROUND)
        return is_for_same_file(subject, entry);
    return span->start >= subject->life.from &&
           (span->thread ? sent_for(subject->fuse, span) : span->request.inode == subject->node);
}

/*
 * A daemon has a limited number of threads, ten by libfuse's default. When all are blocked, further
 * requests wait in the FUSE queue, for whatever the handler's earlier request is waiting for. That
 * need not be the last reply before the handler woke: after a stall, many replies come at once.
 */
static void attribute_earlier_requests(struct breakdown *breakdown, const struct subject *subject)
{
    const struct span *fuse = subject->fuse;
    struct range open = subject->window;
    FOR_SPANS (earlier, search_key(&breakdown->evidence->fuse, key_of_handler(fuse->fuse.handler),
                                   open.from, subject->life.to)) {
        const struct span *span = &earlier->span;
        if (span == fuse)
            continue;
        struct subject before = {span, range_of(span), range_within(range_of(span), open),
                                 span->fuse.node};
        if (ledger_unclaimed(&breakdown->ledger, before.window) <= LONGEST_LOCK_WAIT)
            continue;
        struct range during = {before.window.from, span->end};
        struct search sent = own_requests(breakdown, span, during);
        search_add_key(&sent, key_of_file(before.node, false));
        FOR_SPANS (entry, before.node ? sent : requests_during(breakdown, during))
            if (was_sent_for(&before, entry))
                charge_borrowed(breakdown, entry, before.window, RULE_EARLIER_REQUEST);
        charge_holds(breakdown, before.window, before.life, before.node);
    }
}

static void attribute_handler(struct breakdown *breakdown, const struct span *fuse,
                              struct range life, struct range window, bool borrowed)
{
    struct subject subject = {fuse, life, range_within(life, window), fuse->fuse.node, borrowed};
    size_t first = breakdown->charges.count;
    if (!ledger_unclaimed(&breakdown->ledger, subject.window))
        return;
    blame_plain_sleeps(breakdown, &subject);
    charge_chain(breakdown, &subject,
                 own_requests(breakdown, fuse, time_of_own_replies(breakdown, &subject)), is_own,
                 RULE_OWN_REQUEST);
    charge_parallel(breakdown, &subject, requests_of_threads(breakdown, fuse, subject.life),
                    is_sent_by_handler, RULE_OWN_REQUEST, true);
    blame_running(breakdown, &subject);
    if (ledger_unclaimed(&breakdown->ledger, subject.window))
        charge_background(breakdown, &subject, first);
    if (ledger_unclaimed(&breakdown->ledger, subject.window) > LONGEST_LOCK_WAIT)
        attribute_earlier_requests(breakdown, &subject);
    FOR_SPANS (entry, handler_sleeps(breakdown, &subject))
        attribute_blocked(breakdown, &subject, &entry->span, blocked_part(&entry->span));
}

void attribute_fuse_request(struct breakdown *breakdown, const struct span *fuse,
                            struct range window)
{
    if (!ledger_unclaimed(&breakdown->ledger, range_within(range_of(fuse), window)))
        return;
    *PUSH(breakdown->passed) = fuse;
    struct range life = {attribute_long_queue(breakdown, fuse, window), fuse->end};
    attribute_handler(breakdown, fuse, life, window, false);
}

void attribute_turn_of(struct breakdown *breakdown, const struct span *earlier, uint64_t taken,
                       struct range window)
{
    attribute_handler(breakdown, earlier, (struct range){taken, earlier->end}, window, true);
}

/* Without the FUSE tracepoints, requests are matched to the caller's sleep by time alone. */
void attribute_unknown_request(struct breakdown *breakdown, const struct span *waiter,
                               struct range window)
{
    struct subject subject = {NULL, window, window};
    size_t first = breakdown->charges.count, first_claim = breakdown->claims.count;
    charge_chain(breakdown, &subject, requests_during(breakdown, window), is_own, RULE_OWN_REQUEST);
    if (breakdown->charges.count == first || op_concerns_data(breakdown->call->call.op))
        charge_background(breakdown, &subject, first);
    attribute_blocked(breakdown, &subject, waiter, window);
    mark_estimates(breakdown, first_claim);
}

void attribute_wait_for_file(struct breakdown *breakdown, const struct span *waiter, uint64_t inode,
                             struct range window)
{
    struct subject subject = {NULL, window, window, inode};
    size_t first = breakdown->charges.count, first_claim = breakdown->claims.count;
    charge_background(breakdown, &subject, first);
    attribute_blocked(breakdown, &subject, waiter, window);
    if (!inode && breakdown->charges.count > first)
        mark_estimates(breakdown, first_claim);
}
