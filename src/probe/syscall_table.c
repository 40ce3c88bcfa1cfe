#include "probe/syscall_table.h"

#include "base/util.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#define NONE NO_ARGUMENT
#define SPEC(kind, file, other, name, ...)                                                         \
    {                                                                                              \
        .class = SYSCALL_FILE, .op = (kind), .descriptor = (file), .other_descriptor = (other),    \
        .path = (name), __VA_ARGS__                                                                \
    }
#define ON_FILE(kind, file) SPEC(kind, file, NONE, NONE, .flags = NONE)
#define BETWEEN(file, other) SPEC(OP_COPY, file, other, NONE, .flags = NONE)
#define ON_PATH(kind, folder, name) SPEC(kind, folder, NONE, name, .flags = NONE)
#define WITH_FLAGS(kind, folder, name, bits) SPEC(kind, folder, NONE, name, .flags = (bits))
#define STAT(folder, name, buffer, device)                                                         \
    SPEC(OP_STAT, folder, NONE, name, .flags = NONE, .attributes = (buffer), .device_at = (device))
#define MAKING(kind, folder, name)                                                                 \
    SPEC(kind, folder, NONE, name, .flags = NONE, .intent = INTENT_MAKE)
#define REMOVING(folder, name, bits)                                                               \
    SPEC(OP_DELETE, folder, NONE, name, .flags = (bits), .intent = INTENT_UNLINK)

