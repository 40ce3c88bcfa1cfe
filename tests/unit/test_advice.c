#include "analyze/advice.h"
#include "check.h"
#include "fs/advice.h"
#include "fs/fs_type.h"

#include <ctype.h>

static const char *const filesystems[] = {"cephfs", "moosefs", "lizardfs", "glusterfs",
                                          "nfs",    "ext4",    "fuse"};

static const struct trouble usual = {.address = "192.168.100.107:6800",
                                     .daemon = "osd.113",
                                     .host = "storage-12",
                                     .device = "nvme10n1",
                                     .pool = "12",
                                     .client = "builder7 (client.4312)",
                                     .process = "python3",
                                     .path = "/mnt/shared/logs",
                                     .pid = 1234567,
                                     .share = 0.8,
                                     .share_in_requests = 0.6};

static struct trouble all_named(const char *name)
{
    return (struct trouble){.address = name,
                            .daemon = name,
                            .host = name,
                            .device = name,
                            .pool = name,
                            .client = name,
                            .process = name,
                            .path = name,
                            .share = 1,
                            .share_in_requests = 1};
}

static void check_wording(const char *text)
{
    size_t length = strlen(text), backquotes = 0;
    for (const char *at = text; *at; at++) {
        backquotes += *at == '`';
        assert_false(iscntrl((unsigned char)*at) || (at[0] == '{' && at[1] != '}'));
    }
    if (length > LONGEST_ADVICE || backquotes % 2 || text[length - 1] != '.' ||
        !(isupper((unsigned char)text[0]) || text[0] == '`') || strstr(text, "(null)"))
        fail_msg("%s", text);
}

static void check_every_case(struct trouble trouble)
{
    for (size_t i = 0; i < LENGTH(filesystems); i++)
        for (trouble.kind = 0; trouble.kind < TROUBLE_COUNT; trouble.kind++)
            for (trouble.role = 0; trouble.role < ROLE_COUNT; trouble.role++) {
                struct run run = {.filesystem = (char *)filesystems[i], .remote = i != 4};
                AUTO_FREE char *text = advice_on(&run, &trouble);
                check_wording(text);
            }
}

TEST(every_trouble_has_advice_whatever_is_known)
{
    char endless[4096] = "";
    memset(endless, 'x', sizeof(endless) - 1);
    const char *const names[] = {NULL, "", endless, "a\033[2J\nb", "`id`", "\xff%s%n", "-rf"};
    check_every_case(usual);
    for (size_t i = 0; i < LENGTH(names); i++)
        check_every_case(all_named(names[i]));
}

/* A row that is too long would be passed over in silence. */
static void check_rows(const struct advice *table)
{
    for (const struct advice *row = table; row && row->text; row++) {
        size_t length = row->saving ? strlen(" Projected: about 99% less waiting.") : 0;
        for (const char *at = row->text; *at; at++, length++)
            if (at[0] == '{' && at[1] != '}') {
                size_t key = strcspn(at, "|}"), whole = strcspn(at, "}");
                length += key < whole ? whole - key - 2 : key > strlen("{device") ? 21 : 8;
                at += whole;
            }
        if (length > LONGEST_ADVICE)
            fail_msg("%zu bytes: %s", length, row->text);
    }
}

TEST(every_row_has_room_for_its_names)
{
    check_rows(general_advice);
    for (size_t i = 0; i < LENGTH(filesystems); i++)
        check_rows(fs_type_named(filesystems[i])->advice);
}

static bool says(const struct run *run, struct trouble trouble, const char *words)
{
    AUTO_FREE char *text = advice_on(run, &trouble);
    check_wording(text);
    return strstr(text, words) != NULL;
}

#define TROUBLE(...) ((struct trouble){__VA_ARGS__})

TEST(commands_have_the_real_names)
{
    const struct run ceph = {.filesystem = "cephfs", .remote = true};
    assert_true(says(&ceph, TROUBLE(TROUBLE_SLOW_SERVER, ROLE_DATA, .daemon = "osd.3"),
                     "`ceph osd primary-affinity osd.3 0`"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_SLOW_SERVER, ROLE_DATA, "10.0.0.7:6800"),
                     "grep -F 10.0.0.7:6800`"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_SERVER_FROZE, ROLE_METADATA, .daemon = "mds.a"),
                     "`ceph mds fail a`"));
    assert_false(says(&ceph, TROUBLE(TROUBLE_SLOW_DISK, .daemon = "mon.a"), "ceph osd"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_CLIENT_STOPPED, .pid = 42), "`kill -CONT 42`"));
    assert_true(
        says(&ceph, TROUBLE(TROUBLE_JITTER, .address = "[2001:db8::7]:6800"), "`mtr 2001:db8::7`"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_JITTER, .address = "2001:db8::7"), " 2001:db8::7`"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_JITTER, .address = "10.0.0.7:6800"), " 10.0.0.7`"));
}

