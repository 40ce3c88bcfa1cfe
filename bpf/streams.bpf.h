/*
 * Finds the messages in TCP connections, at a client or at a server. Payloads lie in pages that no
 * tracepoint can read, so the packets are seen from cgroup programs, which let every one of them
 * pass. Here OUTBOUND is away from this host.
 */
#pragma once

#include "versions.bpf.h"

#include "fs/protocols.h"
#include "shared/events.h"
#include "shared/follow.h"
#include "shared/ip.h"

#define PASS 1
#define TCP_FLAG_FIN 0x01
#define TCP_FLAG_SYN 0x02
#define TCP_FLAG_RST 0x04
#define TCP_FLAG_ACK 0x10
#define TCP_HEADER 20
#define TIMESTAMP_OPTION 0x0101080a /* after two bytes of padding, as RFC 7323 suggests */
#define SACK_OPTION 0x010105

struct socket_state {
    __u32 id;
    __u32 client; /* with --all */
    __u64 owner;  /* of a kernel client's socket: its sk_user_data */
    __u8 dialect;
    __u8 protocol;   /* with --all, and the agent's */
    bool backlogged; /* the agent's: when last seen, it held bytes that had not been sent */
    struct {
        struct stream stream;
        struct message_event scratch;
    } directions[2];
};

/*
 * The includer defines emit() and count_loss() beforehand, and these two afterwards. A packet may
 * also leave from an interrupt, or from a timer.
 */
static __always_inline __u32 protocol_of(const struct socket_state *state);
static __always_inline __u32 sending_thread(const struct socket_state *state,
                                            const struct message *message); /* or 0 */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, __u64); /* the socket's address in the kernel */
    __type(value, struct socket_state);
} sockets SEC(".maps");

char new_socket[sizeof(struct socket_state)] = {}; /* zeros, too many for the stack */

static __always_inline void map_ipv4(__u32 *address, __be32 ipv4)
{
    address[2] = bpf_htonl(0xffff);
    address[3] = ipv4;
}

static __always_inline bool is_tcp(const struct sock *socket)
{
    __u16 family = MEMBER(socket, __sk_common.skc_family);
    return MEMBER(socket, sk_protocol) == IPPROTO_TCP && (family == AF_INET || family == AF_INET6);
}

static __always_inline void describe_socket(struct sock *socket, struct socket_event *event)
{
    const struct sock_common *common = &socket->__sk_common;
    event->event.kind = EVENT_SOCKET;
    event->network_namespace = MEMBER(common, skc_net.net, ns.inum);
    event->interface = MEMBER(common, skc_bound_dev_if);
    event->local_port = MEMBER(common, skc_num);
    event->peer_port = bpf_ntohs(MEMBER(common, skc_dport));
    event->listening = MEMBER(common, skc_state) == BPF_TCP_LISTEN;
    event->established = MEMBER(common, skc_state) == BPF_TCP_ESTABLISHED;
    if (MEMBER(common, skc_family) == AF_INET) {
        map_ipv4(event->local, MEMBER(common, skc_rcv_saddr));
        map_ipv4(event->peer, MEMBER(common, skc_daddr));
    } else if (bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(event->local, sizeof(event->local), &common->skc_v6_rcv_saddr);
        bpf_core_read(event->peer, sizeof(event->peer), &common->skc_v6_daddr);
    }
}

/* Returns its state and describes it, or NULL if it is followed already or cannot be. */
static __always_inline struct socket_state *follow_socket(struct sock *socket,
                                                          struct socket_event *event)
{
    __u64 key = (__u64)socket;
    if (!is_tcp(socket))
        return 0;
    bpf_map_update_elem(&sockets, &key, new_socket, BPF_NOEXIST);
    struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);
    if (!state)
        count_loss();
    if (!state || state->id)
        return 0;
    event->socket = state->id = bpf_get_prandom_u32() | 1;
    describe_socket(socket, event);
    return state;
}

static __always_inline void forget_socket(__u64 key)
{
    const struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);
    if (state) {
        struct socket_event event = {};
        event.event.kind = EVENT_SOCKET_CLOSED;
        event.event.end = bpf_ktime_get_ns();
        event.socket = state->id;
        bpf_map_delete_elem(&sockets, &key);
        emit(&event, sizeof(event));
    }
}

struct payload {
    struct __sk_buff *buffer;
    __u32 offset;
};

static __always_inline bool follow_load(void *source, __u32 offset, __u8 *to, __u32 size)
{
    const struct payload *payload = source;
    __u64 last = size - 1ULL; /* older verifiers learn nothing from a test against zero */
    barrier_var(last);
    return last < HEAD_MAX &&
           bpf_skb_load_bytes(payload->buffer, payload->offset + offset, to, last + 1) == 0;
}

static __always_inline enum framing frame_message(const __u8 *head, __u32 have, bool guess,
                                                  __u8 *dialect, struct frame *out)
{
#define FRAME_CASE(name)                                                                           \
    case PROTOCOL_##name:                                                                          \
        return frame_##name(head, have, guess, dialect, out);
    switch (protocol_of((void *)(dialect - __builtin_offsetof(struct socket_state, dialect)))) {
        FOR_EACH_PROTOCOL(FRAME_CASE)
    default:
        return FRAME_INVALID;
    }
}

struct reading {
    struct payload payload;
    struct packet_event event;
    const void *socket; /* the key of `state` */
    struct socket_state *state;
    struct cursor *cursor;
    struct message_event *scratch;
};

