/*
 * The state that the agent's probes share, and their way out to user space. The maps that the
 * scheduler's tracepoints use are preallocated, since nothing may be allocated there.
 */
#pragma once

#include "tasks.bpf.h"

#include "shared/server_events.h"

#define RING_BYTES (4 << 20)

struct daemon_settings daemon_settings[MAX_DAEMONS] = {};
__u64 lost_events = 0;
__u64 introduced_at = 0;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2 * MAX_DAEMONS);
    __type(key, __u32);   /* the kernel's id of a process */
    __type(value, __u16); /* the daemon's number */
} processes SEC(".maps");

static __always_inline __u16 daemon_of(__u32 process)
{
    const __u16 *number = bpf_map_lookup_elem(&processes, &process);
    return number ? *number : 0;
}

static __always_inline __u16 current_daemon(void)
{
    return daemon_of(bpf_get_current_pid_tgid() >> 32);
}

static __always_inline __u32 current_thread(void)
{
    return (__u32)bpf_get_current_pid_tgid();
}

static __always_inline struct daemon_settings *settings_of(__u16 daemon)
{
    __u64 index = daemon;
    barrier_var(index); /* or the compiler drops the bound that the verifier needs */
    return &daemon_settings[index % MAX_DAEMONS];
}

/* The same as daemon_of(), but for a proxy it is 0. */
static __always_inline __u16 server_of(__u32 process)
{
    __u16 daemon = daemon_of(process);
    return settings_of(daemon)->is_proxy ? 0 : daemon;
}

static __always_inline void count_loss(void)
{
    __sync_fetch_and_add(&lost_events, 1);
}

/* User space comes by on a timer, and when a client asks. */
static __always_inline void emit(void *event, __u64 size)
{
    bool filling = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > RING_BYTES / 4;
    if (bpf_ringbuf_output(&events, event, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        count_loss();
}

/* It also tells the time, since a time namespace shifts the clock of user space but not this. */
SEC("raw_tp")
int introduce(void *context)
{
    note_own_task((void *)bpf_get_current_task());
    introduced_at = bpf_ktime_get_ns();
    return 0;
}
