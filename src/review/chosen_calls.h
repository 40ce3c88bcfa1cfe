/*
 * What can be had from a recording's detail: single operations, or the evidence in a capture. These
 * run on the caller's thread.
 */
#pragma once

#include "collect/resplit.h"
#include "record/folder_reader.h"

/* The files that hold the detail, and what is wanted of it. It borrows the choice's path. */
struct call_source {
    excerpts files;
    bool captured; /* or else they hold single operations */
    struct range window;
    struct call_choice choice;
};

/* Those that end in the window, on the report's time axis. `source` must outlive the result. */
struct operation_source chosen_operations(const struct call_source *source);

/* Adds up single operations. They have no symptoms. `run` has the phases and the servers. */
int sum_operations(const struct call_source *source, const struct run *run, struct profile *sum);

/* Divides captures again. A file that cannot be read fails only if none can. */
int sum_captures(const struct call_source *source, struct resplit_options options,
                 struct window_sum *sum, struct error *error);

/* Of a plain profile, only the operations' own figures can be told apart by kind. */
void keep_chosen_ops(struct profile *profile, const struct call_choice *choice);

/* As in "only write, fsync, beneath /a". The caller frees it. */
char *describe_choice(const struct call_choice *choice);
