/*
 * Divides a wait for a client in the kernel. Where it has tracepoints, they name the thread that
 * asked for each request. Otherwise its requests leave from work queues and name no caller.
 *
 * But a caller falls asleep as its request leaves, and is woken as the reply arrives. So if two
 * threads sleep from 0 to 20 ms and from 15 to 20 ms, and requests run from 0.1 to 19.9 ms and from
 * 15.1 to 19.9 ms, the times alone tell whose request each one is.
 *
 * One sleep can hold several requests, as when an MDS sends the client on to another. It can also
 * be for a request that an earlier call left running, such as an asynchronous create.
 */
#include "split/breakdown.h"

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* How badly a request's life fits a sleep. */
static uint64_t misfit(const struct entry *request, struct range sleep)
{
    return distance(request->span.start, sleep.from) + distance(request->span.end, sleep.to);
}

/* How long after its reply a wait of this length can end. */
static uint64_t wake_up_time(struct range wait)
{
    return LONGEST_WAKE_UP + (wait.to - wait.from) / WAKE_UP_DIVISOR;
}

/* A request that could not be read may be for anything. */
static bool is_free_for_caller(const struct entry *entry)
{
    const struct request *request = &entry->span.request;
    bool unread = request->kind == REQUEST_BACKGROUND && request->role == ROLE_BOTH;
    return (request->kind == REQUEST_FOREGROUND || unread) && !entry->charged_to;
}

/* Whether the request fits `sleep` loosely, and some other thread's sleep clearly better. */
static bool is_anothers(struct breakdown *breakdown, const struct entry *request,
                        struct range sleep)
{
    uint64_t own = misfit(request, sleep), end = request->span.end;
    if (own <= span_length(&request->span) / MISFIT_DIVISOR)
        return false;
    uint64_t reach = MIN(own, wake_up_time(range_of(&request->span)));
    FOR_SPANS (other, search_all(&breakdown->evidence->sleeps, end, end + reach))
        if (other->span.sleep.woken_node &&
            misfit(request, blocked_part(&other->span)) < own / CLEAR_FIT_FACTOR)
            return true;
    return false;
}

/* NFS names files by handles, which say nothing of their inode numbers. */
static uint64_t inode_on_the_wire(const struct breakdown *breakdown)
{
    return breakdown->evidence->conditions.nodes_are_inodes ? breakdown->call->call.inode : 0;
}

static bool may_move_calls_data(const struct breakdown *breakdown, const struct request *request)
{
    uint64_t inode = inode_on_the_wire(breakdown);
    return request->kind == REQUEST_BACKGROUND && op_concerns_data(breakdown->call->call.op) &&
           (!inode || request->inode == inode);
}

/*
 * The request that fits best, of those that no other call has taken; or NULL. The file's data
 * competes too, or a read would get any stat that ran beside it. With a close second, it is a
 * guess.
 */
static struct entry *find_best_fit(struct breakdown *breakdown, struct range sleep, bool *guessed)
{
    struct entry *best = NULL;
    uint64_t second = UINT64_MAX;
    uint64_t worst = LONGEST_MISFIT + (sleep.to - sleep.from) / MISFIT_DIVISOR;
    FOR_SPANS (entry, search_all(&breakdown->evidence->requests, sleep.from, sleep.to)) {
        /* Those that end sooner fit too badly to be the best, or a close second. */
        uint64_t early = sleep.to - entry->span.end;
        if (best ? early / CLEAR_FIT_FACTOR >= misfit(best, sleep) : early > worst)
            break;
        if (entry->span.start < breakdown->call->start || entry->span.thread ||
            !(is_free_for_caller(entry) || may_move_calls_data(breakdown, &entry->span.request)))
            continue;
        uint64_t own = misfit(entry, sleep);
        if (best && own >= misfit(best, sleep)) {
            second = MIN(second, own);
        } else if (own <= worst && !is_anothers(breakdown, entry, sleep)) {
            second = best ? MIN(second, misfit(best, sleep)) : second;
            best = entry;
        }
    }
    *guessed = best && second / CLEAR_FIT_FACTOR < misfit(best, sleep);
    return best;
}

/* The request whose reply was the last message before the caller woke, if it can be the call's. */
static struct entry *find_last_reply(struct breakdown *breakdown, struct range sleep)
{
    uint64_t reach = MIN(sleep.to - sleep.from, wake_up_time(sleep));
    struct search search = search_all(&breakdown->evidence->requests, sleep.to - reach, sleep.to);
    struct entry *last = search_next(&search);
    return last && is_free_for_caller(last) && !is_anothers(breakdown, last, sleep) ? last : NULL;
}

static bool lies_unclaimed(struct breakdown *breakdown, const struct entry *entry,
                           struct range sleep)
{
    struct range life = range_within(range_of(&entry->span), sleep);
    return ledger_unclaimed(&breakdown->ledger, life) == span_length(&entry->span);
}

/* A request keeps its id when it is forwarded. */
static void charge_forwards(struct breakdown *breakdown, const struct request *known,
                            struct range sleep, struct range margin)
{
    FOR_SPANS (entry, search_all(&breakdown->evidence->requests, margin.from, margin.to))
        if (is_free_for_caller(entry) && known->id && entry->span.request.id == known->id &&
            equal(entry->span.request.type, known->type))
            charge_request(breakdown, entry, sleep, RULE_BEST_FIT_REQUEST);
}

