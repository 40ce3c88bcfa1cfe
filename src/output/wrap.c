#include "output/wrap.h"

#include "base/text.h"

#define INDENT "  "
#define ELLIPSIS "..."
#define NARROWEST 12 /* leaves room for an indent and an ellipsis */

char *shorten(const char *text, size_t width)
{
    AUTO_FREE char *safe = text_for_terminal(text);
    size_t whole = text_width(safe, strlen(safe)), kept = width - MIN(width, strlen(ELLIPSIS));
    if (whole <= width)
        return COPY_TEXT(safe);
    /* The end of a path says most. */
    size_t head = text_bytes_within(safe, kept / 3);
    size_t tail = text_bytes_within(safe, whole - (kept - kept / 3) + 1);
    return format("%.*s" ELLIPSIS "%s", (int)head, safe, safe + tail);
}

/* A command in backquotes counts as one word if a line can hold it, so that it can be copied. */
static size_t word_length(const char *text, size_t width)
{
    size_t length = strcspn(text, " ");
    const char *opening = memchr(text, '`', MIN(length, 2));
    const char *closing = opening ? strchr(opening + 1, '`') : NULL;
    size_t quoted = closing ? (size_t)(closing - text) + strcspn(closing, " ") : length;
    return text_width(text, quoted) <= width ? quoted : length;
}

static text_list wrap(const char *text, size_t width, bool indented, bool shortens)
{
    AUTO_FREE char *safe = text_for_terminal(text);
    text_list lines = {0};
    size_t column = 0, widest = width - strlen(INDENT);
    for (const char *at = safe; *(at += strspn(at, " "));) {
        size_t length = word_length(at, widest);
        AUTO_FREE char *whole = must(strndup(at, length));
        AUTO_FREE char *word = shorten(whole, shortens ? widest : SIZE_MAX);
        size_t columns = text_width(word, strlen(word));
        if (lines.count && column + 1 + columns <= width) {
            AUTO_FREE char *before = lines.items[lines.count - 1];
            lines.items[lines.count - 1] = format("%s %s", before, word);
            column += 1 + columns;
        } else {
            const char *margin = lines.count || indented ? INDENT : "";
            *PUSH(lines) = format("%s%s", margin, word);
            column = strlen(margin) + columns;
        }
        at += length;
    }
    return lines;
}

static void print_wrapped(FILE *out, const char *text, bool indented)
{
    CLEANUP(texts_free) text_list lines = wrap(text, SCREEN_WIDTH, indented, false);
    FOR_EACH (line, lines)
        fprintf(out, "%s\n", *line);
}

void print_paragraph(FILE *out, const char *text)
{
    print_wrapped(out, text, false);
}

void print_indented(FILE *out, const char *text)
{
    print_wrapped(out, text, true);
}

struct passage passage_of(const char *text, size_t width, bool indented)
{
    width = MAX(width, NARROWEST);
    return (struct passage){wrap(text ?: "", width, indented, true), width};
}

void passage_free(struct passage *passage)
{
    texts_free(&passage->lines);
}

void passage_grow(struct passage *passage, size_t most, size_t *room)
{
    size_t wanted = MIN(most, passage->lines.count);
    size_t more = MIN(wanted - MIN(wanted, passage->shown), *room);
    passage->shown += more;
    *room -= more;
}

char *passage_line(const struct passage *passage, size_t line)
{
    const char *text = passage->lines.items[line];
    if (line + 1 < passage->shown || passage->shown == passage->lines.count)
        return COPY_TEXT(text);
    size_t length = text_bytes_within(text, passage->width - strlen(" " ELLIPSIS));
    const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
    if (space && space > text + strlen(INDENT))
        length = (size_t)(space - text);
    return format("%.*s " ELLIPSIS, (int)length, text);
}

void passage_print(FILE *out, const struct passage *passage)
{
    for (size_t i = 0; i < passage->shown; i++) {
        AUTO_FREE char *line = passage_line(passage, i);
        fprintf(out, "%s\n", line);
    }
}
