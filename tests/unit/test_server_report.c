#include "base/units.h"
#include "output/server_report.h"

#include "printed.h"

/* In 2 s, it served 1,000 requests of 1 ms, most of them for `client`. */
static void add_daemon(daemon_loads *loads, const char *name, const char *client)
{
    struct client_load clients[] = {{"10.0.0.9", false, 100, 0, 100 * MILLISECOND},
                                    {"", false, 900, 4 * MIB, 900 * MILLISECOND}};
    struct daemon_load daemon = {
        .host = "mds1",
        .role = ROLE_METADATA,
        .watched = 2 * SECOND,
        .cpu = SECOND / 2,
        .stages = {[STAGE_CPU] = 250 * MILLISECOND, [STAGE_JOURNAL] = 750 * MILLISECOND},
        .clients = {clients, LENGTH(clients)}};
    SET_TEXT(clients[1].name, client);
    SET_TEXT(daemon.name, name);
    daemon_loads_add(loads, &daemon);
}

TEST(a_server_reports_its_rates_stages_clients_and_gaps)
{
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    add_daemon(&loads, "mds.a", "builder7 (client.4312)");
    struct agent_gap gap = {"the disks are hidden", "run it as root"};
    struct agent_facts facts = {"mds1", .gaps = {&gap, 1}};
    AUTO_FREE char *text = PRINTED(server_report_text, &facts, &loads);
    assert_has(text, "mds1: 1 storage daemon, watched for 2.0s");
    assert_has(text, "mds.a 500 2.0 1.0ms 25%\n");
    assert_has(text, "mds.a journal 75% 750us\n cpu 25% 250us\n\n");
    assert_has(text, "mds.a 90% 450 2.0 1.0ms builder7 (client.4312)\n 10%");
    assert_has(text, "the disks are hidden");
    assert_has(text, "run it as root");

    json_auto_t *json = parsed(PRINTED(server_report_json, &facts, &loads));
    assert_number_at(json, "daemons.0.requests_per_second", 500);
    assert_number_at(json, "daemons.0.cpu_share", 0.25);
    assert_number_at(json, "daemons.0.stages_us.journal", 750);
    assert_number_at(json, "daemons.0.clients.0.share", 0.9);
    assert_text_at(json, "gaps.0.cure", "run it as root");
}

TEST(an_idle_or_empty_server_has_a_report_too)
{
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    struct agent_facts facts = {0};
    AUTO_FREE char *empty = PRINTED(server_report_text, &facts, &loads);
    assert_has(empty, "no storage daemon");
    daemon_loads_add(&loads, &(struct daemon_load){.name = "osd.0"});
    AUTO_FREE char *idle = PRINTED(server_report_text, &facts, &loads);
    assert_has(idle, "osd.0 0.0 0.0\n");
    assert_lacks(idle, "STAGE");
    json_auto_t *json = parsed(PRINTED(server_report_json, &facts, &loads));
    assert_null_at(json, "daemons.0.mean_us");
    assert_null_at(json, "daemons.0.stages_us");
}

TEST(names_stay_text)
{
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    add_daemon(&loads, HOSTILE, HOSTILE);
    struct agent_gap gap = {HOSTILE, HOSTILE};
    struct agent_facts facts = {HOSTILE, .gaps = {&gap, 1}};
    AUTO_FREE char *text = PRINTED(server_report_text, &facts, &loads);
    assert_plain(text);
    assert_has(text, HOSTILE_IN_TERMINAL);
    json_auto_t *json = parsed(PRINTED(server_report_json, &facts, &loads));
    assert_text_at(json, "host", HOSTILE_IN_JSON);
    assert_text_at(json, "daemons.0.clients.0.name", HOSTILE_IN_JSON);
    assert_text_at(json, "gaps.0.reason", HOSTILE_IN_JSON);
}

RUN(CASE(a_server_reports_its_rates_stages_clients_and_gaps),
    CASE(an_idle_or_empty_server_has_a_report_too), CASE(names_stay_text))
