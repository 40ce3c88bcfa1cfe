/* What the probes need to follow a client in the kernel, whose module is loaded by now. */
#pragma once

#include "shared/events.h"

struct probes_bpf;

/* Tells them the layout of its structures, and attaches to its tracepoints. False without BTF. */
bool kernel_clients_prepare(struct probes_bpf *object, enum kernel_client kind);
