#include "review/review.h"

#include "analyze/incidents.h"
#include "base/units.h"
#include "record/recording.h"
#include "review/look_back.h"
#include "shared/events.h"

#include <sys/stat.h>

#define LONGEST_PERIOD (5 * SECOND)

/* One run on its way from the recording to the report. */
struct subject {
    const char *path;
    const struct review_request *request;
    struct run *run;
    struct archive *archive;
    struct call_source calls;
    bool only_around_stalls; /* is there any detail */
};

static void add_to_filter(struct run *run, const char *words)
{
    char *filter = run->filter ? format("%s, %s", run->filter, words) : COPY_TEXT(words);
    free(run->filter);
    run->filter = filter;
}

static int refuse_for_lack_of_detail(const struct subject *subject, struct error *error)
{
    if (subject->run->segment)
        return fail(error, -ENODATA,
                    "%s has evidence only around stalls, and none in that time; give the --from "
                    "and --to of an incident, or leave out %s",
                    subject->path,
                    chooses_some(&subject->calls.choice) ? "--path and --min-latency"
                                                         : "--explain and --resplit");
    if (subject->request->resplit || subject->request->explain)
        return refuse_resplit(subject->path, error);
    return fail(error, -ENODATA,
                "%s holds totals, and not the single calls that --path and --min-latency choose "
                "from; record with --events or --capture, or see `--by file` and --details",
                subject->path);
}

static void swap_slowest(struct profile *one, struct profile *other)
{
    slow_calls kept = one->slowest;
    one->slowest = other->slowest;
    other->slowest = kept;
}

/* The evidence around a stall explains its calls, and the segments still give the totals. */
/* A capture has every call of this length or more. */
static uint64_t longest_added_up(const struct run *run)
{
    FOR_OPS (op, stats, &run->profile, 0)
        if (stats->sampled)
            return AGGREGATE_LIMIT;
    return ON_CPU_LIMIT + (run->probes[PROBE_BLOCK].attached ? DISK_WAIT_LIMIT : 0);
}

static int take_from_captures(struct subject *subject, struct error *error)
{
    const struct review_request *request = subject->request;
    const struct call_choice *choice = &subject->calls.choice;
    struct run *run = subject->run;
    CLEANUP(archive_free) struct archive anew = {0};
    struct resplit_options options = {request->explain, .archive = run->segment ? NULL : &anew};
    struct window_sum sum = {0};
    int result = sum_captures(&subject->calls, options, &sum, error);
    CLEANUP(profile_free) struct profile profile = sum.profile;
    if (result < 0 || (!sum.range.to && subject->only_around_stalls))
        return result ?: refuse_for_lack_of_detail(subject, error);
    if (!sum.range.to && run->profile.end && !run->hindsight.windowed)
        return refuse_missing_evidence(subject->path, error);
    if (subject->only_around_stalls && !request->resplit && !chooses_some(choice)) {
        swap_slowest(&run->profile, &profile);
        return 0;
    }
    if (!subject->only_around_stalls) {
        sum.range = (struct range){run->begin, run->profile.end};
        sum.covered = run->hindsight.covered;
    }
    if (run->hindsight.windowed || run->segment) {
        window_apply(run, &sum, &subject->archive->timeline);
    } else {
        profile_free(&run->profile);
        run->profile = profile;
    }
    profile = (struct profile){0};
    run->unexamined = false;
    if (subject->only_around_stalls)
        add_to_filter(run, "the time around stalls");
    if (!run->events && (choice->path || choice->min_latency) &&
        choice->min_latency < longest_added_up(run))
        add_to_filter(run, "calls that the kernel did not just add up");
    if (options.archive) {
        archive_free(subject->archive);
        *subject->archive = anew;
        anew = (struct archive){0};
    }
    return 0;
}

static int take_from_operations(struct subject *subject, struct error *error)
{
    struct run *run = subject->run;
    struct profile sum = {run->profile.end};
    int result = sum_operations(&subject->calls, run, &sum);
    profile_free(&run->profile);
    run->profile = sum;
    run->unexamined = true;
    if (result < 0)
        return fail(error, result,
                    "the single operations in %s are damaged; leave out --op, --path and "
                    "--min-latency to see the totals",
                    subject->path);
    return 0;
}

static int take_detail(struct subject *subject, struct error *error)
{
    const struct review_request *request = subject->request;
    const struct call_choice *choice = &subject->calls.choice;
    bool resplits = request->resplit || request->explain, kept = subject->calls.files.count;
    bool only_by_op = !choice->path && !choice->min_latency;
    if (!resplits && !chooses_some(choice))
        return 0;
    if (kept && subject->calls.captured &&
        (resplits || !only_by_op || !subject->only_around_stalls))
        return take_from_captures(subject, error);
    if (kept && !subject->calls.captured && !resplits)
        return take_from_operations(subject, error);
    if (resplits || !only_by_op)
        return refuse_for_lack_of_detail(subject, error);
    keep_chosen_ops(&subject->run->profile, choice);
    subject->run->unexamined = true;
    return 0;
}

