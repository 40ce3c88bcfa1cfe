/* The text of a job file. */
#pragma once

#include "base/error.h"

/* Without a byte-order mark, and with plain line ends. The caller frees `text`. */
int source_read(const char *path, char **text, struct error *error);

/* Where something was written. With no `line` it was on the command line. */
struct origin {
    const char *file;
    unsigned line;
};

/* As fail(), with the place in front. */
int fail_at(struct error *error, struct origin origin, const char *pattern, ...) PRINTF(3, 4);
