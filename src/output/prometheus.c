#include "output/prometheus.h"

#include "base/clock.h"
#include "base/text.h"
#include "output/metrics_feed.h"
#include "output/report.h"

#include <inttypes.h>

/* Where one family's lines go, with the labels that they have so far. */
struct lines {
    FILE *out;
    const char *name, *labels;
};

/* One byte that is not UTF-8 would make Prometheus refuse the whole page. */
static char *label(const char *before, const char *name, const char *value)
{
    AUTO_FREE char *text = text_as_utf8(value);
    AUTO_FREE char *escaped = must(malloc(2 * strlen(text) + 1));
    char *out = escaped;
    for (const char *in = text; *in; in++) {
        if (strchr("\\\"\n", *in))
            *out++ = '\\';
        *out++ = (char)(*in == '\n' ? 'n' : *in);
    }
    *out = '\0';
    return format("%s%s%s=\"%s\"", before, before[0] ? "," : "", name, escaped);
}

/* `pairs` has a name and a value for each, and then NULL. An empty value is left out. */
static char *more_labels(const char *before, const char *const *pairs)
{
    char *labels = COPY_TEXT(before);
    for (; pairs[0]; pairs += 2)
        if (pairs[1][0]) {
            AUTO_FREE char *shorter = labels;
            labels = label(shorter, pairs[0], pairs[1]);
        }
    return labels;
}

#define LABELS(before, ...) more_labels(before, (const char *[]){__VA_ARGS__, NULL})

static struct lines with(struct lines lines, const char *labels)
{
    return (struct lines){lines.out, lines.name, labels};
}

static void put_count(struct lines lines, uint64_t count)
{
    fprintf(lines.out, "fsprism_%s{%s} %" PRIu64 "\n", lines.name, lines.labels, count);
}

static void put_seconds(struct lines lines, uint64_t ns)
{
    fprintf(lines.out, "fsprism_%s{%s} %" PRIu64 ".%09" PRIu64 "\n", lines.name, lines.labels,
            ns / SECOND, ns % SECOND);
}

static void put_histogram(struct lines lines, const struct buckets *buckets)
{
    AUTO_FREE char *sum = format("%s_sum", lines.name);
    AUTO_FREE char *count = format("%s_count", lines.name);
    uint64_t so_far = 0;
    for (size_t i = 0; i < BOUND_COUNT; i++)
        fprintf(lines.out, "fsprism_%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", lines.name,
                lines.labels, (double)bucket_bounds_us[i] / 1e6, so_far += buckets->within[i]);
    fprintf(lines.out, "fsprism_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", lines.name, lines.labels,
            buckets->count);
    put_seconds((struct lines){lines.out, sum, lines.labels}, buckets->sum);
    put_count((struct lines){lines.out, count, lines.labels}, buckets->count);
}

static void put_latency(struct lines lines, const struct op_series *op)
{
    put_histogram(lines, &op->latency);
}

static void put_parts(struct lines lines, const struct op_series *op)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        AUTO_FREE char *labels = label(lines.labels, "part", part_name(part));
        if (op->measured[part])
            put_seconds(with(lines, labels), split_part(&op->split, part));
    }
}

static void put_errors(struct lines lines, const struct op_series *op)
{
    put_count(lines, op->errors);
}

static void put_bytes(struct lines lines, const struct op_series *op)
{
    put_count(lines, op->bytes);
}

static void put_estimates(struct lines lines, const struct op_series *op)
{
    put_count(lines, op->estimated);
}

static void put_service(struct lines lines, const struct server_series *server)
{
    put_histogram(lines, &server->service);
}

static void put_round_trip(struct lines lines, const struct server_series *server)
{
    put_histogram(lines, &server->round_trip);
}

static void put_requests(struct lines lines, const struct server_series *server)
{
    put_count(lines, server->requests);
}

static void put_retransmissions(struct lines lines, const struct server_series *server)
{
    put_count(lines, server->retransmissions);
}

static void put_server_waits(struct lines lines, const struct server_series *server)
{
    put_seconds(lines, server->waited);
}

