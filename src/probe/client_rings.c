#include "probe/client_rings.h"

#include "base/util.h"

#include "probes.skel.h"
#include <bpf/bpf.h>

#define CPUS_TO_A_RING 8
#define THREAD_RINGS_BYTES (16U << 20)
#define TRAFFIC_RING_BYTES (8U << 20)
#define SMALLEST_RING (1U << 20)
#define RING_OF_SERVICE (2U << 20) /* --all is left on for good, and a ring is mapped twice */

_Static_assert(MOST_THREAD_RINGS < MOST_RINGS, "the traffic has one more");

void client_rings_choose_sizes(struct probe_settings *settings, bool has_traffic)
{
    settings->thread_rings = 1;
    while (settings->thread_rings < MOST_THREAD_RINGS &&
           (int)settings->thread_rings * CPUS_TO_A_RING < libbpf_num_possible_cpus())
        settings->thread_rings *= 2;
    uint32_t for_threads = settings->all_mounts ? RING_OF_SERVICE : THREAD_RINGS_BYTES;
    uint32_t for_traffic = settings->all_mounts ? RING_OF_SERVICE : TRAFFIC_RING_BYTES;
    settings->thread_ring_bytes = MAX(for_threads / settings->thread_rings, SMALLEST_RING);
    settings->traffic_ring_bytes = has_traffic ? for_traffic : (uint32_t)getpagesize();
}

static int make_thread_ring(const struct probes_bpf *object, uint32_t index)
{
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "thread_ring", 0, 0,
                            object->rodata->settings.thread_ring_bytes, NULL);
    if (fd < 0 ||
        bpf_map_update_elem(bpf_map__fd(object->maps.thread_rings), &index, &fd, BPF_ANY) < 0)
        must(NULL);
    return fd;
}

struct event_ring *client_rings_start(struct probes_bpf *object)
{
    const struct probe_settings *settings = &object->rodata->settings;
    struct ring_source sources[MOST_RINGS] = {
        {bpf_map__fd(object->maps.traffic_ring), settings->traffic_ring_bytes}};
    for (uint32_t i = 0; i < settings->thread_rings; i++)
        sources[1 + i] =
            (struct ring_source){make_thread_ring(object, i), settings->thread_ring_bytes,
                                 &object->bss->sampling_shifts[i], true};
    return ring_start(sources, 1 + settings->thread_rings);
}
