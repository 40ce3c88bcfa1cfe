#include "cli/option_table.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/when.h"

#include <inttypes.h>

#define YEAR (SECOND * 3600 * 24 * 366)
#define MAX_PID 4194304
#define ALL_PROBES (((1U << PROBE_COUNT) - 1) & ~(1U << PROBE_LAYER))
#define FIELD(member) offsetof(struct options, member)

static void *field_of(struct options *options, const struct option_spec *spec)
{
    return (char *)options + spec->field;
}

static OPTION_SETTER(set_switch)
{
    *(bool *)field_of(options, spec) = true;
    return 0;
}

static OPTION_SETTER(set_text)
{
    *(const char **)field_of(options, spec) = value;
    return value[0] ? 0 : fail(error, -EINVAL, "it must not be empty");
}

static OPTION_SETTER(set_count)
{
    uint64_t *count = field_of(options, spec);
    if (parse_count(value, count) < 0 || *count < 1 || *count > spec->most)
        return fail(error, -EINVAL, "give a whole number from 1 to %" PRIu64, spec->most);
    return 0;
}

static OPTION_SETTER(set_size)
{
    uint64_t *size = field_of(options, spec);
    if (parse_bytes(value, size) < 0 || *size < 1 || *size > spec->most)
        return fail(error, -EINVAL, "give a size such as 4k, 1M or 2G, of at most %s",
                    show_size((double)spec->most).text);
    return 0;
}

static OPTION_SETTER(set_duration)
{
    uint64_t *ns = field_of(options, spec);
    if (parse_duration(value, ns) < 0 || (*ns == 0 && equal(spec->name, "duration")) ||
        *ns > spec->most)
        return fail(error, -EINVAL, "give a time such as 500ms, 10s or 2m, of at most %" PRIu64 "h",
                    spec->most / SECOND / 3600);
    return 0;
}

/* A choice's alternatives stand in the order of its enumeration, the first of them at `most`. */
_Static_assert(VIA_DIRECT == VIA_LAYER + 1, "--via");
_Static_assert(ENGINE_IO_URING == ENGINE_PSYNC + 1 && ENGINE_LIBAIO == ENGINE_PSYNC + 2 &&
                   ENGINE_MMAP == ENGINE_PSYNC + 3,
               "--engine");
_Static_assert(PASSTHROUGH_AUTO == 0 && PASSTHROUGH_ALWAYS == 1 && PASSTHROUGH_NEVER == 2,
               "--passthrough");
_Static_assert(VIEW_OPERATION == 0 && BY_PROCESS == 0 && BY_CGROUP == 1 && BY_DIRECTORY == 2 &&
                   BY_FILE == 3 && BY_WORKLOAD == 4 && VIEW_SERVER == 6,
               "--view");
_Static_assert(ORDER_TIME == 0 && ORDER_RATE == 1 && ORDER_THROUGHPUT == 2 && ORDER_P99 == 3 &&
                   ORDER_NAME == 4,
               "--sort");

static OPTION_SETTER(set_choice)
{
    AUTO_FREE char *choices = COPY_TEXT(spec->value);
    unsigned number = (unsigned)spec->most;
    for (char *rest = choices, *choice; (choice = strsep(&rest, "|")); number++)
        if (equal(choice, value)) {
            *(unsigned *)field_of(options, spec) = number;
            return 0;
        }
    return fail(error, -EINVAL, "give one of %s", spec->value);
}

static OPTION_SETTER(set_format)
{
    options->format = report_format_named(value);
    return options->format ? 0 : fail(error, -EINVAL, "give one of %s", spec->value);
}

static OPTION_SETTER(skip_probes)
{
    enum probe probe = value ? probe_named(value) : 0;
    if (probe == PROBE_LAYER || probe == PROBE_COUNT)
        return fail(
            error, -EINVAL,
            "give one of syscalls, sched, fuse, wire, block, aio, io_uring, faults and echo");
    options->session.skipped_probes |= value ? 1U << probe : (unsigned)spec->most;
    return 0;
}