static void put_server_info(struct lines lines, const struct server_series *server)
{
    AUTO_FREE char *labels = LABELS(lines.labels, "role", role_name(server->role), "daemon",
                                    server->name, "daemon_host", server->host);
    if (!equal(server->address, OTHERS))
        put_count(with(lines, labels), 1);
}

/* Without an agent most stages are not measured, which is not the same as 0. */
static void put_stages(struct lines lines, const struct mount_series *mount)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        enum part part = part_of(cause);
        if ((part != PART_METADATA && part != PART_DATA) ||
            (!mount->has_agents && !mount->split.ns[cause]))
            continue;
        AUTO_FREE char *labels =
            LABELS(lines.labels, "part", part_name(part), "stage", cause_key(cause));
        put_seconds(with(lines, labels), mount->split.ns[cause]);
    }
}

static void put_daemon_stages(struct lines lines, const struct mount_series *mount)
{
    FOR_EACH (row, mount->stages) {
        const struct server_place *place = &row->place;
        AUTO_FREE char *depth = format("%" PRIu32, place->depth);
        AUTO_FREE char *labels =
            LABELS(lines.labels, "daemon", place->daemon, "daemon_host", place->host, "stage",
                   stage_word(place), "culprit", place->culprit, "depth", depth);
        put_seconds(with(lines, labels), row->waited);
    }
}

static void put_workload_calls(struct lines lines, const struct mount_series *mount)
{
    FOR_EACH (workload, mount->workloads) {
        AUTO_FREE char *labels = label(lines.labels, "workload", workload->name);
        put_count(with(lines, labels), workload->calls);
    }
}

static void put_workload_waits(struct lines lines, const struct mount_series *mount)
{
    FOR_EACH (workload, mount->workloads) {
        AUTO_FREE char *labels = label(lines.labels, "workload", workload->name);
        put_seconds(with(lines, labels), workload->waited);
    }
}

static void put_cause(struct lines lines, const struct mount_series *mount)
{
    const struct current_cause *cause = &mount->cause;
    if (!cause->id)
        return;
    AUTO_FREE char *labels = LABELS(lines.labels, "cause", cause->id, "culprit", cause->culprit,
                                    "server", cause->server);
    fprintf(lines.out, "fsprism_%s{%s} %.3f\n", lines.name, labels, cause->share);
}

static void put_waited(struct lines lines, const struct mount_series *mount)
{
    put_seconds(lines, mount->waited);
}

static void put_longest_waits(struct lines lines, const struct mount_series *mount)
{
    FOR_EACH (wait, mount->longest_waits) {
        AUTO_FREE char *labels =
            LABELS(lines.labels, "op", op_name(wait->op), "server", wait->server);
        put_seconds(with(lines, labels), wait->length);
    }
}

static void put_waiting(struct lines lines, const struct mount_series *mount)
{
    put_count(lines, mount->waiting);
}

static void put_lost_events(struct lines lines, const struct mount_series *mount)
{
    put_count(lines, mount->lost_events);
}

static void put_probes(struct lines lines, const struct mount_series *mount)
{
    for (enum probe probe = 0; probe < PROBE_COUNT; probe++) {
        AUTO_FREE char *labels = label(lines.labels, "probe", probe_name(probe));
        if (mount->probes[probe].needed)
            put_count(with(lines, labels), mount->probes[probe].attached);
    }
}

