#include "output/run_words.h"

#include "analyze/figures.h"
#include "analyze/words.h"
#include "base/clock.h"
#include "base/when.h"
#include "model/workload_name.h"
#include "output/wrap.h"

#define LEAST_WORKLOAD_SHARE 0.1

struct label show_run_time(const struct run *run, uint64_t since_start, unsigned styles)
{
    unsigned date = date_unless_same_day(run_clock_time(run, run->begin),
                                         run_clock_time(run, run->profile.end));
    if (run->started <= 0)
        return show_duration((double)since_start);
    return show_clock(run_clock_time(run, since_start), styles | date);
}

static char *describe_times(const struct run *run)
{
    uint64_t from = run_clock_time(run, run->begin), to = run_clock_time(run, run->profile.end);
    struct label length = show_duration((double)run_length(run));
    unsigned dates = date_unless_same_day(from, to),
             date = dates | date_unless_same_day(from, clock_read(CLOCK_REALTIME));
    if (run->started <= 0)
        return format("for %s", length.text);
    if (elapsed(from, to) < SECOND)
        return format("%s for %s", show_clock(from, date | CLOCK_WITH_ZONE).text, length.text);
    return format("%s to %s", show_clock(from, date | zone_unless_same(from, to)).text,
                  show_clock(to, dates | CLOCK_WITH_ZONE).text);
}

char *describe_heading(const struct run *run, size_t path_width)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, OP_NONE);
    bool named = run->label && !equal(run->label, run->path);
    AUTO_FREE char *label = shorten(named ? run->label : "", path_width);
    AUTO_FREE char *path = shorten(run->path, path_width);
    AUTO_FREE char *times = describe_times(run);
    size_t count = run->hindsight.hosts.count;
    AUTO_FREE char *hosts =
        count ? format(" on %s client%s", show_count(count).text, plural(count)) : NULL;
    return format("%s%s%s: %s%s, %s, %s operation%s, %s of waiting%s%s", label, named ? ", " : "",
                  path, nouns_of(run).filesystem, hosts ?: "", times,
                  show_count(total.latency.count).text, plural(total.latency.count),
                  show_duration((double)time_waited(run)).text, run->filter ? "; only " : "",
                  run->filter ?: "");
}

struct failure {
    enum op op;
    uint64_t code, count; /* the first is 0 where a recording has no errnos */
};

typedef VECTOR(struct failure) failures;

static int commonest_first(const void *a, const void *b)
{
    const struct failure *first = a, *second = b;
    return COMPARE(second->count, first->count) ?: COMPARE(first->op, second->op) ?: COMPARE(first->code, second->code);
}

static void add_failures(failures *list, const struct run *run, enum op op, bool expected)
{
    CLEANUP(op_stats_free) struct op_stats total = run_total(run, op);
    uint64_t unnamed = total.errors - MIN(errnos_total(&total.errnos), total.errors);
    FOR_EACH (each, total.errnos)
        if (is_expected_errno(op, each->code) == expected)
            *PUSH(*list) = (struct failure){op, each->code, each->count};
    if (unnamed && has_expected_errnos(op) == expected)
        *PUSH(*list) = (struct failure){op, 0, unnamed};
}

char *describe_errors(const struct run *run, bool expected)
{
    failures list = {0};
    for (enum op op = OP_NONE + 1; op < OP_COUNT; op++)
        add_failures(&list, run, op, expected);
    if (!list.count)
        return NULL;
    SORT(list, commonest_first);
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fputs(expected ? "Errors that programs expect:" : "Errors:", out);
    FOR_EACH (each, list)
        fprintf(out, "%s %s%s%s from %s%s", each == list.items ? "" : ",",
                show_count(each->count).text, each->code ? " " : "",
                each->code ? show_errno(each->code).text : "", op_name(each->op),
                each->code ? ""
                : expected ? " (or not: their errno was not recorded)"
                           : " (errno not recorded)");
    fputc('.', out);
    fclose(out);
    free(list.items);
    return text;
}

/* The groups come costliest first. */
char *describe_workloads(const struct run *run)
{
    const struct groups *workloads = &run->profile.groups[BY_WORKLOAD];
    uint64_t total = 0;
    FOR_GROUPS (group, *workloads)
        total += split_total(&group->tally.split);
    AUTO_FREE char *list = NULL;
    bool telling = false;
    FOR_GROUPS (group, *workloads) {
        uint64_t time = split_total(&group->tally.split);
        if (equal(group->name, OTHERS) ||
            (list && ratio((double)time, (double)total) < LEAST_WORKLOAD_SHARE))
            break;
        telling |= !workload_is_only_a_user(group->name) || group->hh.next;
        AUTO_FREE char *before = list;
        list = format("%s%s%s (%s)", before ?: "", before ? "; " : "", group->name,
                      show_percent((double)time, (double)total).text);
    }
    return telling && total ? format("Who waited: %s.", list) : NULL;
}

char *describe_section(const char *id)
{
    return format("More: " CAUSES_PAGE "#%s", id);
}
