/*
 * Times the backing client's FUSE requests, and notes the calls that reach the layer. Before Linux
 * 6.12 FUSE has no tracepoints, and kprobes stand in where the kernel allows them.
 */
#pragma once

#include "hints.bpf.h"
#include "other_waits.bpf.h"

#define FUSE_READ 15
#define FUSE_WRITE 16
#define REQUEST_HAS_REPLY 1
#define REQUEST_IN_BACKGROUND 4

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct fuse_event);
} fuse_requests SEC(".maps");

/* A tracepoint's request has a type that the verifier knows, and a kprobe's has none. */
struct request_facts {
    const struct fuse_req *itself;
    __u64 flags, node;
    __u32 opcode;
};

/* The sender of a request to the target is about to wait for the answer. */
static __always_inline void note_request(struct task_struct *task, struct task_state *state,
                                         const struct request_facts *request, __u32 mount)
{
    if (is_in_own_call(task, state)) {
        place_waiter(state, mount);
    } else if (settings.count_other_waits && !(request->flags & REQUEST_IN_BACKGROUND)) {
        __u64 address = address_of(request->itself);
        const struct fuse_req *itself = request->itself;
        state->request =
            (struct sent_request){(void *)(address + OFFSET_OF(struct fuse_req, flags)),
                                  (void *)(address + OFFSET_OF(struct fuse_req, args)),
                                  (__u64)BPF_CORE_READ(itself, args), mount};
        state->other_start = bpf_ktime_get_ns();
    }
}

static __always_inline void sent_to_layer(struct task_struct *task,
                                          const struct request_facts *request)
{
    if (request->flags & REQUEST_IN_BACKGROUND)
        return;
    struct task_state *state = find_state(task);
    if (state) {
        state->waited = state->asked_layer = true;
        note_request(task, state, request, ONLY_MOUNT);
    }
    if (settings.give_hints)
        give_hint(task, state, request->opcode);
}

static __always_inline void sent_to_client(struct task_struct *task,
                                           const struct request_facts *request, __u32 mount)
{
    struct task_state *state = find_state(task);
    if (state && (settings.all_mounts || target_device == settings.client_device))
        note_request(task, state, request, mount);
    if (state && !(request->flags & REQUEST_IN_BACKGROUND))
        state->waited = true;
    if (!(request->flags & REQUEST_HAS_REPLY))
        return;
    struct fuse_event fuse = {};
    fuse.event = (struct event){EVENT_FUSE, thread_id(task), bpf_ktime_get_ns(), 0};
    fuse.node = request->node;
    fuse.mount = mount;
    fuse.opcode = request->opcode;
    fuse.background = request->flags & REQUEST_IN_BACKGROUND;
    if (request->opcode == FUSE_READ || request->opcode == FUSE_WRITE) {
        /* Both begin with the handle, the offset and the size. */
        const struct fuse_req *itself = request->itself;
        const char *arguments = BPF_CORE_READ(itself, args, in_args[0].value);
        bpf_probe_read_kernel(&fuse.offset, sizeof(fuse.offset), arguments + 8);
        bpf_probe_read_kernel(&fuse.size, sizeof(fuse.size), arguments + 16);
    }
    if (bpf_map_update_elem(&fuse_requests, &(__u64){(__u64)request->itself}, &fuse, BPF_ANY))
        count_loss();
}

static __always_inline __u32 mount_of_connection(__u32 device)
{
    return settings.all_mounts ? mount_on(device) : device == settings.client_device;
}

static __always_inline void request_is_sent(const struct request_facts *request, __u32 device,
                                            __u32 mount)
{
    if (device == layer_device)
        sent_to_layer(current_task(), request);
    else
        sent_to_client(current_task(), request, mount);
}

static __always_inline void request_has_ended(__u64 key)
{
    struct fuse_event *fuse = bpf_map_lookup_elem(&fuse_requests, &key);
    if (!fuse)
        return;
    struct task_struct *task = current_task();
    fuse->event.end = bpf_ktime_get_ns();
    fuse->handler = thread_id(task);
    struct task_state *state = make_state(task);
    if (state) {
        state->answered = fuse->event.end;
        state->answered_node = fuse->node;
        state->served = fuse->mount;
    }
    emit_of_thread(fuse, sizeof(*fuse));
    bpf_map_delete_elem(&fuse_requests, &key);
}

static __always_inline __u32 device_of_request(const struct fuse_req *request)
{
    return bpf_core_field_exists(request->fm) ? request->fm->fc->dev : request->chan->conn->dev;
}

SEC("tp_btf/fuse_request_send")
int fuse_request_begins(__u64 *context)
{
    const struct fuse_req *request = ARGUMENT(struct fuse_req *, 0);
    __u32 device = device_of_request(request), mount = mount_of_connection(device);
    if (device == layer_device || mount)
        request_is_sent(&(struct request_facts){request, request->flags, request->in.h.nodeid,
                                                request->in.h.opcode},
                        device, mount);
    return 0;
}

SEC("tp_btf/fuse_request_end")
int fuse_request_ends(__u64 *context)
{
    if (settings.all_mounts ||
        device_of_request(ARGUMENT(struct fuse_req *, 0)) == settings.client_device)
        request_has_ended(context[0]);
    return 0;
}

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4 * MOST_MOUNTS);
    __type(key, __u64);   /* a connection's queue */
    __type(value, __u64); /* the number of the request that was last seen in it */
} last_requests SEC(".maps");

/*
 * This is called through a pointer, and so is never inlined, with the queue locked and the new
 * request at its tail. It is also called for a FORGET or an interrupt, which add nothing there.
 */
SEC("kprobe/fuse_dev_wake_and_unlock")
int fuse_request_begins_before_6_12(struct pt_regs *regs)
{
    const struct fuse_iqueue *queue = (const void *)function_argument(regs, 0);
    const char *tail = (const char *)BPF_CORE_READ(queue, pending.prev);
    if (tail == (const char *)queue + OFFSET_OF(struct fuse_iqueue, pending))
        return 0;
    const struct fuse_req *request = (const void *)(tail - OFFSET_OF(struct fuse_req, list));
    __u32 device = BPF_CORE_READ(request, fm, fc, dev), mount = mount_of_connection(device);
    if (device != layer_device && !mount)
        return 0;
    __u64 number = BPF_CORE_READ(request, in.h.unique);
    const __u64 *last = bpf_map_lookup_elem(&last_requests, &queue);
    if (last && *last == number)
        return 0;
    bpf_map_update_elem(&last_requests, &queue, &number, BPF_ANY);
    request_is_sent(&(struct request_facts){request, BPF_CORE_READ(request, flags),
                                            BPF_CORE_READ(request, in.h.nodeid),
                                            BPF_CORE_READ(request, in.h.opcode)},
                    device, mount);
    return 0;
}

SEC("kprobe/fuse_request_end")
int fuse_request_ends_before_6_12(struct pt_regs *regs)
{
    request_has_ended(function_argument(regs, 0));
    return 0;
}