static const struct family {
    const char *name, *type, *help;
    /* It has one of these. */
    void (*of_op)(struct lines lines, const struct op_series *op);
    void (*of_server)(struct lines lines, const struct server_series *server);
    void (*of_mount)(struct lines lines, const struct mount_series *mount);
} families[] = {
    {"operation_duration_seconds", "histogram", "Latency of file operations.",
     .of_op = put_latency},
    {"operation_part_seconds_total", "counter",
     "Who spent the time of file operations. The parts add up to their latency.",
     .of_op = put_parts},
    {"operation_errors_total", "counter", "File operations that failed.", .of_op = put_errors},
    {"operation_bytes_total", "counter", "Bytes that file operations moved.", .of_op = put_bytes},
    {"operation_estimates_total", "counter", "File operations whose split is estimated.",
     .of_op = put_estimates},
    {"server_service_seconds", "histogram",
     "Time that a server took over a request, where that could be told from the network.",
     .of_server = put_service},
    {"server_round_trip_seconds", "histogram", "The network's round trip, at each request.",
     .of_server = put_round_trip},
    {"server_requests_total", "counter", "Requests that a server answered.",
     .of_server = put_requests},
    {"server_retransmissions_total", "counter",
     "Times that packets to or from a server were resent or came out of order.",
     .of_server = put_retransmissions},
    {"server_wait_seconds_total", "counter",
     "Time that file operations waited for a server itself.", .of_server = put_server_waits},
    {"server_info", "gauge", "A server's role, and its names where they are known.",
     .of_server = put_server_info},
    {"stage_seconds_total", "counter",
     "What the servers were doing while file operations waited. The stages add up to their part.",
     .of_mount = put_stages},
    {"daemon_stage_seconds_total", "counter",
     "The costliest stages that agents saw. The time at one depth is within that at the one "
     "before.",
     .of_mount = put_daemon_stages},
    {"workload_operations_total", "counter",
     "File operations of a pod, container, unit, job or user.", .of_mount = put_workload_calls},
    {"workload_wait_seconds_total", "counter", "Time in the file operations of a workload.",
     .of_mount = put_workload_waits},
    {"cause_share", "gauge",
     "The verdict on the last ten seconds, and its share of their waiting. Absent if there is "
     "none.",
     .of_mount = put_cause},
    {"wait_seconds_total", "counter",
     "Time in file operations, with that of those which have not returned.",
     .of_mount = put_waited},
    {"waiting_operations", "gauge",
     "Operations that have waited a second or more, and have not returned. At most 64.",
     .of_mount = put_waiting},
    {"longest_wait_seconds", "gauge", "How long the oldest of those has waited, of each kind.",
     .of_mount = put_longest_waits},
    {"lost_events_total", "counter", "Events that the probes could not deliver.",
     .of_mount = put_lost_events},
    {"probe_attached", "gauge", "Whether a probe that this mount needs is attached.",
     .of_mount = put_probes},
};

static void put_mount(FILE *out, const struct family *family, const struct mount_series *mount)
{
    AUTO_FREE char *twin = mount->twin ? format("%u", mount->twin + 1) : COPY_TEXT("");
    AUTO_FREE char *common =
        LABELS("", "mount", mount->path, "filesystem", mount->filesystem, "twin", twin);
    struct lines lines = {out, family->name, common};
    if (family->of_mount)
        family->of_mount(lines, mount);
    if (family->of_op)
        FOR_EACH (op, mount->ops) {
            AUTO_FREE char *labels = label(common, "op", op_name(op->op));
            family->of_op(with(lines, labels), op);
        }
    if (family->of_server)
        FOR_EACH (server, mount->servers) {
            AUTO_FREE char *labels = label(common, "server", server->address);
            family->of_server(with(lines, labels), server);
        }
}

void prometheus_write(FILE *out, const mount_series_list *mounts)
{
    for (const struct family *family = families; family < families + LENGTH(families); family++) {
        fprintf(out, "# HELP fsprism_%s %s\n", family->name, family->help);
        fprintf(out, "# TYPE fsprism_%s %s\n", family->name, family->type);
        FOR_EACH (mount, *mounts)
            put_mount(out, family, mount);
    }
}

void report_prometheus(FILE *out, const struct run *run, const struct report_options *options)
{
    CLEANUP(mount_series_free) struct mount_series mount = metrics_of_whole_run(run);
    prometheus_write(out, &(mount_series_list){&mount, 1});
}

void mounts_as_prometheus(FILE *out, const study *mounts)
{
    CLEANUP(mount_series_list_free) mount_series_list list = {0};
    FOR_EACH (run, *mounts)
        *PUSH(list) = metrics_of_whole_run(run);
    number_twins(&list, &(mount_series_list){0});
    prometheus_write(out, &list);
}
