#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "model/address.h"

#include "check.h"

#include <inttypes.h>
#include <jansson.h>

TEST(sizes_and_times_read_as_people_type_them)
{
    static const struct {
        int (*parse)(const char *text, uint64_t *value);
        const char *text;
        uint64_t value;
    } cases[] = {
        {parse_bytes, "4096", 4096},           {parse_bytes, "4k", 4096},
        {parse_bytes, " 4 KiB\r\n", 4096},     {parse_bytes, "1.5M", 3 * MIB / 2},
        {parse_bytes, "2GB", 2 * GIB},         {parse_duration, "2", 2 * SECOND},
        {parse_duration, "0.25s", SECOND / 4}, {parse_duration, "10MS", 10 * MILLISECOND},
        {parse_duration, "3m", 180 * SECOND},  {parse_count, "007", 7},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        uint64_t value = 0;
        assert_int_equal(cases[i].parse(cases[i].text, &value), 0);
        assert_int_equal(value, cases[i].value);
    }
}

TEST(what_is_not_a_size_is_refused)
{
    static const char *const wrong[] = {"",    "k",     "-1",   "+1",  "1.5", "4x",
                                        "4k4", "1,000", "0x10", "1e3", "nan"};
    uint64_t value;
    for (size_t i = 0; i < LENGTH(wrong); i++)
        assert_int_equal(parse_bytes(wrong[i], &value), -EINVAL);
    assert_int_equal(parse_bytes("99999999999999999999", &value), -ERANGE);
    assert_int_equal(parse_bytes("9999999999T", &value), -ERANGE);
}

TEST(any_size_survives_being_written_and_read)
{
    for (uint64_t seed = 1, i = 0; i < 10000; i++) {
        uint64_t number = random_below(&seed, 1 << 20), power = random_below(&seed, 5), value = 0;
        AUTO_FREE char *text = format("%" PRIu64 "%c", number, "bkMgT"[power]);
        assert_int_equal(parse_bytes(text, &value), 0);
        assert_int_equal(value, number << (10 * power));
    }
}

TEST(durations_are_shown_in_three_figures)
{
    assert_string_equal(show_duration(11.26e6).text, "11.3ms");
    assert_string_equal(show_duration(999.7e3).text, "1.0ms");
    assert_string_equal(show_duration(250e3).text, "250us");
    assert_string_equal(show_duration(7200e9).text, "7200s");
}

TEST(addresses_come_back_as_they_were_written)
{
    static const char *const right[] = {"10.0.0.2", "10.0.0.2:9421", "2001:db8::2",
                                        "[2001:db8::2]:6800"};
    static const char *const wrong[] = {"",          "master",     "abcd",           "10.0.0",
                                        "10.0.0.2:", "10.0.0.2:0", "10.0.0.2:65536", "[::1",
                                        "[::1]x"};
    struct address address;
    char text[ADDRESS_TEXT_SIZE];
    for (size_t i = 0; i < LENGTH(right); i++) {
        assert_int_equal(address_parse(right[i], &address), 0);
        address_show(&address, text);
        assert_string_equal(text, right[i]);
    }
    for (size_t i = 0; i < LENGTH(wrong); i++)
        assert_int_equal(address_parse(wrong[i], &address), -EINVAL);
}

TEST(any_bytes_become_valid_and_harmless_text)
{
    for (uint64_t seed = 2, round = 0; round < 20000; round++) {
        char bytes[12] = {0}, cut[9];
        for (size_t i = 0; i < sizeof(bytes) - 1; i++)
            bytes[i] = (char)(random_below(&seed, 2) ? 0x80 + random_below(&seed, 64)
                                                     : random_next(&seed));
        AUTO_FREE char *utf8 = text_as_utf8(bytes);
        AUTO_FREE char *shown = text_for_terminal(bytes);
        text_fit(cut, sizeof(cut), bytes);
        json_auto_t *valid = json_pack("[sss]", utf8, shown, cut);
        assert_non_null(valid);
        for (const char *at = shown; *at; at++)
            assert_true((unsigned char)*at >= ' ' && *at != 0x7f);
    }
    AUTO_FREE char *kept = text_for_terminal("r\xc3\xa9sum\xc3\xa9 \x1b[2J\xc2\x9b\xff");
    assert_string_equal(kept, "r\xc3\xa9sum\xc3\xa9 \\x1b[2J\\xc2\\x9b\\xff");
}

TEST(a_tidy_path_names_what_a_walk_would_reach)
{
    static const char *const names[] = {"a", "bc", "..", ".", "", "...", ".x"};
    for (uint64_t seed = 5, round = 0; round < 2000; round++) {
        char path[128] = "/", expected[128] = "";
        for (uint64_t left = random_below(&seed, 12); left; left--) {
            const char *name = names[random_below(&seed, LENGTH(names))];
            snprintf(strchr(path, '\0'), 8, "%s/", name);
            if (equal(name, ".."))
                *(strrchr(expected, '/') ?: expected) = '\0';
            else if (name[0] && !equal(name, "."))
                snprintf(strchr(expected, '\0'), 8, "/%s", name);
        }
        path_tidy(path);
        assert_string_equal(path, expected[0] ? expected : "/");
    }
    assert_null(path_beneath("/ab", "/a"));
    assert_string_equal(path_beneath("/a/b", "/a"), "/b");
    assert_string_equal(path_beneath("/a", "/"), "/a");
}

RUN(CASE(a_tidy_path_names_what_a_walk_would_reach), CASE(sizes_and_times_read_as_people_type_them),
    CASE(what_is_not_a_size_is_refused), CASE(any_size_survives_being_written_and_read),
    CASE(durations_are_shown_in_three_figures), CASE(addresses_come_back_as_they_were_written),
    CASE(any_bytes_become_valid_and_harmless_text))
