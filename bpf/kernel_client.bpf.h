/* Tells the sockets of a mount's kernel client from all others. Its types are in module BTF. */
#pragma once

#include "followed.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ceph_messenger {
    possible_net_t net;
};

struct ceph_client {
    struct ceph_messenger msgr;
};

struct ceph_fs_client {
    struct ceph_client *client;
};

struct ceph_connection {
    struct ceph_messenger *msgr;
};

struct rpc_xprt {
    struct net *xprt_net;
    struct {
    } addr;
    struct list_head xprt_switch;
};

struct rpc_xprt_switch {
    struct list_head xps_xprt_list;
};

struct rpc_xprt_iter {
    struct rpc_xprt_switch *xpi_xpswitch;
};

struct rpc_clnt {
    struct rpc_xprt *cl_xprt;
    struct rpc_xprt_iter cl_xpi;
};

struct nfs_server {
    struct rpc_clnt *client;
};
#pragma clang attribute pop

/* What its sockets have in common, or 0 if the client was not found. */
__u64 kernel_client_mark = 0;
__u32 kernel_client_namespace = 0;

/*
 * Where the mark lies in a socket's owner. Only the program that fills these in names a module's
 * types, since looking for them takes CAP_SYS_ADMIN.
 */
__u32 pointer_at = 0, address_at = 0;

/* The head of the list of an NFS mount's transports, or 0, and where each is linked into it. */
__u64 transport_list = 0;
__u32 link_at = 0;

#define MAX_TRANSPORTS 32 /* nconnect and max_connect allow 16 each */

/* With nconnect an NFS mount has several transports, all to one address. */
static __always_inline __u64 mark_of_owner(const void *owner)
{
    __u64 mark = 0, address[3] = {};
    bpf_probe_read_kernel(&mark, sizeof(mark), (const char *)owner + pointer_at);
    if (settings.kernel_client == KERNEL_CLIENT_CEPH)
        return mark;
    bpf_probe_read_kernel(address, sizeof(address), (const char *)owner + address_at);
    return stir(stir(stir(mark, address[0]), address[1]), address[2]);
}

/* Trunking adds transports to the server's other addresses, at any time. */
static __always_inline bool is_listed_transport(const void *owner)
{
    __u64 link = transport_list;
    for (int i = 0; link && i < MAX_TRANSPORTS; i++) {
        bpf_probe_read_kernel(&link, sizeof(link), (const void *)link);
        if (link == (__u64)owner + link_at)
            return true;
        if (link == transport_list)
            break;
    }
    return false;
}

/* Run once by user space. */
SEC("raw_tp")
int find_kernel_client(void *context)
{
    const struct file *target = own_file(settings.target_fd);
    const void *filesystem = BPF_CORE_READ(target, f_inode, i_sb, s_fs_info);
    if (settings.kernel_client == KERNEL_CLIENT_CEPH &&
        bpf_core_type_exists(struct ceph_fs_client)) {
        const struct ceph_client *client =
            BPF_CORE_READ((const struct ceph_fs_client *)filesystem, client);
        pointer_at = OFFSET_OF(struct ceph_connection, msgr);
        kernel_client_mark = (__u64)client + OFFSET_OF(struct ceph_client, msgr);
        kernel_client_namespace = BPF_CORE_READ(client, msgr.net.net, ns.inum);
    } else if (settings.kernel_client == KERNEL_CLIENT_NFS &&
               bpf_core_type_exists(struct nfs_server)) {
        const struct rpc_clnt *client =
            BPF_CORE_READ((const struct nfs_server *)filesystem, client);
        const struct rpc_xprt *transport = BPF_CORE_READ(client, cl_xprt);
        transport_list = (__u64)BPF_CORE_READ(client, cl_xpi.xpi_xpswitch) +
                         OFFSET_OF(struct rpc_xprt_switch, xps_xprt_list);
        link_at = OFFSET_OF(struct rpc_xprt, xprt_switch);
        pointer_at = OFFSET_OF(struct rpc_xprt, xprt_net);
        address_at = OFFSET_OF(struct rpc_xprt, addr);
        kernel_client_mark = mark_of_owner(transport);
        kernel_client_namespace = BPF_CORE_READ(transport, xprt_net, ns.inum);
    }
    return 0;
}

/* With --all. User space fills in the layout when it first meets a client of either kind. */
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

/* Only what points to its socket's own network namespace is taken for a transport. */
static __always_inline __u32 followed_client_of(const struct sock *socket, __u64 owner)
{
    const struct kernel_client_layout *at = &kernel_client_layout;
    __u64 key = kernel_word(owner + at->ceph_connection_messenger);
    const __u32 *client = bpf_map_lookup_elem(&kernel_clients, &key);
    if (client)
        return *client;
    if (!at->rpc_link ||
        kernel_word(owner + at->rpc_net) != (__u64)BPF_CORE_READ(socket, __sk_common.skc_net.net))
        return 0;
    __u64 first = key = owner + at->rpc_link;
    for (int i = 0; i < MAX_TRANSPORTS && (key = kernel_word(key)) && key != first; i++)
        if ((client = bpf_map_lookup_elem(&kernel_clients, &key)))
            return *client;
    return 0;
}

/* The number of the client that the socket belongs to, or 0. */
static __always_inline __u32 kernel_client_of(const struct sock *socket)
{
    if (!has_kernel_client(0))
        return 0;
    const void *owner = BPF_CORE_READ(socket, sk_user_data);
    __u8 state = BPF_CORE_READ(socket, __sk_common.skc_state);
    if (!owner || (state != BPF_TCP_ESTABLISHED && state != BPF_TCP_SYN_SENT))
        return 0;
    if (settings.all_mounts)
        return followed_client_of(socket, (__u64)owner);
    bool ours = mark_of_owner(owner) == kernel_client_mark ||
                (settings.kernel_client == KERNEL_CLIENT_NFS && is_listed_transport(owner));
    return ours ? ONLY_MOUNT : 0;
}
