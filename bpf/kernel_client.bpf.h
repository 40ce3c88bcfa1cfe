/* Tells the sockets of a mount's kernel client from all others. Its types are in module BTF. */
#pragma once

#include "common.bpf.h"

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
};

struct rpc_clnt {
    struct rpc_xprt *cl_xprt;
};

struct nfs_server {
    struct rpc_clnt *client;
};
#pragma clang attribute pop

/* What its sockets have in common, or 0 if the client was not found. */
__u64 kernel_client_mark;
__u32 kernel_client_namespace;

static __always_inline bool is_ceph(void)
{
    return settings.kernel_client == KERNEL_CLIENT_CEPH &&
           bpf_core_type_exists(struct ceph_fs_client);
}

static __always_inline bool is_nfs(void)
{
    return settings.kernel_client == KERNEL_CLIENT_NFS && bpf_core_type_exists(struct nfs_server);
}

/* With nconnect a mount has several transports, all to one address. */
static __always_inline __u64 mark_of_transport(const struct rpc_xprt *transport)
{
    __u64 address[3] = {};
    bpf_core_read(address, sizeof(address), &transport->addr);
    __u64 mark = stir((__u64)BPF_CORE_READ(transport, xprt_net), address[0]);
    return stir(stir(mark, address[1]), address[2]);
}

static __always_inline void find_kernel_client(const void *filesystem)
{
    if (is_ceph()) {
        const struct ceph_client *client =
            BPF_CORE_READ((const struct ceph_fs_client *)filesystem, client);
        kernel_client_mark = (__u64)client + OFFSET_OF(struct ceph_client, msgr);
        kernel_client_namespace = BPF_CORE_READ(client, msgr.net.net, ns.inum);
    } else if (is_nfs()) {
        const struct rpc_xprt *transport =
            BPF_CORE_READ((const struct nfs_server *)filesystem, client, cl_xprt);
        kernel_client_mark = mark_of_transport(transport);
        kernel_client_namespace = BPF_CORE_READ(transport, xprt_net, ns.inum);
    }
}

static __always_inline bool belongs_to_kernel_client(const struct sock *socket)
{
    if (!is_ceph() && !is_nfs())
        return false;
    const void *owner = BPF_CORE_READ(socket, sk_user_data);
    __u8 state = BPF_CORE_READ(socket, __sk_common.skc_state);
    if (!owner || (state != BPF_TCP_ESTABLISHED && state != BPF_TCP_SYN_SENT))
        return false;
    if (is_ceph())
        return (__u64)BPF_CORE_READ((const struct ceph_connection *)owner, msgr) ==
               kernel_client_mark;
    return mark_of_transport(owner) == kernel_client_mark;
}