static OPTION_SETTER(name_server)
{
    AUTO_FREE char *address = COPY_TEXT(value);
    char *role = strrchr(address, '=');
    if (role)
        *role++ = '\0';
    struct named_role *named = PUSH(options->session.named_roles);
    named->role = role ? role_named(role) : ROLE_UNKNOWN;
    if (!named->role || address_parse(address, &named->address) < 0)
        return fail(error, -EINVAL,
                    "give an IP address, a port if need be, and a role, as in "
                    "10.0.0.2:6800=metadata or [2001:db8::2]=data");
    return 0;
}

static OPTION_SETTER(set_retention)
{
    return retention_parse(value, &options->session.retain, error);
}

static OPTION_SETTER(set_slower)
{
    options->trace.lists_slow = true;
    return set_duration(options, spec, value, error);
}

static OPTION_SETTER(set_scale)
{
    char *end;
    double scale = strtod(value, &end);
    if (*end == '/')
        scale /= strtod(end + 1, &end);
    if (*end == '%') {
        scale /= 100;
        end++;
    }
    options->workload.scale = scale;
    return !*end && scale > 0 && scale <= 1
               ? 0
               : fail(error, -EINVAL, "give a share of at most 1, such as 0.01, 1%% or 1/100");
}

static OPTION_SETTER(set_pace)
{
    char *end;
    options->playback.pace = strtod(equal(value, "original") ? "1" : value, &end);
    if (equal(value, "max") || (options->playback.pace >= 0.001 && options->playback.pace <= 1e6 &&
                                strspn(end, "x") <= 1 && !end[strspn(end, "x")]))
        return 0;
    return fail(error, -EINVAL, "give original, max, or a multiple such as 2x or 0.5x");
}

static OPTION_SETTER(set_what_if)
{
    return what_if_parse(&options->report.what_if, value, error);
}

static OPTION_SETTER(add_text)
{
    *PUSH(*(text_list *)field_of(options, spec)) = value;
    return value[0] ? 0 : fail(error, -EINVAL, "it must not be empty");
}

static OPTION_SETTER(add_texts)
{
    int result = 0;
    for (char *each; result == 0 && (each = strsep(&value, ","));)
        result = add_text(options, spec, each, error);
    return result;
}

/* What it means depends on the recording, but a mistake shows before that is read. */
static OPTION_SETTER(add_time)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    if (!parse_when(value, &(struct when_context){now, now, now}, &(uint64_t){0}))
        return fail(error, -EINVAL, "give a time such as " WHEN_EXAMPLES);
    return add_text(options, spec, value, error);
}

static OPTION_SETTER(set_title)
{
    free((char *)options->report.title);
    options->report.title = text_as_utf8(value);
    return value[0] ? 0 : fail(error, -EINVAL, "it must not be empty");
}

static OPTION_SETTER(add_label)
{
    AUTO_FREE char *label = text_as_utf8(value);
    FOR_EACH (earlier, options->labels)
        if (equal(*earlier, label))
            return fail(error, -EINVAL, "another run has that name; give each its own");
    return add_text(options, spec, COPY_TEXT(label), error);
}

static OPTION_SETTER(add_pid)
{
    uint64_t pid;
    if (parse_count(value, &pid) < 0 || pid < 1 || pid > MAX_PID)
        return fail(error, -EINVAL, "give a process id as `ps` shows it");
    *PUSH(options->watcher.pids) = (pid_t)pid;
    return 0;
}

static OPTION_SETTER(add_agent)
{
    if (options->session.agents.count == MOST_AGENTS)
        return fail(error, -E2BIG, "there can be %d agents at the most", MOST_AGENTS);
    return add_text(options, spec, value, error);
}

static OPTION_SETTER(add_condition)
{
    return condition_parse(PUSH(*(condition_list *)field_of(options, spec)), value, error);
}

static OPTION_SETTER(add_prices)
{
    return prices_parse(&options->report.prices, value, error);
}

static OPTION_SETTER(set_read_share)
{
    char *end;
    options->workload.mixes = true;
    options->workload.read_percent = strtoull(value, &end, 10);
    bool sound = end > value && options->workload.read_percent <= 100 && (!*end || equal(end, "%"));
    return sound ? 0 : fail(error, -EINVAL, "give a percentage from 0 to 100");
}

