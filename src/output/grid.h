/*
 * Tables and lines for a terminal. Whatever they are given comes out as harmless text. A grid
 * belongs to one thread, from grid_begin() until grid_end() frees it.
 */
#pragma once

#include "base/util.h"
#include "output/wrap.h"

struct grid {
    struct libscols_table *table;
    struct libscols_line *line;
    size_t cell;
    const char *caption; /* above it; or NULL */
};

/* `headings` has spaces between them. One that starts with '<' is aligned to the left. */
struct grid grid_begin(const char *headings);
void grid_row(struct grid *grid);
void grid_cell(struct grid *grid, const char *pattern, ...) PRINTF(2, 3);

/*
 * Prints it after an empty line, if it has any rows, and frees it. A column is left out if all its
 * cells are empty, - or ?.
 */
void grid_end(struct grid *grid, FILE *out);

void print_line(FILE *out, const char *pattern, ...) PRINTF(2, 3);
