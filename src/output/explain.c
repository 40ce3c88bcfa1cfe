#include "output/explain.h"

#include "analyze/words.h"
#include "base/clock.h"
#include "fs/fs_type.h"
#include "output/grid.h"

#include <inttypes.h>

#define PAGE_WIDTH 100
#define MOST_ROWS 40 /* of one call, before any are folded */
#define KEPT_ROWS 8  /* the longest, which then stay */

/* One stretch, or several taken as one. */
struct row {
    const struct rule *rule;     /* or NULL for those that are left out */
    const struct stretch *first; /* NULL in the total of a rule */
    size_t count;
    struct split split;
    bool estimated;
};

typedef VECTOR(struct row) rows;

struct table {
    FILE *out;
    int length_width, part_width, rule_width;
};

static struct label show_ns(uint64_t ns)
{
    return show_duration((double)ns);
}

struct label show_request_id(const struct run *run, enum role role, uint64_t id)
{
    struct label label = {""};
    const char *noun = role == ROLE_DATA ? fs_type_named(run->filesystem)->nouns.data_id : NULL;
    if (noun && id)
        snprintf(label.text, sizeof(label.text), " %s %016" PRIX64, noun, id);
    else if (id)
        snprintf(label.text, sizeof(label.text), " #%" PRIu64, id);
    return label;
}

static char *describe_sleep(const struct span *span, bool runnable)
{
    static const char *const reasons[] = {
        [SLEEP_MUTEX] = " on a mutex",
        [SLEEP_IO] = " for I/O",
        [SLEEP_TIMER] = " on a timer",
        [SLEEP_IDLE] = ", idle",
        [SLEEP_LAYER] = " for fsprism's mount",
        [SLEEP_THROTTLED] = " for writeback",
        [SLEEP_STOPPED] = ", stopped",
        [SLEEP_LEFT_OUT] = " at times that were left out under overload",
    };
    size_t reason = span->sleep.reason;
    if (reason == SLEEP_PREEMPTED)
        return format("thread %u was preempted", span->thread);
    if (runnable)
        return format("thread %u had been woken", span->thread);
    return format("thread %u slept %s%s", span->thread,
                  show_ns(span->sleep.woken - span->start).text,
                  reason < LENGTH(reasons) && reasons[reason] ? reasons[reason] : "");
}

/* Only a rule with no cause of its own divides a request, and a handshake is all network. */
static char *describe_round_trip(const struct stretch *stretch)
{
    if (stretch->rule->cause != CAUSE_VARIES || stretch->evidence.request.kind == REQUEST_HANDSHAKE)
        return COPY_TEXT("");
    if (stretch->visit)
        return format("; an agent saw it in the server for %s", show_ns(stretch->visit).text);
    if (!stretch->round_trip)
        return COPY_TEXT("; no round trip is known");
    return format("; round trip %s, %s%s%s%s%s", show_ns(stretch->round_trip).text,
                  stretch->round_trip_source, stretch->delay ? "; held up on the way for " : "",
                  stretch->delay ? show_ns(stretch->delay).text : "",
                  stretch->doubt ? "; the network could explain another " : "",
                  stretch->doubt ? show_ns(stretch->doubt).text : "");
}

static char *describe_request(const struct run *run, const struct stretch *stretch)
{
    const struct request *request = &stretch->evidence.request;
    AUTO_FREE char *round_trip = describe_round_trip(stretch);
    bool timed = request->kind != REQUEST_CROWDED;
    return format("%s%s at %s %s%s%s", request->type,
                  show_request_id(run, request->role, request->id).text, stretch->server,
                  timed ? "took " : "overlapped others",
                  timed ? show_ns(span_length(&stretch->evidence)).text : "", round_trip);
}

static char *describe_hold(const struct stretch *stretch)
{
    static const char *const reasons[] = {
        [HOLD_NEW_MAP] = "as soon as a new map had come",
        [HOLD_RESENT] = "for a second time",
        [HOLD_BACKOFF] = "as soon as that had lifted a backoff",
        [HOLD_REFUSED] = "again, after a refusal for want of a data server",
    };
    enum hold_reason reason = stretch->evidence.hold.reason;
    if (reason == HOLD_RECONNECT)
        return format("the client connected to %s", stretch->server);
    return format("a request left for %s %s", stretch->server, reasons[reason]);
}

/* The caller frees it. */
static char *describe_evidence(const struct run *run, const struct stretch *stretch)
{
    const struct span *span = &stretch->evidence;
    struct label length = show_ns(span_length(span));
    switch (span->kind) {
    case SPAN_BACKING:
        return format("thread %u, a worker of fsprism's mount", span->backing.worker);
    case SPAN_FUSE:
        return format("thread %u answered FUSE %s", span->fuse.handler,
                      fuse_request_name(&span->fuse));
    case SPAN_SLEEP:
        return describe_sleep(span, stretch->split.ns[CAUSE_RUN_QUEUE]);
    case SPAN_DISK:
        return format("thread %u's request took %s", span->thread, length.text);
    case SPAN_REQUEST:
        return describe_request(run, stretch);
    case SPAN_OUTAGE:
        return span->end == UINT64_MAX
                   ? format("%s was down, and had not come back", stretch->server)
                   : format("%s was down for %s", stretch->server, length.text);
    case SPAN_HOLD:
        return describe_hold(stretch);
    case SPAN_GAP:
        return span_length(span) ? format("events were lost within %s", length.text)
                                 : COPY_TEXT("a connection broke");
    default:
        return format("thread %u, the caller", span->thread);
    }
}

