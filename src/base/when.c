#include "base/when.h"

#include "base/clock.h"
#include "base/util.h"

#include <ctype.h>
#include <strings.h>

#define LONGEST_WHEN 80

/* What the words of a clock time have said so far. */
struct typed {
    struct tm fields;
    uint64_t fraction;
    bool has_date, has_year, has_time, has_zone;
    int days_ago; /* with `names_day` */
    bool names_day;
    long offset;      /* with `has_zone`: seconds east of UTC */
    bool second_time; /* of a time that the clocks show twice */
};

static struct tm local_fields(uint64_t when)
{
    struct tm fields = {0};
    tzset();
    localtime_r(&(time_t){(time_t)(when / SECOND)}, &fields);
    return fields;
}

/* The other moment at which the clocks show the same, or else this one. */
static uint64_t twin_of(uint64_t when)
{
    long offset = local_fields(when).tm_gmtoff;
    for (int64_t side = -1; side <= 1; side += 2) {
        long other = local_fields(shifted(when, side * (int64_t)(3 * HOUR))).tm_gmtoff;
        uint64_t twin = shifted(when, (offset - other) * (int64_t)SECOND);
        if (other != offset && local_fields(twin).tm_gmtoff == other)
            return twin;
    }
    return when;
}

static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    bool found =
        length && strncasecmp(*text, word, length) == 0 && !isalpha((unsigned char)(*text)[length]);
    *text += found ? length : 0;
    return found;
}

/* A failed attempt may have filled in some fields, so each has a copy. */
static bool take_pattern(const char **text, const char *pattern, struct tm *fields)
{
    struct tm copy = *fields;
    const char *end = strptime(*text, pattern, &copy);
    if (!end || isdigit((unsigned char)*end))
        return false;
    *fields = copy;
    *text = end;
    return true;
}

static bool take_date(const char **text, struct typed *typed)
{
    static const char *const patterns[] = {"%Y-%m-%d", "%Y/%m/%d", "%b %d %Y",
                                           "%d %b %Y", "%b %d",    "%d %b"};
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        const char *rest = *text;
        struct tm fields = typed->fields;
        bool has_year = strchr(patterns[i], 'Y');
        /* In "Jan 31 03:00", the 03 is no year. */
        if (!take_pattern(&rest, patterns[i], &fields) || *rest == ':' ||
            (has_year && fields.tm_year < 70))
            continue;
        *text = rest + (toupper((unsigned char)*rest) == 'T' && isdigit((unsigned char)rest[1]));
        typed->fields = fields;
        typed->has_year = has_year;
        return typed->has_date = true;
    }
    return false;
}

static bool take_time(const char **text, struct typed *typed)
{
    static const char *const patterns[] = {"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"};
    bool noon = take_word(text, "noon");
    typed->has_time = noon || take_word(text, "midnight");
    typed->fields.tm_hour = noon ? 12 : 0;
    for (size_t i = 0; i < LENGTH(patterns) && !typed->has_time; i++)
        typed->has_time = take_pattern(text, patterns[i], &typed->fields);
    if (typed->has_time && **text == '.' && isdigit((unsigned char)(*text)[1]))
        for (uint64_t unit = SECOND / 10; isdigit((unsigned char)*++*text); unit /= 10)
            typed->fraction += unit * (uint64_t)(**text - '0');
    return typed->has_time;
}

/* The local zone's own names are known too, so that a time can be copied from a report. */
static bool take_zone(const char **text, struct typed *typed)
{
    struct tm zone = {0};
    bool utc = take_word(text, "UTC") || take_word(text, "GMT");
    if (take_pattern(text, "%z", &zone) || utc) {
        typed->offset = zone.tm_gmtoff;
        return typed->has_zone = true;
    }
    for (int summer = 0; summer <= 1; summer++)
        if (take_word(text, tzname[summer])) {
            typed->fields.tm_isdst = summer;
            return true;
        }
    return false;
}

static bool take_day(const char **text, struct typed *typed)
{
    typed->days_ago = take_word(text, "yesterday");
    return typed->names_day = typed->days_ago || take_word(text, "today");
}

