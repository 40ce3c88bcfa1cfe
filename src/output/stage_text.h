/* What the agents of a run saw, as text. These only read it, on the thread that writes the report.
 */
#pragma once

#include "model/run.h"

/* Where in the servers the calls waited, each daemon's load, and its busiest clients. */
void print_inside_servers(FILE *out, const struct run *run);
