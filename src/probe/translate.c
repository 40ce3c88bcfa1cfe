#include "probe/translate.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/event_path.h"

#include <bpf/libbpf.h>

char *translate_removed_cgroup(void *map, uint64_t id)
{
    struct cgroup_path path;
    bool found = bpf_map__lookup_elem(map, &id, sizeof(id), &path, sizeof(path), 0) == 0;
    return found && path.text[0] ? text_as_utf8(path.text) : NULL;
}

static char *path_in_mount(const struct translator *translator, char *own)
{
    const char *rest = path_beneath(own, translator->mount_root);
    if (!rest)
        return own;
    AUTO_FREE char *whole = format("%s/%s", translator->mountpoint, rest);
    free(own);
    path_tidy(whole);
    return text_as_utf8(whole);
}

struct call translate_call(struct translator *translator, const struct call_event *event,
                           size_t name_bytes)
{
    struct call call = {
        .op = event->op,
        .pid = event->pid,
        .result = event->result,
        .inode = event->inode,
        .offset = event->offset,
        .path = name_bytes ? assemble_path((const char *)(event + 1), name_bytes) : NULL,
        .cgroup = COPY_TEXT(cgroup_name(&translator->cgroups, event->cgroup, (pid_t)event->pid)),
        .stands_for = event->stands_for,
        .direct = event->direct,
        .asynchronous = event->asynchronous,
        .estimated = event->estimated,
    };
    if (event->seen_from)
        call.unseen = elapsed(event->event.start, MIN(event->seen_from, event->event.end));
    /* The kernel's own codes for "restart this call" reach no application. */
    if (call.result <= -512 && call.result >= -516)
        call.result = -EINTR;
    memcpy(call.process, event->process, sizeof(call.process) - 1);
    call.workload = workloads_name(&translator->workloads,
                                   &(struct caller){call.cgroup, call.process, (pid_t)event->pid,
                                                    event->uid, translator->device,
                                                    event->path_in_filesystem ? NULL : call.path,
                                                    event->event.end});
    if (event->path_in_filesystem && call.path)
        call.path = path_in_mount(translator, call.path);
    return call;
}

static struct sleep translate_sleep(const struct sleep_event *event)
{
    bool preempted = event->reason == SLEEP_PREEMPTED;
    uint64_t woken = MIN(event->woken, event->event.end);
    return (struct sleep){.reason = event->reason,
                          .waker = event->waker,
                          .woken = preempted ? event->event.start : woken,
                          .woken_node = event->woken_node};
}

static bool is_chosen(const struct translator *translator, const struct call *call)
{
    return !translator->only_beneath ||
           (call->path && path_beneath(call->path, translator->only_beneath));
}

static void translate_span(struct translator *translator, const void *bytes, size_t size)
{
    const struct event *event = bytes;
    const struct fuse_event *fuse = bytes;
    const struct disk_event *disk = bytes;
    struct span span = {.start = event->start, .end = event->end, .thread = event->thread};
    if (event->kind == EVENT_SLEEP) {
        span.kind = SPAN_SLEEP;
        span.sleep = translate_sleep(bytes);
    } else if (event->kind == EVENT_FUSE) {
        span.kind = SPAN_FUSE;
        span.fuse = (struct fuse_request){fuse->handler, fuse->opcode, fuse->background,
                                          fuse->node,    fuse->offset, fuse->size};
    } else if (event->kind == EVENT_DISK) {
        span.kind = SPAN_DISK;
        span.disk = (struct disk_request){disk->pid, disk->by_kernel};
    } else {
        span.kind = event->kind == EVENT_CALL ? SPAN_CALL : SPAN_WAITING;
        span.call = translate_call(translator, bytes, size - sizeof(struct call_event));
        if (translator->gives_details && span.kind == SPAN_CALL)
            details_add(&translator->details, bytes, &span.call);
        if (!is_chosen(translator, &span.call)) {
            call_free(&span.call);
            return;
        }
    }
    observe(&translator->observer, OBSERVED_SPAN, &span);
}

/* A daemon's own sleeps go on while the mount is idle. */
static bool shows_use(const struct event *event)
{
    return event->kind != EVENT_SLEEP || ((const struct sleep_event *)event)->woken_node;
}

void translate_event(struct translator *translator, const void *event, size_t size)
{
    const struct observer *observer = &translator->observer;
    const struct event *header = event;
    switch (header->kind) {
    case EVENT_DETAIL:
        details_keep(&translator->details, event, size);
        break;
    case EVENT_SOCKET:
        observe(observer, OBSERVED_SOCKET, event);
        break;
    case EVENT_SOCKET_CLOSED:
        observe(observer, OBSERVED_SOCKET_CLOSED, event);
        break;
    case EVENT_PACKET:
        observe(observer, OBSERVED_PACKET, event);
        break;
    case EVENT_MESSAGE:
        observe(observer, OBSERVED_MESSAGE, event);
        break;
    default:
        if (translator->echo && shows_use(event))
            echo_mount_used(translator->echo, header->end);
        translate_span(translator, event, size);
    }
}