static OPTION_SETTER(choose_ops)
{
    AUTO_FREE char *list = COPY_TEXT(value);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        if (op_named(name) == OP_NONE)
            return fail(error, -EINVAL,
                        "'%s' is no operation; give names such as read,write,fsync,open,create,"
                        "stat,delete (fsprism-json(5) lists all)",
                        name);
        options->trace.filter.ops |= UINT64_C(1) << op_named(name);
    }
    return 0;
}

static OPTION_SETTER(choose_groupings)
{
    AUTO_FREE char *list = COPY_TEXT(value);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        enum grouping by = equal(name, "container") ? BY_CGROUP : 0;
        while (by < GROUPING_COUNT && !equal(name, grouping_name(by)) && !equal(name, "container"))
            by++;
        if (by == GROUPING_COUNT && !equal(name, "operation"))
            return fail(error, -EINVAL,
                        "give some of operation, process, workload, cgroup, container, directory "
                        "and file");
        options->report.groupings |= 1U << by;
    }
    return 0;
}

/* A port alone is on the loopback interface. */
static OPTION_SETTER(set_listen_address)
{
    const char *port = value + (starts_with(value, "localhost:") ? strlen("localhost") : 0);
    port += port[0] == ':';
    AUTO_FREE char *address = strspn(port, "0123456789") == strlen(port)
                                  ? format("127.0.0.1:%s", port)
                                  : COPY_TEXT(value);
    if (address_parse(address, &options->metrics) < 0 || !options->metrics.port)
        return fail(error, -EINVAL,
                    "give a port, or an IP address and a port, as in 9750 or 0.0.0.0:9750");
    return 0;
}

