/*
 * The words and the plain table for what `top` shows. These only read the moment, on the thread
 * that draws.
 */
#pragma once

#include "analyze/moment.h"
#include "base/units.h"

#define MOUNTS_HEADING "MOUNT"

void moment_print(FILE *out, const struct moment *moment, enum live_view view, size_t most);

struct live_figures {
    struct label rate, throughput, p50, p99, mean;
};

struct live_figures live_figures(const struct live_row *row);
const char *view_name(enum live_view view);
const char *view_heading(enum live_view view);
const char *order_name(enum live_order order);
