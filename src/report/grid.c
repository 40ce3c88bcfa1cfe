#include "report/grid.h"

#include "base/text.h"

#include <libsmartcols.h>
#include <stdarg.h>

#define PARAGRAPH_WIDTH 100

PRINTF(1, 0) static char *format_safely(const char *pattern, va_list arguments)
{
    AUTO_FREE char *raw = NULL;
    if (vasprintf(&raw, pattern, arguments) < 0)
        raw = NULL;
    return text_for_terminal(must(raw));
}

struct grid grid_begin(const char *headings)
{
    struct grid grid = {.table = must(scols_new_table())};
    scols_table_set_column_separator(grid.table, "  ");
    scols_table_set_termforce(grid.table, SCOLS_TERMFORCE_NEVER); /* it would cut figures to fit */
    scols_table_enable_noencoding(grid.table, true);
    AUTO_FREE char *list = COPY_TEXT(headings);
    for (char *rest = list, *name; (name = strsep(&rest, " "));)
        if (name[0])
            must(scols_table_new_column(grid.table, name + (name[0] == '<'), 0,
                                        name[0] == '<' ? 0 : SCOLS_FL_RIGHT));
    return grid;
}

void grid_row(struct grid *grid)
{
    grid->line = must(scols_table_new_line(grid->table, NULL));
    grid->cell = 0;
}

void grid_cell(struct grid *grid, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *text = format_safely(pattern, arguments);
    va_end(arguments);
    scols_line_set_data(grid->line, grid->cell++, text);
}

void grid_end(struct grid *grid, FILE *out)
{
    if (grid->line) {
        fputc('\n', out);
        scols_table_set_stream(grid->table, out);
        scols_print_table(grid->table);
    }
    scols_unref_table(grid->table);
}

void print_line(FILE *out, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *text = format_safely(pattern, arguments);
    va_end(arguments);
    fprintf(out, "%s\n", text);
}

void print_paragraph(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_for_terminal(text);
    size_t column = 0;
    for (char *rest = safe, *word; (word = strsep(&rest, " "));) {
        bool wraps = column && column + 1 + strlen(word) > PARAGRAPH_WIDTH;
        if (column)
            fputs(wraps ? "\n  " : " ", out);
        fputs(word, out);
        column = (wraps ? 2 : column + !!column) + strlen(word);
    }
    fputc('\n', out);
}
