/*
 * The pieces of the text report, each in a file of its own. They only read the runs, on the thread
 * that writes the report. Private to this folder.
 */
#pragma once

#include "output/report.h"

/* `title` may be NULL. `lines_taken` of the screen are for what the caller prints. */
void print_brief(FILE *out, const struct run *run, const char *title, size_t lines_taken);
void print_details(FILE *out, const struct run *run, const struct report_options *options);
void print_projection(FILE *out, const struct run *run, const struct what_if *what_if);
void print_study(FILE *out, const study *runs, const struct report_options *options);

/* `groupings` has the bit 1 << grouping for each table. */
void print_groupings(FILE *out, const struct run *run, unsigned groupings);

/* Every finding whole, with the verdict first. */
void print_findings(FILE *out, const struct run *run);
