/* From spans to the verdict: each cause is named on its evidence, and not on a near miss. */
#include "analyze/findings.h"
#include "analyze/verdict.h"
#include "base/units.h"
#include "record/codec.h"
#include "split/splitter.h"

#include "check.h"

#include <linux/fuse.h>

enum { MASTER, CHUNK0, CHUNK1, SERVER_COUNT };
enum { CALLER = 100, HANDLER = 200, INODE = 7 };

#define US MICROSECOND
#define MS MILLISECOND
#define PROMPT (100 * US)

static struct {
    struct servers servers;
    struct splitter *splitter;
    struct run run;
    uint64_t now, last_echo, round_trip;
    findings list;
} lab;

static int end_run(void **state)
{
    if (lab.splitter)
        splitter_free(lab.splitter);
    servers_free(&lab.servers);
    run_free(&lab.run);
    findings_free(&lab.list);
    memset(&lab, 0, sizeof(lab));
    return 0;
}

static void add(struct span span)
{
    splitter_add(lab.splitter, &span, &lab.run.profile);
}

static void begin_run(const char *filesystem, uint64_t round_trip)
{
    static const char *const addresses[] = {"192.0.2.10:9421", "192.0.2.20:9422",
                                            "192.0.2.21:9422"};
    end_run(NULL);
    lab.run = (struct run){.command = COPY_TEXT("trace"),
                           .path = COPY_TEXT("/mnt"),
                           .filesystem = COPY_TEXT(filesystem),
                           .client = COPY_TEXT("mfsmount"),
                           .remote = true};
    PUSH(lab.run.phases)->name = COPY_TEXT("all");
    lab.now = 10 * SECOND;
    lab.round_trip = round_trip;
    struct conditions conditions = {
        lab.now,      .remote = true, .sched = true, .fuse = true,
        .wire = true, .daemon = true, .paths = true, .nodes_are_inodes = true};
    lab.splitter = splitter_new(&conditions, &lab.servers);
    for (uint32_t i = 0; i < SERVER_COUNT; i++) {
        struct address address;
        assert_int_equal(address_parse(addresses[i], &address), 0);
        servers_index(&lab.servers, &address);
        add((struct span){.kind = SPAN_ROLE, .role = {i, i ? ROLE_DATA : ROLE_METADATA}});
    }
    lab.last_echo = lab.now - SECOND;
}

static void echo_until(uint64_t time)
{
    for (; lab.last_echo < time; lab.last_echo += 50 * MS)
        for (uint32_t host = 0; host < SERVER_COUNT; host++)
            add((struct span){lab.last_echo, lab.last_echo + lab.round_trip,
                              .kind = SPAN_ROUND_TRIP, .round_trip.host = host});
}

/* One call that sends one request. */
struct act {
    enum op op;
    const char *path;
    int64_t result;
    uint32_t server, pid;
    uint64_t service, offset;
    enum life_sign sign;
    bool ignored;
};

static void finish_call(const struct act *act, uint64_t start, uint64_t end)
{
    struct span call = {start, end, CALLER, SPAN_CALL,
                        .call = {act->op, act->pid ?: CALLER, act->result,
                                 .path = COPY_TEXT(act->path ?: "/mnt/a/file"), .process = "app"}};
    add(call);
    lab.now = MAX(lab.now, end + US);
}

static void perform(struct act act)
{
    uint64_t start = lab.now, end = start + lab.round_trip + (act.service ?: PROMPT);
    bool moves = op_moves_bytes(act.op);
    echo_until(end + 200 * MS);
    add((struct span){start, end, HANDLER, SPAN_REQUEST,
                      .request = {op_name(act.op), .inode = INODE, .server = act.server,
                                  .sent = 100, .received = 100, .sign = act.sign,
                                  .role = act.server ? ROLE_DATA : ROLE_METADATA, .answered = true,
                                  .ignored = act.ignored}});
    add((struct span){start, end, HANDLER, SPAN_SLEEP, .sleep = {SLEEP_BLOCKED, .woken = end}});
    add((struct span){start, end, CALLER, SPAN_FUSE,
                      .fuse = {HANDLER, act.op == OP_READ ? FUSE_READ : (moves ? FUSE_WRITE : 0),
                               .node = INODE, .offset = act.offset,
                               .size = moves ? (uint64_t)act.result : 0}});
    finish_call(&act, start, end);
}

