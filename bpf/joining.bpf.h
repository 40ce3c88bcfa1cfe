/*
 * Programs that user space runs to follow one more mount. With --all none opens it: that could
 * hang, make an unmount fail, or keep an automount from expiring.
 */
#pragma once

#include "kernel_client.bpf.h"

#define SUPERBLOCKS_A_RUN 256

struct joining joining = {};

static __always_inline void find_owner(const struct super_block *superblock)
{
    const struct kernel_client_layout *at = &kernel_client_layout;
    __u64 filesystem = (__u64)BPF_CORE_READ(superblock, s_fs_info), net = 0;
    if (joining.kernel_client == KERNEL_CLIENT_CEPH) {
        joining.owner = messenger_of_filesystem(filesystem);
        net = kernel_word(joining.owner + at->ceph_net);
    } else if (joining.kernel_client == KERNEL_CLIENT_NFS) {
        __u64 client = kernel_word(filesystem + at->nfs_client);
        joining.owner = kernel_word(client + at->rpc_iterator + at->rpc_switch) + at->rpc_list;
        net = kernel_word(kernel_word(client + at->rpc_transport) + at->rpc_net);
    }
    joining.network_namespace = BPF_CORE_READ((const struct net *)net, ns.inum);
}

/* For a single target, which user space has open. */
SEC("raw_tp")
int find_kernel_client(void *context)
{
    const struct file *target = own_file(settings.target_fd);
    find_owner(BPF_CORE_READ(target, f_inode, i_sb));
    return 0;
}

/*
 * All superblocks are on one ring, and so is that of our root. It is walked backwards and with no
 * lock. Its head is no superblock, and fails the tests.
 */
SEC("raw_tp")
int find_superblock(void *context)
{
    const struct task_struct *task = (void *)bpf_get_current_task();
    __u64 link_at = OFFSET_OF(struct super_block, s_list);
    __u64 first = (__u64)BPF_CORE_READ(task, fs, root.dentry, d_sb) + link_at;
    __u64 link = joining.cursor ?: first;
    for (int step = 0; step < SUPERBLOCKS_A_RUN; step++) {
        const struct super_block *superblock = (const void *)(link - link_at);
        if (BPF_CORE_READ(superblock, s_dev) == joining.device &&
            BPF_CORE_READ(superblock, s_active.counter) > 0 &&
            BPF_CORE_READ(superblock, s_root, d_sb) == superblock) {
            joining.mount.superblock = (__u64)superblock;
            joining.mount.bdi = BPF_CORE_READ(superblock, s_bdi, id);
            break;
        }
        link = kernel_word(link + sizeof(link));
        if (!link || link == first)
            break;
    }
    joining.cursor = joining.mount.superblock || link == first ? 0 : link;
    if (joining.mount.superblock)
        find_owner((const void *)joining.mount.superblock);
    return 0;
}

SEC("raw_tp")
int check_superblock(void *context)
{
    return is_alive(&joining.mount, joining.device);
}

/* Threads that start later inherit this. So no process can pass for a daemon by getting its id. */
SEC("iter/task")
int mark_daemon(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || process_id(task) != joining.daemon)
        return 0;
    struct task_state *state = make_state(task);
    if (!state) {
        count_loss();
        return 0;
    }
    followed_clients[slot_of(joining.client)].process = MEMBER(task, tgid);
    state->served = joining.shares_client ? 0 : joining.mount.number;
    state->client = joining.client;
    return 0;
}