TEST(a_name_cannot_change_a_command)
{
    const struct run ceph = {.filesystem = "cephfs", .remote = true};
    const struct run nfs = {.filesystem = "nfs", .remote = true};
    assert_true(says(&ceph, TROUBLE(TROUBLE_SERVER_FROZE, ROLE_METADATA, .daemon = "mds.a';$(b)"),
                     "`ceph mds fail 'a'\\'';$(b)'`"));
    assert_true(says(&ceph, TROUBLE(TROUBLE_SERVER_FROZE, ROLE_METADATA, .daemon = "mds.--all"),
                     "`ceph mds fail RANK`"));
    assert_true(
        says(&nfs, TROUBLE(TROUBLE_SLOW_SERVER, .address = "10.0.0.7:2049"), "'ssh 10.0.0.7 sudo"));
    assert_true(says(&nfs, TROUBLE(TROUBLE_SLOW_SERVER, .address = "a;b"), "'ssh SERVER sudo"));
}

TEST(an_option_that_is_set_is_not_advised)
{
    static const struct {
        const char *filesystem, *option, *unhelpful, *helpful;
        enum trouble_kind kind;
    } cases[] = {
        {"moosefs", "mfsentrycacheto", "0.000", "60.000", TROUBLE_REPEATED_NAMES},
        {"moosefs", "mfsnegentrycacheto", "0.000", "300.000", TROUBLE_MISSING_NAMES},
        {"glusterfs", "negative-timeout", "0", "60", TROUBLE_MISSING_NAMES},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct run run = {.filesystem = (char *)cases[i].filesystem, .remote = true};
        settings_put(&run.options, "mfsattrcacheto", "60.000");
        settings_put(&run.options, "mfsdirentrycacheto", "60.000");
        settings_put(&run.options, cases[i].option, cases[i].unhelpful);
        assert_true(says(&run, TROUBLE(cases[i].kind), cases[i].option));
        settings_put(&run.options, cases[i].option, cases[i].helpful);
        assert_false(says(&run, TROUBLE(cases[i].kind), cases[i].option));
        settings_free(&run.options);
    }
    const struct run unknown = {.filesystem = "moosefs", .remote = true};
    assert_true(says(&unknown, TROUBLE(TROUBLE_REPEATED_NAMES), "Unless"));
}

TEST(an_option_that_does_harm_is_named)
{
    struct run run = {.filesystem = "nfs", .remote = true, .client_kind = CLIENT_KERNEL};
    assert_true(says(&run, TROUBLE(TROUBLE_REPEATED_NAMES), "actimeo=60"));
    assert_false(says(&run, TROUBLE(TROUBLE_SMALL_WRITES), "Mount"));
    settings_put(&run.options, "sync", "");
    assert_true(says(&run, TROUBLE(TROUBLE_SMALL_WRITES), "without the option sync"));
    settings_put(&run.options, "lookupcache", "pos");
    assert_true(says(&run, TROUBLE(TROUBLE_MISSING_NAMES), "lookupcache=all"));
    assert_false(says(&run, TROUBLE(TROUBLE_REPEATED_NAMES), "lookupcache"));
    settings_put(&run.options, "noac", "");
    assert_true(says(&run, TROUBLE(TROUBLE_REPEATED_NAMES), "without noac"));
    settings_free(&run.options);
}

TEST(a_saving_is_projected_from_the_shares)
{
    const struct run run = {.filesystem = "cephfs", .remote = true};
    assert_true(says(&run, TROUBLE(TROUBLE_FOLDER_LOCK, .share = 0.74), "Projected: about 74% "));
    assert_true(says(&run, TROUBLE(TROUBLE_FOLDER_LOCK, .share = 1), " 99% "));
    assert_true(says(&run, TROUBLE(TROUBLE_MANY_SYNCS, .share = 0.8), " 72% "));
    assert_true(says(&run, TROUBLE(TROUBLE_TREE_WALK, .share_in_requests = 0.8), " 70% "));
    assert_true(
        says(&run, TROUBLE(TROUBLE_ROUND_TRIPS, .amount = 4, .share_in_requests = 0.8), " 40% "));
    assert_false(
        says(&run, TROUBLE(TROUBLE_ROUND_TRIPS, .amount = 16, .share_in_requests = 1), "8"));
    assert_false(says(&run, TROUBLE(TROUBLE_FOLDER_LOCK), "Projected"));
    assert_false(says(&run, TROUBLE(TROUBLE_LOSS, .share = 0.9), "Projected"));
}

RUN(CASE(every_trouble_has_advice_whatever_is_known), CASE(every_row_has_room_for_its_names),
    CASE(commands_have_the_real_names), CASE(a_name_cannot_change_a_command),
    CASE(an_option_that_is_set_is_not_advised), CASE(an_option_that_does_harm_is_named),
    CASE(a_saving_is_projected_from_the_shares))
