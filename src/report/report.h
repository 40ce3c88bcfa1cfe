/* Renders a run. Adding a format takes one file and one row in report.c. */
#pragma once

#include "model/run.h"

struct report_options {
    bool details; /* all of the slowest operations, the processes and the intervals */
};

struct report_format {
    const char *name;
    void (*write)(FILE *out, const struct run *run, const struct report_options *options);
};

/* NULL if there is none of that name. */
const struct report_format *report_format_named(const char *name);

void report_text(FILE *out, const struct run *run, const struct report_options *options);
void report_json(FILE *out, const struct run *run, const struct report_options *options);
