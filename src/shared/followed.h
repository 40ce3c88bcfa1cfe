/*
 * How the BPF programs and user space name the mounts that one set of probes follows, for --all.
 * The kernel gives a device number to the next mount at once, so each mount gets a number of ours,
 * and so does each client: a FUSE daemon, or a kernel client's connections. Mounts may share one.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* A number is a slot, these flags and a serial. What still carries an old one is dropped. */
#define MOST_MOUNTS 1024U
#define HAS_KERNEL_CLIENT MOST_MOUNTS
#define NAMES_CLIENT (2 * MOST_MOUNTS)
#define NEXT_SERIAL (4 * MOST_MOUNTS)

/* The number of the target, where there is only one. */
#define ONLY_MOUNT 1

static inline __u32 slot_of(__u32 number)
{
    return number % MOST_MOUNTS;
}

/* Nothing holds a superblock for us. No two live ones have the same address and the same bdi. */
struct followed_mount {
    __u64 superblock, bdi;
    __u32 number;
};

struct followed_client {
    __u32 number;   /* or 0 in a free slot */
    __u32 protocol; /* from fs_protocol() */
    __u32 process;  /* the daemon, by the kernel's own id */
};

/* Offsets in the structures of modules, which may be loaded later than the probes are. */
struct kernel_client_layout {
    __u32 ceph_client, ceph_messenger, ceph_net, ceph_connection_messenger;
    __u32 mds_filesystem, mds_request_id;
    __u32 nfs_client, rpc_transport, rpc_iterator, rpc_switch, rpc_list, rpc_link, rpc_net;
    __u32 rpc_request_task, rpc_request_transport, rpc_request_id;
};

/* What user space asks of the programs of bpf/joining.bpf.h, and their answers. */
struct joining {
    __u32 device, kernel_client;
    __u64 cursor; /* in the list of superblocks; 0 at either end */
    struct followed_mount mount;
    __u64 owner; /* what a kernel client's sockets lead to */
    __u32 network_namespace;
    __u32 daemon, client; /* its id in our PID namespace, and its number */
    bool shares_client;   /* with another mount */
};
