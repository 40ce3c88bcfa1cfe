/* Renders a run. Adding a format takes one file and one row in report.c. */
#pragma once

#include "model/operation.h"
#include "model/run.h"
#include "report/projection.h"

struct report_options {
    bool details;       /* all of the slowest operations, the groups and the intervals */
    unsigned groupings; /* a bit for each table that the user asked for */
    struct what_if what_if;
    struct operation_source operations; /* `read` is NULL if they were not kept */
};

struct report_format {
    const char *name;
    void (*write)(FILE *out, const struct run *run, const struct report_options *options);
    /* One operation, as soon as it is known. */
    void (*write_story)(FILE *out, const struct run *run, const struct story *story);
};

/* NULL if there is none of that name. */
const struct report_format *report_format_named(const char *name);

void report_text(FILE *out, const struct run *run, const struct report_options *options);
void report_json(FILE *out, const struct run *run, const struct report_options *options);
void report_prometheus(FILE *out, const struct run *run, const struct report_options *options);

void report_perfetto(FILE *out, const struct run *run, const struct report_options *options);
void report_fio_json(FILE *out, const struct run *run, const struct report_options *options);
void report_smallfile_json(FILE *out, const struct run *run, const struct report_options *options);

/* For the formats in JSON. */
struct json_t;
void write_json(FILE *out, const struct json_t *json);

void story_as_text(FILE *out, const struct run *run, const struct story *story);
void story_as_json(FILE *out, const struct run *run, const struct story *story);
