#include "analyze/moment.h"

#include "analyze/figures.h"
#include "analyze/findings.h"
#include "analyze/summary.h"
#include "analyze/verdict.h"
#include "base/clock.h"

static struct live_row *add_row(struct moment *moment, enum live_view view, char *name,
                                const struct tally *tally, uint64_t bytes)
{
    double seconds = (double)moment->length / SECOND, count = (double)tally->count;
    struct live_row *row = PUSH(moment->views[view]);
    *row =
        (struct live_row){name, ratio(count, seconds), ratio((double)bytes, seconds),
                          ratio((double)split_total(&tally->split), count), .split = tally->split};
    return row;
}

static void set_percentiles(struct live_row *row, const struct histogram *histogram)
{
    row->p50 = histogram_percentile(histogram, 50);
    row->p99 = histogram_percentile(histogram, 99);
}

/* Its latencies are the server's own, and its bar sets them against the round trips. */
static void add_server(struct moment *moment, const struct server_stats *server)
{
    struct tally tally = {requests_total(&server->requests)};
    uint64_t of_data = requests_of_role(&server->requests, ROLE_DATA);
    if (!tally.count)
        return;
    const struct histogram *service = known_service(server);
    enum cause own = 2 * of_data > tally.count ? CAUSE_DATA : CAUSE_METADATA;
    tally.split.ns[service->count ? CAUSE_ROUND_TRIP : CAUSE_UNDIVIDED] = server->round_trip.sum;
    tally.split.ns[own] = (uint64_t)(histogram_mean(service) * (double)tally.count);
    struct live_row *row =
        add_row(moment, VIEW_SERVER, format("%s %s", role_name(server->role), server->address),
                &tally, server->sent + server->received);
    set_percentiles(row, service);
    row->mean = histogram_mean(service);
}

static void add_rows(struct moment *moment, const struct profile *second)
{
    FOR_OPS (op, stats, second, 0)
        set_percentiles(add_row(moment, VIEW_OPERATION, COPY_TEXT(op_name(op)),
                                &(struct tally){stats->latency.count, stats->split}, stats->bytes),
                        &stats->latency);
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        FOR_GROUPS (group, second->groups[by]) {
            struct live_row *row = add_row(moment, (enum live_view)(VIEW_GROUPS + by),
                                           group_label(by, group), &group->tally, group->bytes);
            row->p50 = sketch_percentile(&group->latency, 50);
            row->p99 = sketch_percentile(&group->latency, 99);
        }
    FOR_EACH (server, second->servers)
        add_server(moment, server);
}

static void add_verdict(struct moment *moment, const struct run *run,
                        const struct last_seconds *recent)
{
    struct run briefly = run_lately(run, recent);
    CLEANUP(profile_free) struct profile sum = briefly.profile;
    CLEANUP(findings_free) findings list = findings_of(&briefly);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(&briefly, &list);
    moment->headline = format("[last %.0fs] %s", (double)sum.end / SECOND, verdict.headline);
    moment->evidence = COPY_TEXT(verdict.evidence);
    if (verdict.advice && verdict.advice[0])
        moment->advice = format("Try: %s", verdict.advice);
    FOR_EACH (finding, list)
        if (finding->warning && !finding->specificity && !moment->warning &&
            !equal(finding->id, "still-waiting"))
            moment->warning = format("Warning: %s", finding->text);
}

static char *describe_blocked(const struct run *run, const slow_calls *waiting)
{
    const struct slow_call *oldest = waiting->items;
    if (!waiting->count)
        return NULL;
    FOR_EACH (call, *waiting)
        oldest = call->length > oldest->length ? call : oldest;
    const struct step *step = oldest->steps.count ? oldest->steps.items : NULL;
    AUTO_FREE char *count =
        waiting->count == 1
            ? COPY_TEXT("")
            : format("%s%zu calls, the longest ",
                     waiting->count < PROFILE_MAX_WAITING ? "" : "at least ", waiting->count);
    AUTO_FREE char *server =
        step ? format(", with no answer from %s %s", server_word(run, step->role), step->server)
             : COPY_TEXT("");
    return format("Blocked now: %sfor %s%s: %s %s by %s[%u]", count,
                  show_duration((double)oldest->length).text, server, op_name(oldest->op),
                  oldest->path ?: "(path not known)", oldest->process, oldest->pid);
}

struct moment moment_of(const struct run *run, const struct last_seconds *recent)
{
    size_t last = (recent->added - 1) % KEPT_SECONDS;
    const struct profile *second = &recent->seconds[last];
    struct moment moment = {
        .title = describe_run(run),
        .blocked = describe_blocked(run, &second->waiting),
        .end = second->end,
        .length = elapsed(recent->starts[last], second->end),
        .clock = run_clock_time(run, second->end),
        .remote = run->remote,
    };
    add_verdict(&moment, run, recent);
    add_rows(&moment, second);
    return moment;
}

void moment_add_mount(struct moment *moment, const struct run *run,
                      const struct last_seconds *recent)
{
    size_t last = (recent->added - 1) % KEPT_SECONDS;
    const struct profile *second = &recent->seconds[last];
    struct op_stats total = run_total(&(struct run){.profile = *second}, OP_NONE);
    double seconds = (double)elapsed(recent->starts[last], second->end) / SECOND;
    size_t blocked = second->waiting.count;
    struct live_row *row = PUSH(moment->mounts);
    *row = (struct live_row){
        blocked ? format("%s (%zu blocked)", run->path, blocked) : COPY_TEXT(run->path),
        ratio((double)total.latency.count, seconds), ratio((double)total.bytes, seconds),
        histogram_mean(&total.latency), .split = total.split};
    set_percentiles(row, &total.latency);
    op_stats_free(&total);
}

static double weight(const struct live_row *row, enum live_order order)
{
    const double weights[ORDER_COUNT] = {
        [ORDER_TIME] = (double)split_total(&row->split),
        [ORDER_RATE] = row->rate,
        [ORDER_THROUGHPUT] = row->bytes,
        [ORDER_P99] = (double)row->p99,
    };
    return weights[order];
}

static int heaviest_first(const void *a, const void *b, void *order)
{
    const struct live_row *first = a, *second = b;
    enum live_order by = *(const enum live_order *)order;
    return COMPARE(weight(second, by), weight(first, by)) ?: strcmp(first->name, second->name);
}

void moment_sort(struct moment *moment, enum live_view view, enum live_order order)
{
    live_rows *rows = &moment->views[view];
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof(struct live_row), heaviest_first, &order);
}

static void rows_free(live_rows *rows)
{
    FOR_EACH (row, *rows)
        free(row->name);
    free(rows->items);
}

void moment_free(struct moment *moment)
{
    for (enum live_view view = 0; view < VIEW_COUNT; view++)
        rows_free(&moment->views[view]);
    rows_free(&moment->mounts);
    free(moment->title);
    free(moment->headline);
    free(moment->evidence);
    free(moment->advice);
    free(moment->blocked);
    free(moment->warning);
    *moment = (struct moment){0};
}
