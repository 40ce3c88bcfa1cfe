/* The few kernel types that the probes read. CO-RE finds their real layout when they are loaded. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_WQ_WORKER 0x00000020
#define PF_KTHREAD 0x00200000
#define TASK_INTERRUPTIBLE 1
#define TASK_UNINTERRUPTIBLE 2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define ENOSYS 38
#define MS_SYNC 4
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFREG 0100000
#define AT_FDCWD (-100)
#define AT_REMOVEDIR 0x200
#define O_PATH 010000000
#define FMODE_CREATED 0x100000
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define FUSE_DEVICE (10 << 20 | 229)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(TARGET_x86_64)
struct pt_regs {
    unsigned long di, si, dx, r10, r8, r9, ax, orig_ax;
};
struct thread_struct {
    unsigned long sp;
};
struct thread_info {
    __u32 status;
};
#elif defined(TARGET_aarch64)
struct pt_regs {
    __u64 regs[31], orig_x0;
    __s32 syscallno;
};
struct thread_struct {
    struct cpu_context {
        unsigned long sp;
    } cpu_context;
};
struct thread_info {
    unsigned long flags;
};
#else
#error "the probes support x86_64 and aarch64"
#endif

struct upid {
    int nr;
    void *ns;
};
struct pid {
    unsigned level;
    struct upid numbers[1];
};
struct list_head {
    struct list_head *next, *prev;
};
typedef struct {
    int counter;
} atomic_t;
struct backing_dev_info {
    __u64 id;
};
struct super_block {
    struct list_head s_list;
    struct dentry *s_root;
    struct backing_dev_info *s_bdi;
    atomic_t s_active;
    __u32 s_dev;
    unsigned long s_flags;
    void *s_fs_info;
};
typedef struct {
    long counter;
} atomic_long_t;
struct rw_semaphore {
    atomic_long_t count, owner;
};
struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct inode {
    struct hlist_head i_dentry;
    struct super_block *i_sb;
    unsigned long i_ino;
    long long i_size;
    unsigned short i_mode;
    __u32 i_rdev;
    struct rw_semaphore i_rwsem;
};
struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};
struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
    struct hlist_node d_alias; /* newer kernels */
    union {
        struct hlist_node d_alias;
    } d_u; /* older ones */
};

struct address_space {
    struct inode *host;
};

