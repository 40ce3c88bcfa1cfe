/* Makes the ring buffers that bpf/rings.bpf.h describes. */
#pragma once

#include "probe/ring.h"
#include "shared/events.h"

struct probes_bpf;

/* For this host's CPUs. It comes before the probes are loaded. */
void client_rings_choose_sizes(struct probe_settings *settings, bool has_traffic);

/* Until this, the probes send only the events of sockets. */
struct event_ring *client_rings_start(struct probes_bpf *object);
