/*
 * Whether a call concerns the target. No tracepoint fires in a path walk, so a path is judged by
 * where it starts and by its first names, against the routes that user space read off the mounts.
 */
#pragma once

#include "followed.bpf.h"
#include "scratch.bpf.h"

#define MAX_LEADING_DOTS 16

bool routes_lead_out = false; /* another filesystem is mounted within the target */

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 65536);
    __type(key, struct route);
    __type(value, struct route_end);
} routes SEC(".maps");

static __always_inline __u32 mount_of_file(const struct file *file)
{
    return file ? mount_on(READ(file, f_inode, i_sb, s_dev)) : 0;
}

/* The same, for a file that is known to be on a target, or NULL. */
static __always_inline __u32 mount_of_target(const struct file *file)
{
    return settings.all_mounts ? mount_of_file(file) : file ? ONLY_MOUNT : 0;
}

static __always_inline struct file *target_file(const struct task_struct *task, __u64 descriptor)
{
    struct file *file = file_of(task, descriptor);
    return mount_of_file(file) ? file : 0;
}

static __always_inline void place_of_file(struct place *place, const struct file *file)
{
    *place = (struct place){READ(file, f_path.mnt), READ(file, f_path.dentry)};
}

static __always_inline bool is_direct(const struct file *file)
{
    return READ(file, f_flags) & settings.open_direct;
}

/* The folder that a relative path starts from. */
static __always_inline void place_of_folder(struct place *place, const struct task_struct *task,
                                            int descriptor)
{
    if (descriptor == AT_FDCWD)
        *place = (struct place){MEMBER(task, fs, pwd.mnt), MEMBER(task, fs, pwd.dentry)};
    else
        place_of_file(place, file_of(task, descriptor));
}

/* From the root of a mount to its mount point. False at the top. */
static __always_inline bool leave_mount(struct place *place)
{
    const struct mount *mount = mount_of(place->mount);
    struct mount *parent = READ(mount, mnt_parent);
    if (parent == mount)
        return false;
    place->dentry = READ(mount, mnt_mountpoint);
    place->mount = (void *)((char *)parent + OFFSET_OF(struct mount, mnt));
    return true;
}

static __always_inline bool is_mount_root(const struct place *place)
{
    const struct vfsmount *mount = place->mount;
    return place->dentry == READ(mount, mnt_root);
}

struct dots {
    struct place place;
    const char *path;
    __u64 skipped;
};

/* Takes one step of a leading "./" or "../". */
static long follow_dots(__u32 step, struct dots *dots)
{
    char start[4] = {};
    forget_bounds(&dots->skipped);
    bpf_probe_read_kernel_str(start, sizeof(start), dots->path + dots->skipped % GIVEN_BYTES);
    if (start[0] == '.' && start[1] == '/') {
        dots->skipped += 2;
        return 0;
    }
    if (start[0] != '.' || start[1] != '.' || (start[2] && start[2] != '/'))
        return 1;
    if (is_mount_root(&dots->place) && leave_mount(&dots->place))
        return 0;
    const struct dentry *dentry = dots->place.dentry;
    dots->place.dentry = READ(dentry, d_parent);
    dots->skipped += start[2] ? 3 : 2;
    return 0;
}

static __always_inline __u32 mount_of_place(const struct place *place)
{
    return mount_on(READ(place->dentry, d_sb, s_dev));
}

/* `path` is a copy in the kernel's memory. */
static __always_inline __u32 mount_of_path(const struct task_struct *task, struct place base,
                                           const char *path, struct route *route)
{
    if (path[0] == '/') {
        base = (struct place){MEMBER(task, fs, root.mnt), MEMBER(task, fs, root.dentry)};
    } else if (path[0] == '.') {
        struct dots dots = {base, path};
        REPEAT(MAX_LEADING_DOTS, follow_dots, &dots);
        forget_bounds(&dots.skipped);
        base = dots.place;
        path += dots.skipped % GIVEN_BYTES;
    } else if (!routes_lead_out) {
        __u32 within = mount_of_place(&base);
        if (within)
            return within;
    }
    __u64 size = bpf_probe_read_kernel_str(route->path, sizeof(route->path), path);
    const struct dentry *folder = base.dentry;
    __u64 last = size - 1;
    barrier_var(last);
    if (last < sizeof(route->path)) {
        route->path[last] = '/';
        route->bits = ROUTE_BITS(last ? last + 1 : 0);
        const struct mount *mount = mount_of(base.mount);
        route->mount = READ(mount, mnt_id);
        route->inode = READ(folder, d_inode, i_ino);
        const struct route_end *known = bpf_map_lookup_elem(&routes, route);
        if (known)
            return settings.all_mounts ? mount_on(known->device) : known->device != 0;
    }
    return mount_of_place(&base);
}

static __always_inline long read_path(struct scratch *scratch, const struct pt_regs *regs,
                                      __u8 argument)
{
    scratch->names[0] = '\0';
    return bpf_probe_read_user_str(scratch->names, GIVEN_BYTES,
                                   (const void *)syscall_argument(regs, argument));
}

/* The kernel has a copy of the path for as long as it walks it. */
static __always_inline long read_walked_path(struct scratch *scratch,
                                             const struct task_struct *task)
{
    return bpf_probe_read_kernel_str(scratch->names, GIVEN_BYTES,
                                     BPF_CORE_READ(task, nameidata, name, name));
}

static __always_inline __u32 mount_of_walk(const struct task_struct *task)
{
    return MEMBER(task, nameidata)
               ? mount_on(BPF_CORE_READ(task, nameidata, path.dentry, d_sb, s_dev))
               : 0;
}

/* Reading a path is dear, so it waits for the call's end, unless the call falls asleep first. */
static __always_inline void place_sleeper(struct task_struct *task, struct task_state *state)
{
    if (!settings.follow_routes || !state->call_start || state->placed)
        return;
    const volatile struct syscall_spec *spec = spec_of(state->syscall);
    struct scratch *scratch = scratch_for(SCRATCH_SCHEDULER);
    if (run_state(task))
        state->placed = mount_of_walk(task);
    if (!state->placed && spec && scratch && read_path(scratch, task_regs(task), spec->path) > 0)
        state->placed = mount_of_path(task, state->place, scratch->names, &scratch->route);
}

/* The call waits for this mount. A path may cross several, and the last one gets the call. */
static __always_inline void place_waiter(struct task_state *state, __u32 mount)
{
    if (!state->placed || !state->by_file)
        state->placed = mount;
}

/* A symbolic link may have led to the target. The result of a stat shows that. */
static __always_inline __u32 mount_of_stat(const volatile struct syscall_spec *spec,
                                           const struct pt_regs *regs)
{
    const char *buffer = (const char *)syscall_argument(regs, spec->attributes);
    __u8 device_at = spec->device_at;
    __u32 words[2] = {};
    bpf_probe_read_user(words, sizeof(words), buffer + device_at);
    /* statx has the major and the minor number apart. */
    return mount_on(device_at ? words[0] << 20 | words[1]
                              : (words[0] & 0xfff00) << 12 | (words[0] & 0xff) |
                                    (words[0] >> 12 & 0xfff00));
}
