/* The default report of one run, which fits one screen whatever the run. */
#include "output/text.h"

#include "analyze/findings.h"
#include "analyze/replayed.h"
#include "analyze/verdict.h"
#include "analyze/words.h"
#include "output/brief_table.h"
#include "output/hindsight_text.h"
#include "output/run_words.h"
#include "output/wrap.h"

#define SCREEN_LINES 23 /* the prompt has the last */
#define FIXED_LINES 3   /* two empty ones, and the last */
#define PATH_WIDTH 40
#define MOST_WARNINGS 4
#define MOST_SHOWN_INCIDENTS 3
#define MOST_SHOWN_HOSTS 3
#define LEAST_MENTIONED_SHARE 0.1

/* Each warning has two passages: what was seen, and what to do. */
enum {
    TITLE,
    HEADING,
    GAPS,
    REPLAY,
    HEADLINE,
    EVIDENCE,
    ADVICE,
    SECTION,
    OTHER_CAUSES,
    WORKLOADS,
    INCIDENTS,
    WAY_TO_INCIDENT = INCIDENTS + MOST_SHOWN_INCIDENTS,
    ERRORS,
    WARNINGS,
    PASSAGE_COUNT = WARNINGS + 2 * MOST_WARNINGS
};

struct brief {
    struct passage passages[PASSAGE_COUNT]; /* in the order of the screen */
    struct brief_table table;
    size_t warnings, notes; /* all that are not among the causes shown */
    size_t room;
};

/* It takes over the text, which may be NULL. */
static void put(struct brief *brief, size_t place, char *text, bool indented)
{
    brief->passages[place] = passage_of(text, SCREEN_WIDTH, indented);
    free(text);
}

static void put_verdict(struct brief *brief, const struct verdict *verdict)
{
    put(brief, HEADLINE, COPY_TEXT(verdict->headline), false);
    put(brief, EVIDENCE, COPY_TEXT(verdict->evidence), true);
    if (verdict->advice && verdict->advice[0])
        put(brief, ADVICE, format("Try: %s", verdict->advice), false);
    if (verdict->section)
        put(brief, SECTION, describe_section(verdict->section), false);
}

static size_t rank_of(const struct run *run, const struct incident *incident)
{
    size_t rank = 0;
    FOR_EACH (other, run->hindsight.incidents)
        rank += other->excess > incident->excess ||
                (other->excess == incident->excess && other < incident);
    return rank;
}

/* The worst, in the order of time. Each may need three lines, so `most` depends on the room. */
static void put_incidents(struct brief *brief, const struct run *run, const char *said, size_t most)
{
    size_t shown = 0;
    FOR_EACH (incident, run->hindsight.incidents)
        if (rank_of(run, incident) < most)
            put(brief, INCIDENTS + shown++, describe_incident_briefly(run, incident, said), false);
    put(brief, WAY_TO_INCIDENT, describe_way_to_incident(run, shown), false);
}

static int largest_first(const void *a, const void *b)
{
    const struct finding *first = *(const struct finding *const *)a,
                         *second = *(const struct finding *const *)b;
    return COMPARE(second->share, first->share) ?: strcmp(first->id, second->id);
}

static bool is_other_cause(const struct finding *finding)
{
    return finding->specificity && !finding->explained_by &&
           finding->share >= LEAST_MENTIONED_SHARE;
}

static void put_other_causes(struct brief *brief, const findings *list, const struct finding *cause)
{
    VECTOR(const struct finding *) others = {0};
    FOR_EACH (finding, *list)
        if (finding != cause && is_other_cause(finding))
            *PUSH(others) = finding;
    SORT(others, largest_first);
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = 0; i < others.count; i++)
        fprintf(out, "%s%s (%s)%s",
                i       ? " "
                : cause ? "Also: "
                        : "Minor: ",
                others.items[i]->headline, show_percent(others.items[i]->share, 1).text,
                i + 1 < others.count ? ";" : ".");
    fclose(out);
    put(brief, OTHER_CAUSES, text, false);
    free(others.items);
}

/* A cause that is small, or that another explains, says nothing against the measurement. */
static void put_warnings(struct brief *brief, const findings *list, const struct finding *cause)
{
    FOR_EACH (finding, *list) {
        size_t place = WARNINGS + 2 * brief->warnings;
        if (finding == cause || is_other_cause(finding))
            continue;
        if (!finding->warning || finding->specificity) {
            brief->notes++;
        } else if (brief->warnings++ < MOST_WARNINGS) {
            put(brief, place, format("Warning: %s", finding->text), false);
            put(brief, place + 1, COPY_TEXT(finding->advice), true);
        }
    }
}

static void grow(struct brief *brief, size_t place, size_t most)
{
    passage_grow(&brief->passages[place], most, &brief->room);
}

static void grow_incidents(struct brief *brief, size_t most)
{
    for (size_t place = INCIDENTS; place < WAY_TO_INCIDENT; place++)
        grow(brief, place, most);
}

