/*
 * Where a report goes, and whether it passes --fail-if. A file is opened early, to fail early, but
 * is changed only by the report. The output owns what it opens, and is for the main thread.
 */
#pragma once

#include "cli/options.h"
#include "record/recording.h"
#include "review/window.h"

struct output {
    FILE *file;
    const char *path, *recording; /* or NULL for a standard stream */
    bool made, written;
    struct recorder *recorder;          /* see output_open_with_recorder() */
    struct operation_source operations; /* if not those of `recording` */
};

/* It is `usual` unless --output names a file, which must not be `precious`. That may be NULL. */
int output_open(struct output *output, const struct options *options, FILE *usual,
                const char *precious, struct error *error);

/* Also opens --record, for a command that makes its recording of those of other processes. */
int output_open_with_recorder(struct output *output, const struct options *options,
                              struct error *error);

int output_report(struct output *output, const struct options *options, const study *runs,
                  struct error *error);
void output_close(struct output *output);

/* Refuses what would have to be kept in a recording, if there is none. */
int output_check_recording(const struct options *options, struct error *error);

/* Not every format can hold several runs. */
int output_check_runs(const struct options *options, size_t count, struct error *error);
int output_check_study(const struct options *options, const study *runs, struct error *error);

/* --label is given once for each of the runs or directories, or not at all. */
int output_check_labels(const struct options *options, size_t count, struct error *error);

/* How many labels the runs take. The points of a sweep share that of their directory. */
size_t count_labels(const study *runs);

/* Logs each --fail-if that holds or cannot be judged, and gives the exit status. */
enum exit_status judge_runs(const struct options *options, const study *runs);

/* For the commands that read recordings: fails if the report would overwrite one. */
int output_check_inputs(const struct options *options, struct error *error);

/* The --from and --to of one of `count` runs. */
int window_of(const struct options *options, size_t number, size_t count, struct window_wish *wish,
              struct error *error);

/* --path as a recording has it, or NULL. The caller frees it. */
char *chosen_path(const struct options *options);
