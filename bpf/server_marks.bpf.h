/*
 * Reports each call of Ceph's TrackedOp::mark_event(), with the header of the message that the
 * operation serves. Where an operation keeps that differs from build to build, so it is searched
 * for by its shape, until user space has seen the same place match the wire often enough.
 */
#pragma once

#include "server.bpf.h"

#define WORD 8
#define OPERATION_WORDS 256 /* an MDS's operation has about 150 */
#define HEADER_PLACES 6     /* a header follows its message's vtable and count of references */
#define USER_ADDRESS_BITS 48

/* As struct ceph_msg_header, of a request to an MDS or OSD, or of a replica's request or reply. */
static __always_inline bool is_request_header(const __u8 *header)
{
    __u16 type = little16(header + 16), version = little16(header + 20);
    __u8 sender = header[36];
    return (type == 24 || type == 42 || type == 112 || type == 113) && version && version < 64 &&
           little32(header + 22) && little32(header + 22) < 1U << 24 &&
           (sender == 2 || sender == 4 || sender == 8 || sender == 16);
}

struct search {
    __u64 operation;
    struct mark_event event;
    bool found;
};

static __always_inline __u64 pointer_at(__u64 address)
{
    __u64 pointer = 0;
    bpf_probe_read_user(&pointer, sizeof(pointer), (void *)address);
    return pointer % WORD == 0 && pointer >> 16 && !(pointer >> USER_ADDRESS_BITS) ? pointer : 0;
}

static __always_inline bool try_place(struct search *search, __u16 message_at, __u16 header_at)
{
    struct mark_event *event = &search->event;
    __u64 message = pointer_at(search->operation + message_at);
    event->message_at = message_at;
    event->header_at = header_at;
    return search->found = message &&
                           !bpf_probe_read_user(event->header, sizeof(event->header),
                                                (void *)(message + header_at)) &&
                           is_request_header(event->header);
}

static long try_next_place(__u32 index, struct search *search)
{
    return try_place(search, (index / HEADER_PLACES + 1) * WORD,
                     (index % HEADER_PLACES + 1) * WORD);
}

#ifdef BEFORE_5_17

static __always_inline long try_next_place_of(__u32 index, __u64 operation, __u64 b, __u64 c,
                                              __u64 d)
{
    struct search search = {operation};
    return try_next_place(index, &search) ? index + 1 : 0;
}

DEFINE_LOOP(try_places, try_next_place_of, __u64, OPERATION_WORDS *HEADER_PLACES)

static __always_inline void try_each_place(struct search *search)
{
    long tried = try_places(search->operation, 0, 0, 0, OPERATION_WORDS * HEADER_PLACES);
    if (tried)
        try_next_place(tried - 1, search);
}

#else

static __always_inline void try_each_place(struct search *search)
{
    REPEAT(OPERATION_WORDS * HEADER_PLACES, try_next_place, search);
}

#endif

/* Its arguments are the operation, and the length and the address of the event's name. */
SEC("uprobe")
int operation_is_marked(struct pt_regs *regs)
{
    struct search search = {};
    struct mark_event *event = &search.event;
    event->daemon = current_daemon();
    if (!event->daemon)
        return 0;
    const struct daemon_settings *settings = settings_of(event->daemon);
    search.operation = function_argument(regs, 0);
    event->time = bpf_ktime_get_ns();
    if (settings->message_at)
        try_place(&search, settings->message_at, settings->header_at);
    else
        try_each_place(&search);
    if (!search.found)
        return 0;
    __u64 length = function_argument(regs, 1);
    if (length >= MARK_NAME_BYTES)
        length = MARK_NAME_BYTES - 1;
    bpf_probe_read_user(event->name, length, (void *)function_argument(regs, 2));
    event->kind = EVENT_MARK;
    event->thread = current_thread();
    emit(event, sizeof(*event));
    return 0;
}