static const struct option_spec specs[] = {
    {"workload", 0, FOR_WORKLOADS, "NAME", set_text, FIELD(workload.name), 0,
     "a named workload (default)"},
    {"list", 0, FOR_WORKLOADS, NULL, set_switch, FIELD(list), 0, "show the named workloads"},
    {"job", 0, FOR_WORKLOADS, "FILE", set_text, FIELD(workload.job_file), 0,
     "a fio job file, or smallfile's YAML"},
    {"fio", 0, FOR_WORKLOADS, NULL, set_switch, FIELD(workload.from_fio_flags), 0,
     "fio's own flags follow"},
    {"scale", 0, FOR_WORKLOADS, "FACTOR", set_scale, 0, 0,
     "shrink sizes, counts and times, as by 0.01 or 1%"},
    {"samples", 0, FOR_WORKLOADS, "N", set_count, FIELD(workload.samples), MAX_SAMPLES,
     "repeat it, for 95% confidence intervals (1)"},
    {"seed", 0, FOR_WORKLOADS, "N", set_count, FIELD(workload.seed), UINT32_MAX,
     "of all random choices (1)"},
    {"keep", 0, FOR_WORKLOADS, NULL, set_switch, FIELD(harness.keep), 0,
     "work in DIR/fsprism-kept, and leave the files for a later run"},
    {"phases", 0, FOR_WORKLOADS, "LIST", set_text, FIELD(workload.phases), 0,
     "measure only these, such as stat,rand-read"},
    {"via", 0, FOR_WORKLOADS, "layer|direct", set_choice, FIELD(harness.via), VIA_LAYER,
     "through fsprism's own mount (default), or straight at DIR"},
    {"files", 0, FOR_WORKLOADS, "N", set_count, FIELD(workload.files), MAX_FILES,
     "small files for each thread (up to 2000, in 4s)"},
    {"file-size", 0, FOR_WORKLOADS, "SIZE", set_size, FIELD(workload.file_size), MAX_FILE_SIZE,
     "of each file (small ones: 4k; large ones: up to 64M)"},
    {"threads", 0, FOR_WORKLOADS, "N", set_count, FIELD(workload.threads), MAX_THREADS,
     "each in a folder of its own (1)"},
    {"block-size", 0, FOR_WORKLOADS, "SIZE", set_size, FIELD(workload.block_size), MAX_BLOCK_SIZE,
     "of reads and writes (sequential: 1M; random: 4k)"},
    {"depth", 0, FOR_WORKLOADS, "N", set_count, FIELD(workload.depth), MAX_DEPTH,
     "O_DIRECT calls in flight for each thread (1)"},
    {"engine", 0, FOR_WORKLOADS, "sync|io_uring|libaio|mmap", set_choice, FIELD(workload.engine),
     ENGINE_PSYNC, "for large files (sync at depth 1, else io_uring)"},
    {"read-share", 0, FOR_WORKLOADS, "PERCENT", set_read_share, 0, 0,
     "of phases that both read and write, such as rand-mixed"},
    {"direct", 0, FOR_WORKLOADS, NULL, set_switch, FIELD(workload.direct), 0,
     "use O_DIRECT for small files too"},
    {"timeout", 0, FOR_WORKLOADS | FOR_REPLAY, "TIME", set_duration, FIELD(harness.timeout), YEAR,
     "give up when no call returns for this long (5m)"},
    {"duration", 0, FOR_WORKLOADS, "TIME", set_duration, FIELD(workload.duration),
     SECOND * 3600 * 720, "of each O_DIRECT phase; the most for create"},
    {"dry-run", 0, FOR_WORKLOADS | FOR_REPLAY, NULL, set_switch, FIELD(dry_run), 0,
     "print the plan and touch nothing"},
    {"vary", 0, FOR_SWEEP, "KEY=V1,V2", add_text, FIELD(sweep.variations), 0,
     "such as threads, depth, block-size, clients, cpu or link"},
    {"until-saturated", 0, FOR_SWEEP, NULL, set_switch, FIELD(sweep.until_saturated), 0,
     "double the threads until the rate stops growing"},
    {"process", 0, FOR_SWEEP, "PID|NAME", add_texts, FIELD(sweep.processes), 0,
     "a server whose cpu, memory or disk is limited"},
    {"cgroup", 0, FOR_SWEEP, "NAME", set_text, FIELD(sweep.cgroup), 0,
     "the same, for a whole cgroup"},
    {"disk", 0, FOR_SWEEP, "PATH", add_text, FIELD(sweep.disks), 0,
     "the disk that those limits are on (all)"},
    {"interface", 0, FOR_SWEEP, "NAME", add_texts, FIELD(sweep.interfaces), 0,
     "one whose outgoing link is limited"},
    {"before", 0, FOR_SWEEP, "COMMAND", set_text, FIELD(sweep.before), 0,
     "run it before each run, with $FSPRISM_KEY set"},
    {"after", 0, FOR_SWEEP, "COMMAND", set_text, FIELD(sweep.after), 0,
     "and this after it, also after a failure"},
    {"launcher", 0, FOR_SWEEP, "COMMAND", set_text, FIELD(sweep.launcher), 0,
     "starts clients (mpirun -n {})"},
    {"restart", 0, FOR_SWEEP, NULL, set_switch, FIELD(sweep.restart), 0,
     "do not take up an interrupted sweep"},
    {"need", 0, FOR_CHOOSING, "CONDITION", add_condition, FIELD(report.needs), 0,
     "name the cheapest setting with, say, 'rand-read.iops>=5000'"},
    {"price", 0, FOR_CHOOSING, "LIST", add_prices, 0, 0, "such as cpu=30,memory=4/GiB"},
    {"fail-if", 0, FOR_JUDGING, "CONDITION", add_condition, FIELD(fail_if), 0,
     "exit with 1 if, say, 'slower>10%' or 'fsync.p99>10ms'"},
    {"from", 0, FOR_WINDOWS, "WHEN", add_time, FIELD(froms), 0,
     "look from then on: 03:00, 'yesterday 3am', 90s or -10m"},
    {"to", 0, FOR_WINDOWS, "WHEN", add_time, FIELD(tos), 0,
     "and until then; also +5m, after --from"},
    {"pace", 0, FOR_REPLAY, "original|max|Nx", set_pace, 0, 0,
     "as recorded (default), as fast as possible, or a multiple"},
    {"copies", 0, FOR_REPLAY, "N", set_count, FIELD(playback.copies), MAX_THREADS,
     "play this many at once, each in a folder of its own (1)"},
    {"keep", 0, FOR_REPLAY, NULL, set_switch, FIELD(harness.keep), 0,
     "leave the files as the replay left them"},
    {"via", 0, FOR_REPLAY, "layer|direct", set_choice, FIELD(harness.via), VIA_LAYER,
     "through fsprism's own mount, or straight at DIR (default)"},
    {"all", 0, FOR_WATCHING, NULL, set_switch, FIELD(trace.all), 0,
     "every network filesystem, also those mounted later; no DIR"},
    {"duration", 0, FOR_WATCHING, "TIME", set_duration, FIELD(trace.duration), YEAR,
     "stop after this long, not at Ctrl-C"},
    {"pid", 0, FOR_WATCHING, "PID", set_count, FIELD(trace.filter.pid), MAX_PID,
     "only this process; DIR is as it sees it"},
    {"tree", 0, FOR_WATCHING, "PID", set_count, FIELD(trace.filter.tree), MAX_PID,
     "the same, with all its descendants"},
    {"cgroup", 0, FOR_WATCHING, "NAME", set_text, FIELD(trace.filter.cgroup), 0,
     "only this cgroup and those beneath it"},
    {"path", 0, FOR_WATCHING | FOR_CHOOSING_CALLS, "PREFIX", set_text, FIELD(trace.filter.path), 0,
     "only this file, or the files beneath this folder"},
    {"op", 0, FOR_WATCHING | FOR_CHOOSING_CALLS, "LIST", choose_ops, 0, 0,
     "only these operations, such as write,fsync"},
    {"min-latency", 0, FOR_WATCHING | FOR_CHOOSING_CALLS, "TIME", set_duration,
     FIELD(trace.filter.min_latency), YEAR, "only operations that took this long"},
    {"slower", 0, FOR_TRACE, "TIME", set_slower, FIELD(trace.slower), YEAR,
     "list each operation this slow as it happens"},
    {"view", 0, FOR_TOP, "operation|process|cgroup|directory|file|workload|server", set_choice,
     FIELD(view), VIEW_OPERATION, "what to list at first (operation)"},
    {"sort", 0, FOR_TOP, "time|rate|throughput|p99|name", set_choice, FIELD(order), ORDER_TIME,
     "the order at first (time)"},
    {"metrics", 0, FOR_METRICS, "[ADDRESS:]PORT", set_listen_address, 0, 0,
     "serve Prometheus metrics, by default on loopback"},
    {"foreground", 'f', FOR_MOUNT, NULL, set_switch, FIELD(foreground), 0,
     "stay in the foreground, and report at the end"},
    {"options", 'o', FOR_LAYER, "LIST", NULL, 0, 0,
     "mount options, such as ro; also any option below, as in cache=1,no_ping"},
    {"cache", 0, FOR_LAYER, "SECONDS", set_duration, FIELD(session.layer.cache), SECOND * 3600 * 24,
     "let the kernel cache names and attributes (0)"},
    {"passthrough", 0, FOR_LAYER, "auto|always|never", set_choice, FIELD(session.layer.passthrough),
     PASSTHROUGH_AUTO, "let the kernel move file data itself (auto)"},
    {"record", 0, FOR_RECORDING, "FILE", set_text, FIELD(session.record), 0,
     "keep a recording, for `fsprism report`"},
    {"retain", 0, FOR_RETAINING, "LIMIT", set_retention, 0, 0,
     "record to a folder, which keeps the latest 24h or 500M"},
    {"events", 0, FOR_RECORDING, NULL, set_switch, FIELD(session.events), 0,
     "keep every operation in it, for replay and timelines"},
    {"capture", 0, FOR_RECORDING, NULL, set_switch, FIELD(session.capture), 0,
     "keep the probes' evidence in it, for --resplit and --explain"},
    {"anonymize", 0, FOR_RECORDING, NULL, set_switch, FIELD(session.anonymize), 0,
     "replace the names of files and processes"},
    {"resplit", 0, FOR_CAPTURES, NULL, set_switch, FIELD(resplit), 0,
     "divide a capture's calls again, by this release's rules"},
    {"explain", 0, FOR_CAPTURES, NULL, set_switch, FIELD(report.explain), 0,
     "show a capture's slowest calls stretch by stretch"},
    {"what-if", 0, FOR_PROJECTING, "CHANGE", set_what_if, 0, 0,
     "project rtt=0.1ms, bandwidth=10Gbit, metadata=0.5x or data=0.5x"},
    {"format", 0, FOR_REPORTS, REPORT_FORMAT_NAMES, set_format, 0, 0,
     "of the report (by --output's extension, or text)"},
    {"output", 0, FOR_REPORTS, "FILE", set_text, FIELD(output), 0, "write the report there"},
    {"title", 0, FOR_REPORTS, "TEXT", set_title, 0, 0, "a heading for the report"},
    {"label", 0, FOR_REPORTS, "NAME", add_label, FIELD(labels), 0,
     "a name for a run; give one for each run or DIR, in order"},
    {"by", 0, FOR_REPORTS, "LIST", choose_groupings, 0, 0,
     "add tables by process, workload, cgroup, directory or file"},
    {"details", 0, FOR_REPORTS, NULL, set_switch, FIELD(report.details), 0,
     "every finding and table, in place of the one screen"},
    {"no-probes", 0, FOR_PROBES, NULL, skip_probes, 0, ALL_PROBES, "attach no eBPF probes"},
    {"no-ping", 0, FOR_PROBES, NULL, skip_probes, 0, 1U << PROBE_ECHO, "send no round-trip probes"},
    {"skip-probe", 0, FOR_PROBES, "NAME", skip_probes, 0, 0, "leave one probe out"},
    {"server", 0, FOR_PROBES, "ADDRESS=ROLE", name_server, 0, 0,
     "say that a server is metadata or data"},
    {"agent", 0, FOR_PROBES, "COMMAND", add_agent, FIELD(session.agents), 0,
     "see inside a server, as with 'ssh mds1 sudo fsprism agent'"},
    {"pid", 0, FOR_AGENT, "PID", add_pid, 0, 0,
     "watch this process, not the storage daemons that it finds"},
    {"no-uprobes", 0, FOR_AGENT, NULL, set_switch, FIELD(watcher.no_uprobes), 0,
     "spare a Ceph daemon that is short of CPU, and see fewer stages"},
    {"duration", 0, FOR_AGENT, "TIME", set_duration, FIELD(trace.duration), YEAR,
     "report on this server after this long"},
    {"format", 0, FOR_AGENT, "text|json", set_choice, FIELD(server_format), SERVER_FORMAT_TEXT,
     "of that report (text)"},
};

