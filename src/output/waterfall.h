/*
 * Single operations in text, each above the server requests that it waited for. These only read the
 * run, on the thread that writes the report.
 */
#pragma once

#include "model/run.h"

void print_slowest(FILE *out, const struct run *run);
void print_waiting(FILE *out, const struct run *run);