/* Single operations include the short ones, so a timeline prefers them to the evidence. */
static int conclude(struct subject *subject, struct error *error)
{
    struct run *run = subject->run;
    const struct call_choice *choice = &subject->calls.choice;
    if (choice->path && path_beneath(run->path, choice->path)) /* it chose the whole mount */
        subject->calls.choice.path = NULL;
    if (chooses_some(choice)) {
        AUTO_FREE char *words = describe_choice(choice);
        add_to_filter(run, words);
    }
    int result = take_detail(subject, error);
    if (result < 0)
        return result;
    if (run->unexamined && !chooses_some(choice))
        spread_slowest_calls(&run->profile);
    if (!chooses_some(choice))
        look_back(run, subject->archive);
    count_unreturned_in_intervals(&run->profile, run->begin);
    if (run->events && !subject->request->resplit)
        subject->calls.captured = false;
    return 0;
}

static bool has_only_totals(const study *runs, const struct archive *archive)
{
    return runs->count > 1 || archive->only_totals || runs->items->ranks || is_sweep(runs);
}

static int read_totals(struct review *review, const char *path,
                       const struct review_request *request, struct error *error)
{
    if (wishes_window(&request->window) || chooses_some(&request->choice))
        return fail(error, -ENODATA,
                    "%s holds only the totals of its runs, as sweeps, MPI and comparisons record "
                    "them; leave out --from, --to, --op, --path and --min-latency",
                    path);
    return request->resplit || request->explain
               ? resplit_study(path, &review->runs, request->explain, error)
               : 0;
}

static uint64_t nearest_second(uint64_t time)
{
    return time + SECOND / 2 - (time + SECOND / 2) % SECOND;
}

/* A file has a profile for each whole second since the run began, unless that was idle. */
static struct range whole_seconds(struct range asked, uint64_t end)
{
    struct range window = {nearest_second(asked.from), nearest_second(asked.to)};
    if (window.from == window.to && asked.from < asked.to)
        window = (struct range){asked.from - asked.from % SECOND,
                                asked.from - asked.from % SECOND + SECOND};
    if (asked.to + MILLISECOND > end) /* reports give the end in whole milliseconds */
        window.to = LATEST_TIME;
    if (asked.from + MILLISECOND > end)
        window.from = LATEST_TIME;
    return window;
}

/*
 * A period belongs to the window that has its middle, so windows side by side share none. Only a
 * window that may be too short to have any middle gets the periods that it touches.
 */
static struct window_sum sum_periods(const struct archive *archive, struct range window,
                                     uint64_t end)
{
    struct window_sum sum = archive_sum(archive, window, EDGES_NEAREST);
    uint64_t length = elapsed(window.from, window.to == LATEST_TIME ? end : window.to);
    return sum.range.to || length >= LONGEST_PERIOD ? sum
                                                    : archive_sum(archive, window, EDGES_TOUCHING);
}

static int refuse_pipe(const char *path, struct error *error)
{
    return fail(error, -ESPIPE,
                "for that, %s is read twice, and cannot be; save it to a file first", path);
}

static int cut_window(struct subject *subject, struct window_wish *wish, bool has_periods,
                      struct error *error)
{
    struct run *run = subject->run;
    struct range whole = {run->begin, run->profile.end},
                 extent = {run_clock_time(run, whole.from), run_clock_time(run, whole.to)};
    int result = window_settle(wish, extent, error);
    if (result < 0 || !wishes_window(wish))
        return result;
    struct range asked = window_on_axis(wish, run_clock_time(run, 0));
    struct range window = has_periods ? asked : whole_seconds(asked, whole.to);
    if (window.from < subject->archive->forgotten_until)
        return refuse_pipe(subject->path, error);
    struct window_sum sum = has_periods ? sum_periods(subject->archive, window, whole.to)
                                        : archive_sum(subject->archive, window, EDGES_NEAREST);
    sum.range = has_periods ? sum.range : range_within(window, whole);
    sum.covered = 0;
    if (sum.range.from >= sum.range.to) {
        profile_free(&sum.profile);
        return window_refuse(wish, subject->path, extent, error);
    }
    if (sum.range.to < whole.to) { /* what cut the run short came later */
        free(run->incomplete);
        run->incomplete = NULL;
    }
    subject->calls.window = has_periods ? sum.range : window;
    window_apply(run, &sum, &subject->archive->timeline);
    run->hindsight.windowed = true;
    return 0;
}

static mode_t type_of(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 ? about.st_mode & S_IFMT : 0;
}