const struct option_table option_table = {specs, LENGTH(specs)};

/* Whether a sweep passes it on to each `bench` that it runs. */
static bool is_for_bench(const struct option_spec *spec)
{
    if (equal(spec->name, "fio") || equal(spec->name, "samples"))
        return false;
    return spec->group & (FOR_WORKLOADS | FOR_LAYER | FOR_PROBES) ||
           equal(spec->name, "anonymize") || equal(spec->name, "capture");
}

int option_set(struct options *options, const struct option_spec *spec, char *value,
               struct error *error)
{
    struct error why;
    if (!value != !spec->value)
        return fail(error, -EINVAL, "--%s takes %s%s", spec->name,
                    spec->value ? "a value: " : "no value", spec->value ?: "");
    if (!spec->set)
        return 0;
    if (is_for_bench(spec))
        *PUSH(options->sweep.bench_flags) =
            format("--%s%s%s", spec->name, value ? "=" : "", value ?: "");
    if (spec->set(options, spec, value, &why) < 0)
        return fail(error, -EINVAL, "--%s cannot be '%s': %.400s", spec->name, value, why.text);
    return 0;
}

int options_apply(struct options *options, unsigned groups, const char *name, char *value,
                  struct error *error)
{
    FOR_EACH (spec, option_table)
        if (spec->group & groups && !spec->letter && equal(spec->name, name))
            return option_set(options, spec, value, error);
    return -ENOENT;
}
