/*
 * Which thread asked for each request of a kernel client. The packets leave from work queues, but
 * sunrpc's tracepoints, and Ceph's where the kernel has them, see the request while it is made.
 */
#pragma once

#include "kernel_client.bpf.h"

#include "fs/protocols.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);   /* from key_of_request(), or the address of an RPC task */
    __type(value, __u32); /* the thread */
} senders SEC(".maps");

/* Ids count up in each of Ceph's messengers, and in each of NFS's transports. */
static __always_inline __u64 key_of_request(__u64 numbered_by, __u64 id)
{
    return stir(stir(numbered_by, 0), id);
}

static __always_inline void note_sender(__u64 key)
{
    const struct task_struct *task = current_task();
    if (MEMBER(task, flags) & PF_KTHREAD)
        bpf_map_delete_elem(&senders, &key);
    else
        bpf_map_update_elem(&senders, &key, &(__u32){thread_id(task)}, BPF_ANY);
}

SEC("raw_tp/ceph_mdsc_submit_request")
int mds_request_is_made(struct bpf_raw_tracepoint_args *context)
{
    const struct kernel_client_layout *at = &kernel_client_layout;
    __u64 messenger = messenger_of_filesystem(kernel_word(context->args[0] + at->mds_filesystem));
    if (bpf_map_lookup_elem(&kernel_clients, &messenger))
        note_sender(key_of_request(messenger, kernel_word(context->args[1] + at->mds_request_id)));
    return 0;
}

/* An asynchronous task, such as an open or a read, goes on in a work queue before it has an id. */
SEC("raw_tp/rpc_task_begin")
int rpc_task_begins(struct bpf_raw_tracepoint_args *context)
{
    note_sender(context->args[0]);
    return 0;
}

SEC("raw_tp/xprt_reserve")
int rpc_gets_id(struct bpf_raw_tracepoint_args *context)
{
    const struct kernel_client_layout *at = &kernel_client_layout;
    __u64 request = context->args[0];
    const __u32 *thread =
        bpf_map_lookup_elem(&senders, &(__u64){kernel_word(request + at->rpc_request_task)});
    __u64 key = key_of_request(kernel_word(request + at->rpc_request_transport),
                               bpf_ntohl(kernel_word(request + at->rpc_request_id)));
    if (thread)
        bpf_map_update_elem(&senders, &key, &(__u32){*thread}, BPF_ANY);
    return 0;
}

/* Of a message that leaves through a socket with this sk_user_data; or 0. A forward keeps its id.
 */
static __always_inline __u32 sender_of(const struct message *message, __u32 protocol, __u64 owner)
{
    const __u8 *header = message->head + (message->dialect == CEPH_MSGR2 ? MSGR2_PREAMBLE : 1);
    __u64 key = 0;
    if (protocol == PROTOCOL_nfs)
        key = key_of_request(owner, big32(message->head + 4));
    else if (message->kept >= MSGR1_FRONT && little16(header + 16) == CEPH_MDS_REQUEST)
        key = key_of_request(messenger_of_connection(owner), little64(header + 8));
    const __u32 *thread = key ? bpf_map_lookup_elem(&senders, &key) : 0;
    return thread ? *thread : 0;
}
