/*
 * The formats of a report. They show what analyze/ decides, and choose only the layout: what fits,
 * and in which order. They read the runs and keep nothing, so any thread that has the runs may call
 * them.
 */
#pragma once

#include "analyze/projection.h"
#include "analyze/sweep.h"
#include "model/operation.h"

struct report_options {
    bool details;       /* every finding and table, in place of the one screen */
    bool explain;       /* each of the slowest operations, stretch by stretch */
    unsigned groupings; /* the bit 1 << grouping for each table that the user asked for */
    const char *title;  /* from --title; or NULL */
    struct what_if what_if;
    condition_list needs;
    price_list prices;
    struct operation_source operations; /* `read` is NULL if they were not kept */
};

struct report_format {
    const char *name, *extensions[3];
    /* It has one of these two. */
    void (*write_study)(FILE *out, const study *runs, const struct report_options *options);
    void (*write)(FILE *out, const struct run *run, const struct report_options *options);
    /* With `write`, if it can hold several mounts, though no comparison. */
    void (*write_mounts)(FILE *out, const study *mounts);
    /* One operation, as soon as it is known. */
    void (*write_slow_call)(FILE *out, const struct run *run, const struct slow_call *slow);
    bool projects, explains; /* it shows what --what-if and --explain ask for */
    bool timeline;           /* it shows every operation, if they were kept */
};

/*
 * A format is a file with one function, and a row here: its name, the member that the function
 * fills, the function, how it lists single operations, and any other members.
 */
#define REPORT_FORMATS(X)                                                                          \
    X("text", write_study, study_as_text, slow_call_as_text, .projects = true, .explains = true)   \
    X("json", write_study, study_as_json, slow_call_as_json, .projects = true, .explains = true,   \
      .extensions = {".json"})                                                                     \
    X("csv", write_study, study_as_csv, slow_call_as_text, .extensions = {".csv"})                 \
    X("html", write_study, study_as_html, slow_call_as_text, .extensions = {".html", ".htm"})      \
    X("perfetto", write, report_perfetto, slow_call_as_json, .timeline = true,                     \
      .extensions = {".pftrace", ".perfetto", ".perfetto-trace"})                                  \
    X("fio-json", write, report_fio_json, slow_call_as_json)                                       \
    X("smallfile-json", write, report_smallfile_json, slow_call_as_json)                           \
    X("prometheus", write, report_prometheus, slow_call_as_text,                                   \
      .write_mounts = mounts_as_prometheus, .extensions = {".prom", ".prometheus"})

#define DECLARE_FORMAT(name, member, function, ...)                                                \
    __typeof__ (*(struct report_format){0}.member)(function);
REPORT_FORMATS(DECLARE_FORMAT)

/* "text|json|...", as a constant. */
#define LIST_FORMAT(name, ...) "|" name
#define REPORT_FORMAT_NAMES (&REPORT_FORMATS(LIST_FORMAT)[1])

/* NULL if there is none of that name. */
const struct report_format *report_format_named(const char *name);

/* The one that the file's extension stands for, or else text. `path` may be NULL. */
const struct report_format *report_format_for_file(const char *path);

void mounts_as_prometheus(FILE *out, const study *mounts);
void report_text(FILE *out, const struct run *run, const struct report_options *options);
void slow_call_as_text(FILE *out, const struct run *run, const struct slow_call *slow);
void slow_call_as_json(FILE *out, const struct run *run, const struct slow_call *slow);
