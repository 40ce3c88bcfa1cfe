#include "base/text.h"

#include "base/util.h"

#include <wchar.h>

/* The length of the character at `bytes`, or 0 if it is not valid UTF-8. */
static size_t decode(const unsigned char *bytes, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    size_t length = 2 + (*code >= 0xe0) + (*code >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *escape_into(char *out, const char *text, bool for_terminal)
{
    const unsigned char *in = (const unsigned char *)text;
    while (*in) {
        uint32_t code;
        size_t length = decode(in, &code);
        if (length == 0 || (for_terminal && steers_terminal(code))) {
            out += sprintf(out, "\\x%02x", *in++);
        } else {
            out = mempcpy(out, in, length);
            in += length;
        }
    }
    *out = '\0';
    return out;
}

static char *escape(const char *text, bool for_terminal)
{
    const char *plain = text;
    while (*plain >= ' ' && *plain <= '~')
        plain++;
    if (!*plain)
        return COPY_TEXT(text);
    char *escaped = must(malloc(TEXT_ESCAPED_SIZE(strlen(text))));
    escape_into(escaped, text, for_terminal);
    return escaped;
}

char *text_escape_for_terminal(char *out, const char *bytes)
{
    return escape_into(out, bytes, true);
}

char *text_as_utf8(const char *bytes)
{
    return escape(bytes, false);
}

char *text_for_terminal(const char *bytes)
{
    return escape(bytes, true);
}

void text_fit(char *buffer, size_t size, const char *bytes)
{
    AUTO_FREE char *text = text_as_utf8(bytes);
    size_t length = strnlen(text, size - 1);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    *(char *)mempcpy(buffer, text, length) = '\0';
}

static size_t step_over(const char **text)
{
    uint32_t code;
    *text += decode((const unsigned char *)*text, &code) ?: 1;
    int width = code < 0x300 ? 1 : wcwidth((wchar_t)code);
    return width < 0 ? 2 : (size_t)width;
}

size_t text_width(const char *text, size_t length)
{
    size_t width = 0;
    for (const char *end = text + length; text < end;)
        width += step_over(&text);
    return width;
}

size_t text_bytes_within(const char *text, size_t columns)
{
    const char *end = text;
    size_t width = 0;
    for (const char *next = text; *next && (width += step_over(&next)) <= columns;)
        end = next;
    return (size_t)(end - text);
}

int text_place_among(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (int place = 0; *words; place++) {
        size_t each = strcspn(words, " ");
        if (each == length && strncasecmp(words, word, length) == 0)
            return place;
        words += each + (words[each] == ' ');
    }
    return -1;
}

unsigned text_distance(const char *a, const char *b)
{
    unsigned row[64];
    size_t columns = strnlen(b, LENGTH(row) - 1);
    for (unsigned j = 0; j < LENGTH(row); j++)
        row[j] = j;
    for (; *a; a++) {
        unsigned diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            unsigned changed = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}
