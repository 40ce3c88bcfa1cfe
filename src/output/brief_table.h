/*
 * The one screen's table, with a row for each kind of operation, or for each phase of a benchmark.
 * It borrows from the run, and belongs to the thread that writes the report.
 */
#pragma once

#include "model/run.h"

struct brief_row {
    enum op op;
    struct op_stats stats;
    size_t phase;
};

struct brief_table {
    const struct run *run;
    bool of_phases;
    VECTOR(struct brief_row) rows; /* phases in their order, or the longest wait first */
    size_t wanted;                 /* the first ones, which matter */
    size_t lines, shown;           /* its share of the screen, and the rows that fit there */
};

struct brief_table brief_table_of(const struct run *run);
void brief_table_free(struct brief_table *table);

/* As passage_grow(). The lines include its heading. */
void brief_table_grow(struct brief_table *table, size_t most, size_t *room);
void brief_table_print(FILE *out, const struct brief_table *table);

/* What became of the rows that are not shown, or NULL. The caller frees it. */
char *brief_table_rest(const struct brief_table *table);
