#include "output/grid.h"

#include "analyze/words.h"
#include "base/text.h"
#include "output/palette.h"

#include <libsmartcols.h>
#include <stdarg.h>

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

static bool shows_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(refusal && refusal[0]) && terminal && !equal(terminal, "dumb");
}

/* A heading that names a part gets its colour. */
static void colour_headings(struct grid *grid)
{
    scols_table_enable_colors(grid->table, true);
    for (size_t i = 0; i < scols_table_get_ncols(grid->table); i++) {
        struct libscols_cell *heading =
            scols_column_get_header(scols_table_get_column(grid->table, i));
        for (enum part part = 0; part < PART_COUNT; part++) {
            AUTO_FREE char *sequence = format("\033[30;48;5;%dm", part_colours[part].of_256);
            if (strcasecmp(scols_cell_get_data(heading), part_word(part)) == 0)
                scols_cell_set_color(heading, sequence);
        }
    }
}

static bool is_empty_column(const struct grid *grid, size_t column)
{
    for (size_t row = 0; row < scols_table_get_nlines(grid->table); row++) {
        const char *text =
            scols_cell_get_data(scols_line_get_cell(scols_table_get_line(grid->table, row), column))
                ?: "";
        if (text[0] && !equal(text, "-") && !equal(text, "?"))
            return false;
    }
    return true;
}

void grid_end(struct grid *grid, FILE *out)
{
    for (size_t i = 0; i < scols_table_get_ncols(grid->table); i++)
        if (is_empty_column(grid, i))
            scols_column_set_flags(scols_table_get_column(grid->table, i), SCOLS_FL_HIDDEN);
    if (shows_colour(out))
        colour_headings(grid);
    if (grid->line) {
        fputc('\n', out);
        print_paragraph(out, grid->caption ?: "");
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