/* Half of a piece of advice is worse than none. */
static void grow_warnings(struct brief *brief, size_t most)
{
    for (size_t place = WARNINGS; place < PASSAGE_COUNT; place += 2) {
        const struct passage *seen = &brief->passages[place], *advice = seen + 1;
        grow(brief, place, most);
        if (seen->lines.count + advice->lines.count <= most && seen->shown == seen->lines.count &&
            advice->lines.count <= brief->room)
            grow(brief, place + 1, most);
    }
}

/* What matters most gets its lines first. The first round never runs out of them. */
static void share_out_lines(struct brief *brief)
{
    static const size_t least[WARNINGS + 1] = {
        [TITLE] = 1,        [HEADING] = 2,  [GAPS] = 1,    [REPLAY] = 2,
        [HEADLINE] = 3,     [EVIDENCE] = 2, [ADVICE] = 2,  [SECTION] = 1,
        [OTHER_CAUSES] = 1, [ERRORS] = 1,   [WARNINGS] = 2};
    brief_table_grow(&brief->table, 3, &brief->room);
    for (size_t place = 0; place <= WARNINGS; place++)
        grow(brief, place, least[place]);
    grow(brief, WAY_TO_INCIDENT, 2);
    grow_incidents(brief, 2);
    grow(brief, REPLAY, 4);
    grow(brief, GAPS, 2);
    brief_table_grow(&brief->table, brief->table.of_phases ? 5 : 0, &brief->room);
    grow(brief, ADVICE, 5);
    grow_incidents(brief, 3);
    grow(brief, EVIDENCE, 5);
    grow(brief, OTHER_CAUSES, 2);
    grow(brief, WORKLOADS, 2);
    grow_warnings(brief, 2);
    brief_table_grow(&brief->table, brief->table.of_phases ? 10 : 5, &brief->room);
    grow(brief, REPLAY, 6);
    grow(brief, HEADING, 3);
    grow(brief, ERRORS, 2);
    grow_warnings(brief, 6);
    brief_table_grow(&brief->table, SIZE_MAX, &brief->room);
    for (size_t place = GAPS; place < WARNINGS; place++)
        grow(brief, place, SIZE_MAX);
}

static char *describe_left_out(const struct brief *brief)
{
    size_t warnings = brief->warnings, notes = brief->notes;
    for (size_t place = WARNINGS; place < PASSAGE_COUNT; place += 2)
        warnings -= brief->passages[place].shown > 0;
    if (warnings)
        return format("%zu more warning%s", warnings, plural(warnings));
    return notes ? format("the rest, with %zu note%s", notes, plural(notes))
                 : COPY_TEXT("the rest");
}

static void print_passages(FILE *out, const struct brief *brief, const struct run *run)
{
    AUTO_FREE char *rows = brief_table_rest(&brief->table);
    AUTO_FREE char *left_out = describe_left_out(brief);
    for (size_t place = 0; place < PASSAGE_COUNT; place++) {
        passage_print(out, &brief->passages[place]);
        if (place == GAPS)
            fputc('\n', out);
    }
    print_hosts(out, run, MOST_SHOWN_HOSTS);
    fputc('\n', out);
    brief_table_print(out, &brief->table);
    fprintf(out, "(%s%s--details has %s)\n", rows ?: "", rows ? "; " : "", left_out);
}

void print_brief(FILE *out, const struct run *run, const char *title, size_t lines_taken)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
    size_t hosts = MIN(run->hindsight.hosts.count, MOST_SHOWN_HOSTS);
    lines_taken += hosts ? hosts + 2 : 0;
    struct brief brief = {.table = brief_table_of(run),
                          .room = SCREEN_LINES - FIXED_LINES - lines_taken};
    put(&brief, TITLE, COPY_TEXT(title ?: ""), false);
    put(&brief, HEADING, describe_heading(run, PATH_WIDTH), false);
    put(&brief, REPLAY, run->replayed ? summarize_replay(run) : NULL, false);
    put_verdict(&brief, &verdict);
    if (!run->hindsight.incidents.count) /* which say who suffered */
        put(&brief, WORKLOADS, describe_workloads(run), false);
    if (!hosts)
        put_other_causes(&brief, &list, verdict.cause);
    put(&brief, GAPS, describe_absent_hosts(run) ?: describe_gaps(run, false), false);
    put_incidents(&brief, run, hosts ? verdict.evidence : verdict.headline,
                  lines_taken ? 1 : MOST_SHOWN_INCIDENTS - !!verdict.cause);
    put(&brief, ERRORS, describe_errors(run, false), false);
    put_warnings(&brief, &list, verdict.cause);
    share_out_lines(&brief);
    print_passages(out, &brief, run);
    for (size_t place = 0; place < PASSAGE_COUNT; place++)
        passage_free(&brief.passages[place]);
    brief_table_free(&brief.table);
}
