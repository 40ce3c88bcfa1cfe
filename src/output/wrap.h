/*
 * Text that has to fit: paragraphs broken into lines, and a screen's lines shared out among them.
 * Whatever goes in comes out as harmless text. Nothing is shared, so any thread may call these.
 */
#pragma once

#include "base/util.h"

#define SCREEN_WIDTH 80

/* The text in at most `width` columns, without its middle if need be. The caller frees it. */
char *shorten(const char *text, size_t width);

/* Breaks long text between words, and indents the lines after the first. It leaves nothing out. */
void print_paragraph(FILE *out, const char *text);
void print_indented(FILE *out, const char *text); /* the first line too */

/* A paragraph on a screen that may have too few lines for it. Zeroed, it is empty. */
struct passage {
    text_list lines; /* all of them; a word that is wider than the screen is shortened */
    size_t width, shown;
};

/* `text` may be NULL. No line is shown yet. */
struct passage passage_of(const char *text, size_t width, bool indented);
void passage_free(struct passage *passage);

/* Lets it show up to `most` lines in all, as far as `room` goes, and takes them from that. */
void passage_grow(struct passage *passage, size_t most, size_t *room);

/* The last that is shown ends in "..." if there are more. The caller frees it. */
char *passage_line(const struct passage *passage, size_t line);
void passage_print(FILE *out, const struct passage *passage);
