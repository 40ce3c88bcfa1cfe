/*
 * The way out to user space. Packets must stay in order across all connections, so they share one
 * ring buffer. All other events need that only within a thread, and so are spread over several by
 * their thread, to keep many CPUs from queueing for one ring's lock.
 */
#pragma once

#include "common.bpf.h"

#define RING_STEPS 32 /* of a ring's size; each beyond the middle halves the sample */

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} traffic_ring SEC(".maps");

/* User space makes them, for as many CPUs as there are. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MOST_THREAD_RINGS);
    __type(key, __u32);
    __array(values, struct ring);
} thread_rings SEC(".maps");

/* With --all and no mount in use, so that the next call has to wake it. */
bool reader_dozes = false;

/* One call in 2 ^ this is sent. User space sets it back to 0 when it has emptied the ring. */
__u8 sampling_shifts[MOST_THREAD_RINGS] = {};

static __always_inline __u32 ring_of(__u32 thread)
{
    return thread & (settings.thread_rings - 1) & (MOST_THREAD_RINGS - 1);
}

/*
 * User space comes by on a timer, since waking it for each event would disturb what is measured.
 * Beyond an eighth of the ring, it is woken once for each further step.
 */
static __always_inline void put_in_ring(void *ring, void *event, __u64 size, __u64 used,
                                        __u32 ring_bytes, bool rouses)
{
    __u32 step = ring_bytes / RING_STEPS;
    bool wakes = rouses || (used >= ring_bytes / 8 &&
                            (used & (step - 1)) + size + 2ULL * BPF_RINGBUF_HDR_SZ > step);
    if (bpf_ringbuf_output(ring, event, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        count_loss();
}

/* For the events of sockets. */
static __always_inline void emit(void *event, __u64 size)
{
    __u64 used = bpf_ringbuf_query(&traffic_ring, BPF_RB_AVAIL_DATA);
    put_in_ring(&traffic_ring, event, size, used, settings.traffic_ring_bytes, false);
}

/* The last eighth of a ring is kept for calls, since a count matters more than its evidence. */
static __always_inline void emit_of_thread(void *bytes, __u64 size)
{
    const struct event *event = bytes;
    __u32 index = ring_of(event->thread), kind = event->kind;
    void *ring = bpf_map_lookup_elem(&thread_rings, &(__u32){index});
    if (!ring)
        return;
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    __u64 step = used / (settings.thread_ring_bytes / RING_STEPS);
    __s64 beyond = (__s64)step + 1 - RING_STEPS / 2;
    __u8 shift = beyond & ~(beyond >> 63);
    if (sampling_shifts[index] != shift)
        sampling_shifts[index] = shift;
    if (step >= RING_STEPS * 7 / 8 && kind > EVENT_DETAIL) {
        count_loss();
        return;
    }
    bool rouses = settings.all_mounts && reader_dozes && (kind == EVENT_CALL || kind == EVENT_FUSE);
    if (rouses)
        reader_dozes = false;
    put_in_ring(ring, bytes, size, used, settings.thread_ring_bytes, rouses);
}
