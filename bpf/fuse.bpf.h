/* Times the backing client's FUSE requests, and notes the calls that reach the layer. */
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

/* The sender of a request to the target is about to wait for the answer. */
static __always_inline void note_request(struct task_struct *task, struct task_state *state,
                                         const struct fuse_req *request, __u32 mount)
{
    if (is_in_own_call(task, state)) {
        place_waiter(state, mount);
    } else if (settings.count_other_waits && !(request->flags & REQUEST_IN_BACKGROUND)) {
        __u64 address = address_of(request);
        state->request =
            (struct sent_request){(void *)(address + OFFSET_OF(struct fuse_req, flags)),
                                  (void *)(address + OFFSET_OF(struct fuse_req, args)),
                                  (__u64)BPF_CORE_READ(request, args), mount};
        state->other_start = bpf_ktime_get_ns();
    }
}

static __always_inline void sent_to_layer(struct task_struct *task, const struct fuse_req *request)
{
    if (request->flags & REQUEST_IN_BACKGROUND)
        return;
    struct task_state *state = find_state(task);
    if (state) {
        state->waited = state->asked_layer = true;
        note_request(task, state, request, ONLY_MOUNT);
    }
    if (settings.give_hints)
        give_hint(task, state, request->in.h.opcode);
}

static __always_inline void sent_to_client(struct task_struct *task, const struct fuse_req *request,
                                           __u32 mount)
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
    fuse.node = request->in.h.nodeid;
    fuse.mount = mount;
    fuse.opcode = request->in.h.opcode;
    fuse.background = request->flags & REQUEST_IN_BACKGROUND;
    if (request->in.h.opcode == FUSE_READ || request->in.h.opcode == FUSE_WRITE) {
        /* Both begin with the handle, the offset and the size. */
        const char *arguments = BPF_CORE_READ(request, args, in_args[0].value);
        bpf_probe_read_kernel(&fuse.offset, sizeof(fuse.offset), arguments + 8);
        bpf_probe_read_kernel(&fuse.size, sizeof(fuse.size), arguments + 16);
    }
    if (bpf_map_update_elem(&fuse_requests, &(__u64){(__u64)request}, &fuse, BPF_ANY))
        count_loss();
}

SEC("tp_btf/fuse_request_send")
int fuse_request_begins(__u64 *context)
{
    const struct fuse_req *request = ARGUMENT(struct fuse_req *, 0);
    __u32 device = fuse_request_device(request);
    __u32 mount = settings.all_mounts ? mount_on(device) : device == settings.client_device;
    if (device == layer_device)
        sent_to_layer(current_task(), request);
    else if (mount)
        sent_to_client(current_task(), request, mount);
    return 0;
}

SEC("tp_btf/fuse_request_end")
int fuse_request_ends(__u64 *context)
{
    const struct fuse_req *request = ARGUMENT(struct fuse_req *, 0);
    if (!settings.all_mounts && fuse_request_device(request) != settings.client_device)
        return 0;
    __u64 key = (__u64)request;
    struct fuse_event *fuse = bpf_map_lookup_elem(&fuse_requests, &key);
    if (!fuse)
        return 0;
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
    return 0;
}
