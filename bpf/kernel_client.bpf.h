/*
 * Tells the sockets of a mount's kernel client from all others. Its types are in the BTF of
 * modules, which may be loaded later than the probes, so user space looks up their layout.
 */
#pragma once

#include "followed.bpf.h"

#define MAX_TRANSPORTS 32 /* nconnect and max_connect allow 16 each */

/* User space fills it in when it first meets a client of either kind. */
struct kernel_client_layout kernel_client_layout = {};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_MOUNTS);
    __type(key, __u64);   /* Ceph's messenger, or the head of NFS's list of transports */
    __type(value, __u32); /* the client's number */
} kernel_clients SEC(".maps");

static __always_inline __u64 kernel_word(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline __u64 messenger_of_filesystem(__u64 filesystem)
{
    return kernel_word(filesystem + kernel_client_layout.ceph_client) +
           kernel_client_layout.ceph_messenger;
}

static __always_inline __u64 messenger_of_connection(__u64 connection)
{
    return kernel_word(connection + kernel_client_layout.ceph_connection_messenger);
}

/*
 * With nconnect or trunking an NFS mount has a list of transports, which can grow at any time. Only
 * what points to its socket's own network namespace is taken for one.
 */
static __always_inline __u32 client_of_transport(const struct sock *socket, __u64 transport)
{
    const struct kernel_client_layout *at = &kernel_client_layout;
    if (!at->rpc_link || kernel_word(transport + at->rpc_net) !=
                             (__u64)BPF_CORE_READ(socket, __sk_common.skc_net.net))
        return 0;
    __u64 first = transport + at->rpc_link, key = first;
    for (int i = 0; i < MAX_TRANSPORTS && (key = kernel_word(key)) && key != first; i++) {
        const __u32 *client = bpf_map_lookup_elem(&kernel_clients, &key);
        if (client)
            return *client;
    }
    return 0;
}

/* The number of the client that the socket belongs to, or 0. */
static __always_inline __u32 kernel_client_of(const struct sock *socket)
{
    if (!has_kernel_client(0))
        return 0;
    __u64 owner = (__u64)BPF_CORE_READ(socket, sk_user_data);
    __u8 state = BPF_CORE_READ(socket, __sk_common.skc_state);
    if (!owner || (state != BPF_TCP_ESTABLISHED && state != BPF_TCP_SYN_SENT))
        return 0;
    const __u32 *client =
        bpf_map_lookup_elem(&kernel_clients, &(__u64){messenger_of_connection(owner)});
    return client ? *client : client_of_transport(socket, owner);
}