static long read_message(__u32 index, struct reading *reading)
{
    struct message *message = &reading->scratch->message;
    struct frame frame = {};
    if (!follow_next(reading->cursor, frame_message, &reading->state->dialect,
                     &reading->event.packet, &reading->payload, &frame, &message->sequence))
        return 1;
    __u64 keep = frame.keep;
    barrier_var(keep);
    if (keep > HEAD_MAX)
        return 1;
    message->length = frame.length;
    message->kept = keep;
    message->dialect = reading->state->dialect;
    bpf_probe_read_kernel(message->head, keep, reading->cursor->head);
    message->thread = message->direction == OUTBOUND ? sending_thread(reading->state, message) : 0;
    barrier_var(keep);
    if (keep <= HEAD_MAX)
        emit(reading->scratch, __builtin_offsetof(struct message_event, message.head) + keep);
    return 0;
}

#ifdef BEFORE_5_17

#define MAX_MESSAGES_PER_PACKET 2048

static __always_inline long read_message_anew(__u32 index, struct __sk_buff *buffer, __u64 socket,
                                              __u64 extent, __u64 place)
{
    struct socket_state *state = bpf_map_lookup_elem(&sockets, &socket);
    if (!state)
        return 1;
    __auto_type own = place & 1 ? &state->directions[1] : &state->directions[0];
    struct reading reading;
    reading.payload = (struct payload){buffer, place >> 2};
    reading.event.packet.sequence = extent >> 32;
    reading.event.packet.length = extent;
    reading.state = state;
    reading.cursor = place & 2 ? &own->stream.repair : &own->stream.main;
    reading.scratch = &own->scratch;
    return read_message(index, &reading);
}

DEFINE_LOOP(read_messages_anew, read_message_anew, struct __sk_buff *, MAX_MESSAGES_PER_PACKET)

static __always_inline void read_each_message(struct reading *reading, enum direction direction)
{
    const struct packet *packet = &reading->event.packet;
    bool repairs = reading->cursor == &reading->state->directions[direction].stream.repair;
    read_messages_anew(reading->payload.buffer, address_of(reading->socket),
                       (__u64)packet->sequence << 32 | packet->length,
                       reading->payload.offset << 2 | repairs << 1 | direction,
                       MAX_MESSAGES_PER_PACKET);
}

#else

#define MAX_MESSAGES_PER_PACKET 8192

static __always_inline void read_each_message(struct reading *reading, enum direction direction)
{
    REPEAT(MAX_MESSAGES_PER_PACKET, read_message, reading);
}

#endif

static __always_inline void read_messages(struct reading *reading, enum direction direction)
{
    struct packet *packet = &reading->event.packet;
    struct stream *stream = &reading->state->directions[direction].stream;
    reading->cursor = follow_begin(stream, packet);
    if (reading->cursor) {
        struct message_event *scratch = &reading->state->directions[direction].scratch;
        scratch->kind = EVENT_MESSAGE;
        scratch->socket = reading->event.socket;
        scratch->message.time = packet->time;
        scratch->message.direction = direction;
        reading->scratch = scratch;
        read_each_message(reading, direction);
        follow_end(stream);
    }
    packet->framed = stream->main.synced;
}

/* Senders put the timestamps first, and any SACK next. Its first block reports duplicates. */
static __always_inline void read_options(const struct payload *payload, __u32 at,
                                         struct packet *packet)
{
    __u8 option[12];
    if (payload->offset < at + sizeof(option) ||
        bpf_skb_load_bytes(payload->buffer, at, option, sizeof(option)))
        return;
    if (big32(option) == TIMESTAMP_OPTION) {
        packet->timestamp = big32(option + 4);
        packet->timestamp_echo = big32(option + 8);
        if (payload->offset < at + 2 * sizeof(option) ||
            bpf_skb_load_bytes(payload->buffer, at + sizeof(option), option, sizeof(option)))
            return;
    }
    packet->duplicate = big32(option) >> 8 == SACK_OPTION &&
                        sequence_before(big32(option + 4), packet->acknowledged);
}

/* Fills in what the IP and TCP headers say. */
static __always_inline bool read_headers(struct payload *payload, struct packet *packet)
{
    __u8 ip[IPV6_PEEK] = {}, tcp[14];
    if (bpf_skb_load_bytes(payload->buffer, 0, ip, IPV4_PEEK) ||
        (!is_ipv4(ip) && bpf_skb_load_bytes(payload->buffer, 0, ip, IPV6_PEEK)))
        return false;
    __u32 offset = tcp_header_at(ip);
    if (!offset || bpf_skb_load_bytes(payload->buffer, offset, tcp, sizeof(tcp)))
        return false;
    payload->offset = offset + (tcp[12] >> 4) * 4U;
    packet->ip_id = is_ipv4(ip) ? big16(ip + 4) : 0;
    packet->sequence = big32(tcp + 4);
    packet->acknowledged = big32(tcp + 8);
    read_options(payload, offset + TCP_HEADER, packet);
    packet->opens = tcp[13] & TCP_FLAG_SYN;
    packet->ends = tcp[13] & (TCP_FLAG_FIN | TCP_FLAG_RST);
    packet->length = payload->buffer->len - payload->offset;
    return packet->opens || packet->ends || tcp[13] & TCP_FLAG_ACK;
}