static int read_file(struct review *review, const char *path, struct review_request *request,
                     struct error *error)
{
    CLEANUP(archive_free) struct archive archive = {0};
    int result = recording_read_archive(path, &review->runs, &archive, error);
    if (result < 0)
        return result;
    struct run *run = review->runs.items;
    struct subject subject = {
        path, request, run, &archive, {.captured = run->captured, ALL_TIME, request->choice}};
    bool has_periods = run->segment && !run->captured, is_pipe = type_of(path) != S_IFREG;
    if (is_pipe && (((run->events || run->captured) && chooses_some(&request->choice)) ||
                    (has_periods && wishes_window(&request->window))))
        return refuse_pipe(path, error);
    run->segment = false;
    run->events &= !is_pipe;
    if (run->events || run->captured)
        *PUSH(subject.calls.files) = (struct excerpt){COPY_TEXT(path), 0, run->begin};
    if (has_only_totals(&review->runs, &archive)) {
        result = read_totals(review, path, request, error);
        subject.calls.captured = request->resplit || !run->events;
    } else {
        result =
            cut_window(&subject, &request->window, has_periods, error) ?: conclude(&subject, error);
    }
    review->calls = subject.calls;
    return result;
}

static bool is_chosen_mount(const struct folder_reader *folder, const struct run *run,
                            const char *path)
{
    return !path || folder->mounts.count == 1 || path_beneath(path, run->path) ||
           path_beneath(run->path, path);
}

/* 1 if it was added, and 0 if it has no part in the window or was not chosen. */
static int read_mount(struct review *review, const struct folder_reader *folder, uint32_t mount,
                      const struct review_request *request, struct error *error)
{
    CLEANUP(archive_free) struct archive archive = {0};
    CLEANUP(run_free) struct run run = {0};
    struct range window = window_on_axis(&request->window, folder->origin);
    if (!folder_read_mount(folder, mount, window, &run, &archive) ||
        !is_chosen_mount(folder, &run, request->choice.path))
        return 0;
    struct window_sum sum = sum_periods(&archive, window, folder->latest - folder->origin);
    window_apply(&run, &sum, &archive.timeline);
    if (!sum.range.to)
        return 0;
    run.segment = true;
    run.hindsight.windowed = wishes_window(&request->window);
    struct subject subject = {folder->path,
                              request,
                              &run,
                              &archive,
                              {.captured = run.captured || !run.events, sum.range, request->choice},
                              .only_around_stalls = !run.captured && !run.events};
    subject.calls.files = folder_excerpts(
        folder, mount, subject.only_around_stalls ? SEGMENT_EVIDENCE : SEGMENT_FIGURES, sum.range);
    int result = conclude(&subject, error);
    if (result == 0 && (!review->runs.count || worst_run_first(&run, review->runs.items) < 0)) {
        excerpts_free(&review->calls.files);
        review->calls = subject.calls;
    } else {
        excerpts_free(&subject.calls.files);
    }
    if (result < 0)
        return result;
    *PUSH(review->runs) = run;
    run = (struct run){0};
    SORT(review->runs, worst_run_first);
    return 1;
}

/* Most mounts have no evidence in the window, which is a failure only if all of them lack it. */
static int read_mounts(struct review *review, const struct folder_reader *folder,
                       const struct review_request *request, struct error *error)
{
    int failure = 0;
    FOR_EACH (mount, folder->mounts) {
        int result = read_mount(review, folder, *mount, request, error);
        failure = result < 0 ? result : failure;
        if (review->runs.count > STUDY_MAX_RUNS)
            run_free(&review->runs.items[--review->runs.count]);
    }
    FOR_EACH (run, review->runs)
        run->among_mounts = review->runs.count > 1;
    return review->runs.count ? 0 : failure;
}

static int read_folder(struct review *review, const char *path, struct review_request *request,
                       struct error *error)
{
    CLEANUP(folder_reader_close) struct folder_reader folder = {0};
    int result = folder_reader_open(&folder, path, error);
    struct range extent = {folder.origin, folder.latest};
    result = result ?: window_settle(&request->window, extent, error)
                    ?: read_mounts(review, &folder, request, error);
    if (result < 0 || review->runs.count)
        return result;
    if (request->choice.path && folder.mounts.count > 1)
        return fail(error, -ERANGE,
                    "%s has no mount at or above %s%s; leave out --path to list its mounts", path,
                    request->choice.path, wishes_window(&request->window) ? " in that time" : "");
    return window_refuse(&request->window, path, extent, error);
}

int review_read(struct review *review, const char *path, struct review_request *request,
                struct error *error)
{
    return (type_of(path) == S_IFDIR ? read_folder : read_file)(review, path, request, error);
}

void review_free(struct review *review)
{
    study_free(&review->runs);
    excerpts_free(&review->calls.files);
}

int review_origin(const char *path, uint64_t *origin, struct error *error)
{
    CLEANUP(run_free) struct run run = {0};
    segment_list files = {0};
    int result = type_of(path) == S_IFDIR ? segments_list(path, &files, error)
                                          : recording_peek(path, &run, error);
    *origin = run.path ? run_clock_time(&run, 0) : folder_origin(&files);
    free(files.items);
    return result;
}
