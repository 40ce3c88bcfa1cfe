/*
 * What the agent's BPF programs and user space share, besides the socket and message events of
 * events.h. Both sides are built together, and nothing here is stored. Threads have the kernel's
 * own ids, and a daemon has its number in the agent's list, from 1.
 */
#pragma once

#include "shared/events.h"

#define MAX_DAEMONS 256
#define DISK_NAME_BYTES 16
#define MARK_NAME_BYTES 48
#define MARK_HEADER_BYTES 48

/* User space fills in one for each daemon. */
struct daemon_settings {
    __u32 protocol;
    __u32 process;               /* the kernel's id of it, which the probes fill in */
    bool is_proxy;               /* so only the connections that it accepts are followed */
    __u16 message_at, header_at; /* as in struct mark_event; 0 until they are known */
};

/*
 * EVENT_ARRIVED is a packet with data. EVENT_READ says that the daemon has read all before
 * `sequence`. EVENT_WRITTEN says that it has written all before that, and comes only while the
 * socket holds unsent bytes, and once more after that.
 */
struct stream_event {
    __u32 kind, socket;
    __u64 time;
    __u32 sequence, thread; /* the second may be 0 */
    __u32 length, settled;  /* as in struct packet */
    bool full;              /* the receive window is used up, or there are unsent bytes */
};

struct off_cpu_event {
    struct event event;
    __u64 woken; /* from here on it waited for a CPU */
    __u32 waker; /* a thread of the same daemon, or 0 */
    __u16 daemon;
    bool uninterruptible, for_io;
};

struct block_event {
    struct event event; /* its thread submitted it */
    __u32 bytes_read;   /* 0 unless it is a read */
    __u16 daemon;       /* or 0 for a thread of the kernel, such as a filesystem's journal */
    bool stacked;       /* the device passes its requests on, as LVM's and RAID's do */
    char disk[DISK_NAME_BYTES];
};

/* A Ceph daemon has noted an event in the life of a request. */
struct mark_event {
    __u32 kind, thread;
    __u64 time;
    __u16 daemon;
    __u16 message_at, header_at; /* in the operation, and in the message that it points to */
    __u8 header[MARK_HEADER_BYTES];
    char name[MARK_NAME_BYTES]; /* empty if it could not be read */
};
