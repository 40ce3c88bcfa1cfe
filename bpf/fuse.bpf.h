/* Times the backing client's FUSE requests, and tells the layer what its own are for. */
#pragma once

#include "common.bpf.h"

#define FUSE_LOOKUP 1
#define FUSE_READ 15
#define FUSE_WRITE 16
#define FUSE_CREATE 35
#define REQUEST_HAS_REPLY 1
#define REQUEST_IN_BACKGROUND 4
#define WRITER_LOCKED 1
#define OWNER_FLAGS 7UL

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct fuse_event);
} fuse_requests SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, char[PATH_BYTES]);
} path_scratch SEC(".maps");

/* Set by user space when nothing can be stacked on the layer, and so make lookups of its own. */
bool layer_is_topmost;

/* Only for the last name of an open that may create does the kernel lock the folder for writing. */
static __always_inline bool is_creating(const struct task_struct *task)
{
    const struct inode *folder = BPF_CORE_READ(task, nameidata, inode);
    __u64 owner = BPF_CORE_READ(folder, i_rwsem.owner.counter);
    return BPF_CORE_READ(folder, i_sb, s_dev) == layer_device &&
           BPF_CORE_READ(folder, i_rwsem.count.counter) & WRITER_LOCKED &&
           (owner & ~OWNER_FLAGS) == bpf_get_current_task();
}

/* With a trailing slash the kernel picks the error itself, by what the name turns out to be. */
static __always_inline bool has_plain_ending(struct task_struct *task, __u8 argument)
{
    char *path = bpf_map_lookup_elem(&path_scratch, &(__u32){0});
    if (!path)
        return false;
    const void *given = (const void *)syscall_argument(task_regs(task), argument);
    __u64 last = bpf_probe_read_user_str(path, PATH_BYTES, given) - 2;
    barrier_var(last);
    return last < PATH_BYTES - 2 && path[last] != '/';
}

static __always_inline enum intent intent_of(struct task_struct *task, struct task_state *state,
                                             __u32 opcode)
{
    const volatile struct syscall_form *form = form_of(state->syscall);
    if (!form || (opcode != FUSE_LOOKUP && opcode != FUSE_CREATE))
        return INTENT_NONE;
    if (state->op == OP_CREATE) {
        bool first_try = !state->create_sent;
        state->create_sent |= opcode == FUSE_CREATE;
        return first_try && is_creating(task) ? INTENT_CREATE : INTENT_NONE;
    }
    /* These calls look their last name up after the walk is over. */
    if (!form->intent || !layer_is_topmost || BPF_CORE_READ(task, nameidata))
        return INTENT_NONE;
    if (form->intent == INTENT_MAKE)
        return INTENT_MAKE;
    return state->op == OP_DELETE && has_plain_ending(task, form->path) ? INTENT_UNLINK
                                                                        : INTENT_NONE;
}

static __always_inline void sent_to_layer(struct task_struct *task, const struct fuse_req *request)
{
    struct task_state *state = find_state(task);
    if (request->flags & REQUEST_IN_BACKGROUND)
        return;
    __u32 opcode = request->in.h.opcode;
    enum intent intent = INTENT_NONE;
    if (state && state->call_start) {
        state->placed = true;
        if (settings.give_intents)
            intent = intent_of(task, state, opcode);
    }
    if (settings.give_intents) {
        __u32 thread = thread_id(task);
        intents[thread % INTENT_SLOTS] = INTENT_WORD(thread, intent);
    }
}

static __always_inline void sent_to_client(struct task_struct *task, const struct fuse_req *request)
{
    struct task_state *state = find_state(task);
    if (state && state->call_start && target_device == settings.client_device)
        state->placed = true;
    if (!(request->flags & REQUEST_HAS_REPLY))
        return;
    struct fuse_event fuse = {};
    fuse.event = (struct event){EVENT_FUSE, thread_id(task), bpf_ktime_get_ns(), 0};
    fuse.node = request->in.h.nodeid;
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
    if (device == layer_device)
        sent_to_layer(bpf_get_current_task_btf(), request);
    else if (device == settings.client_device)
        sent_to_client(bpf_get_current_task_btf(), request);
    return 0;
}

SEC("tp_btf/fuse_request_end")
int fuse_request_ends(__u64 *context)
{
    const struct fuse_req *request = ARGUMENT(struct fuse_req *, 0);
    if (fuse_request_device(request) != settings.client_device)
        return 0;
    __u64 key = (__u64)request;
    struct fuse_event *fuse = bpf_map_lookup_elem(&fuse_requests, &key);
    if (!fuse)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    fuse->event.end = bpf_ktime_get_ns();
    fuse->handler = thread_id(task);
    struct task_state *state = make_state(task);
    if (state) {
        state->answered = fuse->event.end;
        state->answered_node = fuse->node;
    }
    emit(fuse, sizeof(*fuse));
    bpf_map_delete_elem(&fuse_requests, &key);
    return 0;
}