static void repeat(int count, struct act act)
{
    while (count--)
        perform(act);
}

/* Through a recording's coding, which must lose nothing that a verdict rests on. */
static const struct finding *verdict(void)
{
    lab.run.profile.end = lab.now - 10 * SECOND;
    json_auto_t *json = encode_profile(&lab.run.profile);
    struct allowance allowance = {.file_size = GIB};
    profile_free(&lab.run.profile);
    assert_true(decode_profile(json, &lab.run.profile, &allowance));
    allowance_free(&allowance);
    findings_free(&lab.list);
    lab.list = findings_of(&lab.run);
    CLEANUP(verdict_free) struct verdict found = verdict_of(&lab.run, &lab.list);
    return found.cause;
}

static const struct finding *assert_verdict(const char *id, const char *culprit)
{
    const struct finding *cause = verdict();
    assert_string_equal(cause ? cause->id : "none", id);
    if (cause)
        assert_string_equal(cause->culprit, culprit);
    return cause;
}

#define assert_no_verdict() assert_verdict("none", NULL)

static void assert_says(const struct finding *cause, const char *words)
{
    if (!strstr(cause->text, words))
        fail_msg("\"%s\" lacks \"%s\"", cause->text, words);
}

TEST(a_stall_is_told_by_the_call_that_met_it)
{
    begin_run("moosefs", PROMPT);
    repeat(100, (struct act){OP_MKDIR});
    assert_no_verdict();
    perform((struct act){OP_MKDIR, .service = 3 * SECOND});
    const struct finding *cause = assert_verdict("server-stalled", "192.0.2.10:9421");
    assert_says(cause, "One mkdir call waited 3.0s");
    assert_true(cause->share > 0.99);
}

TEST(an_mds_that_confirmed_a_stat_may_be_waiting_for_another_client)
{
    struct act stat = {OP_STAT, .service = 3 * SECOND, .sign = SIGN_ACKNOWLEDGEMENT};
    begin_run("cephfs", PROMPT);
    perform(stat);
    assert_no_verdict();
    stat.ignored = true;
    perform(stat);
    assert_verdict("server-stalled", "192.0.2.10:9421");
}

static void wait_for_folder(uint64_t start, uint64_t end)
{
    add((struct span){start, end, CALLER + 1, SPAN_SLEEP,
                      .sleep = {SLEEP_BLOCKED, WAKER_SIBLING, .woken = end}});
    add((struct span){start, end, CALLER + 1, SPAN_CALL,
                      .call = {OP_MKDIR, CALLER, .path = COPY_TEXT("/mnt/a/b"), .process = "app"}});
}

TEST(threads_that_queue_behind_a_stalled_call_suffer_from_the_stall)
{
    begin_run("moosefs", PROMPT);
    for (int i = 0; i < 100; i++) {
        uint64_t start = lab.now;
        perform((struct act){OP_MKDIR, .service = MS});
        wait_for_folder(start, lab.now);
    }
    assert_verdict("folder-lock", "/mnt/a");
    uint64_t start = lab.now;
    perform((struct act){OP_MKDIR, .service = 3 * SECOND});
    for (int thread = 0; thread < 9; thread++)
        wait_for_folder(start, lab.now + (uint64_t)thread);
    assert_true(assert_verdict("server-stalled", "192.0.2.10:9421")->share > 0.99);
}

static void read_from_both(int count, uint64_t first, uint64_t second)
{
    for (int i = 0; i < count; i++) {
        perform((struct act){OP_READ, .result = MIB, .server = CHUNK0, .service = first});
        perform((struct act){OP_READ, .result = MIB, .server = CHUNK1, .service = second});
    }
}

TEST(a_server_is_slow_for_a_spell_only_if_its_peers_were_not)
{
    begin_run("moosefs", PROMPT);
    read_from_both(500, PROMPT, PROMPT);
    read_from_both(50, 20 * MS, 20 * MS);
    assert_no_verdict();

    begin_run("moosefs", PROMPT);
    read_from_both(500, PROMPT, PROMPT);
    repeat(50, (struct act){OP_READ, .result = MIB, .server = CHUNK1, .service = 20 * MS});
    assert_no_verdict(); /* its peer was not asked meanwhile */
    read_from_both(50, PROMPT, 20 * MS);
    assert_says(assert_verdict("slow-server", "192.0.2.21:9422"), "about 20.0ms each");
}

