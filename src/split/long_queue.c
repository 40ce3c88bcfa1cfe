/*
 * Divides a wait in the FUSE queue behind several other requests. It goes to whatever kept the
 * handler busy, so each of those is followed as its own call would follow it (daemon.c).
 *
 * But with ten handlers and ten thousand callers, each call waits behind a thousand others, which
 * are too many to follow. Such a wait is cut into equal slices. The request that the handler had at
 * the middle of a slice is followed, and the whole slice is divided as that was. A request that
 * took long, as in a stall, is the more likely to be met, so each counts by its length.
 */
#include "split/breakdown.h"

/* How much the breakdown had before a sample. */
struct mark {
    struct split split;
    size_t charges, blamed, waits;
};

static uint64_t in_proportion(uint64_t ns, uint64_t more, uint64_t sampled)
{
    return (uint64_t)((unsigned __int128)ns * more / sampled);
}

/* The symptoms are drawn from these lists, so their times grow too. */
static void extend_lists(struct breakdown *breakdown, const struct mark *mark, uint64_t more,
                         uint64_t sampled)
{
    for (size_t i = mark->charges; i < breakdown->charges.count; i++) {
        struct split *split = &breakdown->charges.items[i].split;
        struct split extra = split_scaled(split, in_proportion(split_total(split), more, sampled));
        split_add(split, &extra);
    }
    for (size_t i = mark->blamed; i < breakdown->blamed.count; i++)
        breakdown->blamed.items[i].ns +=
            in_proportion(breakdown->blamed.items[i].ns, more, sampled);
    for (size_t i = mark->waits; i < breakdown->waits.count; i++)
        breakdown->waits.items[i].ns += in_proportion(breakdown->waits.items[i].ns, more, sampled);
}

/* The requests ahead are listed from the latest back, and each was taken as the next one ended. */
static void follow(struct breakdown *breakdown, size_t place, struct range window)
{
    const struct span *const *ahead = breakdown->ahead.items;
    uint64_t taken = place + 1 < breakdown->ahead.count ? ahead[place + 1]->end
                                                        : MIN(ahead[place]->start, window.from);
    attribute_turn_of(breakdown, ahead[place], taken, window);
}

static void divide_slice(struct breakdown *breakdown, size_t place, struct range slice)
{
    struct mark mark = {breakdown->split, breakdown->charges.count, breakdown->blamed.count,
                        breakdown->waits.count};
    follow(breakdown, place, slice);
    struct split sample = breakdown->split;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        sample.ns[cause] -= mark.split.ns[cause];
    uint64_t sampled = split_total(&sample);
    uint64_t more = sampled ? ledger_claim(&breakdown->ledger, slice) : 0;
    if (!more)
        return;
    struct split rest = split_scaled(&sample, more);
    split_add(&breakdown->split, &rest);
    extend_lists(breakdown, &mark, more, sampled);
    if (breakdown->explaining)
        *PUSH(breakdown->claims) =
            (struct claim){RULE_QUEUE_SAMPLE, slice, breakdown->ahead.items[place], rest};
    mark_estimates(breakdown, breakdown->claims.count - breakdown->explaining);
}

static void divide_by_sample(struct breakdown *breakdown, struct range wait)
{
    uint64_t length = elapsed(wait.from, wait.to);
    size_t place = 0;
    for (uint64_t i = QUEUE_SAMPLES; length && i--;) {
        struct range slice = {wait.from + in_proportion(length, i, QUEUE_SAMPLES),
                              wait.from + in_proportion(length, i + 1, QUEUE_SAMPLES)};
        uint64_t middle = slice.from + (slice.to - slice.from) / 2;
        while (place + 1 < breakdown->ahead.count &&
               breakdown->ahead.items[place + 1]->end > middle)
            place++;
        divide_slice(breakdown, place, slice);
    }
}

/* One thread of GlusterFS answers all requests, but they run side by side and name their callers.
 */
static bool was_under_way(struct breakdown *breakdown, const struct span *fuse, uint64_t time)
{
    FOR_SPANS (entry,
               search_thread(&breakdown->evidence->requests, fuse->thread, fuse->start, fuse->end))
        if (entry->span.start < time)
            return true;
    return false;
}

uint64_t attribute_long_queue(struct breakdown *breakdown, const struct span *fuse,
                              struct range window)
{
    if (span_length(fuse) <= LONGEST_HAND_OVER)
        return fuse->start;
    breakdown->ahead.count = 0;
    FOR_SPANS (entry, search_key(&breakdown->evidence->fuse, key_of_handler(fuse->fuse.handler),
                                 fuse->start, fuse->end - 1))
        *PUSH(breakdown->ahead) = &entry->span;
    if (breakdown->ahead.count <= LONGEST_SHORT_QUEUE ||
        was_under_way(breakdown, fuse, breakdown->ahead.items[0]->end))
        return fuse->start;
    uint64_t taken = breakdown->ahead.items[0]->end;
    struct range wait = range_within((struct range){fuse->start, taken}, window);
    if (breakdown->ahead.count > LONGEST_FOLLOWED_QUEUE)
        divide_by_sample(breakdown, wait);
    else
        for (size_t place = 0; place < breakdown->ahead.count; place++)
            follow(breakdown, place, wait);
    return taken;
}
