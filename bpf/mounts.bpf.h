/*
 * Notices that the traced mount is gone before another can take its place. The next filesystem to
 * be mounted often gets the same device number, and its calls would pass for the target's.
 */
#pragma once

#include "common.bpf.h"

const struct mount *traced_mount = 0;
const struct super_block *traced_filesystem = 0;
int traced_mount_id = 0;

/* User space sets the first and reads the others. */
__s32 traced_fd = 0;
__u64 unmounted_at = 0;
__u32 mount_changes = 0;

/* Run once by user space, which then closes the descriptor so as not to keep the mount busy. */
SEC("raw_tp")
int find_traced_mount(void *context)
{
    const struct file *folder = own_file(traced_fd);
    const struct vfsmount *mount = BPF_CORE_READ(folder, f_path.mnt);
    traced_filesystem = BPF_CORE_READ(mount, mnt_sb);
    traced_mount_id = BPF_CORE_READ(mount_of(mount), mnt_id);
    traced_mount = mount_of(mount);
    return 0;
}

/* Nothing holds the mount for us, so this may read freed memory, which is safe in a probe. */
static __always_inline bool is_still_mounted(const struct mount *mount)
{
    return BPF_CORE_READ(mount, mnt_ns) && BPF_CORE_READ(mount, mnt_id) == traced_mount_id &&
           BPF_CORE_READ(mount, mnt.mnt_sb) == traced_filesystem;
}

/* With --all, user space sleeps on this until some mount table may have changed. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} mount_notices SEC(".maps");

static __always_inline void tell_of_mount(void)
{
    if (settings.all_mounts)
        bpf_ringbuf_output(&mount_notices, &(__u64){0}, sizeof(__u64), 0);
}

/* At the start and the end of each system call that mounts or unmounts. */
static __always_inline void check_traced_mount(void)
{
    const struct mount *mount = traced_mount;
    mount_changes++;
    if (mount && !unmounted_at && !is_still_mounted(mount)) {
        unmounted_at = bpf_ktime_get_ns();
        stopped = true;
    }
}
