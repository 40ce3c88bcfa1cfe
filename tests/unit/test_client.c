#include "check.h"
#include "host/client.h"
#include "host/forks.h"

#include <unistd.h>

static const struct client_type *client_of(const char *filesystem)
{
    return &fs_type_named(filesystem)->client;
}

/* Frees them. */
static void check_options(setting_list *options, const char *expected)
{
    char text[512] = "";
    FOR_EACH (option, *options)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s=%s ", option->name,
                 option->value);
    settings_free(options);
    assert_string_equal(text, expected);
}

TEST(the_mount_table_gives_only_listed_options)
{
    setting_list options = {0};
    client_add_options(&options, client_of("cephfs"),
                       "rw,noatime,name=ann,secret=AQD9,,=,mds_namespace=home,rasize=0,nowsync,"
                       "fsc=ann@example.org,wsize=12345678901234567");
    check_options(&options, "noatime= rasize=0 nowsync= ");
    client_add_options(&options, client_of("ext4"), "sync,rasize=0,usrjquota=ann");
    check_options(&options, "sync= ");
}

TEST(a_command_line_gives_only_listed_options)
{
    static const char words[] = "ceph-fuse\0--key\0AQD9\0--id=ann\0--client-cache-size\0"
                                "99\0--client_oc=false\0-o\0noatime,key=AQD9\0-osync\0"
                                "--fuse_disable_pagecache\0home\0-o";
    setting_list options = {0};
    client_add_arguments(&options, client_of("cephfs"), words, sizeof(words));
    check_options(&options, "client_cache_size=99 client_oc=false noatime= sync= "
                            "fuse_disable_pagecache= ");
}

TEST(parameters_give_only_listed_options)
{
    setting_list options = {0};
    client_add_parameters(&options, client_of("moosefs"),
                          "mfsmaster: ann\nmfspassword: hunter2\nmfsmd5pass: 2ab9\n\nmfstimeout:\n"
                          "mfsnoxattrs: (defined)\nmfscachemode: (not defined)\n"
                          "mfsnobsdlocks: FALSE\nmfsnoposixlocks: TRUE\nmfsattrcacheto: 1.000");
    check_options(&options, "mfsnoxattrs= mfsnoposixlocks= mfsattrcacheto=1.000 ");
}

#define CHECK_VERSION(filesystem, bytes, expected)                                                 \
    do {                                                                                           \
        AUTO_FREE char *found =                                                                    \
            client_version_in(client_of(filesystem), bytes, sizeof(bytes) - 1);                    \
        assert_string_equal(found ?: "none", expected);                                            \
    } while (0)

TEST(a_version_is_found_only_where_it_is_sure)
{
    CHECK_VERSION("moosefs", "1.2\0@(#) version: 3.0.117-1, build: 1341", "3.0.117");
    CHECK_VERSION("moosefs", "@(#) version: .", "none");
    CHECK_VERSION("glusterfs", "glusterfs 10.3", "10.3");
    CHECK_VERSION("cephfs", "\000127.0.0.1\0001.2.11\0since 15.2.0\00017.2.6-100.el9\0", "17.2.6");
    CHECK_VERSION("cephfs", "\00016.2.15\00017.2.6\0", "none");
    CHECK_VERSION("cephfs", "16.2.15", "none");
    CHECK_VERSION("cephfs", "", "none");
}

/* This program has the fork's name in it, as its table of filesystems does. Its parent has not. */
TEST(a_fork_is_told_by_its_daemons_program)
{
    const struct fs_type *moosefs = fs_type_named("moosefs");
    assert_string_equal(fork_or_original(moosefs, getpid())->name, "lizardfs");
    assert_string_equal(fork_or_original(moosefs, getppid())->name, "moosefs");
    assert_string_equal(fork_or_original(moosefs, 0)->name, "moosefs");
    assert_string_equal(fork_or_original(fs_type_named("cephfs"), getpid())->name, "cephfs");
}

RUN(CASE(a_fork_is_told_by_its_daemons_program), CASE(the_mount_table_gives_only_listed_options),
    CASE(a_command_line_gives_only_listed_options), CASE(parameters_give_only_listed_options),
    CASE(a_version_is_found_only_where_it_is_sure))
