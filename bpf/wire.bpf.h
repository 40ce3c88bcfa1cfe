/* Follows the client's TCP connections. */
#pragma once

#include "rings.bpf.h"
#include "senders.bpf.h"
#include "streams.bpf.h"

/* The setting is constant, so the verifier keeps only the framing of the traced filesystem. */
static __always_inline __u32 protocol_of(const struct socket_state *state)
{
    return settings.all_mounts ? state->protocol : settings.protocol;
}

static __always_inline __u32 sending_thread(const struct socket_state *state,
                                            const struct message *message)
{
    if (has_kernel_client(0) && state->owner)
        return sender_of(message, protocol_of(state), state->owner);
    const struct task_struct *task = (void *)bpf_get_current_task();
    __u32 daemon =
        settings.all_mounts ? followed_clients[slot_of(state->client)].process : client_process;
    bool by_client = daemon && (__u32)BPF_CORE_READ(task, tgid) == daemon;
    return by_client ? id_in_namespace(task) : 0;
}

/* A connection can outlive the last mount of its client. */
static __always_inline struct socket_state *find_socket(__u64 key)
{
    struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);
    if (!settings.all_mounts || !state || !state->client || client_numbered(state->client))
        return state;
    forget_socket(key);
    return 0;
}

static __always_inline void adopt(struct sock *socket, __u32 client)
{
    struct socket_event event = {};
    struct socket_state *state = follow_socket(socket, &event);
    if (!state)
        return;
    state->protocol = protocol_of_client(client);
    state->client = event.client = client;
    emit(&event, sizeof(event));
}

/* Run once by user space, for the connections that are already open. */
SEC("iter/task_file")
int find_sockets(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    if (!task || !file)
        return 0;
    __u32 client = client_of(task, settings.all_mounts ? find_state(task) : 0);
    if (!client)
        return 0;
    struct sock *inner = socket_of_file(file);
    if (inner && !find_socket((__u64)inner) &&
        (MEMBER(inner, __sk_common.skc_state) == BPF_TCP_ESTABLISHED ||
         MEMBER(inner, __sk_common.skc_state) == BPF_TCP_SYN_SENT ||
         MEMBER(inner, __sk_common.skc_state) == BPF_TCP_LISTEN))
        adopt(inner, client);
    return 0;
}

SEC("tp_btf/inet_sock_set_state")
int socket_changes(__u64 *context)
{
    __u64 key = context[0];
    int previous = ARGUMENT(int, 1), next = ARGUMENT(int, 2);
    if (previous == BPF_TCP_SYN_SENT && next == BPF_TCP_ESTABLISHED)
        return 0;
    /* Any other change ends the connection, or shows that its memory is another socket's now. */
    forget_socket(key);
    if (next != BPF_TCP_SYN_SENT)
        return 0;
    struct task_struct *task = current_task();
    __u32 client = client_of(task, settings.all_mounts ? find_state(task) : 0);
    if (client)
        adopt(ARGUMENT(struct sock *, 0), client);
    return 0;
}

static __always_inline void watch(struct __sk_buff *buffer, enum direction direction)
{
    struct bpf_sock *socket = buffer->sk;
    const struct tcp_sock *tcp = socket ? bpf_skc_to_tcp_sock(socket) : 0;
    struct socket_state *state = tcp ? find_socket((__u64)tcp) : 0;
    /* A kernel client's sockets are in no table of descriptors, so they are found as they speak. */
    __u32 client = tcp && !state ? kernel_client_of((const void *)tcp) : 0;
    if (tcp && client) {
        adopt((void *)tcp, client);
        state = bpf_map_lookup_elem(&sockets, &(__u64){(__u64)tcp});
        if (state)
            state->owner = (__u64)BPF_CORE_READ((const struct sock *)tcp, sk_user_data);
    }
    if (!state || !state->id)
        return;
    struct reading reading = {};
    struct packet *packet = &reading.event.packet;
    reading.payload.buffer = buffer;
    if (!read_headers(&reading.payload, packet) ||
        (direction == OUTBOUND && !packet->length && !packet->opens))
        return;
    reading.socket = tcp;
    reading.state = state;
    reading.event.kind = EVENT_PACKET;
    reading.event.socket = state->id;
    packet->time = bpf_ktime_get_ns();
    packet->direction = direction;
    packet->settled = tcp->rcv_nxt;
    packet->written = tcp->write_seq;
    packet->segment_size = tcp->mss_cache;
    packet->segments = buffer->gso_segs;
    /* Merged packets do not always say how many they were. */
    if (!packet->segments && buffer->gso_size)
        packet->segments = (packet->length + buffer->gso_size - 1) / buffer->gso_size;
    packet->squeezed = tcp->snd_wnd < tcp->max_window / 2;
    if (packet->length && !packet->opens && protocol_of(state) != PROTOCOL_OPAQUE)
        read_messages(&reading, direction);
    emit(&reading.event, sizeof(reading.event));
}

SEC("cgroup_skb/egress")
int packet_leaves(struct __sk_buff *buffer)
{
    watch(buffer, OUTBOUND);
    return PASS;
}

SEC("cgroup_skb/ingress")
int packet_arrives(struct __sk_buff *buffer)
{
    watch(buffer, INBOUND);
    return PASS;
}
