/*
 * Paths and process names are any bytes. These make them text, and compare words. Any thread may
 * call them. The caller frees what the first two return; those and text_fit() allocate, and abort
 * when memory runs out.
 */
#pragma once

#include <stddef.h>

/* Bytes that are not valid UTF-8 become \xNN. */
char *text_as_utf8(const char *bytes);

/* So do control characters and those that reorder a line. */
char *text_for_terminal(const char *bytes);

/* The same, into TEXT_ESCAPED_SIZE(strlen(bytes)) bytes at `out`. Returns where the text ends. */
#define TEXT_ESCAPED_SIZE(length) (4 * (size_t)(length) + 1)
char *text_escape_for_terminal(char *out, const char *bytes);

/* As text_as_utf8(), into a buffer, and cut between characters if it does not fit. */
void text_fit(char *buffer, size_t size, const char *bytes);

/*
 * The columns that the first `length` bytes of such text take in a terminal, and how many of its
 * bytes fit in some columns. A character whose width the locale does not know may be a wide one.
 */
size_t text_width(const char *text, size_t length);
size_t text_bytes_within(const char *text, size_t columns);

/* Where `word` is among `words`, which have spaces between, in any case: from 0, or else -1. */
int text_place_among(const char *words, const char *word);

/* The number of insertions, deletions and changes that turn one short word into another. */
unsigned text_distance(const char *a, const char *b);
