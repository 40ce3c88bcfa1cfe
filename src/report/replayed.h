/* A replay beside its recording, in text. */
#pragma once

#include "model/run.h"

void print_replayed(FILE *out, const struct run *run);

/* The caller frees these. */
char *summarize_replay(const struct run *run);
char *describe_difference(const struct difference *difference);

uint64_t count_differences(const struct replayed *replayed);
