#include "agent/server_probes.h"

#include "base/clock.h"
#include "host/cgroups.h"
#include "probe/kernel.h"
#include "probe/loader.h"
#include "probe/ring.h"

#include "agent.skel.h"
#include "agent_before_5_17.skel.h"
#include <bpf/btf.h>

#define MATCHES_TO_SETTLE 16 /* in a row; a stale pointer does not match that often */

struct marking {
    struct bpf_link *links[2]; /* in the program, and in its library */
    uint16_t message_at, header_at;
    unsigned matches;
};

struct server_probes {
    struct agent_bpf *object;
    struct event_ring *ring;
    uint64_t clock_shift;
    struct marking markings[MAX_DAEMONS];
};

static int explain_refusal(int code, struct error *error)
{
    struct refusal refusal = kernel_explain_refusal(code);
    return fail(error, -code, "the agent's probes cannot start: %s; %s", refusal.reason,
                refusal.cure);
}

static int open_programs(struct agent_bpf *object, struct btf *kernel)
{
    int result =
        agent_bpf__create_skeleton(object)
            ?: kernel_open_skeleton(kernel, object->skeleton, agent_before_5_17_bpf__elf_bytes);
    if (result < 0)
        return result;
    bpf_program__set_autoload(object->progs.daemon_writes,
                              kernel_tracepoint_arguments(kernel, NULL, "sock_send_length") > 0);
    object->rodata->bio_is_second =
        kernel_tracepoint_arguments(kernel, NULL, "block_bio_queue") == 2;
    return 0;
}

static int load(struct agent_bpf **object, struct error *error)
{
    struct btf *kernel = kernel_read_types();
    if (!kernel)
        return fail(error, -ENOENT, "the server's kernel has no BTF; " KERNEL_BTF_CURE);
    *object = NEW(struct agent_bpf);
    int result = open_programs(*object, kernel);
    btf__free(kernel);
    if (result < 0)
        return explain_refusal(-result, error);
    bpf_program__set_autoattach((*object)->progs.find_daemons, false);
    bpf_program__set_autoattach((*object)->progs.find_sockets, false);
    bpf_program__set_autoattach((*object)->progs.introduce, false);
    result = agent_bpf__load(*object) ?: loader_run_once((*object)->progs.introduce);
    return result < 0 ? explain_refusal(-result, error) : 0;
}

/* A socket stays in the cgroup where it was made, so only the top of the tree sees them all. */
static int attach_to_packets(struct agent_bpf *object, struct agent_facts *facts,
                             struct error *error)
{
    AUTO_CLOSE int cgroup = cgroup_open_top();
    if (cgroup < 0 && (cgroup = cgroup_open_root()) >= 0)
        agent_facts_add_gap(facts, "the requests of any daemon outside the agent's own cgroup",
                            CGROUP_TOP_CURE);
    if (cgroup < 0)
        return fail(error, -ENOENT, "the agent finds no cgroup2 tree; " CGROUP_TOP_CURE);
    object->links.packet_arrives = bpf_program__attach_cgroup(object->progs.packet_arrives, cgroup);
    if (object->links.packet_arrives)
        object->links.packet_leaves =
            bpf_program__attach_cgroup(object->progs.packet_leaves, cgroup);
    return object->links.packet_leaves ? 0 : explain_refusal(errno, error);
}

int server_probes_start(struct server_probes **started, struct agent_facts *facts,
                        struct error *error)
{
    struct agent_bpf *object = NULL;
    int result = load(&object, error);
    uint64_t introduced = clock_now();
    if (result == 0 && agent_bpf__attach(object) < 0)
        result = explain_refusal(errno, error);
    if (result < 0 || (result = attach_to_packets(object, facts, error)) < 0) {
        agent_bpf__destroy(object);
        return result;
    }
    struct server_probes *probes = *started = NEW(struct server_probes);
    probes->object = object;
    probes->clock_shift = object->bss->introduced_at - introduced;
    probes->ring = ring_start(&(struct ring_source){bpf_map__fd(object->maps.events),
                                                    bpf_map__max_entries(object->maps.events)},
                              1);
    return 0;
}

static void detach_marks(struct marking *marking)
{
    for (size_t i = 0; i < LENGTH(marking->links); i++)
        bpf_link__destroy(marking->links[i]);
    *marking = (struct marking){0};
}

void server_probes_stop(struct server_probes *probes)
{
    for (size_t i = 0; i < LENGTH(probes->markings); i++)
        detach_marks(&probes->markings[i]);
    ring_stop(probes->ring);
    agent_bpf__destroy(probes->object);
    free(probes);
}

