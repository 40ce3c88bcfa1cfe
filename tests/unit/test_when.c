/* Times as people type them, and as reports print them. */
#include "base/util.h"
#include "base/when.h"

#include "check.h"

/* As rules, so that no zone files are needed. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define LORD_HOWE "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"

#define NEW_YEAR (UINT64_C(1798761600) * SECOND)     /* 2027-01-01 00:00 UTC */
#define CLOCKS_GO_ON (NEW_YEAR + 86 * DAY + HOUR)    /* in Berlin, from 02:00 to 03:00 */
#define CLOCKS_GO_BACK (NEW_YEAR + 303 * DAY + HOUR) /* and from 03:00 to 02:00 */

static const char *const zones[] = {
    "UTC0", BERLIN, "IST-5:30", "<+0545>-5:45", LORD_HOWE, "<-03>3", "NST3:30NDT,M3.2.0,M11.1.0"};

static void live_in(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static uint64_t parsed_in(const char *text, struct when_context context)
{
    uint64_t when = 0;
    return parse_when(text, &context, &when) ? when : 0;
}

TEST(each_form_means_what_the_manual_says)
{
    live_in("UTC0");
    uint64_t first = NEW_YEAR + 22 * HOUR, last = first + 6 * HOUR, now = last + 5 * HOUR;
    const struct {
        const char *text;
        uint64_t when;
    } cases[] = {{"0", first},
                 {"90s", first + 90 * SECOND},
                 {"1h30m", first + 90 * MINUTE},
                 {"1.5 hours", first + 90 * MINUTE},
                 {"-10m", last - 10 * MINUTE},
                 {"10 min ago", now - 10 * MINUTE},
                 {"now", now},
                 {"03:00", first + 5 * HOUR},
                 {"3am", first + 5 * HOUR},
                 {"11:30 PM", first + 90 * MINUTE},
                 {"midnight", first + 2 * HOUR},
                 {"23:00:15.25", first + HOUR + 15250 * MILLISECOND},
                 {"yesterday at 3am", NEW_YEAR + 3 * HOUR},
                 {"today", NEW_YEAR + DAY},
                 {"Jan 2 03:00", first + 5 * HOUR},
                 {"31 Dec", NEW_YEAR - DAY},
                 {"2027-01-02T03:00Z", first + 5 * HOUR},
                 {"2027-01-02 08:30 +05:30", first + 5 * HOUR},
                 {"@1798761600.5", NEW_YEAR + SECOND / 2}};
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(parsed_in(cases[i].text, (struct when_context){first, last, now}),
                         cases[i].when);
}

TEST(what_is_no_time_is_refused)
{
    live_in("UTC0");
    const char *const texts[] = {"",    "3",     "25:00",      "2027-02-30", "03:00 04:00", "5x",
                                 "-",   "@",     "1.2.3s",     "at",         "03:00 PST",   "soon",
                                 "@-5", "13 pm", "9999-01-01", "-5m ago"};
    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_int_equal(parsed_in(texts[i], (struct when_context){NEW_YEAR, NEW_YEAR, NEW_YEAR}),
                         0);
}

TEST(an_end_follows_its_start)
{
    live_in("UTC0");
    uint64_t from = NEW_YEAR + DAY - 10 * MINUTE;
    struct when_context context = {NEW_YEAR, NEW_YEAR + 3 * DAY, NEW_YEAR + 3 * DAY, from};
    assert_int_equal(parsed_in("00:10", context), from + 20 * MINUTE);
    assert_int_equal(parsed_in("+5m", context), from + 5 * MINUTE);
    assert_int_equal(parsed_in("23:40", context), from - 10 * MINUTE); /* which is then refused */
}

TEST(the_hour_that_repeats_is_the_one_that_was_recorded)
{
    live_in(BERLIN);
    uint64_t summer = CLOCKS_GO_BACK - 30 * MINUTE, winter = summer + HOUR;
    assert_int_equal(parsed_in("02:30", (struct when_context){summer - HOUR, summer + MINUTE}),
                     summer);
    assert_int_equal(parsed_in("02:30", (struct when_context){winter - MINUTE, winter + HOUR}),
                     winter);
    struct when_context both = {summer - HOUR, winter + HOUR};
    assert_int_equal(parsed_in("02:30", both), winter);
    assert_int_equal(parsed_in("02:30 CEST", both), summer);
    both.after = summer;
    assert_int_equal(parsed_in("02:40", both), summer + 10 * MINUTE);
    assert_int_equal(parsed_in("02:10", both), summer + 40 * MINUTE);
    assert_true(zone_if_ambiguous(summer) && zone_if_ambiguous(winter));
    assert_false(zone_if_ambiguous(summer - HOUR) || zone_if_ambiguous(winter + HOUR));
    assert_false(zone_if_ambiguous(CLOCKS_GO_ON - MINUTE) || zone_if_ambiguous(CLOCKS_GO_ON));
    assert_true(zone_unless_same(CLOCKS_GO_ON - MINUTE, CLOCKS_GO_ON));
}

TEST(whatever_a_report_prints_is_read_back)
{
    uint64_t seed = 1;
    const uint64_t changes[] = {CLOCKS_GO_ON, CLOCKS_GO_BACK, NEW_YEAR,
                                NEW_YEAR + 92 * DAY + 15 * HOUR /* Lord Howe's go back */};
    for (int i = 0; i < 2000; i++) {
        live_in(zones[random_below(&seed, LENGTH(zones))]);
        uint64_t when = i % 2 ? NEW_YEAR + random_below(&seed, 365 * DAY)
                              : changes[random_below(&seed, LENGTH(changes))] - 2 * HOUR +
                                    random_below(&seed, 4 * HOUR);
        when -= when % MILLISECOND;
        struct when_context context = {when - random_below(&seed, 6 * HOUR),
                                       when + random_below(&seed, 6 * HOUR), when + 9 * DAY};
        unsigned styles = (unsigned)random_below(&seed, 8) | zone_if_ambiguous(when);
        uint64_t shown = styles & CLOCK_WITH_MILLISECONDS ? when : when - when % SECOND;
        assert_int_equal(parsed_in(show_iso_time(when).text, context), when);
        assert_int_equal(parsed_in(show_clock(when, styles).text, context), shown);
        context.after = shown - SECOND - random_below(&seed, 2 * HOUR);
        assert_int_equal(parsed_in(show_clock(when, styles).text, context), shown);
    }
}

TEST(any_text_gives_a_time_in_range_or_none)
{
    const char *const words[] = {"2027-", "01",  "-",  ":",   "9999999999999", "T",    " ", "h",
                                 "ago",   "Jan", "pm", "UTC", "yesterday",     "\xff", ".", "+",
                                 "@",     "0",   "3",  "d",   "CEST",          "1970-"};
    uint64_t seed = 2, found = 0;
    live_in(BERLIN);
    for (int i = 0; i < 20000; i++) {
        char text[128], *end = text;
        for (uint64_t count = 1 + random_below(&seed, 6); count; count--)
            end = stpcpy(end, words[random_below(&seed, LENGTH(words))]);
        uint64_t when = parsed_in(text, (struct when_context){NEW_YEAR, NEW_YEAR + DAY, NEW_YEAR});
        assert_true(when <= LATEST_TIME);
        found += when > 0;
    }
    assert_true(found > 100);
}

RUN(CASE(each_form_means_what_the_manual_says), CASE(what_is_no_time_is_refused),
    CASE(an_end_follows_its_start), CASE(the_hour_that_repeats_is_the_one_that_was_recorded),
    CASE(whatever_a_report_prints_is_read_back), CASE(any_text_gives_a_time_in_range_or_none))
