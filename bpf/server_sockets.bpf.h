/* Follows the daemons' TCP connections: those that they accept, and those that they make. */
#pragma once

#include "server.bpf.h"
#include "streams.bpf.h"

struct listener {
    __u32 network_namespace, address[4], port;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16 * MAX_DAEMONS);
    __type(key, struct listener);
    __type(value, __u16); /* the daemon's number */
} listeners SEC(".maps");

/* Other processes that have connected to a daemon from its own namespace. Each may be a proxy. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_DAEMONS);
    __type(key, __u32);   /* its id in the agent's namespace */
    __type(value, __u16); /* the daemon's number */
} callers SEC(".maps");

bool listeners_known = false; /* user space runs find_sockets() without this, and then with it */

static __always_inline __u32 protocol_of(const struct socket_state *state)
{
    return state->protocol;
}

static __always_inline __u32 running_daemon_thread(void)
{
    const struct task_struct *task = (void *)bpf_get_current_task();
    return daemon_of(BPF_CORE_READ(task, tgid)) ? BPF_CORE_READ(task, pid) : 0;
}

static __always_inline __u32 sending_thread(const struct socket_state *state,
                                            const struct message *message)
{
    return running_daemon_thread();
}

/* The wildcard address is all zeros in both families. */
static __always_inline struct listener listener_of(struct sock *socket)
{
    struct socket_event event = {};
    describe_socket(socket, &event);
    struct listener listener = {event.network_namespace, {}, event.local_port};
    if (event.local[3] || event.local[1] || event.local[0])
        __builtin_memcpy(listener.address, event.local, sizeof(listener.address));
    return listener;
}

static __always_inline __u16 accepting_daemon(struct sock *socket)
{
    struct listener listener = listener_of(socket);
    const __u16 *daemon = bpf_map_lookup_elem(&listeners, &listener);
    __builtin_memset(listener.address, 0, sizeof(listener.address));
    daemon = daemon ?: bpf_map_lookup_elem(&listeners, &listener);
    return daemon ? *daemon : 0;
}

/* A listener on the wildcard address can be meant only by a connection that stays on this host. */
static __always_inline void note_caller(struct sock *socket, const struct task_struct *task)
{
    struct socket_event event = {};
    describe_socket(socket, &event);
    struct listener listener = {event.network_namespace, {}, event.peer_port};
    bool stays = event.local[3] == event.peer[3] ||
                 (event.local[2] == bpf_htonl(0xffff) && bpf_ntohl(event.local[3]) >> 24 == 127);
    const __u16 *daemon = stays ? bpf_map_lookup_elem(&listeners, &listener) : 0;
    __builtin_memcpy(listener.address, event.peer, sizeof(listener.address));
    daemon = daemon ?: bpf_map_lookup_elem(&listeners, &listener);
    if (!daemon || settings_of(*daemon)->is_proxy)
        return;
    __u32 process = id_in_namespace(BPF_CORE_READ(task, group_leader));
    bpf_map_update_elem(&callers, &process, daemon, BPF_ANY);
}

static __always_inline void adopt(struct sock *socket, __u16 daemon, bool accepted)
{
    struct socket_event event = {};
    __u32 protocol = accepted || !settings_of(daemon)->is_proxy ? settings_of(daemon)->protocol : 0;
    struct socket_state *state = daemon && protocol ? follow_socket(socket, &event) : 0;
    if (!state)
        return;
    event.daemon = daemon;
    event.accepted = accepted;
    emit(&event, sizeof(event));
    state->protocol = protocol; /* only now may its packets be reported */
}

static __always_inline void note_listener(struct sock *socket, __u16 daemon)
{
    struct listener listener = listener_of(socket);
    if (daemon)
        bpf_map_update_elem(&listeners, &listener, &daemon, BPF_ANY);
    else
        bpf_map_delete_elem(&listeners, &listener);
}

SEC("iter/task_file")
int find_sockets(struct bpf_iter__task_file *context)
{
    const struct task_struct *task = context->task;
    struct file *file = context->file;
    struct sock *inner = file ? socket_of_file(file) : 0;
    if (!task || !inner || !is_tcp(inner))
        return 0;
    __u16 daemon = daemon_of(MEMBER(task, tgid));
    bool connected = MEMBER(inner, __sk_common.skc_state) == BPF_TCP_ESTABLISHED && listeners_known;
    if (daemon && MEMBER(inner, __sk_common.skc_state) == BPF_TCP_LISTEN)
        note_listener(inner, daemon);
    else if (daemon && connected)
        adopt(inner, daemon, accepting_daemon(inner) == daemon);
    else if (connected)
        note_caller(inner, task);
    return 0;
}

