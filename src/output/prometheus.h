/* Prometheus's text format, for any number of mounts. It only reads them, on any thread. */
#pragma once

#include "output/mount_series.h"

void prometheus_write(FILE *out, const mount_series_list *mounts);
