/*
 * What the BPF programs and user space share: the settings that go in before loading, and the
 * events that come out of the ring buffer. Both sides are built together, so these layouts may
 * change; files store them only field by field. Threads have their ids in fsprism's PID namespace.
 */
#pragma once

#include "shared/aggregate_kind.h"
#include "shared/bucket.h"
#include "shared/followed.h"
#include "shared/hint.h"
#include "shared/layer_difference.h"
#include "shared/op.h"
#include "shared/packet.h"
#include "shared/sleep.h"

#define MAX_SYSCALLS 512
#define MAX_DISKS 32
#define PATH_BYTES 2048
#define GIVEN_BYTES (PATH_BYTES / 2) /* of a path as the caller gave it */
#define NO_ARGUMENT 0xff
#define WAITING_AFTER_NS 1000000000ULL
#define MOST_BLOCKED_PATHS 256
#define MOST_THREAD_RINGS 16

enum syscall_class {
    SYSCALL_OTHER,
    SYSCALL_FILE,
    SYSCALL_SLEEP,
    SYSCALL_FUTEX,
    SYSCALL_MOUNT,
    SYSCALL_AIO_SUBMIT,
    SYSCALL_AIO_REAP,
    SYSCALL_IO_URING,
    SYSCALL_CLASSES,
};

/* These classes come last, so that the scheduler's probe needs one comparison. */
static inline bool serves_asynchronous_calls(__u8 class)
{
    _Static_assert(SYSCALL_AIO_SUBMIT == SYSCALL_CLASSES - 3 &&
                       SYSCALL_AIO_REAP > SYSCALL_AIO_SUBMIT &&
                       SYSCALL_IO_URING > SYSCALL_AIO_SUBMIT,
                   "the asynchronous classes come last");
    return class >= SYSCALL_AIO_SUBMIT;
}

/* What may make a system call differ through the layer: see layer_differences.bpf.h. */
enum layer_check {
    CHECK_NOTHING,
    CHECK_FCNTL,
    CHECK_FLOCK,
    CHECK_FLAGS,
    CHECK_SPLICE,
    CHECK_SYNCFS,
    CHECK_CACHE_CONTROL,
    CHECK_FADVISE,
    CHECK_IOCTL,
};

/* How to read one system call. Numbers are indexes of arguments, or NO_ARGUMENT. */
struct syscall_spec {
    __u8 class, op;
    __u8 descriptor; /* of the file, or of the folder that `path` starts from */
    __u8 other_descriptor;
    __u8 path, flags;
    bool flags_indirect; /* the argument points to them */
    bool by_address;     /* its first argument lies in a mapping of the file */
    __u8 intent, layer_check;
    __u8 attributes, device_at; /* a stat's buffer, and where in it the device number lies */
    bool replies;               /* a daemon answers FUSE requests with it */
};

/* What more to read of a system call, for --events. Numbers are as above. */
struct detail_spec {
    __u8 other_folder, other; /* a second path; with no folder and `is_text`, any text */
    bool is_text;
    __u8 peek, peek_size, peek_more; /* they point to a structure; the second to a number */
};

/* Which hooks of bpf/kernel_client.bpf.h find the sockets of a client in the kernel. */
enum kernel_client {
    KERNEL_CLIENT_NONE = 0,
    KERNEL_CLIENT_CEPH,
    KERNEL_CLIENT_NFS,
    KERNEL_CLIENT_VIRTIO, /* it has none: the host serves it */
};

/* Which calls are reported. Zeroed, all are. */
struct call_filter {
    __u64 ops; /* a bit for each */
    __u64 min_latency;
    __u32 process, tree; /* one process; one and its descendants */
    bool own_children;   /* and theirs */
    __u64 cgroup;        /* the id of the one in the map `chosen_cgroup` */
};

_Static_assert(OP_COUNT <= 64, "a filter has one bit for each operation");

struct probe_settings {
    __u32 protocol;     /* from fs_protocol(): 0 if the traffic cannot be read */
    __u32 thread_rings; /* how many there are: a power of two */
    __u32 thread_ring_bytes, traffic_ring_bytes, page_size;
    __u32 open_direct, open_create; /* O_DIRECT and O_CREAT */
    __u32 client_device;            /* the backing FUSE mount, or 0 */
    __u32 client_pid;
    __u32 layer_pid; /* of a layer in another process, or 0 */
    __u32 recorder_pid;
    __u32 kernel_client;
    __u32 fuse_open_flags_at; /* in struct fuse_file, or 0 */
    __s32 target_fd;          /* open only while the probes start */
    __u32 aggregate_limit;    /* no longer call is added up in the kernel */
    struct call_filter filter;
    __u32 disks[MAX_DISKS];
    __u32 nvme_head_at, nvme_disk_at; /* in struct nvme_ns and nvme_ns_head, or 0 */
    bool nvme_multipath;
    bool all_mounts;        /* see shared/followed.h; nothing above names a mount then */
    bool report_calls;      /* of other processes; the generator times its own */
    bool stat_shows_device; /* for every file of the target, as on most filesystems */
    bool count_other_waits; /* those for the client that belong to no counted call */
    bool source_needs_syncfs;
    bool plain_loads;      /* the kernel has bpf_rdonly_cast() */
    bool free_names_cache; /* kmem_cache_free has a third argument, from Linux 5.12 */
    bool give_hints, follow_routes, follow_aio, give_details, has_teammates;
    __u64 hash_key;
    struct syscall_spec syscalls[MAX_SYSCALLS];
    struct detail_spec details[MAX_SYSCALLS];
};

