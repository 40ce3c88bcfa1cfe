/* Which cause inside a data server is the verdict. Calls wait 10 s in all, in a run of 10 s. */
#include "analyze/findings.h"
#include "base/units.h"

#include "check.h"

#define CALLS UINT64_C(100)
#define RUN_TIME (10 * SECOND)

/* Each of its requests has 4 KiB, and spends its share of `waited` at the disk. */
static struct recovery_load *add_osd(struct run *run, const char *name, uint64_t waited)
{
    struct culprit row = {
        {.host = "host", .kind = STAGE_DISK, .culprit = "sdb"}, CAUSE_DATA, waited};
    SET_TEXT(row.place.daemon, name);
    culprits_add(&run->profile.culprits, &row);
    symptoms_add(&run->profile.symptoms,
                 &(struct symptom){SYMPTOM_DISK, .daemon = name, .host = "host", .object = "sdb",
                                   .calls = CALLS, .waited = waited, .longest = waited / CALLS});
    struct daemon_load *daemon = PUSH(run->profile.loads);
    *daemon = (struct daemon_load){.host = "host", .role = ROLE_DATA, .watched = RUN_TIME};
    SET_TEXT(daemon->name, name);
    *PUSH(daemon->clients) = (struct client_load){"us", true, CALLS, CALLS * 4 * KIB, waited};
    daemon->recovery = (struct recovery_load){.requests = CALLS, CALLS * 4 * KIB, waited};
    return &daemon->recovery;
}

static struct run run_of_writes(void)
{
    struct run run = {
        .command = COPY_TEXT("trace"), .filesystem = COPY_TEXT("cephfs"), .remote = true};
    PUSH(run.phases);
    struct op_stats *stats = profile_op(&run.profile, 0, OP_WRITE);
    stats->split.ns[CAUSE_DATA] = run.profile.end = RUN_TIME;
    for (uint64_t i = 0; i < CALLS; i++)
        histogram_add(&stats->latency, RUN_TIME / CALLS);
    return run;
}

static struct work_load steady(uint64_t messages_per_second, uint64_t mib_per_second)
{
    return (struct work_load){10 * messages_per_second, 10 * mib_per_second * MIB, RUN_TIME};
}

static const char *verdict_id(const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    return list.count && can_lead(list.items) ? list.items->id : "";
}

TEST(heavy_work_explains_the_slow_disk_and_a_trickle_does_not)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    struct recovery_load *load = add_osd(&run, "osd.3", RUN_TIME);
    load->work[WORK_SCRUB] = steady(100, 2);
    assert_string_equal(verdict_id(&run), "slow-disk");
    load->work[WORK_SCRUB] = steady(1, 80);
    CLEANUP(findings_free) findings list = findings_of(&run);
    assert_string_equal(list.items[0].headline, "osd.3 on host is busy scrubbing");
    assert_non_null(strstr(list.items[0].advice, "nodeep-scrub"));
    assert_string_equal(list.items[1].id, "slow-disk");
    assert_string_equal(list.items[1].explained_by, "recovery");
}

TEST(many_small_objects_are_heavy_too)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    struct recovery_load *load = add_osd(&run, "osd.3", RUN_TIME);
    load->work[WORK_RECOVERY] = steady(10, 1);
    assert_string_equal(verdict_id(&run), "slow-disk");
    load->work[WORK_RECOVERY] = steady(300, 1);
    assert_string_equal(verdict_id(&run), "recovery");
}

TEST(work_that_is_small_beside_the_clients_load_is_no_cause)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    struct recovery_load *load = add_osd(&run, "osd.3", RUN_TIME);
    load->work[WORK_RECOVERY] = steady(10, 20);
    load->bytes = 10 * load->work[WORK_RECOVERY].bytes;
    assert_string_equal(verdict_id(&run), "slow-disk");
}

TEST(a_disk_that_is_as_slow_without_the_work_is_to_blame)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    struct recovery_load *load = add_osd(&run, "osd.3", RUN_TIME);
    load->work[WORK_RECOVERY] = steady(40, 80);
    load->requests = CALLS / 2;
    load->time = RUN_TIME / 2;
    assert_string_equal(verdict_id(&run), "slow-disk");
    load->time = RUN_TIME / 10 * 9;
    assert_string_equal(verdict_id(&run), "recovery");
}