SEC("tp_btf/inet_sock_set_state")
int socket_changes(__u64 *context)
{
    struct sock *socket = ARGUMENT(struct sock *, 0);
    int previous = ARGUMENT(int, 1), next = ARGUMENT(int, 2);
    if (!is_tcp(socket) || (previous == BPF_TCP_SYN_SENT && next == BPF_TCP_ESTABLISHED))
        return 0;
    forget_socket(context[0]);
    if (next == BPF_TCP_LISTEN)
        note_listener(socket, current_daemon());
    else if (previous == BPF_TCP_LISTEN && next == BPF_TCP_CLOSE)
        note_listener(socket, 0);
    else if (next == BPF_TCP_SYN_SENT && current_daemon())
        adopt(socket, current_daemon(), false);
    else if (next == BPF_TCP_SYN_SENT)
        note_caller(socket, (void *)bpf_get_current_task());
    else if (next == BPF_TCP_ESTABLISHED)
        adopt(socket, accepting_daemon(socket), true);
    return 0;
}

static __always_inline struct socket_state *followed(__u64 socket)
{
    struct socket_state *state = bpf_map_lookup_elem(&sockets, &socket);
    return state && state->protocol ? state : 0;
}

static __always_inline struct stream_event
stream_event(enum event_kind kind, const struct socket_state *state, __u32 sequence, __u32 thread)
{
    struct stream_event event = {};
    event.kind = kind;
    event.socket = state->id;
    event.time = bpf_ktime_get_ns();
    event.sequence = sequence;
    event.thread = thread;
    return event;
}

/* A reply that waits in the socket is the network's, so the time of its writing matters. */
static __always_inline void note_backlog(struct socket_state *state, __u32 written, __u32 sent,
                                         __u32 thread)
{
    bool backlogged = sequence_before(sent, written);
    if (!backlogged && !state->backlogged)
        return;
    struct stream_event event = stream_event(EVENT_WRITTEN, state, written, thread);
    event.full = state->backlogged = backlogged;
    emit(&event, sizeof(event));
}

static __always_inline void note_arrival(const struct socket_state *state,
                                         const struct tcp_sock *tcp, const struct packet *packet)
{
    struct stream_event event = stream_event(EVENT_ARRIVED, state, packet->sequence, 0);
    __u32 room = tcp->rcv_wup + tcp->rcv_wnd - (packet->sequence + packet->length);
    event.time = packet->time;
    event.length = packet->length;
    event.settled = packet->settled;
    /* A sender leaves the last of a window unused, rather than send a small burst. */
    event.full = (__s32)room < (__s32)((tcp->rcv_nxt + packet->length - tcp->copied_seq) / 2);
    emit(&event, sizeof(event));
}

static __always_inline void watch(struct __sk_buff *buffer, enum direction direction)
{
    struct bpf_sock *socket = buffer->sk;
    const struct tcp_sock *tcp = socket ? bpf_skc_to_tcp_sock(socket) : 0;
    struct socket_state *state = tcp ? followed((__u64)tcp) : 0;
    if (!state)
        return;
    struct reading reading = {};
    struct packet *packet = &reading.event.packet;
    reading.payload.buffer = buffer;
    if (!read_headers(&reading.payload, packet) || !packet->length || packet->opens)
        return;
    reading.socket = tcp;
    reading.state = state;
    reading.event.socket = state->id;
    packet->time = bpf_ktime_get_ns();
    packet->direction = direction;
    packet->settled = tcp->rcv_nxt;
    read_messages(&reading, direction);
    if (direction == INBOUND)
        note_arrival(state, tcp, packet);
    else if (!sequence_before(packet->sequence, tcp->snd_nxt))
        note_backlog(state, tcp->write_seq, packet->sequence + packet->length,
                     running_daemon_thread());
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

/* TCP passes this whenever it has copied bytes to a reader. */
SEC("tp_btf/tcp_rcv_space_adjust")
int daemon_reads(__u64 *context)
{
    const struct socket_state *state = followed(context[0]);
    const struct tcp_sock *tcp = state ? bpf_skc_to_tcp_sock(ARGUMENT(void *, 0)) : 0;
    if (!state || !tcp)
        return 0;
    struct stream_event event = stream_event(EVENT_READ, state, tcp->copied_seq, current_thread());
    emit(&event, __builtin_offsetof(struct stream_event, length));
    return 0;
}

/* From Linux 6.3. Without it, a write that sends no packet shows only with the next one. */
SEC("tp_btf/sock_send_length")
int daemon_writes(__u64 *context)
{
    struct socket_state *state = followed(context[0]);
    const struct tcp_sock *tcp = state ? bpf_skc_to_tcp_sock(ARGUMENT(void *, 0)) : 0;
    if (state && tcp)
        note_backlog(state, tcp->write_seq, tcp->snd_nxt, current_thread());
    return 0;
}
