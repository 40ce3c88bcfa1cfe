#include "collect/measuring_process.h"

#include "base/daemonize.h"
#include "base/file.h"
#include "base/message.h"

#include <signal.h>
#include <sys/prctl.h>

static void tell(const struct measuring_process *process, struct to_supervisor message)
{
    message_send(process->socket, &message, sizeof(message), NULL);
}

/* From the collector's thread, since that is the one whose silence matters. */
static void tell_alive(void *context, const struct profile *second)
{
    const struct measuring_process *process = context;
    tell(process, (struct to_supervisor){MESSAGE_ALIVE});
    if (process->each_second.tell)
        process->each_second.tell(process->each_second.context, second);
}

static enum exit_status prepare(struct measuring_process *process, struct session *session)
{
    const struct mount_plan *plan = process->plan;
    struct error error;
    session->target = *plan->target;
    if (session_open_found(session, plan->config, &error) < 0 ||
        plan->calls->open(plan->reporter, session, &error) < 0)
        return complain(EXIT_USAGE, &error);
    span_ring_forbid_writes(process->ring);
    session->parts.layer_spans = span_reader_start(process->ring, true);
    process->each_second = session->parts.each_second;
    session->parts.each_second.tell = tell_alive;
    session->parts.each_second.context = process;
    session_attach_probes(session,
                          (struct probe_options){.with_layer = true, .layer_pid = process->server});
    session_set_root(session, plan->mountpoint, plan->given);
    return session_check_events(session, &error) < 0 ? complain(EXIT_FAILED, &error) : EXIT_DONE;
}

static void tell_ready(const struct measuring_process *process, const struct session *session,
                       enum exit_status refusal)
{
    _Static_assert(PROBES_MAX_LINKS < MESSAGE_MAX_DESCRIPTORS, "the links must fit in a message");
    struct to_supervisor ready = {MESSAGE_READY, refusal,
                                  session->run.probes[PROBE_SYSCALLS].attached};
    struct descriptors descriptors = {0};
    struct shared_hints hints;
    if (!refusal && session->probes && probes_share_hints(session->probes, &hints)) {
        memcpy(descriptors.items, hints.links, hints.link_count * sizeof(int));
        descriptors.count = hints.link_count;
        descriptors.items[descriptors.count++] = hints.map;
        ready.hints_offset = hints.offset;
    }
    if (message_send(process->socket, &ready, sizeof(ready), &descriptors) < 0)
        tell(process, ready); /* the layer can do without hints */
}

static struct attach_server *begin(struct measuring_process *process, struct session *session,
                                   const struct from_supervisor *order)
{
    if (order->mounted)
        session_watch_layer(session, &order->layer, process->plan->mountpoint);
    else
        session_do_without_layer(session, &order->why_not);
    session_begin(session);
    process->plan->calls->begin(process->plan->reporter);
    process->offer->passthrough = order->layer.passthrough;
    struct attach_server *attach_server =
        order->listens ? attach_server_start(process->offer, session->collector, &session->run)
                       : NULL;
    if (process->plan->is_mount)
        leave_working_directory();
    if (process->plan->is_daemon)
        leave_terminal();
    tell(process, (struct to_supervisor){MESSAGE_BEGUN});
    return attach_server;
}

static enum exit_status measure(struct measuring_process *process, struct session *session)
{
    const struct mount_plan *plan = process->plan;
    struct from_supervisor order;
    struct error error;
    if (message_receive(process->socket, &order, sizeof(order), NULL) < 0)
        return EXIT_DONE;
    struct attach_server *attach_server = begin(process, session, &order);
    if (message_receive(process->socket, &order, sizeof(order), NULL) < 0)
        session_cut_short(session, "the process that served the layer died");
    attach_server_stop(attach_server);
    attach_offer_close(process->offer);
    plan->calls->end(plan->reporter);
    session_end(session);
    tell(process, (struct to_supervisor){MESSAGE_REPORTING});
    return plan->calls->report(plan->reporter, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                           : EXIT_DONE;
}

enum exit_status measuring_process_run(struct measuring_process *process)
{
    static struct session session;
    prctl(PR_SET_NAME, "fsprism-measure");
    prctl(PR_SET_PDEATHSIG, SIGCONT); /* or a stopped one would keep its probes for ever */
    write_text("/proc/self/oom_score_adj", "1000"); /* it goes before the layer does */
    enum exit_status status = prepare(process, &session);
    tell_ready(process, &session, status);
    if (status == EXIT_DONE)
        status = measure(process, &session);
    process->plan->calls->close(process->plan->reporter);
    session_close(&session);
    return status;
}
