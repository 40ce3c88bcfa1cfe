/* What the BPF programs and user space share. Threads have their ids in fsprism's PID namespace. */
#pragma once

#include "model/hint.h"
#include "model/op.h"
#include "model/sleep.h"
#include "wire/packet.h"

#define MAX_SYSCALLS 512
#define MAX_DISKS 32
#define PATH_BYTES 2048
#define NO_ARGUMENT 0xff

enum syscall_class {
    SYSCALL_OTHER,
    SYSCALL_FILE,
    SYSCALL_SLEEP,
    SYSCALL_FUTEX,
};

/* How to read one system call. Numbers are indexes of arguments, or NO_ARGUMENT. */
struct syscall_form {
    __u8 class, op;
    __u8 descriptor; /* of the file, or of the folder that `path` starts from */
    __u8 other_descriptor;
    __u8 path, flags;
    __u8 intent;
    bool replies; /* a daemon answers FUSE requests with it */
};

struct probe_settings {
    __u32 protocol;
    __u32 ring_wake_bytes;
    __u32 open_direct, open_create; /* O_DIRECT and O_CREAT */
    __u32 client_device;            /* the backing FUSE mount, or 0 */
    __u32 client_pid;
    __u32 disks[MAX_DISKS];
    bool report_calls; /* of other processes; the generator times its own */
    bool give_hints;
    __u64 fingerprint_key;
    struct syscall_form syscalls[MAX_SYSCALLS];
};

enum event_kind {
    EVENT_CALL,
    EVENT_WAITING,
    EVENT_SLEEP,
    EVENT_FUSE,
    EVENT_DISK,
    EVENT_SOCKET,
    EVENT_SOCKET_CLOSED,
    EVENT_PACKET,
    EVENT_MESSAGE,
};

struct event {
    __u32 kind, thread;
    __u64 start, end;
};

struct call_event {
    struct event event;
    __s64 result;
    __u64 inode;
    __u32 pid;
    __u8 op;
    bool direct;
    char process[16];
    /*
     * For slow calls there follow the path as the caller gave it, and then the names of the file
     * or folder that it starts from, last name first. Each ends with a zero byte.
     */
    char path[];
};

struct sleep_event {
    struct event event;
    __u64 woken, woken_node;
    __u32 reason;
};

struct fuse_event {
    struct event event;
    __u64 node, offset;
    __u32 size, handler;
    bool background;
};

struct disk_event {
    struct event event;
    __u32 pid;
    bool by_kernel;
};

struct socket_event {
    struct event event;
    __u32 socket;
    __u32 network_namespace, interface;
    __u32 local[4], peer[4]; /* IPv4 in its mapped form */
    __u16 local_port, peer_port;
    bool listening, established;
};

struct packet_event {
    __u32 kind, socket;
    struct packet packet;
};

struct message_event {
    __u32 kind, socket;
    struct message message; /* cut after the bytes that it keeps */
};
