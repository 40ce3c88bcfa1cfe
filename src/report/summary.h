#pragma once

#include "model/run.h"

/* Where the time went, in a sentence or two. The caller frees it. */
char *summarize(const struct run *run);