TEST(a_master_is_busy_if_its_time_varies_far_above_its_best)
{
    begin_run("moosefs", PROMPT);
    repeat(200, (struct act){OP_MKDIR, .service = 8 * MS});
    assert_no_verdict();
    for (uint64_t i = 0; i < 200; i++)
        perform((struct act){OP_MKDIR, .service = PROMPT + i % 4 * 10 * MS});
    assert_says(assert_verdict("server-busy", "192.0.2.10:9421"), "An agent on 192.0.2.10");
}

static void walk(int files, enum op op)
{
    perform((struct act){OP_READDIR, "/mnt/tree"});
    for (int i = 0; i < files; i++) {
        AUTO_FREE char *path = format("/mnt/tree/%d", i);
        perform((struct act){OP_STAT, path});
        if (op)
            perform((struct act){op, path, op == OP_READ ? (int64_t)MIB : 0});
    }
}

TEST(a_walk_is_more_specific_than_its_round_trips)
{
    begin_run("moosefs", MS);
    walk(500, OP_NONE);
    assert_says(assert_verdict("tree-walk", "app"), "501 names");
    begin_run("moosefs", MS);
    walk(500, OP_CHOWN);
    assert_says(assert_verdict("tree-walk", "app"), "changes every file");
    begin_run("moosefs", MS);
    walk(500, OP_READ); /* a copy has to visit what it copies */
    assert_verdict("round-trips-dominate", "192.0.2.10:9421");
}

TEST(a_short_walk_on_a_healthy_cluster_is_only_a_note)
{
    begin_run("moosefs", PROMPT);
    walk(1000, OP_NONE);
    assert_no_verdict();
    assert_string_equal(lab.list.items[0].id, "tree-walk");
    assert_false(lab.list.items[0].warning);
}

TEST(a_name_is_asked_for_again_only_if_the_caller_has_not_changed_it)
{
    begin_run("moosefs", MS);
    for (int i = 0; i < 200; i++) {
        perform((struct act){OP_STAT, .result = -ENOENT});
        perform((struct act){OP_CREATE});
    }
    assert_verdict("round-trips-dominate", "192.0.2.10:9421");
    repeat(400, (struct act){OP_STAT, .result = -ENOENT});
    assert_says(assert_verdict("repeated-lookups", "app"), "missing names");
}

static void write_and_sync(int64_t size)
{
    begin_run("moosefs", PROMPT);
    for (uint64_t i = 0; i < 200; i++) {
        perform((struct act){OP_WRITE, .result = size, .server = CHUNK0, .offset = i * MIB});
        perform((struct act){OP_FSYNC, .server = CHUNK0, .service = 2 * MS});
    }
}

TEST(syncs_are_a_habit_only_after_small_writes)
{
    write_and_sync(2048);
    assert_says(assert_verdict("sync-heavy", "app on /mnt/a/file"), "2.0 KiB");
    write_and_sync(MIB);
    assert_no_verdict();
}

static void read_pages(uint64_t stride)
{
    begin_run("moosefs", PROMPT);
    for (uint64_t i = 0; i < 2000; i++)
        perform((struct act){OP_READ, .result = PAGE, .server = CHUNK0, .offset = i * stride});
}

TEST(scattered_pages_are_not_too_small)
{
    read_pages(PAGE);
    assert_verdict("small-io", "app on /mnt/a/file");
    read_pages(5 * PAGE);
    assert_no_verdict();
}

static void stat_with_recalls(uint64_t inode)
{
    begin_run("cephfs", PROMPT);
    for (int i = 0; i < 40; i++) {
        add((struct span){lab.now, lab.now, .kind = SPAN_RECALL, .recall = {inode}});
        perform((struct act){OP_STAT, .service = 10 * MS});
    }
}

