/*
 * Which mount a device is, and whose daemon a thread is. With one target these are comparisons, and
 * the verifier drops the rest. shared/followed.h explains the numbers.
 */
#pragma once

#include "common.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_MOUNTS);
    __type(key, __u32); /* the device */
    __type(value, struct followed_mount);
} followed_mounts SEC(".maps");

/* User space changes these while the probes run. */
struct followed_client followed_clients[MOST_MOUNTS] = {};
__u64 slow_thresholds[MOST_MOUNTS] = {};
bool follows_kernel_clients = false;

/* This may read freed memory, which is safe in a probe. */
static __always_inline bool is_alive(const struct followed_mount *mount, __u32 device)
{
    const struct super_block *superblock = (const void *)mount->superblock;
    return READ(superblock, s_active.counter) > 0 && READ(superblock, s_dev) == device &&
           READ(superblock, s_bdi, id) == mount->bdi;
}

/* The number of the mount, or 0 if it is not followed. */
static __always_inline __u32 mount_on(__u32 device)
{
    if (!settings.all_mounts)
        return device == target_device ? ONLY_MOUNT : 0;
    const struct followed_mount *mount = bpf_map_lookup_elem(&followed_mounts, &device);
    return mount && is_alive(mount, device) ? mount->number : 0;
}

/* With 0: whether a wait whose mount is not known yet may be for a kernel client. */
static __always_inline bool has_kernel_client(__u32 mount)
{
    if (!settings.all_mounts)
        return settings.kernel_client;
    return mount ? mount & HAS_KERNEL_CLIENT : follows_kernel_clients;
}

static __always_inline struct followed_client *client_numbered(__u32 number)
{
    struct followed_client *client = &followed_clients[slot_of(number)];
    return number && client->number == number ? client : 0;
}

/* The number of the client whose daemon the thread belongs to, or 0. */
static __always_inline __u32 client_of(const struct task_struct *task,
                                       const struct task_state *state)
{
    if (!settings.all_mounts)
        return client_process && (__u32)MEMBER(task, tgid) == client_process ? ONLY_MOUNT : 0;
    return state && client_numbered(state->client) ? state->client : 0;
}

static __always_inline __u32 protocol_of_client(__u32 number)
{
    return settings.all_mounts ? followed_clients[slot_of(number)].protocol : settings.protocol;
}