/* Requests that ran before or after the known ones, and that no other thread was seen to wait for.
 */
static void guess_further_requests(struct breakdown *breakdown, struct range sleep,
                                   struct range margin)
{
    size_t first = breakdown->claims.count;
    uint64_t ns = 0;
    FOR_SPANS (entry, search_all(&breakdown->evidence->requests, margin.from, margin.to))
        if (is_free_for_caller(entry) && !entry->span.thread &&
            lies_unclaimed(breakdown, entry, sleep) && !is_anothers(breakdown, entry, sleep))
            ns += charge_request(breakdown, entry, sleep, RULE_BEST_FIT_REQUEST);
    if (ns)
        mark_estimates(breakdown, first);
}

/*
 * The requests that the thread made in this call: the last to end, then the last to end before that
 * one began, and so on. Tells whether there were any.
 */
static bool charge_own_requests(struct breakdown *breakdown, uint32_t thread, struct range sleep)
{
    struct search search =
        search_thread(&breakdown->evidence->requests, thread, sleep.from, sleep.to);
    bool any = false;
    for (struct entry *entry; (entry = search_next(&search));)
        if (entry->span.start >= breakdown->call->start &&
            charge_request(breakdown, entry, sleep, RULE_OWN_REQUEST)) {
            search.to = entry->span.start;
            any = true;
        }
    return any;
}

/* The same by time, for requests that name no thread. */
static bool charge_best_fit(struct breakdown *breakdown, struct range sleep)
{
    enum op op = breakdown->call->call.op;
    size_t first = breakdown->claims.count;
    bool guessed;
    struct entry *known = find_best_fit(breakdown, sleep, &guessed);
    enum rule_id rule = known ? RULE_BEST_FIT_REQUEST : RULE_WAKING_REPLY;
    if (!known && !op_moves_bytes(op)) {
        known = find_last_reply(breakdown, sleep);
        guessed = true;
    }
    if (!known || may_move_calls_data(breakdown, &known->span.request))
        return false;
    /* The call's other requests came after that one or before it, and end in these margins. */
    struct range taken = charge_request(breakdown, known, sleep, rule)
                             ? range_of(&known->span)
                             : (struct range){sleep.to, sleep.to};
    const struct range margins[] = {{taken.to, sleep.to}, {sleep.from, taken.from}};
    for (size_t i = 0; i < LENGTH(margins); i++)
        charge_forwards(breakdown, &known->span.request, sleep, margins[i]);
    if (guessed)
        mark_estimates(breakdown, first);
    for (size_t i = 0; i < LENGTH(margins) && !op_concerns_data(op); i++)
        guess_further_requests(breakdown, sleep, margins[i]);
    return true;
}

/* A request for metadata that gets part of the wait there did not fit it, and may be another's. */
static void attribute_rest(struct breakdown *breakdown, const struct span *sleep, struct range wait)
{
    size_t first = breakdown->charges.count, first_claim = breakdown->claims.count;
    attribute_wait_for_file(breakdown, sleep, inode_on_the_wire(breakdown), wait);
    for (size_t i = first; i < breakdown->charges.count; i++)
        if (breakdown->charges.items[i].request->span.request.kind == REQUEST_FOREGROUND)
            mark_estimates(breakdown, first_claim);
}

/* A wait for I/O is for pages, which the file's background requests bring or take. */
void attribute_kernel_wait(struct breakdown *breakdown, const struct span *sleep, struct range wait)
{
    if (breakdown->evidence->conditions.served_by_host) {
        blame_cause(breakdown, wait, RULE_VIRTIO_HOST, sleep, likely_server(breakdown));
        return;
    }
    bool for_data = op_concerns_data(breakdown->call->call.op);
    bool explained =
        charge_own_requests(breakdown, sleep->thread, wait)
            ? !for_data || !breakdown->evidence->conditions.data_unseen
            : sleep->sleep.reason != SLEEP_IO && charge_best_fit(breakdown, wait) && !for_data;
    if (explained && is_hand_over(breakdown, wait))
        blame_rest(breakdown, wait, RULE_AROUND_REQUEST, sleep);
    else
        attribute_rest(breakdown, sleep, wait);
}

/* With no sleep to go by, the whole call is taken for a wait. */
void attribute_kernel_asynchronous(struct breakdown *breakdown, struct range whole)
{
    const struct span *call = breakdown->call;
    size_t first = breakdown->claims.count;
    if (whole.to - whole.from < LONGEST_CACHED_CALL && !call->call.direct) {
        blame_rest(breakdown, whole, RULE_ASYNC_IN_KERNEL, call);
        return;
    }
    if (breakdown->evidence->conditions.served_by_host)
        blame_cause(breakdown, whole, RULE_VIRTIO_HOST, call, likely_server(breakdown));
    else
        attribute_wait_for_file(breakdown, call, inode_on_the_wire(breakdown), whole);
    mark_estimates(breakdown, first);
}