/* The program and its library may each have a copy of the function. No other process is touched. */
static void attach_marks(struct server_probes *probes, const struct daemon *daemon,
                         struct agent_facts *facts)
{
    const struct server_side *side = daemon->fs->servers;
    struct marking *marking = &probes->markings[daemon->number];
    AUTO_FREE char *program = format("/proc/%d/exe", daemon->pid);
    AUTO_FREE char *library = daemon_mapped_file(daemon, side->mark_library);
    const char *files[] = {program, library};
    int code = ENOENT;
    LIBBPF_OPTS(bpf_uprobe_opts, options, .func_name = side->mark_symbol);
    for (size_t i = 0; i < LENGTH(files) && files[i]; i++) {
        marking->links[i] = bpf_program__attach_uprobe_opts(
            probes->object->progs.operation_is_marked, daemon->pid, files[i], 0, &options);
        code = marking->links[i] || errno == ENOENT ? code : errno;
    }
    if (marking->links[0] || marking->links[1])
        return;
    AUTO_FREE char *reason =
        code == ENOENT
            ? format("the queues and locks inside %s, which exports no TrackedOp::mark_event",
                     daemon->name)
            : format("the queues and locks inside %s, since the kernel refused a uprobe: %s",
                     daemon->name, strerror(code));
    agent_facts_add_gap(facts, reason,
                        code == ENOENT ? "use a build of Ceph that exports it, such as Debian's"
                                       : "run the agent as root, on a kernel with uprobes");
}

void server_probes_follow(struct server_probes *probes, const struct daemons *daemons, bool uprobes,
                          struct agent_facts *facts)
{
    struct agent_bpf *object = probes->object;
    FOR_DAEMONS (daemon, daemons) {
        if (!daemon->is_new)
            continue;
        object->bss->daemon_settings[daemon->number] = (struct daemon_settings){
            daemon->fs ? fs_protocol(daemon->fs) : 0, .is_proxy = daemon->is_proxy};
        bpf_map__update_elem(object->maps.wanted, &daemon->pid, sizeof(daemon->pid),
                             &daemon->number, sizeof(daemon->number), BPF_ANY);
        bool marks = daemon->fs && daemon->fs->servers->mark_symbol && !daemon->is_proxy;
        if (marks && uprobes)
            attach_marks(probes, daemon, facts);
        else if (marks)
            agent_facts_add_gap(facts, "the queues and locks inside Ceph's daemons",
                                "leave out --no-uprobes, if they have CPU time to spare");
    }
    object->bss->listeners_known = false;
    int result =
        loader_iterate(object->progs.find_daemons) ?: loader_iterate(object->progs.find_sockets);
    object->bss->listeners_known = true;
    if (result < 0 || (result = loader_iterate(object->progs.find_sockets)) < 0) {
        AUTO_FREE char *reason = format(
            "the daemons' threads and sockets, which could not be listed: %s", strerror(-result));
        agent_facts_add_gap(facts, reason, "run the agent as root");
    }
}

void server_probes_forget(struct server_probes *probes, const struct daemon *daemon)
{
    bpf_map__delete_elem(probes->object->maps.wanted, &daemon->pid, sizeof(daemon->pid), 0);
    uint32_t process = probes->object->bss->daemon_settings[daemon->number].process;
    bpf_map__delete_elem(probes->object->maps.processes, &process, sizeof(process), 0);
    detach_marks(&probes->markings[daemon->number]);
}

void server_probes_find_proxies(struct server_probes *probes, struct daemons *daemons)
{
    const struct bpf_map *callers = probes->object->maps.callers;
    pid_t pid;
    uint16_t number;
    for (size_t i = 0;
         i < MAX_DAEMONS && bpf_map__get_next_key(callers, NULL, &pid, sizeof(pid)) == 0; i++) {
        if (bpf_map__lookup_elem(callers, &pid, sizeof(pid), &number, sizeof(number), 0) == 0)
            daemons_add_proxy(daemons, pid, &daemons->list[number]);
        bpf_map__delete_elem(callers, &pid, sizeof(pid), 0);
    }
}

void server_probes_confirm_mark(struct server_probes *probes, const struct mark_event *mark)
{
    struct marking *marking = &probes->markings[mark->daemon];
    if (marking->matches == MATCHES_TO_SETTLE)
        return;
    if (marking->message_at != mark->message_at || marking->header_at != mark->header_at)
        marking->matches = 0;
    marking->message_at = mark->message_at;
    marking->header_at = mark->header_at;
    if (++marking->matches < MATCHES_TO_SETTLE)
        return;
    struct daemon_settings *settings = &probes->object->bss->daemon_settings[mark->daemon];
    log_debug("daemon %u has its message at %u, and that its header at %u", mark->daemon,
              mark->message_at, mark->header_at);
    settings->header_at = mark->header_at;
    __atomic_store_n(&settings->message_at, mark->message_at, __ATOMIC_RELEASE);
}

int server_probes_fd(const struct server_probes *probes)
{
    return ring_fd(probes->ring);
}

void server_probes_drain(struct server_probes *probes,
                         void (*handle)(void *context, const void *event, size_t size),
                         void *context)
{
    ring_take(probes->ring, handle, context);
}

uint64_t server_probes_lost(const struct server_probes *probes)
{
    return __atomic_load_n(&probes->object->bss->lost_events, __ATOMIC_RELAXED);
}

uint64_t server_probes_now(const struct server_probes *probes)
{
    return clock_now() + probes->clock_shift;
}