struct folio {
    struct address_space *mapping;
    unsigned long index;
};
struct page {
    struct address_space *mapping; /* these two are a folio's from Linux 5.16 */
    unsigned long index;
};
struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    int mnt_id;
    void *mnt_ns;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned f_flags, f_mode;
    long long f_pos;
    void *private_data;
};
struct backing_file {
    struct path user_path;
};
struct rb_node {
    struct rb_node *rb_left, *rb_right;
};
struct rb_root {
    struct rb_node *rb_node;
};
struct vm_area_struct {
    struct file *vm_file;
    unsigned long vm_start, vm_end;
    struct rb_node vm_rb; /* before Linux 6.1 */
};
struct kiocb {
    struct file *ki_filp;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct fs_struct {
    struct path root, pwd;
};
struct filename {
    const char *name;
};
struct nameidata {
    struct path path;
    int dfd;
    struct inode *inode;
    struct filename *name;
};
typedef struct {
    __u32 val;
} kuid_t, kgid_t;
struct group_info {
    int ngroups;
    kgid_t gid[];
};
struct cred {
    kuid_t fsuid;
    kgid_t fsgid;
    struct group_info *group_info;
    void *user_ns;
};
/* Its type has changed, but not its size. */
struct cred___capabilities {
    struct {
        __u32 first; /* clang 19 crashes on an empty struct */
    } cap_effective;
};
struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_root *root;
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct mm_struct {
    struct rb_root mm_rb; /* before Linux 6.1 */
    struct file *exe_file;
    struct kioctx_table *ioctx_table;
};

struct rq {
    __u64 clock, clock_task;
};
struct cfs_rq {
    struct rq *rq;
};
struct sched_entity {
    __u64 exec_start;
    struct cfs_rq *cfs_rq;
};

struct task_struct {
    void *stack;
    struct thread_struct thread;
    struct sched_entity se;
    unsigned long nvcsw, nivcsw;
    struct mm_struct *mm;
    struct css_set *cgroups;
    struct thread_info thread_info;
    unsigned __state, flags;
    unsigned in_iowait : 1;
    int pid, tgid;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    const struct cred *cred, *real_cred;
    char comm[16];
    struct nameidata *nameidata;
    struct fs_struct *fs;
    struct files_struct *files;
};
struct task_struct___before_5_14 {
    long state;
};

struct fuse_conn {
    __u32 dev;
};
struct fuse_mount {
    struct fuse_conn *fc;
};
struct fuse_chan {
    struct fuse_conn *conn;
};
struct fuse_in_arg {
    const void *value;
};
struct fuse_args {
    struct fuse_in_arg in_args[1];
};
struct fuse_in_header {
    __u32 opcode;
    __u64 unique, nodeid;
};
struct fuse_iqueue {
    struct list_head pending;
};
struct fuse_req {
    struct list_head list;
    struct fuse_args *args;
    unsigned long flags;
    struct {
        struct fuse_in_header h;
    } in;
    struct fuse_mount *fm;  /* older kernels */
    struct fuse_chan *chan; /* newer ones */
};

struct gendisk {
    int major, first_minor;
    char disk_name[32];
    void *private_data;
};
struct request_queue {
    struct gendisk *disk;
};
struct block_device {
    struct gendisk *bd_disk;
};
struct bvec_iter {
    unsigned int bi_size;
};
struct bio {
    struct bio *bi_next;
    struct block_device *bi_bdev;
    struct gendisk *bi_disk; /* before Linux 5.12 */
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
};
struct request {
    struct request_queue *q;
    struct gendisk *rq_disk; /* before Linux 5.17 */
    struct bio *bio;
};

struct ns_common {
    unsigned inum;
};
struct net {
    struct ns_common ns;
};
typedef struct {
    struct net *net;
} possible_net_t;
struct in6_addr {
    __u32 words[4];
};
struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num, skc_family;
    volatile unsigned char skc_state;
    int skc_bound_dev_if;
    possible_net_t skc_net;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock {
    struct sock_common __sk_common;
    __u16 sk_protocol;
    void *sk_user_data;
};
struct socket {
    struct sock *sk;
};
struct tcp_sock {
    __u32 rcv_nxt, write_seq, snd_wnd, max_window, mss_cache;
    __u32 copied_seq, snd_nxt, rcv_wup, rcv_wnd;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};
struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};
struct bpf_iter__task_file {
    struct task_struct *task;
    struct file *file;
};

#pragma clang attribute pop

/* A tp_btf program's arguments come as an array of words. */
#define ARGUMENT(type, index) ((type)context[index])

#define OFFSET_OF(type, member)                                                                    \
    __builtin_preserve_field_info(((type *)0)->member, BPF_FIELD_BYTE_OFFSET)

/* The verifier allows arithmetic only on a pointer whose type it has lost sight of. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

/*
 * The verifier walks a loop, and all that follows it, again for each range of a number that steers
 * it. Writing the top byte of a small number on the stack makes it lose that range.
 */
static __always_inline void forget_bounds(__u64 *number)
{
    ((volatile __u8 *)number)[sizeof(*number) - 1] = 0;
    asm volatile("" : : "r"(number) : "memory");
}

static __always_inline struct mount *mount_of(const struct vfsmount *vfsmount)
{
    return (void *)((const char *)vfsmount - OFFSET_OF(struct mount, mnt));
}

static __always_inline struct dentry *first_dentry_of(const struct inode *inode)
{
    const char *alias = (const char *)BPF_CORE_READ(inode, i_dentry.first);
    if (bpf_core_field_exists(((struct dentry *)0)->d_u))
        return (void *)(alias - OFFSET_OF(struct dentry, d_u));
    return (void *)(alias - OFFSET_OF(struct dentry, d_alias));
}

static __always_inline const struct gendisk *disk_of_request(const struct request *request)
{
    return bpf_core_field_exists(request->rq_disk) ? request->rq_disk : request->q->disk;
}

static __always_inline const struct gendisk *disk_of_bio(const struct bio *bio)
{
    return bpf_core_field_exists(bio->bi_disk) ? BPF_CORE_READ(bio, bi_disk)
                                               : BPF_CORE_READ(bio, bi_bdev, bd_disk);
}