TEST(work_on_one_server_does_not_excuse_the_disk_of_another)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    add_osd(&run, "osd.3", 4 * SECOND)->work[WORK_RECOVERY] = steady(40, 80);
    add_osd(&run, "osd.4", 6 * SECOND);
    assert_string_equal(verdict_id(&run), "slow-disk");
}

TEST(work_that_hurts_nobody_is_no_cause)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    add_osd(&run, "osd.3", SECOND / 2)->work[WORK_RECOVERY] = steady(100, 200);
    assert_string_equal(verdict_id(&run), "");
}

TEST(a_wait_for_the_object_itself_needs_no_heavy_work)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    struct recovery_load *load = add_osd(&run, "osd.3", SECOND);
    culprits_add(&run.profile.culprits,
                 &(struct culprit){{"host", "osd.3", STAGE_LOCK}, CAUSE_DATA, 8 * SECOND});
    load->work[WORK_SCRUB] = steady(1, 0);
    assert_string_not_equal(verdict_id(&run), "recovery");
    load->held = 8 * SECOND;
    assert_string_equal(verdict_id(&run), "recovery");
}

TEST(another_daemon_of_the_cluster_is_not_blamed_for_a_queue)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    add_osd(&run, "osd.3", SECOND / 2);
    struct daemon_load *daemon = run.profile.loads.items;
    daemon->cpu = RUN_TIME;
    symptoms_add(&run.profile.symptoms,
                 &(struct symptom){SYMPTOM_QUEUE, .address = "10.0.0.3:6800", .daemon = "osd.3",
                                   .host = "host", .calls = CALLS, .waited = 8 * SECOND,
                                   .end = RUN_TIME});
    struct client_load *other = PUSH(daemon->clients);
    *other = (struct client_load){"builder7 (client.4312)", .requests = 9 * CALLS};
    assert_string_equal(verdict_id(&run), "server-busy");
    SET_TEXT(other->name, "mds.0 (10.0.0.1)");
    assert_string_not_equal(verdict_id(&run), "server-busy");
    SET_TEXT(other->name, "osd.1");
    assert_string_not_equal(verdict_id(&run), "server-busy");
}

TEST(a_starved_osd_is_named_though_most_calls_wait_for_it_through_the_journal)
{
    CLEANUP(run_free) struct run run = run_of_writes();
    add_osd(&run, "osd.3", SECOND / 10);
    struct symptom queue = {SYMPTOM_QUEUE,     .address = "10.0.0.3:6800",
                            .daemon = "osd.3", .host = "host",
                            .calls = 5,        .waited = 2 * SECOND};
    struct symptom journal = {SYMPTOM_JOURNAL, .address = queue.address, .daemon = "osd.3",
                              .calls = 20, .waited = 5 * SECOND};
    struct server_stats *server = profile_server(&run.profile, queue.address);
    server->role = ROLE_DATA;
    SET_TEXT(server->host, "host");
    symptoms_add(&run.profile.symptoms, &queue);
    symptoms_add(&run.profile.symptoms, &journal);
    assert_string_equal(verdict_id(&run), "slow-journal");
    run.profile.loads.items->run_queue = RUN_TIME;
    assert_string_equal(verdict_id(&run), "slow-server");
}

RUN(CASE(a_starved_osd_is_named_though_most_calls_wait_for_it_through_the_journal),
    CASE(another_daemon_of_the_cluster_is_not_blamed_for_a_queue),
    CASE(heavy_work_explains_the_slow_disk_and_a_trickle_does_not),
    CASE(many_small_objects_are_heavy_too),
    CASE(work_that_is_small_beside_the_clients_load_is_no_cause),
    CASE(a_disk_that_is_as_slow_without_the_work_is_to_blame),
    CASE(work_on_one_server_does_not_excuse_the_disk_of_another),
    CASE(work_that_hurts_nobody_is_no_cause),
    CASE(a_wait_for_the_object_itself_needs_no_heavy_work))