static const struct {
    int number;
    struct syscall_spec spec;
} calls[] = {
    {SYS_read, ON_FILE(OP_READ, 0)},
    {SYS_readv, ON_FILE(OP_READ, 0)},
    {SYS_pread64, ON_FILE(OP_READ, 0)},
    {SYS_preadv, ON_FILE(OP_READ, 0)},
    {SYS_preadv2, ON_FILE(OP_READ, 0)},
    {SYS_write, ON_FILE(OP_WRITE, 0)},
    {SYS_writev, ON_FILE(OP_WRITE, 0)},
    {SYS_pwrite64, ON_FILE(OP_WRITE, 0)},
    {SYS_pwritev, ON_FILE(OP_WRITE, 0)},
    {SYS_pwritev2, ON_FILE(OP_WRITE, 0)},
    {SYS_close, ON_FILE(OP_CLOSE, 0)},
    {SYS_dup3, SPEC(OP_CLOSE, 1, NONE, NONE, .flags = 0)},
    {SYS_open_by_handle_at, ON_FILE(OP_OPEN, 0)},
    {SYS_fsync, ON_FILE(OP_FSYNC, 0)},
    {SYS_fdatasync, ON_FILE(OP_FSYNC, 0)},
    {SYS_sync_file_range, ON_FILE(OP_FSYNC, 0)},
    {SYS_msync, SPEC(OP_FSYNC, NONE, NONE, NONE, .flags = 2, .by_address = true)},
    {SYS_syncfs, ON_FILE(OP_FSYNC, 0)},
    {SYS_fstat, ON_FILE(OP_STAT, 0)},
    {SYS_fstatfs, ON_FILE(OP_STATFS, 0)},
    {SYS_fchdir, ON_FILE(OP_ACCESS, 0)},
    {SYS_readahead, ON_FILE(OP_ADVISE, 0)},
    {SYS_fadvise64, ON_FILE(OP_ADVISE, 0)},
    {SYS_lseek, ON_FILE(OP_SEEK, 0)},
    {SYS_ioctl, ON_FILE(OP_IOCTL, 0)},
    {SYS_fchmod, ON_FILE(OP_CHMOD, 0)},
    {SYS_fchown, ON_FILE(OP_CHOWN, 0)},
    {SYS_ftruncate, ON_FILE(OP_TRUNCATE, 0)},
    {SYS_fallocate, ON_FILE(OP_FALLOCATE, 0)},
    {SYS_flock, ON_FILE(OP_LOCK, 0)},
    {SYS_fcntl, SPEC(OP_LOCK, 0, NONE, NONE, .flags = 1)},
    {SYS_getdents64, ON_FILE(OP_READDIR, 0)},
    {SYS_mmap, ON_FILE(OP_MMAP, 4)},
    {SYS_fgetxattr, ON_FILE(OP_GETXATTR, 0)},
    {SYS_fsetxattr, ON_FILE(OP_SETXATTR, 0)},
    {SYS_flistxattr, ON_FILE(OP_LISTXATTR, 0)},
    {SYS_fremovexattr, ON_FILE(OP_REMOVEXATTR, 0)},
    {SYS_copy_file_range, BETWEEN(2, 0)},
    {SYS_splice, BETWEEN(2, 0)},
    {SYS_sendfile, BETWEEN(0, 1)},

    {SYS_openat, WITH_FLAGS(OP_OPEN, 0, 1, 2)},
    {SYS_openat2, SPEC(OP_OPEN, 0, NONE, 1, .flags = 2, .flags_indirect = true)},
    {SYS_newfstatat, STAT(0, 1, 2, 0)},
    {SYS_statx, STAT(0, 1, 4, offsetof(struct statx, stx_dev_major))},
    {SYS_statfs, ON_PATH(OP_STATFS, NONE, 0)},
    {SYS_faccessat, ON_PATH(OP_ACCESS, 0, 1)},
    {SYS_faccessat2, ON_PATH(OP_ACCESS, 0, 1)},
    {SYS_chdir, ON_PATH(OP_ACCESS, NONE, 0)},
    {SYS_fchmodat, ON_PATH(OP_CHMOD, 0, 1)},
    {FCHMODAT2, ON_PATH(OP_CHMOD, 0, 1)},
    {SYS_fchownat, ON_PATH(OP_CHOWN, 0, 1)},
    {SYS_utimensat, ON_PATH(OP_UTIMES, 0, 1)},
    {SYS_truncate, ON_PATH(OP_TRUNCATE, NONE, 0)},
    {SYS_renameat, ON_PATH(OP_RENAME, 0, 1)},
    {SYS_renameat2, ON_PATH(OP_RENAME, 0, 1)},
    {SYS_readlinkat, ON_PATH(OP_READLINK, 0, 1)},
    {SYS_execve, ON_PATH(OP_EXEC, NONE, 0)},
    {SYS_execveat, ON_PATH(OP_EXEC, 0, 1)},
    {SYS_getxattr, ON_PATH(OP_GETXATTR, NONE, 0)},
    {SYS_lgetxattr, ON_PATH(OP_GETXATTR, NONE, 0)},
    {GETXATTRAT, ON_PATH(OP_GETXATTR, 0, 1)},
    {SYS_setxattr, ON_PATH(OP_SETXATTR, NONE, 0)},
    {SYS_lsetxattr, ON_PATH(OP_SETXATTR, NONE, 0)},
    {SETXATTRAT, ON_PATH(OP_SETXATTR, 0, 1)},
    {SYS_listxattr, ON_PATH(OP_LISTXATTR, NONE, 0)},
    {SYS_llistxattr, ON_PATH(OP_LISTXATTR, NONE, 0)},
    {LISTXATTRAT, ON_PATH(OP_LISTXATTR, 0, 1)},
    {SYS_removexattr, ON_PATH(OP_REMOVEXATTR, NONE, 0)},
    {SYS_lremovexattr, ON_PATH(OP_REMOVEXATTR, NONE, 0)},
    {REMOVEXATTRAT, ON_PATH(OP_REMOVEXATTR, 0, 1)},
    {SYS_mkdirat, MAKING(OP_MKDIR, 0, 1)},
    {SYS_mknodat, MAKING(OP_MKNOD, 0, 1)},
    {SYS_symlinkat, MAKING(OP_SYMLINK, 1, 2)},
    {SYS_linkat, MAKING(OP_LINK, 2, 3)},
    {SYS_unlinkat, REMOVING(0, 1, 2)},
#ifdef SYS_open /* newer architectures lack the older calls */
    {SYS_open, WITH_FLAGS(OP_OPEN, NONE, 0, 1)},
    {SYS_dup2, SPEC(OP_CLOSE, 1, NONE, NONE, .flags = 0)},
    {SYS_creat, ON_PATH(OP_CREATE, NONE, 0)},
    {SYS_getdents, ON_FILE(OP_READDIR, 0)},
    {SYS_stat, STAT(NONE, 0, 1, 0)},
    {SYS_lstat, STAT(NONE, 0, 1, 0)},
    {SYS_access, ON_PATH(OP_ACCESS, NONE, 0)},
    {SYS_chmod, ON_PATH(OP_CHMOD, NONE, 0)},
    {SYS_chown, ON_PATH(OP_CHOWN, NONE, 0)},
    {SYS_lchown, ON_PATH(OP_CHOWN, NONE, 0)},
    {SYS_utime, ON_PATH(OP_UTIMES, NONE, 0)},
    {SYS_utimes, ON_PATH(OP_UTIMES, NONE, 0)},
    {SYS_futimesat, ON_PATH(OP_UTIMES, 0, 1)},
    {SYS_rename, ON_PATH(OP_RENAME, NONE, 0)},
    {SYS_readlink, ON_PATH(OP_READLINK, NONE, 0)},
    {SYS_rmdir, ON_PATH(OP_RMDIR, NONE, 0)},
    {SYS_mkdir, MAKING(OP_MKDIR, NONE, 0)},
    {SYS_mknod, MAKING(OP_MKNOD, NONE, 0)},
    {SYS_symlink, MAKING(OP_SYMLINK, NONE, 1)},
    {SYS_link, MAKING(OP_LINK, NONE, 1)},
    {SYS_unlink, REMOVING(NONE, 0, NONE)},
#endif
    {SYS_close_range, {.class = SYSCALL_OTHER, .op = OP_CLOSE}}, /* only its waits are counted */
    {SYS_mount, {.class = SYSCALL_MOUNT}},
    {SYS_umount2, {.class = SYSCALL_MOUNT}},
    {SYS_fsconfig, {.class = SYSCALL_MOUNT}},
    {SYS_pivot_root, {.class = SYSCALL_MOUNT}},
    {SYS_move_mount, {.class = SYSCALL_MOUNT}},
    {SYS_io_uring_enter, {.class = SYSCALL_IO_URING}},
    {SYS_io_submit, {.class = SYSCALL_AIO_SUBMIT}},
    {SYS_io_getevents, {.class = SYSCALL_AIO_REAP}},
    {SYS_io_pgetevents, {.class = SYSCALL_AIO_REAP}},
    {SYS_futex, {.class = SYSCALL_FUTEX}},
    {SYS_nanosleep, {.class = SYSCALL_SLEEP}},
    {SYS_clock_nanosleep, {.class = SYSCALL_SLEEP}},
};

static const uint8_t layer_checks[MAX_SYSCALLS] = {
    [SYS_fcntl] = CHECK_FCNTL,
    [SYS_flock] = CHECK_FLOCK,
    [SYS_preadv2] = CHECK_FLAGS,
    [SYS_pwritev2] = CHECK_FLAGS,
    [SYS_splice] = CHECK_SPLICE,
    [SYS_sendfile] = CHECK_SPLICE,
    [SYS_syncfs] = CHECK_SYNCFS,
    [SYS_sync_file_range] = CHECK_CACHE_CONTROL,
    [SYS_readahead] = CHECK_CACHE_CONTROL,
    [SYS_fadvise64] = CHECK_FADVISE,
    [SYS_ioctl] = CHECK_IOCTL,
};

void syscall_table_fill(struct syscall_spec table[MAX_SYSCALLS])
{
    for (size_t i = 0; i < LENGTH(calls); i++) {
        table[calls[i].number] = calls[i].spec;
        table[calls[i].number].layer_check = layer_checks[calls[i].number];
    }
    table[SYS_write].replies = table[SYS_writev].replies = table[SYS_splice].replies = true;
}
