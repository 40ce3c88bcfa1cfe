#include "output/prometheus.h"

#include "base/clock.h"
#include "output/report.h"

#include <inttypes.h>

/* Where one family's lines go, with the labels that they have so far. */
struct lines {
    FILE *out;
    const char *name, *labels;
};

static char *label(const char *before, const char *name, const char *value)
{
    AUTO_FREE char *escaped = must(malloc(2 * strlen(value) + 1));
    char *out = escaped;
    for (const char *in = value; *in; in++) {
        if (strchr("\\\"\n", *in))
            *out++ = '\\';
        *out++ = (char)(*in == '\n' ? 'n' : *in);
    }
    *out = '\0';
    return format("%s%s%s=\"%s\"", before, before[0] ? "," : "", name, escaped);
}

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

static void put_cause(struct lines lines, const struct mount_series *mount)
{
    if (!mount->cause.id)
        return;
    AUTO_FREE char *id = label(lines.labels, "cause", mount->cause.id);
    AUTO_FREE char *labels = label(id, "culprit", mount->cause.culprit);
    fprintf(lines.out, "fsprism_%s{%s} %.3f\n", lines.name, labels, mount->cause.share);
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
    {"cause_share", "gauge",
     "The cause of the last ten seconds' waiting, and how much of that it explains.",
     .of_mount = put_cause},
    {"waiting_operations", "gauge",
     "Operations that have waited a second or more, while a server is silent. At most 64.",
     .of_mount = put_waiting},
    {"lost_events_total", "counter", "Events that the probes could not deliver.",
     .of_mount = put_lost_events},
    {"probe_attached", "gauge", "Whether a probe that this mount needs is attached.",
     .of_mount = put_probes},
};

static void put_mount(FILE *out, const struct family *family, const struct mount_series *mount)
{
    AUTO_FREE char *path = label("", "mount", mount->path);
    AUTO_FREE char *common = label(path, "filesystem", mount->filesystem);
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
    CLEANUP(mount_series_free) struct mount_series mount = mount_series_of(run);
    prometheus_write(out, &(mount_series_list){&mount, 1});
}