enum event_kind {
    EVENT_CALL,
    EVENT_WAITING,
    EVENT_DETAIL, /* the kinds up to here are calls, and the others evidence */
    EVENT_SLEEP,
    EVENT_FUSE,
    EVENT_DISK,
    EVENT_SOCKET,
    EVENT_SOCKET_CLOSED,
    EVENT_PACKET,
    EVENT_MESSAGE,
    /* Only an agent has these: see server_events.h. */
    EVENT_ARRIVED,
    EVENT_READ,
    EVENT_WRITTEN,
    EVENT_OFF_CPU,
    EVENT_BLOCK_REQUEST,
    EVENT_MARK,
};

struct event {
    __u32 kind, thread;
    __u64 start, end;
};

struct call_event {
    struct event event;
    __s64 result;
    __u64 inode, offset, cgroup;
    __u64 seen_from;  /* of a call that was blocked when the probes began: when it ran again */
    char process[16]; /* aligned, since it is hashed as words */
    __u32 pid, uid, mount;
    __u16 stands_for; /* as in struct call */
    __u8 op;
    bool direct, asynchronous, estimated;
    bool path_in_filesystem; /* it starts at the root of the filesystem, not of the caller */
    /*
     * There follow the path as the caller gave it, and then the names of the file or folder that
     * it starts from, last name first. Each ends with a zero byte.
     */
} __attribute__((aligned(8)));

/* Until it does. */
#define SEEN_FROM_WAKING (~0ULL)

struct cgroup_path {
    char text[512];
};

struct blocked_thread {
    __u64 since;
    __u64 path; /* an address in its memory, or 0 */
    __u32 thread;
};

struct open_file_facts {
    __u64 inode, size, position;
    __u32 handle, flags; /* no handle if it is not on the target */
    __u16 mode;
    bool created;
};

/* In place of the number of a system call. */
enum { DETAIL_LIBAIO = MAX_SYSCALLS, DETAIL_IO_URING };

/* It comes before the call that has its thread and its start. */
struct detail_event {
    struct event event;
    __u64 arguments[6];
    struct open_file_facts files[2]; /* of `descriptor`, or of an open's result; of the other */
    __u64 peeked[8], peeked_more;    /* the first may be a control block or a submission */
    __u32 syscall;
    /* The other path follows, laid out as a call's. */
} __attribute__((aligned(8)));

/* The start of an entry of io_uring's submission queue, which is ABI. */
struct submission {
    __u8 opcode, flags;
    __u16 priority;
    __s32 descriptor;
    __u64 offset, address;
    __u32 length, op_flags;
    __u64 user_data;
};

#define AGGREGATE_NAME_BYTES 256

#define AGGREGATE_ENTRIES 8192

/* Calls of one kind, by one process, on one file, with one errno or none. */
struct aggregate_totals {
    __u64 errors, bytes, ns;
    __u64 disk_ns, runnable_ns;
    __u32 sketch[AGGREGATE_SKETCH_BUCKETS];
    __u32 name_bytes;
    __u16 kind, naming; /* enum aggregate_kind and enum aggregate_naming */
};

struct aggregate_entry {
    struct aggregate_totals totals;
    struct call_event call;
    char names[AGGREGATE_NAME_BYTES];
};

struct aggregate_histogram {
    __u32 counts[AGGREGATE_BUCKETS];
    __u64 max;
};

/* A way into or out of the target: a path that starts with `path`, from the folder named. */
struct route {
    __u32 bits; /* of what follows */
    __u32 mount;
    __u64 inode;
    char path[240];
};

struct route_end {
    __u32 device; /* that it leads to, or 0 if it leads out */
    __u32 generation;
};

#define ROUTE_BITS(path_bytes) (8 * (12 + (path_bytes)))

struct sleep_event {
    struct event event;
    __u64 woken, woken_node;
    __u32 mount; /* or a client, or 0 if only the end of the thread's call will tell */
    __u16 reason, waker;
};

struct fuse_event {
    struct event event;
    __u64 node, offset;
    __u32 size, handler, mount;
    __u16 opcode;
    bool background;
};

/* One that is held back like a sleep has a sleep's size, and `woken` in the place of `unused`. */
struct disk_event {
    struct event event;
    __u64 unused;
    __u32 pid;
    bool by_kernel;
};

struct socket_event {
    struct event event;
    __u32 socket, client;
    __u32 network_namespace, interface;
    __u32 local[4], peer[4]; /* IPv4 in its mapped form */
    __u16 local_port, peer_port;
    bool listening, established;
    bool accepted; /* this and the next are an agent's */
    __u16 daemon;
};

struct packet_event {
    __u32 kind, socket;
    struct packet packet;
};

struct message_event {
    __u32 kind, socket;
    struct message message; /* cut after the bytes that it keeps */
};
