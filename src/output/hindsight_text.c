#include "output/hindsight_text.h"

#include "analyze/agreement.h"
#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "analyze/words.h"
#include "base/clock.h"
#include "base/when.h"
#include "model/workload_name.h"
#include "output/grid.h"
#include "output/run_words.h"

#define MOUNT_WIDTH 28
#define HOST_WIDTH 16

static char *describe_sufferers(const struct incident *incident)
{
    AUTO_FREE char *processes = name_sufferers(incident, BY_PROCESS);
    AUTO_FREE char *workloads = name_sufferers(incident, BY_WORKLOAD);
    if (!processes)
        return COPY_TEXT("");
    return workloads && !workload_is_only_a_user(workloads)
               ? format(" It held up %s (%s).", processes, workloads)
               : format(" It held up %s.", processes);
}

static char *describe_when(const struct run *run, const struct incident *incident)
{
    return format("%s, for %s%s", show_run_time(run, incident->time.from, CLOCK_WITH_ZONE).text,
                  show_duration((double)elapsed(incident->time.from, incident->time.to)).text,
                  incident->ongoing ? " and still going on" : "");
}

char *describe_incident_briefly(const struct run *run, const struct incident *incident,
                                const char *said)
{
    CLEANUP(incident_view_free) struct incident_view view = view_incident(run, incident);
    AUTO_FREE char *when = describe_when(run, incident);
    AUTO_FREE char *what = describe_incident(&view, incident);
    AUTO_FREE char *who = incident->blames.count ? describe_incident_agreement(run, incident)
                                                 : describe_sufferers(incident);
    const char *space = incident->blames.count ? " " : "";
    if (said && strcasestr(said, what))
        return format("Incident at %s, with that cause.%s%s", when, space, who);
    return format("Incident at %s: %s.%s%s", when, what, space, who);
}

static char *as_argument(uint64_t when, unsigned styles)
{
    styles |= zone_if_ambiguous(when);
    return format(styles ? "'%s'" : "%s", show_clock(when, styles).text);
}

/* A run ends in a scrap of a second, which the nearest whole second may leave out. */
static bool may_end_in_scrap(const struct run *run, uint64_t time)
{
    bool found = time + MILLISECOND > run->profile.end || run->hindsight.hosts.count;
    FOR_EACH (gap, run->hindsight.gaps)
        found |= gap->from / MILLISECOND == time / MILLISECOND;
    return found;
}

/*
 * Whole seconds of the clock that hold all of its calls. A time without a date is the latest in the
 * recording, which may go on beyond this run.
 */
static char *describe_window(const struct run *run, const struct incident *incident)
{
    uint64_t from = run_clock_time(run, incident->time.from),
             to = run_clock_time(run, incident->window.to) +
                  (may_end_in_scrap(run, incident->window.to) ? SECOND - 1 : SECOND / 2);
    bool may_recur = elapsed(run->begin, run->profile.end) > DAY / 2 || run->segment ||
                     run->hindsight.windowed || run->hindsight.hosts.count;
    unsigned date = may_recur
                        ? date_unless_same_day(from, clock_read(CLOCK_REALTIME)) |
                              date_unless_same_day(from, run_clock_time(run, run->profile.end))
                        : 0;
    AUTO_FREE char *start = as_argument(from, date);
    AUTO_FREE char *end = as_argument(to, to - from > DAY / 2 ? CLOCK_WITH_DATE : 0);
    return format("--from %s --to %s", start, end);
}

char *describe_way_to_incident(const struct run *run, size_t shown)
{
    const struct hindsight *hindsight = &run->hindsight;
    const struct incident *worst = worst_incident(run);
    uint64_t more = hindsight->incidents.count + hindsight->lesser_incidents - shown;
    if (!worst || (!more && fills_the_run(run, worst)))
        return NULL;
    AUTO_FREE char *window = describe_window(run, worst);
    if (more && shown)
        return format("%s more incident%s. The worst: %s", show_count(more).text, plural(more),
                      window);
    return format("To see %s alone: %s", shown + more > 1 ? "the worst" : "it", window);
}

static void print_gap(FILE *out, const struct run *run, const struct gap *gap)
{
    uint64_t from = run_clock_time(run, gap->from), to = run_clock_time(run, gap->to);
    unsigned date = date_unless_same_day(from, to);
    fprintf(out,
            gap->clock_step ? "The clock went from %s to %s."
                            : "Nothing was recorded from %s to %s.",
            show_run_time(run, gap->from, date | zone_unless_same(from, to)).text,
            show_run_time(run, gap->to, date | CLOCK_WITH_ZONE).text);
}

static uint64_t length_of(const struct gap *gap)
{
    return MAX(gap->from, gap->to) - MIN(gap->from, gap->to);
}

static void print_longest_gap(FILE *out, const struct run *run)
{
    const struct gap *longest = run->hindsight.gaps.items;
    FOR_EACH (gap, run->hindsight.gaps)
        longest = length_of(gap) > length_of(longest) ? gap : longest;
    fprintf(out, "It has %s gaps. The longest %s at %s.",
            show_count(run->hindsight.gaps.count).text,
            longest->clock_step ? "is a step of the clock" : "began",
            show_run_time(run, longest->from, CLOCK_WITH_ZONE).text);
}