static bool read_typed(const char *text, struct typed *typed)
{
    *typed = (struct typed){.fields.tm_isdst = -1};
    tzset();
    while (*(text += strspn(text, " ,"))) {
        bool dated = typed->has_date || typed->names_day;
        if (!(!dated && (take_day(&text, typed) || take_date(&text, typed))) &&
            !(!typed->has_time && (take_word(&text, "at") || take_time(&text, typed))) &&
            !(typed->has_time && !typed->has_zone && take_zone(&text, typed)))
            return false;
    }
    return typed->has_date || typed->names_day || typed->has_time;
}

static struct tm fields_at(const struct typed *typed, uint64_t when)
{
    struct tm fields = {0};
    time_t seconds = (time_t)(when / SECOND) + typed->offset;
    (typed->has_zone ? gmtime_r : localtime_r)(&seconds, &fields);
    return fields;
}

/* The typed time on that day, or some days later. 0 if it is out of range. */
static uint64_t on_day(const struct typed *typed, struct tm day, int days_later)
{
    struct tm fields = typed->fields;
    fields.tm_year = day.tm_year;
    fields.tm_mon = day.tm_mon;
    fields.tm_mday = day.tm_mday + days_later;
    time_t seconds = typed->has_zone ? timegm(&fields) - typed->offset : mktime(&fields);
    bool sound = seconds > 0 && (uint64_t)seconds < LATEST_TIME / SECOND;
    uint64_t when = sound ? (uint64_t)seconds * SECOND + typed->fraction : 0;
    if (!sound || typed->has_zone || typed->fields.tm_isdst >= 0)
        return when;
    uint64_t twin = twin_of(when);
    return typed->second_time ? MAX(when, twin) : MIN(when, twin);
}

static uint64_t distance_to_recording(uint64_t when, const struct when_context *context)
{
    return elapsed(when, context->first) + elapsed(context->last, when);
}

/* mktime() would take the 30th of February for a day in March. */
static uint64_t on_date(const struct typed *typed, int year)
{
    struct tm day = {
        .tm_year = year, .tm_mon = typed->fields.tm_mon, .tm_mday = typed->fields.tm_mday};
    timegm(&day);
    return day.tm_mon == typed->fields.tm_mon ? on_day(typed, day, 0) : 0;
}

static uint64_t nearest(const struct typed *typed, const struct when_context *context)
{
    struct tm last = fields_at(typed, context->last);
    uint64_t best = 0;
    for (int step = -1; step <= 1; step++) {
        uint64_t when =
            typed->has_date ? on_date(typed, last.tm_year + step) : on_day(typed, last, step);
        if (distance_to_recording(when, context) <= distance_to_recording(best, context))
            best = when;
    }
    return best;
}

/* 23:50 to 00:10 passes midnight, and 03:10 to 03:00 is a mistake. */
static uint64_t next_after(const struct typed *typed, uint64_t after)
{
    uint64_t same_day = on_day(typed, fields_at(typed, after), 0),
             next_day = on_day(typed, fields_at(typed, after), 1);
    return same_day < after && next_day - after < DAY * 3 / 4 ? next_day : same_day;
}

static uint64_t place(const struct typed *typed, const struct when_context *context)
{
    if (typed->names_day)
        return on_day(typed, fields_at(typed, context->now), -typed->days_ago);
    if (typed->has_year)
        return on_date(typed, typed->fields.tm_year);
    return context->after && !typed->has_date ? next_after(typed, context->after)
                                              : nearest(typed, context);
}

static uint64_t clock_time(const char *text, const struct when_context *context)
{
    struct typed typed;
    if (!read_typed(text, &typed))
        return 0;
    uint64_t first = place(&typed, context);
    typed.second_time = true;
    uint64_t second = place(&typed, context), earlier = MIN(first, second),
             later = MAX(first, second);
    if (context->after)
        return earlier > context->after ? earlier : later;
    return distance_to_recording(earlier, context) < distance_to_recording(later, context) ? earlier
                                                                                           : later;
}