static bool has_many_causes(const struct split *split)
{
    size_t count = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        count += split->ns[cause] > 0;
    return count > 1;
}

/* A stretch with several causes becomes one item for each, and those are laid end to end. */
json_t *stretches_json(const struct run *run, const struct slow_call *slow)
{
    json_t *all = json_array();
    FOR_EACH (stretch, slow->stretches) {
        AUTO_FREE char *evidence = describe_evidence(run, stretch);
        const uint64_t *ns = stretch->split.ns;
        uint64_t start = stretch->start;
        for (enum cause cause = 0; cause < CAUSE_COUNT; start += ns[cause++])
            if (ns[cause])
                json_array_append_new(
                    all,
                    json_pack("{sf sf ss ss ss sb sb ss}", "start_us", (double)start / MICROSECOND,
                              "duration_us", (double)ns[cause] / MICROSECOND, "part",
                              part_name(part_of(cause)), "cause", cause_key(cause), "rule",
                              stretch->rule->id, "estimated", stretch->estimated, "proportional",
                              has_many_causes(&stretch->split), "evidence", evidence));
    }
    return all;
}

static struct row row_of(const struct stretch *stretch)
{
    return (struct row){stretch->rule, stretch, 1, stretch->split, stretch->estimated};
}

static void row_add(struct row *sum, struct row more)
{
    sum->count += more.count;
    sum->estimated |= more.estimated;
    split_add(&sum->split, &more.split);
}

static void add_to_totals(rows *totals, const struct slow_call *slow)
{
    FOR_EACH (stretch, slow->stretches) {
        size_t i = 0;
        while (i < totals->count && totals->items[i].rule != stretch->rule)
            i++;
        if (i == totals->count)
            PUSH(*totals)->rule = stretch->rule;
        row_add(&totals->items[i], row_of(stretch));
    }
}

static int longest_first(const void *a, const void *b)
{
    const struct row *one = a, *other = b;
    return COMPARE(split_total(&other->split), split_total(&one->split))
               ?: COMPARE(one->first, other->first) ?: strcmp(one->rule->id, other->rule->id);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->first, ((const struct row *)b)->first);
}

/* Joins neighbours that have the same rule, or that both have none. */
static void merge_neighbours(rows *list)
{
    size_t kept = 0;
    FOR_EACH (row, *list)
        if (kept && list->items[kept - 1].rule == row->rule)
            row_add(&list->items[kept - 1], *row);
        else
            list->items[kept++] = *row;
    list->count = kept;
}

/* The longest rows stay. Each run of others becomes one row with no rule. */
static void fold_short_rows(rows *list)
{
    SORT(*list, longest_first);
    for (size_t i = KEPT_ROWS; i < list->count; i++)
        list->items[i].rule = NULL;
    SORT(*list, earliest_first);
    merge_neighbours(list);
}

/* Prints `margin`, and from column `width` the words of `text` that fit. Returns the others. */
static const char *print_beside(FILE *out, const char *margin, int width, const char *text)
{
    size_t length = strlen(text), room = (size_t)(PAGE_WIDTH - width);
    if (length > room) {
        const char *space = memrchr(text, ' ', room + 1);
        length = space ? (size_t)(space - text) : strcspn(text, " ");
    }
    print_line(out, "%-*s%.*s", length ? width : 0, margin, (int)length, text);
    return text + length + (text[length] == ' ');
}

static const char *print_cells(const struct table *table, const char *start, const char *length,
                               const char *part, const char *rule, const char *text)
{
    AUTO_FREE char *times = format("%11s %*s  ", start, table->length_width, length);
    AUTO_FREE char *margin = format("%s%-*s%s", times, rule[0] ? table->part_width : 0, part, rule);
    return print_beside(table->out, margin,
                        (int)strlen(times) + table->part_width + table->rule_width, text);
}

static struct label show_cause(enum cause cause, const char *indent)
{
    struct label label;
    bool whole = equal(part_name(part_of(cause)), cause_name(cause));
    snprintf(label.text, sizeof(label.text), whole ? "%s%s" : "%s%s: %s", indent,
             part_word(part_of(cause)), cause_words(cause));
    return label;
}

