#include "collect/trace_config.h"

#include "base/text.h"
#include "base/units.h"
#include "host/cgroups.h"
#include "host/mounts.h"

#include <inttypes.h>
#include <sys/syscall.h>

static int check_process(uint64_t pid, struct error *error)
{
    AUTO_CLOSE int process = pid ? (int)syscall(SYS_pidfd_open, (pid_t)pid, 0) : -1;
    if (pid && process < 0)
        return fail(error, -ESRCH,
                    "there is no process %" PRIu64 "; give a process id as `ps` shows it here",
                    pid);
    return 0;
}

int trace_filter_open(const struct trace_filter *filter, int *cgroup, struct error *error)
{
    *cgroup = filter->cgroup ? cgroup_open(filter->cgroup) : -1;
    if (filter->cgroup && *cgroup < 0)
        return fail(error, -ENOENT,
                    "there is no cgroup %s; give its name from the line of /proc/PID/cgroup that "
                    "starts with 0::",
                    filter->cgroup);
    return check_process(filter->pid, error) ?: check_process(filter->tree, error);
}

char *trace_describe_filter(const struct trace_config *config, const char *only_beneath)
{
    const struct trace_filter *filter = &config->filter;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    if (filter->pid)
        fprintf(out, ", process %" PRIu64, filter->pid);
    if (filter->tree)
        fprintf(out, ", process %" PRIu64 " and its descendants", filter->tree);
    if (config->program && !filter->pid && !filter->tree && !filter->cgroup)
        fprintf(out, ", %s and its descendants", config->program);
    if (filter->cgroup)
        fprintf(out, ", cgroup %s", filter->cgroup);
    if (filter->path)
        fprintf(out, ", beneath %s", only_beneath);
    for (enum op op = 0; op < OP_COUNT; op++)
        if (filter->ops >> op & 1)
            fprintf(out, ", %s", op_name(op));
    if (filter->min_latency)
        fprintf(out, ", %s or slower", show_duration((double)filter->min_latency).text);
    fclose(out);
    return size ? text_as_utf8(text + strlen(", ")) : NULL;
}

static uint64_t id_of_cgroup(int fd)
{
    return fd < 0 ? 0 : inode_of_descriptor(fd);
}

struct probe_options trace_probe_options(const struct trace_config *config, int cgroup,
                                         const char *only_beneath)
{
    const struct trace_filter *filter = &config->filter;
    bool names_processes = filter->pid || filter->tree || filter->cgroup;
    return (struct probe_options){
        .follow_routes = true,
        .whole_from = config->lists_slow ? MAX(config->slower, 1) : 0,
        .filter = {filter->ops, filter->min_latency, (uint32_t)filter->pid, (uint32_t)filter->tree,
                   .own_children = config->program && !names_processes,
                   .cgroup = id_of_cgroup(cgroup)},
        .cgroup = cgroup,
        .only_beneath = only_beneath,
    };
}