static uint64_t unit_named(const char **text)
{
    static const struct {
        const char *names[5];
        uint64_t ns;
    } units[] = {{{"ms"}, MILLISECOND},
                 {{"s", "sec", "second", "seconds"}, SECOND},
                 {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
                 {{"h", "hour", "hours"}, HOUR},
                 {{"d", "day", "days"}, DAY}};
    for (size_t i = 0; i < LENGTH(units); i++)
        for (size_t name = 0; name < LENGTH(units[i].names); name++)
            if (take_word(text, units[i].names[name] ?: ""))
                return units[i].ns;
    return 0;
}

/* Such as 90s, 1h30m or 2 days. A bare number could as well be an hour of the day, unless it is 0.
 */
static bool take_length(const char **text, uint64_t *ns)
{
    double sum = 0;
    const char *start = *text;
    while (isdigit((unsigned char)**text)) {
        char digits[LONGEST_WHEN], *end;
        size_t length = strspn(*text, "0123456789.");
        snprintf(digits, sizeof(digits), "%.*s", (int)length, *text);
        double number = strtod(digits, &end);
        *text += length + strspn(*text + length, " ");
        uint64_t unit = unit_named(text);
        if (*end || (!unit && number > 0))
            return false;
        sum += number * (double)unit;
        *text += strspn(*text, " ");
    }
    *ns = (uint64_t)MIN(sum + 0.5, (double)LATEST_TIME / 2);
    return *text > start;
}

static bool relative_time(const char *text, const struct when_context *context, uint64_t *when)
{
    char sign = (char)(*text == '-' || *text == '+' ? *text++ : '\0');
    uint64_t ns;
    if (!take_length(&text, &ns))
        return false;
    if (!sign && take_word(&text, "ago"))
        *when = elapsed(ns, context->now);
    else if (sign == '-')
        *when = elapsed(ns, context->last);
    else
        *when = (sign && context->after ? context->after : context->first) + ns;
    return !*text;
}

bool parse_when(const char *text, const struct when_context *context, uint64_t *when)
{
    text += strspn(text, " ");
    if (strlen(text) >= LONGEST_WHEN)
        return false;
    if (strcasecmp(text, "now") == 0) {
        *when = context->now;
        return true;
    }
    if (text[0] == '@') {
        double seconds = strtod(text + 1, &(char *){0});
        bool plain = text[1] && !text[1 + strspn(text + 1, "0123456789.")];
        *when = plain && seconds < (double)LATEST_TIME / SECOND - 1
                    ? (uint64_t)(seconds * 1e6 + 0.5) * MICROSECOND
                    : 0;
        return *when;
    }
    return relative_time(text, context, when) || (*when = clock_time(text, context));
}

struct label show_clock(uint64_t when, unsigned styles)
{
    char pattern[32], fraction[8] = "";
    struct label label = {""};
    struct tm fields = local_fields(when);
    if (styles & CLOCK_WITH_MILLISECONDS)
        snprintf(fraction, sizeof(fraction), ".%03u", (unsigned)(when % SECOND / MILLISECOND));
    snprintf(pattern, sizeof(pattern), "%s%%T%s%s", styles & CLOCK_WITH_DATE ? "%F " : "", fraction,
             styles & CLOCK_WITH_ZONE ? " %Z" : "");
    if (!strftime(label.text, sizeof(label.text), pattern, &fields)) /* a zone with a long name */
        strftime(label.text, sizeof(label.text), "%F %T %z", &fields);
    return label;
}

struct label show_iso_time(uint64_t when)
{
    struct label label;
    struct tm fields = local_fields(when);
    size_t used = strftime(label.text, sizeof(label.text), "%FT%T", &fields);
    unsigned minutes = (unsigned)labs(fields.tm_gmtoff) / 60;
    snprintf(label.text + used, sizeof(label.text) - used, ".%03u%c%02u:%02u",
             (unsigned)(when % SECOND / MILLISECOND), fields.tm_gmtoff < 0 ? '-' : '+',
             minutes / 60 % 100, minutes % 60);
    return label;
}

unsigned date_unless_same_day(uint64_t one, uint64_t other)
{
    struct tm a = local_fields(one), b = local_fields(other);
    return a.tm_year == b.tm_year && a.tm_yday == b.tm_yday ? 0 : CLOCK_WITH_DATE;
}

unsigned zone_unless_same(uint64_t one, uint64_t other)
{
    return local_fields(one).tm_gmtoff == local_fields(other).tm_gmtoff ? 0 : CLOCK_WITH_ZONE;
}

unsigned zone_if_ambiguous(uint64_t when)
{
    return twin_of(when) == when ? 0 : CLOCK_WITH_ZONE;
}