/* With several causes, the row has a line for its whole length and then one for each cause. */
static void print_row(const struct table *table, const struct row *row, const char *start,
                      const char *text)
{
    AUTO_FREE char *length =
        format("%s%s", row->estimated ? "about " : "", show_ns(split_total(&row->split)).text);
    bool shared = has_many_causes(&row->split);
    if (!row->rule || shared)
        text = print_cells(table, start, length, row->rule ? "in proportion:" : "...",
                           row->rule ? row->rule->id : "", text);
    for (enum cause cause = 0; row->rule && cause < CAUSE_COUNT; cause++)
        if (row->split.ns[cause] && shared)
            text = print_cells(table, "", show_ns(row->split.ns[cause]).text,
                               show_cause(cause, "  ").text, "", text);
        else if (row->split.ns[cause])
            text =
                print_cells(table, start, length, show_cause(cause, "").text, row->rule->id, text);
    while (text[0])
        text = print_cells(table, "", "", "", "", text);
}

static char *describe_row(const struct run *run, const struct row *row)
{
    if (!row->rule)
        return format("%zu shorter stretch%s left out", row->count, row->count > 1 ? "es" : "");
    AUTO_FREE char *evidence = describe_evidence(run, row->first);
    return row->count > 1 ? format("%zu stretches; the first: %s", row->count, evidence)
                          : COPY_TEXT(evidence);
}

/* Its columns are as narrow as the call allows, which leaves the most room for the evidence. */
static struct table begin_table(FILE *out, const struct slow_call *slow)
{
    size_t part_width = strlen("in proportion:"), rule_width = strlen("RULE");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (slow->split.ns[cause])
            part_width = MAX(part_width, strlen(show_cause(cause, "  ").text));
    bool estimated = false;
    FOR_EACH (stretch, slow->stretches) {
        rule_width = MAX(rule_width, strlen(stretch->rule->id));
        estimated |= stretch->estimated;
    }
    struct table table = {out, (int)strlen(estimated ? "about 99.9ms" : "LENGTH "),
                          (int)part_width + 2, (int)rule_width + 2};
    print_cells(&table, "AT (MS)", "LENGTH", "PART", "RULE", "EVIDENCE");
    return table;
}

static void print_totals(const struct table *table, const struct slow_call *slow)
{
    rows totals = {0};
    add_to_totals(&totals, slow);
    SORT(totals, longest_first);
    print_line(table->out, "    Added up by rule (--format json lists every stretch):");
    FOR_EACH (total, totals) {
        AUTO_FREE char *count = format("%zu stretch%s", total->count, total->count > 1 ? "es" : "");
        print_row(table, total, "", count);
    }
    free(totals.items);
}

/*
 * A moment goes to one request only, so no stretch shows that the call was also waiting for the
 * other kind of server for half of its time or more.
 */
static void print_other_requests(const struct table *table, const struct run *run,
                                 const struct slow_call *slow)
{
    enum part largest = split_largest_part(&slow->split);
    enum role other = largest == PART_DATA ? ROLE_METADATA : ROLE_DATA;
    FOR_EACH (step, slow->steps) {
        if ((largest != PART_DATA && largest != PART_METADATA) || step->role != other ||
            step->length < slow->length / 2 || split_total(&step->split) > step->length / 2)
            continue;
        AUTO_FREE char *start = format("%.3f", (double)step->start / MILLISECOND);
        AUTO_FREE char *words =
            format("%s%s at %s", step->type, show_request_id(run, step->role, step->id).text,
                   step->server);
        const char *text =
            print_cells(table, start, show_ns(step->length).text, "at the same time", "", words);
        while (text[0])
            text = print_cells(table, "", "", "", "", text);
    }
}

void print_stretches(FILE *out, const struct run *run, const struct slow_call *slow)
{
    rows list = {0};
    FOR_EACH (stretch, slow->stretches)
        *PUSH(list) = row_of(stretch);
    if (list.count > MOST_ROWS)
        merge_neighbours(&list);
    bool folds = list.count > MOST_ROWS;
    if (folds)
        fold_short_rows(&list);
    struct table table = begin_table(out, slow);
    FOR_EACH (row, list) {
        AUTO_FREE char *start = format("%.3f", (double)row->first->start / MILLISECOND);
        AUTO_FREE char *text = describe_row(run, row);
        print_row(&table, row, start, text);
    }
    print_other_requests(&table, run, slow);
    if (folds)
        print_totals(&table, slow);
    fputc('\n', out);
    free(list.items);
}

void print_rules(FILE *out, const struct run *run)
{
    rows totals = {0};
    FOR_EACH (slow, run->profile.slowest)
        add_to_totals(&totals, slow);
    if (!totals.count)
        return;
    SORT(totals, longest_first);
    int width = 0;
    FOR_EACH (total, totals)
        width = MAX(width, (int)strlen(total->rule->id) + 4);
    print_line(out, "Rules, from the one that claimed most:");
    FOR_EACH (total, totals) {
        AUTO_FREE char *margin = format("  %s", total->rule->id);
        for (const char *text = total->rule->meaning; text[0]; margin[0] = '\0')
            text = print_beside(out, margin, width, text);
    }
    print_paragraph(out, "This host cannot see when a request was at "
                         "its server, so a stretch is divided between network and server in "
                         "proportion: the lengths are known, but not their places within it.");
    free(totals.items);
}
