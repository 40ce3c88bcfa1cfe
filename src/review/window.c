#include "review/window.h"

#include "base/when.h"

static int read_time(const char *option, const char *text, const struct when_context *context,
                     uint64_t *when, struct error *error)
{
    if (text && !parse_when(text, context, when))
        return fail(error, -EINVAL, "--%s cannot be '%s': give a time such as " WHEN_EXAMPLES,
                    option, text);
    return 0;
}

static struct label show_whole(uint64_t when)
{
    return show_clock(when, CLOCK_WITH_DATE | CLOCK_WITH_ZONE);
}

int window_settle(struct window_wish *wish, struct range extent, struct error *error)
{
    if (wish->clock.to || !wishes_window(wish))
        return 0;
    struct when_context context = {extent.from, extent.to, clock_read(CLOCK_REALTIME)};
    struct range clock = ALL_TIME;
    int result = read_time("from", wish->from, &context, &clock.from, error);
    context.after = clock.from;
    result = result ?: read_time("to", wish->to, &context, &clock.to, error);
    if (result == 0 && wish->from && clock.to <= clock.from)
        return fail(error, -EINVAL, "--to is %s, which is not after --from, %s; give a later end",
                    show_whole(clock.to).text, show_whole(clock.from).text);
    wish->clock = (struct range){clock.from, MAX(clock.to, 1)};
    return result;
}

struct range window_on_axis(const struct window_wish *wish, uint64_t origin)
{
    if (!wish->clock.to)
        return ALL_TIME;
    return (struct range){elapsed(origin, wish->clock.from), wish->clock.to == LATEST_TIME
                                                                 ? LATEST_TIME
                                                                 : elapsed(origin, wish->clock.to)};
}

int window_refuse(const struct window_wish *wish, const char *path, struct range extent,
                  struct error *error)
{
    struct range clock = wish->clock;
    bool within = clock.from < extent.to && clock.to > extent.from;
    AUTO_FREE char *from = clock.from ? format(" from %s", show_whole(clock.from).text) : NULL;
    AUTO_FREE char *to =
        clock.to < LATEST_TIME ? format(" until %s", show_whole(clock.to).text) : NULL;
    return fail(error, -ERANGE, "%s has nothing%s%s; it runs from %s to %s, so %s", path,
                from ?: "", to ?: "", show_whole(extent.from).text, show_whole(extent.to).text,
                within ? "that is a gap, or too short: give a wider window"
                       : "give --from and --to within that");
}

/* The samples of a benchmark's phases take turns, so only the timeline knows when one ran. */
static uint64_t time_in_phase(const struct timeline *timeline, size_t phase, struct range window)
{
    uint64_t seconds = 0;
    FOR_EACH (second, timeline->seconds) {
        bool ran = false;
        FOR_ROWS (row, timeline, second)
            ran |= row->op && row->of == phase;
        seconds +=
            ran && second->end > window.from + SECOND / 2 && second->end <= window.to + SECOND / 2;
    }
    return seconds * SECOND;
}

static void clip_phase(struct phase *phase, uint64_t sampled, struct range window)
{
    struct range own =
        range_within((struct range){phase->start, phase->start + phase->length}, window);
    if (phase->length) /* 0 would be the whole run */
        phase->length = MAX(phase->samples.count > 1 ? sampled : elapsed(own.from, own.to), 1);
    phase->start = MIN(own.from, window.to);
    phase->files = phase->samples.count = phase->threads.count = 0;
    phase->counts_files = false;
    job_stats_free(phase->stats);
    phase->stats = NULL;
}

/*
 * A long call's earlier seconds lie outside the window. Calls that ended a moment before it are
 * among its figures, so they count in its first interval.
 */
static void clip_intervals(struct profile *profile, uint64_t begin)
{
    struct tally earlier = {0};
    size_t count = 0;
    for (; count < profile->intervals.count &&
           profile->intervals.items[count].start + profile->interval_length <= begin + PROFILE_LAG;
         count++)
        if (profile->intervals.items[count].tally.count)
            tally_merge(&earlier, &profile->intervals.items[count].tally);
    if (!count)
        return;
    profile->intervals.count -= count;
    memmove(profile->intervals.items, profile->intervals.items + count,
            profile->intervals.count * sizeof(struct interval));
    if (earlier.count)
        tally_merge(profile_interval(profile, begin + PROFILE_LAG), &earlier);
}

void add_awaited_servers(struct profile *profile)
{
    FOR_EACH (call, profile->waiting)
        FOR_EACH (step, call->steps)
            if (step->server[0] && step->role != ROLE_UNKNOWN)
                profile_server(profile, step->server)->role = step->role;
}

void window_apply(struct run *run, struct window_sum *sum, const struct timeline *timeline)
{
    profile_free(&run->profile);
    run->profile = sum->profile;
    sum->profile = (struct profile){0};
    run->begin = sum->range.from;
    run->profile.end = sum->range.to;
    run->hindsight.covered = sum->covered;
    if (sum->unsound && !run->incomplete)
        run->incomplete = COPY_TEXT(SEGMENT_UNSOUND);
    add_awaited_servers(&run->profile);
    clip_intervals(&run->profile, run->begin);
    FOR_EACH (phase, run->phases)
        clip_phase(phase, time_in_phase(timeline, (size_t)(phase - run->phases.items), sum->range),
                   sum->range);
    replayed_free(run->replayed);
    run->replayed = NULL;
}
