/* Merged hosts: how many clients there are, how many suffered, and whether they agree. */
#include "analyze/agreement.h"
#include "review/fleet.h"

#include "invented.h"

#define SECOND_MASTER "192.0.2.11:9421"

static study clusters;

static const struct hindsight *merge_files(text_list paths)
{
    study_free(&clusters);
    assert_int_equal(fleet_read(&clusters, &paths, &(struct review_request){0}, &(struct error){0}),
                     0);
    free(screen_of(&clusters));
    return &clusters.items->hindsight;
}

static const struct hindsight *merge_hosts(const struct invention *hosts, size_t count)
{
    CLEANUP(texts_free) text_list paths = {0};
    for (size_t i = 0; i < count; i++) {
        struct invention host = hosts[i];
        host.time.to = host.time.to ?: 60;
        invent_file(*PUSH(paths) = format("file%zu", i), host);
    }
    return merge_files(paths);
}

#define MERGE(...)                                                                                 \
    merge_hosts((struct invention[]){__VA_ARGS__},                                                 \
                sizeof((struct invention[]){__VA_ARGS__}) / sizeof(struct invention))

static void assert_said(const char *words)
{
    AUTO_FREE char *text = describe_fleet(clusters.items);
    assert_string_equal(text, words);
}

static void assert_said_of_incident(size_t number, const char *words)
{
    const struct run *run = clusters.items;
    assert_true(number < run->hindsight.incidents.count);
    AUTO_FREE char *text =
        describe_incident_agreement(run, &run->hindsight.incidents.items[number]);
    assert_has(text, words);
}

#define AGREE "they agree on the server: " MASTER

TEST(healthy_clients_add_up)
{
    MERGE({"a"}, {"b", .started = NEW_YEAR + 10 * SECOND}, {"c", "/elsewhere"});
    assert_said("No client of 3 saw a fault.");
    assert_int_equal(clusters.count, 1);
    assert_int_equal(calls_in(clusters.items), 3 * 60 * CALLS_A_SECOND);
    assert_int_equal(run_length(clusters.items), 70 * SECOND);
}

TEST(the_first_recording_sets_the_window_for_all)
{
    CLEANUP(texts_free) text_list paths = {0};
    for (uint64_t i = 0; i < 20; i++) {
        *PUSH(paths) = format("node%d", (int)i);
        invent_file(paths.items[i], (struct invention){paths.items[i], .time = {0, 10},
                                                       .started = NEW_YEAR + i * SECOND});
    }
    study_free(&clusters);
    assert_int_equal(
        fleet_read(&clusters, &paths, &(struct review_request){{"9s", "+3s"}}, &(struct error){0}),
        0);
    assert_int_equal(clusters.items->hindsight.hosts.count, 12);
    assert_int_equal(clusters.items->hindsight.absent.count, 8);
    assert_int_equal(calls_in(clusters.items), 3 * 10 * CALLS_A_SECOND);
}

TEST(one_client_or_all)
{
    MERGE({"a"}, {"b", .stalls = {{20, 24}}}, {"c"});
    assert_said("It is one client of 3: b. 2 others used the server that it blames, and saw no "
                "fault.");
    MERGE({"a", .stalls = {{20, 24}}}, {"b", .stalls = {{20, 24}}}, {"c"});
    assert_said("It is 2 of 3 clients, and " AGREE ".");
    const struct hindsight *both = MERGE({"a", .stalls = {{20, 24}}}, {"b", .stalls = {{21, 24}}});
    assert_said("It is both clients, and " AGREE ".");
    assert_int_equal(both->incidents.count, 1);
}

TEST(clients_that_blame_different_servers_do_not_agree)
{
    MERGE({"a", .stalls = {{20, 24}}}, {"b", .blamed = SECOND_MASTER, .stalls = {{20, 24}}});
    assert_said("It is both clients, and they do not agree on a server or a cause.");
}

TEST(an_idle_client_vouches_for_nothing)
{
    MERGE({"a", .idle = {0, 60}}, {"b", .stalls = {{20, 24}}}, {"c", .stalls = {{20, 24}}});
    assert_said("It is both clients, and " AGREE ". 1 more did not use the cluster then.");
    MERGE({"a", .idle = {15, 30}}, {"b", .stalls = {{20, 24}}}, {"c", .time = {0, 10}});
    assert_said("It is b, the only client that used the cluster then.");
    assert_said_of_incident(0, "the only client");
}

