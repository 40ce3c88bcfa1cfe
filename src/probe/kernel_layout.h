/*
 * Where a kernel client keeps its connections, read from its modules' BTF. With --all those may be
 * loaded after the probes, which is too late for CO-RE. For any thread.
 */
#pragma once

#include "shared/events.h"

/* Fills in the members for this kind of client. False if its modules have no BTF. */
bool kernel_layout_read(struct kernel_client_layout *layout, enum kernel_client kind);
