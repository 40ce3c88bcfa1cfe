#include "output/hindsight_text.h"

#include "analyze/figures.h"
#include "analyze/incidents.h"
#include "analyze/words.h"
#include "base/clock.h"
#include "base/when.h"
#include "model/workload_name.h"
#include "output/grid.h"
#include "output/run_words.h"

#define MOST_LISTED_GAPS 3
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
    AUTO_FREE char *who = incident->blames.count
                              ? describe_agreement(&incident->blames, run->hindsight.hosts.count, 0)
                              : describe_sufferers(incident);
    const char *space = incident->blames.count ? " " : "";
    if (said && strcasestr(said, what))
        return format("Incident at %s, with that cause.%s%s", when, space, who);
    return format("Incident at %s: %s.%s%s", when, what, space, who);
}

/* Whole seconds of the clock that hold all of its calls. */
static char *describe_window(const struct run *run, const struct incident *incident)
{
    uint64_t from = run_clock_time(run, incident->time.from),
             to = run_clock_time(run, incident->window.to) + SECOND / 2;
    unsigned date = elapsed(run->begin, run->profile.end) > DAY / 2 || run->segment
                        ? date_unless_same_day(from, clock_read(CLOCK_REALTIME)) |
                              date_unless_same_day(from, run_clock_time(run, run->profile.end))
                        : 0;
    return format("--from %s%s%s --to %s", date ? "'" : "", show_clock(from, date).text,
                  date ? "'" : "", show_clock(to, 0).text);
}

char *describe_way_to_incident(const struct run *run, size_t shown)
{
    const struct hindsight *hindsight = &run->hindsight;
    const struct incident *worst = worst_incident(run);
    uint64_t more = hindsight->incidents.count + hindsight->lesser_incidents - shown;
    if (!worst || (!more && fills_the_run(run, worst)))
        return NULL;
    AUTO_FREE char *window = describe_window(run, worst);
    AUTO_FREE char *others =
        more ? format("%s more incident%s. ", show_count(more).text, plural(more)) : NULL;
    return format("%sTo see %s alone: %s", others ?: "", shown + more > 1 ? "the worst" : "it",
                  window);
}

static void print_gap(FILE *out, const struct run *run, const struct gap *gap)
{
    unsigned date =
        date_unless_same_day(run_clock_time(run, gap->from), run_clock_time(run, gap->to));
    fprintf(out,
            gap->clock_step ? "The clock went from %s to %s."
                            : "Nothing was recorded from %s to %s.",
            show_run_time(run, gap->from, date).text,
            show_run_time(run, gap->to, date | CLOCK_WITH_ZONE).text);
}

static int longest_first(const void *a, const void *b)
{
    const struct gap *first = a, *second = b;
    return COMPARE(MAX(second->from, second->to) - MIN(second->from, second->to),
                   MAX(first->from, first->to) - MIN(first->from, first->to));
}

char *describe_gaps(const struct run *run)
{
    const struct hindsight *hindsight = &run->hindsight;
    if (!hindsight->gaps.count && !hindsight->searched_from)
        return NULL;
    VECTOR(struct gap) gaps = {0};
    FOR_EACH (gap, hindsight->gaps)
        *PUSH(gaps) = *gap;
    if (gaps.count > MOST_LISTED_GAPS)
        SORT(gaps, longest_first);
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    if (gaps.count > MOST_LISTED_GAPS)
        fprintf(out, "It has %zu gaps; these are the longest. ", gaps.count);
    for (size_t i = 0; i < MIN(gaps.count, MOST_LISTED_GAPS); i++) {
        fputs(i ? " " : "", out);
        print_gap(out, run, &gaps.items[i]);
    }
    if (hindsight->searched_from)
        fprintf(out, "Incidents were looked for only from %s on; a recording keeps them all.",
                show_run_time(run, hindsight->searched_from, CLOCK_WITH_ZONE).text);
    fclose(out);
    free(gaps.items);
    return text;
}

char *describe_absent_hosts(const struct run *run)
{
    const text_list *absent = &run->hindsight.absent;
    if (absent->count > 1)
        return format("%s and %zu more recordings have nothing in that time, and are left out.",
                      absent->items[0], absent->count - 1);
    return absent->count ? format("%s has nothing in that time, and is left out.", absent->items[0])
                         : NULL;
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
        grid_cell(&grid, "%s", host->cause ?: "-");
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
