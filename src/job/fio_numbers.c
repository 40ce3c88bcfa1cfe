/* fio's sizes and times. To fio, 2M and 2MB are binary, and 2MiB is decimal. */
#include "job/fio_private.h"

#include "base/clock.h"

#include <ctype.h>
#include <math.h>

#define DEEPEST 32

struct reading {
    const char *at;
    bool decimal_kilo;
    uint64_t time_unit; /* or 0 for a size */
    unsigned depth;
    bool has_unit; /* some time had a suffix */
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static long double size_factor(const struct reading *reading, const char *suffix, size_t length)
{
    static const char prefixes[] = "kmgtp";
    const char *prefix = strchr(prefixes, tolower((unsigned char)suffix[0]));
    if (is_word(suffix, length, "b"))
        return 1;
    bool other_base = is_word(suffix + 1, length - 1, "ib");
    if (!prefix || (length > 1 && !other_base && !is_word(suffix + 1, length - 1, "b") &&
                    !is_word(suffix + 1, length - 1, "i")))
        return NAN;
    return powl(other_base != reading->decimal_kilo ? 1000 : 1024,
                (long double)(prefix - prefixes + 1));
}

static long double time_factor(struct reading *reading, const char *suffix, size_t length)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"us", MICROSECOND},   {"usec", MICROSECOND}, {"ms", MILLISECOND},
                 {"msec", MILLISECOND}, {"s", SECOND},         {"sec", SECOND},
                 {"m", 60 * SECOND},    {"min", 60 * SECOND},  {"h", 3600 * SECOND},
                 {"d", 86400 * SECOND}};
    reading->has_unit = true;
    for (size_t i = 0; i < LENGTH(units); i++)
        if (is_word(suffix, length, units[i].name))
            return (long double)units[i].ns;
    return NAN;
}

static char peek(struct reading *reading)
{
    reading->at += strspn(reading->at, " \t");
    return *reading->at;
}

static long double read_sum(struct reading *reading);

/* A fraction outside brackets is refused: fio would silently drop it. */
static long double read_number(struct reading *reading)
{
    const char *start = reading->at;
    char *end;
    if (!isdigit((unsigned char)*start))
        return NAN;
    errno = 0;
    long double value = (long double)strtoull(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);
    if (*end == '.' && reading->depth)
        value = strtold(start, &end);
    reading->at = end;
    size_t length = 0;
    for (peek(reading); isalpha((unsigned char)reading->at[length]);)
        length++;
    const char *suffix = reading->at;
    reading->at += length;
    if (errno || !length)
        return errno ? NAN : value;
    return value * (reading->time_unit ? time_factor(reading, suffix, length)
                                       : size_factor(reading, suffix, length));
}

static long double read_operand(struct reading *reading)
{
    if (peek(reading) != '(')
        return read_number(reading);
    reading->at++;
    long double value = ++reading->depth > DEEPEST ? NAN : read_sum(reading);
    reading->depth--;
    if (peek(reading) != ')')
        return NAN;
    reading->at++;
    return value;
}

static long double read_power(struct reading *reading)
{
    long double value = read_operand(reading);
    if (peek(reading) != '^')
        return value;
    reading->at++;
    return powl(value, read_operand(reading));
}

static long double read_product(struct reading *reading)
{
    long double value = read_power(reading);
    for (char sign; !isnan(value) && (sign = peek(reading)) && strchr("*/%", sign);) {
        reading->at++;
        long double next = read_power(reading);
        value = sign == '*' ? value * next : (sign == '/' ? value / next : fmodl(value, next));
    }
    return value;
}

static long double read_sum(struct reading *reading)
{
    long double value = read_product(reading);
    for (char sign; !isnan(value) && (sign = peek(reading)) && strchr("+-", sign);) {
        reading->at++;
        value += (sign == '+' ? 1 : -1) * read_product(reading);
    }
    return value;
}

static bool evaluate(struct reading *reading, uint64_t *result)
{
    /* In an expression fio counts times in microseconds. */
    uint64_t unit = peek(reading) == '(' ? MICROSECOND : reading->time_unit;
    long double value = read_sum(reading);
    if (reading->time_unit && !reading->has_unit)
        value *= (long double)unit;
    bool fits = !peek(reading) && value >= 0 && value < 0x1p62L;
    *result = fits ? (uint64_t)value : 0;
    return fits;
}

bool fio_size(const char *text, bool decimal_kilo, uint64_t *size)
{
    return evaluate(&(struct reading){text, decimal_kilo}, size);
}

bool fio_time(const char *text, uint64_t unit, uint64_t *ns)
{
    return evaluate(&(struct reading){text, .time_unit = unit}, ns);
}