TEST(a_host_with_several_mounts_is_one_client)
{
    const struct hindsight *files =
        MERGE({"a", "/one", .stalls = {{20, 24}}}, {"b"}, {"a", "/two", .stalls = {{20, 24}}});
    assert_int_equal(files->hosts.count, 2);
    assert_said_of_incident(0, "It is one client of 2: a.");
    invent_segment("folder",
                   (struct invention){"a", "/one", .time = {0, 60}, .stalls = {{20, 24}}});
    invent_segment("folder",
                   (struct invention){"a", "/two", .time = {0, 60}, .stalls = {{20, 24}}});
    const struct hindsight *folder = merge_files((text_list){(char *[]){"folder", "file1"}, 2});
    assert_int_equal(folder->hosts.count, 2);
    assert_int_equal(folder->hosts.items->calls, 2 * (56 * CALLS_A_SECOND + 1));
    assert_said("It is one client of 2: a. 1 other used the server that it blames, and saw no "
                "fault.");
}

TEST(hosts_of_one_name_count_apart_if_they_cannot_be_one)
{
    MERGE({"localhost"}, {"localhost", .stalls = {{20, 24}}});
    AUTO_FREE char *text = screen_of(&clusters);
    assert_has(text, "It is one client of 2: file1.");
    assert_has(text, "file1 has another's host name and mount");
    assert_int_equal(MERGE({"a"}, {"a", .started = NEW_YEAR + HOUR})->hosts.count, 1);
}

TEST(a_long_incident_joins_the_two_of_another_client_in_either_order)
{
    struct invention twice = {"a", .stalls = {{10, 13}, {20, 23}}},
                     once = {"b", .stalls = {{10, 23}}};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(MERGE(i ? twice : once, i ? once : twice, {"c"})->incidents.count, 1);
        assert_said_of_incident(0, "It is 2 of 3 clients");
    }
}

TEST(a_skewed_clock_does_not_make_two_incidents_of_one)
{
    struct invention late = {"b", .started = NEW_YEAR + 8 * SECOND, .stalls = {{20, 23}}};
    assert_int_equal(MERGE({"a", .stalls = {{20, 23}}}, late)->incidents.count, 1);
    assert_said("It is both clients, and " AGREE ".");
    late.started = NEW_YEAR + HOUR;
    assert_int_equal(MERGE({"a", .stalls = {{20, 23}}}, late)->incidents.count, 2);
    assert_said("It is both clients, and " AGREE
                ". No two suffered at the same time, unless their clocks differ.");
}

TEST(two_clusters_are_kept_apart_and_long_names_fit_the_screen)
{
    const char *name = "worker-0123456789-abcdefghijklmnopqrstuvwxyz.rack17.storage.example.org";
    MERGE({name, .stalls = {{10, 13}, {30, 35}}}, {"b"}, {"c"}, {"d"},
          {"e", .server = SECOND_MASTER}, {"f", "/idle", .idle = {0, 60}});
    assert_int_equal(clusters.count, 3);
    assert_int_equal(clusters.items->hindsight.hosts.count, 4);
    study_free(&clusters);
}

RUN(IN_SCRATCH(healthy_clients_add_up), IN_SCRATCH(the_first_recording_sets_the_window_for_all),
    IN_SCRATCH(one_client_or_all), IN_SCRATCH(clients_that_blame_different_servers_do_not_agree),
    IN_SCRATCH(an_idle_client_vouches_for_nothing),
    IN_SCRATCH(a_host_with_several_mounts_is_one_client),
    IN_SCRATCH(hosts_of_one_name_count_apart_if_they_cannot_be_one),
    IN_SCRATCH(a_long_incident_joins_the_two_of_another_client_in_either_order),
    IN_SCRATCH(a_skewed_clock_does_not_make_two_incidents_of_one),
    IN_SCRATCH(two_clusters_are_kept_apart_and_long_names_fit_the_screen))
