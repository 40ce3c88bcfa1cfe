/* Counts the calls on the layer that shared/layer_difference.h lists, as they begin. */
#pragma once

#include "place.bpf.h"

#define FOPEN_DIRECT_IO 1
#define FOPEN_PASSTHROUGH 128
#define SB_RDONLY 1
#define SB_SYNCHRONOUS 16
#define O_APPEND 02000
#define O_NOATIME 01000000
#define LOCK_UN 8
#define F_SETFL 4
#define F_SETLEASE 1024
#define F_NOTIFY 1026
#define POSIX_FADV_WILLNEED 3
#define POSIX_FADV_DONTNEED 4
#define RWF_NOWAIT 0x08
#define RWF_APPEND 0x10
#define RWF_NOAPPEND 0x20
#define RWF_ATOMIC 0x40
#define RWF_DONTCACHE 0x80
#define FILE_IOCTLS 'f'     /* chattr, FIEMAP and encryption */
#define REFLINK_IOCTLS 0x94 /* FICLONE and its kin */

__u64 layer_differences[DIFFERS_COUNT] = {};

static __always_inline void count_if(bool differs, enum layer_difference difference)
{
    if (differs)
        __sync_fetch_and_add(&layer_differences[difference], 1);
}

/* How the layer answered the file's open. */
static __always_inline __u32 fuse_open_flags(const struct file *file)
{
    __u32 flags = 0;
    const char *fuse_file = BPF_CORE_READ(file, private_data);
    if (settings.fuse_open_flags_at)
        bpf_probe_read_kernel(&flags, sizeof(flags), fuse_file + settings.fuse_open_flags_at);
    return flags;
}

static __always_inline bool passes_through(const struct file *file)
{
    return (fuse_open_flags(file) & (FOPEN_PASSTHROUGH | FOPEN_DIRECT_IO)) == FOPEN_PASSTHROUGH;
}

/* A source that is a FUSE mount itself refuses the same flags. */
static __always_inline void check_refused_flags(__u32 flags)
{
    count_if(!settings.client_device && flags & (RWF_NOWAIT | RWF_ATOMIC | RWF_DONTCACHE),
             DIFFERS_REFUSED_FLAG);
}

/* The kernel keeps these to itself. */
static __always_inline void check_lock(const struct file *file)
{
    count_if((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFDIR, DIFFERS_FOLDER_LOCK);
}

static __always_inline void check_fcntl(const struct file *file, __u32 command, __u32 argument)
{
    __u32 changed = command == F_SETFL && passes_through(file) ? argument ^ READ(file, f_flags) : 0;
    count_if(changed & settings.open_direct, DIFFERS_DIRECT_FLAG);
    count_if(changed & O_NOATIME, DIFFERS_NOATIME_FLAG);
    count_if(!settings.client_device && (command == F_SETLEASE || command == F_NOTIFY),
             DIFFERS_LEASE);
}

/* The layer mounts on a block device wherever that makes the kernel send it syncfs. */
static __always_inline bool loses_syncfs(const struct file *file)
{
    return settings.source_needs_syncfs && layer_device >> 20 == 0 &&
           !(BPF_CORE_READ(file, f_inode, i_sb, s_flags) & (SB_RDONLY | SB_SYNCHRONOUS));
}

static __always_inline void check_call_on_layer(const struct task_struct *task,
                                                const struct pt_regs *regs,
                                                const volatile struct syscall_spec *spec)
{
    __u8 check = spec->layer_check;
    __u8 place = check == CHECK_SPLICE ? spec->other_descriptor : spec->descriptor;
    const struct file *file = target_file(task, syscall_argument(regs, place));
    __u32 second = syscall_argument(regs, 1), fourth = syscall_argument(regs, 3);
    if (!file)
        return;
    if (check == CHECK_FLOCK ? second != LOCK_UN : check == CHECK_FCNTL && is_lock_command(second))
        check_lock(file);
    else if (check == CHECK_FCNTL)
        check_fcntl(file, second, syscall_argument(regs, 2));
    else if (check == CHECK_FLAGS)
        check_refused_flags(syscall_argument(regs, 5));
    else if (check == CHECK_SPLICE)
        count_if(fuse_open_flags(file) & FOPEN_DIRECT_IO && !is_direct(file), DIFFERS_SPLICE);
    else if (check == CHECK_SYNCFS)
        count_if(loses_syncfs(file), DIFFERS_SYNCFS);
    else if (check == CHECK_CACHE_CONTROL)
        count_if(true, DIFFERS_CACHE_ADVICE);
    else if (check == CHECK_FADVISE)
        count_if(fourth == POSIX_FADV_WILLNEED || fourth == POSIX_FADV_DONTNEED,
                 DIFFERS_CACHE_ADVICE);
    else if (check == CHECK_IOCTL && (second >> 8 & 0xff) == FILE_IOCTLS)
        count_if(!settings.client_device, DIFFERS_IOCTL);
    else if (check == CHECK_IOCTL)
        count_if((second >> 8 & 0xff) == REFLINK_IOCTLS, DIFFERS_REFLINK);
}

/* For libaio and io_uring. `end` is where the call would end, as far as that is known. */
static __always_inline void check_asynchronous_call(const struct file *file, enum op op,
                                                    __u32 flags, __u64 end)
{
    if (!layer_device || (op != OP_READ && op != OP_WRITE))
        return;
    check_refused_flags(flags);
    if (passes_through(file))
        return;
    __u32 lost_flag = BPF_CORE_READ(file, f_flags) & O_APPEND ? RWF_NOAPPEND : RWF_APPEND;
    count_if(op == OP_WRITE && flags & lost_flag, DIFFERS_ASYNCHRONOUS_APPEND);
    count_if(op == OP_READ && (__s64)end > BPF_CORE_READ(file, f_inode, i_size),
             DIFFERS_ASYNCHRONOUS_END);
}
