/* Turns the kernel's events into spans. */
#pragma once

#include "probe/sockets.h"

void translate_event(const void *event, size_t size, struct sockets *sockets,
                     const struct span_sink *sink);
