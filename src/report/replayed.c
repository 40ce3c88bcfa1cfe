#include "report/replayed.h"

#include "base/units.h"
#include "report/cells.h"
#include "report/figures.h"

#include <inttypes.h>

uint64_t count_differences(const struct replayed *replayed)
{
    uint64_t count = 0;
    for (enum op op = 0; op < OP_COUNT; op++)
        count += replayed->differed[op];
    return count;
}

static void add_side(struct grid *grid, const struct run *run, const struct op_stats *stats,
                     struct columns columns)
{
    add_latencies(grid, &stats->latency);
    add_parts_in(grid, run, &stats->split, columns);
}

void print_replayed(FILE *out, const struct run *run)
{
    const struct run *original = run->replayed->original;
    struct columns columns = columns_with(columns_with((struct columns){0}, run), original);
    AUTO_FREE char *headings =
        format("<OP <RUN COUNT P50 P99 MEAN %s DIFFERED", column_headings(columns));
    struct grid grid = grid_begin(headings);
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++) {
        const struct op_stats *before = profile_find_op(&original->profile, 0, op),
                              *after = profile_find_op(&run->profile, 0, op);
        if (!before)
            continue;
        grid_row(&grid);
        grid_cell(&grid, "%s", op_name(op));
        grid_cell(&grid, "recorded%s", estimate_mark(before));
        add_side(&grid, original, before, columns);
        if (!after)
            continue;
        grid_row(&grid);
        grid_cell(&grid, "%s", "");
        grid_cell(&grid, "replayed%s", estimate_mark(after));
        add_side(&grid, run, after, columns);
        grid_cell(&grid, "%" PRIu64, run->replayed->differed[op]);
    }
    grid_end(&grid, out);
}

char *summarize_replay(const struct run *run)
{
    const struct replayed *replayed = run->replayed;
    const struct run *original = replayed->original;
    CLEANUP(op_stats_free) struct op_stats before = run_total(original, OP_NONE);
    CLEANUP(op_stats_free) struct op_stats after = run_total(run, OP_NONE);
    double times = ratio(histogram_mean(&after.latency), histogram_mean(&before.latency));
    AUTO_FREE char *pace = replayed->pace > 0 ? format("At %gx the recorded pace", replayed->pace)
                                              : COPY_TEXT("As fast as possible");
    AUTO_FREE char *copies =
        replayed->copies > 1 ? format(", in %" PRIu64 " copies", replayed->copies) : COPY_TEXT("");
    return format("Operations take %.*f times as long here as they did on %s: %s in all, against "
                  "%s. %s%s, the workload took %s; the recording lasted %s.",
                  times < 10 ? 2 : 0, times, vocabulary_of(original).filesystem,
                  show_duration(ratio((double)after.latency.sum, (double)replayed->copies)).text,
                  show_duration((double)before.latency.sum).text, pace, copies,
                  show_duration(run->phases.count ? (double)run_phase_length(run, 0) : 0).text,
                  show_duration((double)original->profile.end).text);
}

static char *describe_result(enum op op, int64_t result)
{
    if (result < 0)
        return format("'%s'", strerror((int)-MAX(result, -INT32_MAX)));
    return op_moves_bytes(op) ? format("%" PRId64 " bytes", result) : COPY_TEXT("success");
}

char *describe_difference(const struct difference *difference)
{
    AUTO_FREE char *recorded = describe_result(difference->op, difference->recorded);
    AUTO_FREE char *replayed = describe_result(difference->op, difference->replayed);
    return format("%s of %s gave %s, not %s", op_name(difference->op),
                  difference->path[0] ? difference->path : ".", replayed, recorded);
}