TEST(another_client_is_blamed_only_for_the_file_that_goes_back_and_forth)
{
    stat_with_recalls(INODE);
    assert_verdict("other-client", "/mnt/a/file");
    stat_with_recalls(INODE + 1);
    assert_no_verdict();
}

TEST(a_folder_that_is_taken_back_for_our_own_listings_shows_no_other_client)
{
    begin_run("cephfs", PROMPT);
    for (int i = 0; i < 40; i++) {
        add((struct span){lab.now, lab.now, .kind = SPAN_RECALL, .recall = {INODE, i % 3 == 0}});
        perform((struct act){OP_STAT, .service = 10 * MS});
    }
    assert_no_verdict();
}

TEST(a_stat_of_a_shared_folder_is_not_put_down_to_a_writer_of_files)
{
    stat_with_recalls(INODE);
    perform((struct act){OP_READDIR, .service = 10 * MS});
    assert_verdict("other-client", "/mnt/a/file");
    CLEANUP(verdict_free) struct verdict found = verdict_of(&lab.run, &lab.list);
    assert_non_null(strstr(found.headline, "using the same folder"));
}

static void leave_unanswered(bool delivered)
{
    begin_run("moosefs", PROMPT);
    uint64_t start = lab.now;
    lab.now += 2 * SECOND;
    add((struct span){
        start, lab.now, .kind = SPAN_UNANSWERED,
        .request = {"mkdir", .role = ROLE_METADATA, .delivered = delivered, .ignored = true}});
    add((struct span){start, lab.now, CALLER, SPAN_WAITING, .call = {OP_MKDIR, CALLER}});
}

TEST(a_call_that_has_not_returned_blames_a_server_only_if_its_host_has_the_request)
{
    leave_unanswered(true);
    assert_verdict("server-stalled", "192.0.2.10:9421");
    leave_unanswered(false);
    assert_no_verdict();
    CLEANUP(verdict_free) struct verdict found = verdict_of(&lab.run, &lab.list);
    assert_true(starts_with(found.headline, "No cause can be named"));
}

TEST(trimming_symptoms_loses_names_but_no_time)
{
    uint64_t seed = 16, waited = 0, kept = 0;
    CLEANUP(symptoms_free) struct symptoms list = {0};
    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *path = format("/%u", (unsigned)(random_next(&seed) % 5000));
        AUTO_FREE char *process = format("p%u", (unsigned)(random_next(&seed) % 2000));
        struct symptom row = {random_next(&seed) % SYMPTOM_COUNT, .object = path, .actor = process,
                              .calls = 1, .waited = random_next(&seed) % SECOND};
        symptoms_add(&list, &row);
        waited += row.waited;
        assert_true(list.count <= PROFILE_MAX_SYMPTOMS);
    }
    FOR_EACH (row, list)
        kept += row->waited;
    assert_int_equal(kept, waited);
}

#define RUN_CASE(name) cmocka_unit_test_teardown(name, end_run)
RUN(RUN_CASE(a_stall_is_told_by_the_call_that_met_it),
    RUN_CASE(an_mds_that_confirmed_a_stat_may_be_waiting_for_another_client),
    RUN_CASE(threads_that_queue_behind_a_stalled_call_suffer_from_the_stall),
    RUN_CASE(a_server_is_slow_for_a_spell_only_if_its_peers_were_not),
    RUN_CASE(a_master_is_busy_if_its_time_varies_far_above_its_best),
    RUN_CASE(a_walk_is_more_specific_than_its_round_trips),
    RUN_CASE(a_short_walk_on_a_healthy_cluster_is_only_a_note),
    RUN_CASE(a_name_is_asked_for_again_only_if_the_caller_has_not_changed_it),
    RUN_CASE(syncs_are_a_habit_only_after_small_writes),
    RUN_CASE(scattered_pages_are_not_too_small),
    RUN_CASE(another_client_is_blamed_only_for_the_file_that_goes_back_and_forth),
    RUN_CASE(a_folder_that_is_taken_back_for_our_own_listings_shows_no_other_client),
    RUN_CASE(a_stat_of_a_shared_folder_is_not_put_down_to_a_writer_of_files),
    RUN_CASE(a_call_that_has_not_returned_blames_a_server_only_if_its_host_has_the_request),
    RUN_CASE(trimming_symptoms_loses_names_but_no_time))
