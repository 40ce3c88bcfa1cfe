/*
 * The options and the version of a mount's client. Only the options that its struct client_type
 * lists are kept, and no program is run to learn them.
 */
#pragma once

#include "host/target.h"
#include "model/run.h"

/*
 * Sets the run's `client_kind`, `client_version` and `options`. It may read a file of the mount, so
 * call it before the probes start. A child process does that, and gets a second at most.
 */
void client_describe(const struct target *target, struct run *run);

/* Adds the listed ones among "a=1,b", as the mount table has them. */
void client_add_options(setting_list *options, const struct client_type *type, const char *text);

/* The same, from `size` bytes of a command line. A zero byte ends each word, the last one too. */
void client_add_arguments(setting_list *options, const struct client_type *type, const char *words,
                          size_t size);

/* The same, from lines of "name: value". */
void client_add_parameters(setting_list *options, const struct client_type *type, const char *text);

/* In a program's bytes. NULL if they name none, or several. The caller frees it. */
char *client_version_in(const struct client_type *type, const char *bytes, size_t size);