char *describe_gaps(const struct run *run, bool each)
{
    const struct hindsight *hindsight = &run->hindsight;
    if (!hindsight->gaps.count && !hindsight->searched_from)
        return NULL;
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    each |= hindsight->gaps.count < 2;
    for (size_t i = 0; each && i < hindsight->gaps.count; i++) {
        fputs(i ? " " : "", out);
        print_gap(out, run, &hindsight->gaps.items[i]);
    }
    if (!each)
        print_longest_gap(out, run);
    if (hindsight->searched_from)
        fprintf(out, "Incidents were looked for only from %s on; a recording keeps them all.",
                show_run_time(run, hindsight->searched_from, CLOCK_WITH_ZONE).text);
    fclose(out);
    return text;
}

/* `rest` has its form for one recording, and that for several. */
static char *describe_recordings(const text_list *paths, const char *const rest[2])
{
    if (paths->count > 1)
        return format("%s and %zu more %s", paths->items[0], paths->count - 1, rest[1]);
    return paths->count ? format("%s %s", paths->items[0], rest[0]) : NULL;
}

char *describe_absent_hosts(const struct run *run)
{
    AUTO_FREE char *absent = describe_recordings(
        &run->hindsight.absent, (const char *[]){"has nothing in that time, and is left out.",
                                                 "have nothing in that time, and are left out."});
    AUTO_FREE char *namesakes = describe_recordings(
        &run->hindsight.namesakes,
        (const char *[]){"has another's host name and mount, but counts as a client.",
                         "have another's host name and mount, but count as clients."});
    if (!absent && !namesakes)
        return NULL;
    return format("%s%s%s", absent ?: "", absent && namesakes ? " " : "", namesakes ?: "");
}

static void print_incident(FILE *out, const struct run *run, const struct incident *incident)
{
    CLEANUP(incident_view_free) struct incident_view view = view_incident(run, incident);
    struct incident_cause cause = cause_of_incident(&view, incident);
    AUTO_FREE char *brief = describe_incident_briefly(run, incident, NULL);
    AUTO_FREE char *window = describe_window(run, incident);
    AUTO_FREE char *advice = cause.id ? format("Try: %s", cause.advice) : NULL;
    fputc('\n', out);
    print_paragraph(out, brief);
    if (cause.id) {
        print_indented(out, cause.evidence);
        print_indented(out, advice);
        print_line(out, "  More: " CAUSES_PAGE "#%s", cause.id);
    }
    print_line(out, "  Alone: %s", window);
}

void print_incidents(FILE *out, const struct run *run)
{
    uint64_t lesser = run->hindsight.lesser_incidents;
    FOR_EACH (incident, run->hindsight.incidents)
        print_incident(out, run, incident);
    if (lesser)
        print_line(out, "\n%s lesser incident%s not listed; a narrower window has room for them.",
                   show_count(lesser).text, lesser == 1 ? " is" : "s are");
}

void print_hosts(FILE *out, const struct run *run, size_t most)
{
    struct grid grid = grid_begin("<CLIENT COUNT P99 WAITED INCIDENTS <CAUSE");
    for (size_t i = 0; i < MIN(run->hindsight.hosts.count, most); i++) {
        const struct host_row *host = &run->hindsight.hosts.items[i];
        AUTO_FREE char *name = shorten(host->name, most == SIZE_MAX ? SIZE_MAX : HOST_WIDTH);
        grid_row(&grid);
        grid_cell(&grid, "%s", name);
        grid_cell(&grid, "%s", show_count(host->calls).text);
        grid_cell(&grid, "%s", host->calls ? show_duration((double)host->p99).text : "-");
        grid_cell(&grid, "%s", show_duration((double)host->waited).text);
        grid_cell(&grid, "%s", host->incidents ? show_count(host->incidents).text : "-");
        grid_cell(&grid, "%s", host->cause ?: host->idle ? "(idle)" : "-");
    }
    grid_end(&grid, out);
}

static void add_mount(struct grid *grid, const struct run *run, size_t width)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    const struct incident *worst = worst_incident(run);
    const char *id = list.count && can_lead(list.items) ? list.items->id : NULL;
    CLEANUP(incident_view_free)
    struct incident_view view = worst ? view_incident(run, worst) : (struct incident_view){0};
    uint64_t count = run->hindsight.incidents.count + run->hindsight.lesser_incidents;
    AUTO_FREE char *path = shorten(run->path, width);
    grid_row(grid);
    grid_cell(grid, "%s", path);
    grid_cell(grid, "%s", show_count(total.latency.count).text);
    grid_cell(grid, "%s", show_duration((double)time_waited(run)).text);
    grid_cell(grid, "%s", count ? show_count(count).text : "-");
    grid_cell(grid, "%s", (worst ? cause_of_incident(&view, worst).id : NULL) ?: id ?: "-");
}

void print_mounts(FILE *out, const study *runs, size_t most)
{
    struct grid grid = grid_begin("<MOUNT COUNT WAITED INCIDENTS <CAUSE");
    for (size_t i = 0; i < MIN(runs->count, most); i++)
        add_mount(&grid, &runs->items[i], most == SIZE_MAX ? SIZE_MAX : MOUNT_WIDTH);
    grid_end(&grid, out);
}
