#include "base/units.h"

#include "base/clock.h"
#include "base/util.h"

#include <ctype.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t factor;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit size_units[] = {
    {"", 1},      {"b", 1},        {"k", KIB},       {"kb", KIB},       {"kib", KIB},
    {"m", MIB},   {"mb", MIB},     {"mib", MIB},     {"g", GIB},        {"gb", GIB},
    {"gib", GIB}, {"t", KIB *GIB}, {"tb", KIB *GIB}, {"tib", KIB *GIB}, {0},
};
static const struct unit time_units[] = {
    {"", SECOND},
    {"ns", 1},
    {"us", MICROSECOND},
    {"ms", MILLISECOND},
    {"s", SECOND},
    {"m", 60 * SECOND},
    {"min", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"d", SECOND * 24 * 3600},
    {0},
};

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static const struct unit *find_unit(const char *text, const struct unit *units)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]))
        length++;
    if (*skip_spaces(text + length))
        return NULL;
    for (; units->name; units++)
        if (strlen(units->name) == length && strncasecmp(text, units->name, length) == 0)
            return units;
    return NULL;
}

static int parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    text = skip_spaces(text);
    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    char *rest;
    errno = 0;
    uint64_t whole = strtoull(text, &rest, 10), numerator = 0, denominator = 1;
    bool overflowed = errno != 0;
    if (*rest == '.')
        for (rest++; isdigit((unsigned char)*rest) && denominator < SECOND; rest++) {
            numerator = numerator * 10 + (uint64_t)(*rest - '0');
            denominator *= 10;
        }
    const struct unit *unit = find_unit(skip_spaces(rest), units);
    if (!unit || (numerator && unit->factor == 1))
        return -EINVAL;
    unsigned __int128 total = (unsigned __int128)whole * unit->factor +
                              (unsigned __int128)numerator * unit->factor / denominator;
    if (overflowed || total > INT64_MAX)
        return -ERANGE;
    *value = (uint64_t)total;
    return 0;
}

int parse_count(const char *text, uint64_t *count)
{
    return parse_quantity(text, no_units, count);
}

int parse_bytes(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, size_units, bytes);
}

int parse_duration(const char *text, uint64_t *ns)
{
    return parse_quantity(text, time_units, ns);
}

double parse_bandwidth(const char *text)
{
    static const struct {
        const char *name;
        double bits;
    } units[] = {{"bit", 1}, {"bit/s", 1}, {"bps", 1}, {"b/s", 1}, {"B/s", 8}};
    char *unit;
    double number = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefixes = "kKmMgGtT", *prefix = unit[0] ? strchr(prefixes, unit[0]) : NULL;
    bool binary = prefix && unit[1] == 'i';
    for (ptrdiff_t power = prefix ? (prefix - prefixes) / 2 + 1 : 0; power; power--)
        number *= binary ? 1024 : 1000;
    unit += (prefix != NULL) + binary;
    for (size_t i = 0; i < LENGTH(units); i++)
        if (equal(unit, units[i].name))
            return number * units[i].bits;
    return 0;
}

static struct label show_scaled(double value, double step, const char *const *names)
{
    struct label label;
    const char *const *name = names;
    for (; value >= 999.5 && name[1]; name++)
        value /= step;
    snprintf(label.text, sizeof(label.text), "%.*f%s", name != names && value < 99.95, value,
             *name);
    return label;
}

struct label show_duration(double ns)
{
    return show_scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct label show_size(double bytes)
{
    return show_scaled(bytes, 1024,
                       (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

struct label show_percent(double part, double whole)
{
    struct label label;
    snprintf(label.text, sizeof(label.text), "%.0f%%", 100 * ratio(part, whole));
    return label;
}

struct label show_factor(double factor)
{
    struct label label;
    snprintf(label.text, sizeof(label.text), "%.*f",
             (factor < 9.95) + (factor < 1.995) + (factor < 0.0995) + (factor < 0.00995), factor);
    return label;
}
