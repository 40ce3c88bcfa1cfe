/*
 * The load on the daemons that agents watch, as text, with the busiest daemon first. These only
 * read it, on the thread that writes the report.
 */
#pragma once

#include "model/agents.h"

void print_daemons(FILE *out, const daemon_loads *loads);

/* The client that asked is shown even if it is not among the `most_clients`. */
void print_busiest_clients(FILE *out, const daemon_loads *loads, size_t most_clients);
