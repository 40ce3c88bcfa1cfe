/* Every option of every command: its name, its help, and how its value is read. */
#pragma once

#include "cli/options.h"

struct option_form;

/* Returns 0, or fails with what the value should have been like. */
typedef int setter(struct options *options, const struct option_form *form, char *value,
                   struct error *error);

struct option_form {
    const char *name;
    char letter;
    unsigned group;
    const char *value; /* its name in the help, or a choice's alternatives; NULL for a switch */
    setter *set;
    size_t field;
    uint64_t most;
    const char *help;
};

extern const struct option_forms {
    const struct option_form *items;
    size_t count;
} option_forms;
