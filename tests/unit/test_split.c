/* The split, from spans alone. Times here are in microseconds. */
#include "split/splitter.h"

#include "check.h"
#include "output/explain.h"
#include "split/rules.h"

#include <linux/fuse.h>

enum { CALLER = 10, OTHER_CALLER, WORKER, HANDLER, OTHER_HANDLER };
enum { MASTER, CHUNKSERVER };
enum { FILE_A = 100, FILE_B };

static const struct conditions remote = {.remote = true,
                                         .sched = true,
                                         .fuse = true,
                                         .wire = true,
                                         .daemon = true,
                                         .nodes_are_inodes = true};
static const struct conditions local = {.sched = true, .fuse = true, .block = true, .disks = true};

static VECTOR(struct span) spans;
static struct profile profile;

static struct span *add(enum span_kind kind, uint32_t thread, uint64_t start, uint64_t end)
{
    struct span *span = PUSH(spans);
    span->kind = kind;
    span->thread = thread;
    span->start = SECOND + start * MICROSECOND;
    span->end = SECOND + end * MICROSECOND;
    return span;
}

static void call(enum op op, uint32_t thread, uint64_t start, uint64_t end)
{
    add(SPAN_CALL, thread, start, end)->call.op = op;
}

static void fuse(uint32_t thread, uint32_t handler, uint64_t node, uint64_t start, uint64_t end)
{
    add(SPAN_FUSE, thread, start, end)->fuse =
        (struct fuse_request){.handler = handler, .node = node};
}

static struct sleep *asleep(uint32_t thread, enum sleep_reason reason, uint64_t start, uint64_t end)
{
    struct span *span = add(SPAN_SLEEP, thread, start, end);
    span->sleep = (struct sleep){reason, WAKER_SIBLING,
                                 reason == SLEEP_PREEMPTED ? span->start : span->end, 0};
    return &span->sleep;
}

static struct request *request(uint32_t server, uint32_t thread, uint64_t inode, uint64_t start,
                               uint64_t end)
{
    struct request *request = &add(SPAN_REQUEST, thread, start, end)->request;
    *request = (struct request){.type = "x",
                                .inode = inode,
                                .server = server,
                                .answered = true,
                                .role = server == MASTER ? ROLE_METADATA : ROLE_DATA,
                                .kind = server == MASTER ? REQUEST_FOREGROUND : REQUEST_BACKGROUND};
    return request;
}

static void round_trip(uint64_t length)
{
    for (uint32_t host = MASTER; host <= CHUNKSERVER; host++)
        add(SPAN_ROUND_TRIP, 0, 0, length)->round_trip.host = host;
}

static int as_the_collector_would(const void *a, const void *b)
{
    const struct span *first = a, *second = b;
    return COMPARE(splitter_wants_early(second), splitter_wants_early(first))
               ?: COMPARE(first->end, second->end) ?: COMPARE(first->kind == SPAN_CALL, second->kind == SPAN_CALL);
}

static bool rule_was_used[RULE_COUNT];

/* Every call of every test goes through this. */
static void assert_tiled(void *context, const struct slow_call *slow)
{
    struct split sum = {0};
    FOR_EACH (stretch, slow->stretches) {
        uint64_t length = split_total(&stretch->split);
        enum cause cause = stretch->rule->cause;
        assert_int_equal(stretch->start, split_total(&sum));
        assert_true(length && (cause == CAUSE_VARIES || stretch->split.ns[cause] == length));
        split_add(&sum, &stretch->split);
        rule_was_used[stretch->rule - split_rules] = true;
    }
    assert_int_equal(split_total(&sum), slow->length);
    assert_memory_equal(&sum, &slow->split, sizeof(sum));
}

static void split_all(struct conditions conditions)
{
    CLEANUP(servers_free) struct servers servers = {0};
    for (int host = MASTER; host <= CHUNKSERVER; host++)
        servers_index(&servers, &(struct address){.ip.s6_addr = {host}, .port = 1});
    profile_free(&profile);
    struct splitter *splitter = splitter_new(&conditions, &servers);
    splitter_set_explaining(splitter, true);
    splitter_set_listener(splitter, (struct slow_call_listener){assert_tiled});
    SORT(spans, as_the_collector_would);
    FOR_EACH (span, spans)
        splitter_add(splitter, span, &profile);
    splitter_free(splitter);
    spans.count = 0;
}

#define assert_cause(op, cause, microseconds)                                                      \
    assert_int_equal(profile_op(&profile, 0, op)->split.ns[cause], (microseconds)*MICROSECOND)
#define assert_requests(op, count)                                                                 \
    assert_int_equal(requests_total(&profile_op(&profile, 0, op)->requests), count)

static void create_of_11_ms(void)
{
    call(OP_CREATE, CALLER, 0, 11000);
    for (uint64_t start = 100; start < 11000; start += 5500) {
        fuse(CALLER, HANDLER, FILE_A, start, start + 5300);
        asleep(HANDLER, SLEEP_BLOCKED, start + 60, start + 5280);
        request(MASTER, HANDLER, FILE_A, start + 50, start + 5250);
    }
}

TEST(the_round_trip_decides_between_network_and_server)
{
    create_of_11_ms();
    round_trip(5100);
    split_all(remote);
    assert_cause(OP_CREATE, CAUSE_ROUND_TRIP, 10200);
    assert_cause(OP_CREATE, CAUSE_METADATA, 200);
    assert_requests(OP_CREATE, 2);

    create_of_11_ms();
    round_trip(100);
    split_all(remote);
    assert_cause(OP_CREATE, CAUSE_ROUND_TRIP, 200);
    assert_cause(OP_CREATE, CAUSE_METADATA, 10200);
}

/* What --explain prints for the slowest call. No line of it may be too wide. */
static char *explanation(void)
{
    struct run run = {.profile = profile, .filesystem = "moosefs"};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    print_stretches(out, &run, profile.slowest.items);
    print_rules(out, &run);
    fclose(out);
    for (const char *line = text; line[0]; line = strchr(line, '\n') + 1)
        assert_in_range(strcspn(line, "\n"), 0, 100);
    return text;
}

TEST(each_stretch_names_its_rule_and_its_evidence)
{
    static const char *const expected[] = {"on-cpu",         "daemon-on-cpu", "own-request",
                                           "around-request", "daemon-on-cpu", "on-cpu"};
    create_of_11_ms();
    round_trip(100);
    split_all(remote);
    const struct stretch *stretches = profile.slowest.items[0].stretches.items;
    for (size_t i = 0; i < LENGTH(expected); i++) {
        assert_string_equal(stretches[i].rule->id, expected[i]);
        assert_false(stretches[i].estimated);
    }
    AUTO_FREE char *text = explanation();
    assert_non_null(strstr(text, "0.150   5.2ms  in proportion:"));
    assert_non_null(strstr(text, "x at [::]:1 took 5.2ms"));
    assert_non_null(strstr(text, "\n  around-request  A request explains"));
}

TEST(thousands_of_stretches_are_folded_in_text_but_not_in_json)
{
    call(OP_WRITE, CALLER, 0, 400000);
    for (uint64_t start = 50; start < 300000; start += 100)
        asleep(CALLER, SLEEP_IO, start, start + 20);
    split_all(local);
    AUTO_FREE char *text = explanation();
    assert_in_range(strlen(text), 1, 3000);
    assert_true(strstr(text, "shorter stretches left out") && strstr(text, "3000 stretches"));
    json_auto_t *json = stretches_json(&(struct run){0}, profile.slowest.items);
    assert_int_equal(json_array_size(json), 6001);
}

TEST(without_a_round_trip_neither_is_blamed)
{
    create_of_11_ms();
    split_all(remote);
    assert_cause(OP_CREATE, CAUSE_UNDIVIDED, 10400);
    assert_cause(OP_CREATE, CAUSE_METADATA, 0);
}

static void write_then_close(uint64_t node_of_close)
{
    round_trip(1000);
    call(OP_WRITE, CALLER, 0, 6000);
    fuse(CALLER, HANDLER, FILE_A, 0, 6000);
    asleep(HANDLER, SLEEP_TIMER, 100, 5900);
    request(CHUNKSERVER, 0, FILE_A, 200, 4200);
    request(CHUNKSERVER, 0, FILE_A, 5000, 15000);
    request(CHUNKSERVER, 0, FILE_A, 5100, 15100);
    call(OP_CLOSE, CALLER, 10100, 25000);
    fuse(CALLER, HANDLER, node_of_close, 10100, 25000);
    asleep(HANDLER, SLEEP_BLOCKED, 10100, 25000);
    split_all(remote);
}

TEST(writeback_is_charged_only_while_it_is_waited_for_and_only_once)
{
    write_then_close(FILE_A);
    assert_cause(OP_WRITE, CAUSE_DAEMON, 6000);
    assert_requests(OP_WRITE, 0);
    assert_cause(OP_CLOSE, CAUSE_ROUND_TRIP, 500);
    assert_cause(OP_CLOSE, CAUSE_DATA, 4500);
    assert_cause(OP_CLOSE, CAUSE_UNEXPLAINED, 9900); /* too long for a hand-over */
    assert_requests(OP_CLOSE, 2);
}

TEST(another_files_writeback_explains_nothing)
{
    write_then_close(FILE_B);
    assert_cause(OP_CLOSE, CAUSE_UNEXPLAINED, 14900);
}

TEST(each_of_two_callers_gets_its_own_request)
{
    round_trip(100);
    call(OP_STAT, CALLER, 0, 9000);
    fuse(CALLER, HANDLER, FILE_A, 0, 9000);
    request(MASTER, HANDLER, FILE_A, 0, 1000);
    call(OP_DELETE, OTHER_CALLER, 1000, 8000);
    fuse(OTHER_CALLER, OTHER_HANDLER, FILE_A, 1000, 8000);
    request(MASTER, OTHER_HANDLER, FILE_A, 1000, 8000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_METADATA, 900);
    assert_cause(OP_DELETE, CAUSE_METADATA, 6900);
}

TEST(a_slow_link_and_lost_packets_are_the_networks)
{
    round_trip(1000);
    call(OP_READ, CALLER, 0, 300000);
    fuse(CALLER, HANDLER, FILE_A, 0, 300000);
    asleep(HANDLER, SLEEP_BLOCKED, 0, 300000);
    struct request *read = request(CHUNKSERVER, 0, FILE_A, 0, 300000);
    read->download = 90000;
    read->stalled = 205000;
    split_all(remote);
    assert_cause(OP_READ, CAUSE_TRANSFER, 90000);
    assert_cause(OP_READ, CAUSE_RETRANSMISSION, 205000);
    assert_cause(OP_READ, CAUSE_DATA, 4000);
}

TEST(a_full_link_is_the_networks_though_the_server_answers_late)
{
    round_trip(100);
    call(OP_FSYNC, CALLER, 0, 105000);
    fuse(CALLER, HANDLER, FILE_A, 0, 105000);
    asleep(HANDLER, SLEEP_BLOCKED, 0, 105000);
    for (uint64_t start = 0; start < 100000; start += 5000)
        request(CHUNKSERVER, 0, FILE_A, start, start + 10000)->upload = 5100;
    split_all(remote);
    assert_cause(OP_FSYNC, CAUSE_TRANSFER, 100000);
    assert_requests(OP_FSYNC, 20);
}

static void background_read(uint32_t handler, uint64_t offset, uint64_t start, uint64_t end)
{
    add(SPAN_FUSE, CALLER, start, end)->fuse = (struct fuse_request){
        .handler = handler, .background = true, .node = FILE_A, .offset = offset, .size = 4096};
    asleep(handler, SLEEP_BLOCKED, start, end);
    request(CHUNKSERVER, 0, FILE_A, start, end);
}

TEST(a_sleep_that_the_probe_missed_is_not_taken_for_cpu_time)
{
    round_trip(100);
    call(OP_READ, CALLER, 0, 400100);
    background_read(HANDLER, 0, 0, 400100);
    split_all(remote);
    assert_cause(OP_READ, CAUSE_DATA, 400000);
}

TEST(an_asynchronous_call_that_waits_its_turn_waits_for_what_keeps_the_others)
{
    round_trip(100);
    add(SPAN_CALL, CALLER, 0, 90200)->call = (struct call){OP_READ, .result = 4096, .inode = FILE_A,
                                                           .asynchronous = true, .direct = true};
    background_read(OTHER_HANDLER, 8192, 50000, 70100);
    background_read(HANDLER, 0, 70100, 90200);
    split_all(remote);
    assert_cause(OP_READ, CAUSE_DATA, 40000);
    assert_cause(OP_READ, CAUSE_UNEXPLAINED, 50000);

    /* The first of a batch ends only when its submitter has been through the second. */
    round_trip(100);
    add(SPAN_CALL, CALLER, 0, 40200)->call = (struct call){OP_READ, .result = 4096, .inode = FILE_A,
                                                           .asynchronous = true, .direct = true};
    background_read(HANDLER, 0, 0, 20100);
    background_read(OTHER_HANDLER, 8192, 20100, 40200);
    FOR_EACH (span, spans)
        if (span->kind == SPAN_FUSE)
            span->fuse.background = false;
    split_all(remote);
    assert_cause(OP_READ, CAUSE_DATA, 40000);
}

TEST(a_wait_that_a_grant_ends_is_for_a_capability)
{
    call(OP_READ, CALLER, 1000, 90000);
    fuse(CALLER, HANDLER, FILE_A, 1000, 90000);
    asleep(HANDLER, SLEEP_BLOCKED, 1000, 90000);
    request(MASTER, 0, FILE_A, 0, 89900)->kind = REQUEST_GRANT;
    split_all(remote);
    assert_cause(OP_READ, CAUSE_LOCK, 89000);
}

TEST(a_reconnect_is_not_the_clients_fault)
{
    round_trip(100);
    call(OP_STAT, CALLER, 0, 900000);
    fuse(CALLER, HANDLER, FILE_A, 0, 900000);
    asleep(HANDLER, SLEEP_BLOCKED, 0, 900000);
    add(SPAN_GAP, 0, 5000, 5000);
    request(MASTER, HANDLER, FILE_A, 899000, 900000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_UNEXPLAINED, 899000);
}

static void role(uint32_t server, enum role shown, uint64_t time)
{
    add(SPAN_ROLE, 0, time, time)->role = (struct server_role){server, shown};
}

static void refusal(uint32_t server, uint64_t time)
{
    add(SPAN_OUTAGE, 0, time, time)->outage.server = server;
}

static void blocked_call(enum op op, uint64_t start, uint64_t end)
{
    call(op, CALLER, start, end);
    fuse(CALLER, HANDLER, FILE_A, start, end);
    asleep(HANDLER, SLEEP_BLOCKED, start, end);
}

TEST(every_outage_counts_from_its_first_refusal_to_the_next_reply)
{
    role(MASTER, ROLE_METADATA, 0);
    blocked_call(OP_STAT, 0, 2000000);
    for (uint64_t start = 100000; start < 2000000; start += 1000000) {
        refusal(MASTER, start);
        refusal(MASTER, start + 100000);
        request(MASTER, OTHER_HANDLER, FILE_B, start, start + 150000)->answered = false;
        request(MASTER, OTHER_HANDLER, FILE_B, start + 299000, start + 300000);
    }
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_METADATA_HELD_BACK, 600000);
    assert_int_equal(profile_op(&profile, 0, OP_STAT)->estimated, 1);
}

TEST(an_outage_is_blamed_only_for_calls_that_may_need_the_server)
{
    role(CHUNKSERVER, ROLE_DATA, 0);
    refusal(CHUNKSERVER, 0);
    request(MASTER, OTHER_HANDLER, FILE_B, 0, 1000); /* this is no reply in its place */
    blocked_call(OP_READ, 1000000, 1500000);
    blocked_call(OP_STAT, 2000000, 2500000);
    blocked_call(OP_FSYNC, 3000000, 3050000);   /* too short */
    blocked_call(OP_WRITE, 11000000, 11500000); /* the client has given up on it */
    split_all(remote);
    assert_cause(OP_READ, CAUSE_DATA_HELD_BACK, 500000);
    assert_cause(OP_STAT, CAUSE_UNEXPLAINED, 500000);
    assert_cause(OP_FSYNC, CAUSE_UNEXPLAINED, 50000);
    assert_cause(OP_WRITE, CAUSE_UNEXPLAINED, 500000);
}

static void hold(enum hold_reason reason, enum role held, uint64_t inode, uint64_t time)
{
    struct span *span = add(SPAN_HOLD, 0, time, time);
    span->start = 0;
    span->hold =
        (struct request_hold){.inode = inode, .role = held, .reason = reason, .skipped_map = true};
}

/* A long request to the chunkserver, as the wire reports it. */
static struct request *stall(uint64_t inode, uint64_t start, uint64_t end)
{
    request(CHUNKSERVER, 0, inode, start, end);
    struct span copy = spans.items[spans.count - 1];
    copy.kind = SPAN_STALL;
    *PUSH(spans) = copy;
    return &spans.items[spans.count - 1].request;
}

static void paused_write(void)
{
    round_trip(100);
    blocked_call(OP_WRITE, 0, 4001000);
    request(CHUNKSERVER, 0, FILE_A, 4000000, 4001000);
}

TEST(the_time_before_a_request_is_the_clusters_only_if_that_held_it_back)
{
    paused_write();
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_UNEXPLAINED, 4000000);

    paused_write();
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 2000000); /* the sleep went on after that one */
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_UNEXPLAINED, 4000000);

    paused_write();
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_A, 4000000);
    spans.items[spans.count - 1].hold.greeting = 900 * MILLISECOND; /* it then had to connect */
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_DATA_HELD_BACK, 3100000);

    paused_write();
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_A, 4000000);
    request(MASTER, 0, FILE_A, 0, 3000000)->kind = REQUEST_BACKGROUND; /* a flush, by chance */
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_DATA_HELD_BACK, 4000000);

    paused_write();
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 4000000);
    role(MASTER, ROLE_MONITOR, 0); /* the request for the map, which is no metadata request */
    request(MASTER, 0, 0, 10, 3999900)->kind = REQUEST_GUESSED;
    spans.items[spans.count - 1].request.role = ROLE_UNKNOWN;
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_DATA_HELD_BACK, 4000000);
    assert_cause(OP_WRITE, CAUSE_DATA, 900);
    assert_int_equal(profile_op(&profile, 0, OP_WRITE)->estimated, 1);
}

TEST(a_request_that_was_sent_again_is_shown_from_its_first_try)
{
    paused_write();
    spans.items[spans.count - 1].request.first_try = 3999000;
    split_all(remote);
    const struct step *step = profile.slowest.items[0].steps.items;
    assert_true(step->start == MILLISECOND && step->length == 4 * SECOND);
}

TEST(a_failover_is_the_metadata_servers_though_it_brings_a_new_map_of_the_others)
{
    paused_write();
    hold(HOLD_RECONNECT, ROLE_METADATA, 0, 3000000);
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_A, 4000000);
    split_all(remote);
    assert_cause(OP_WRITE, CAUSE_METADATA_HELD_BACK, 4000000);
}

TEST(an_outage_does_not_get_the_gaps_between_requests_to_another_copy)
{
    role(CHUNKSERVER, ROLE_DATA, 0);
    refusal(CHUNKSERVER, 0);
    blocked_call(OP_CLOSE, 0, 500000);
    for (uint64_t start = 200000; start < 500000; start += 10000)
        request(MASTER, 0, FILE_A, start, start + 9500)->kind = REQUEST_BACKGROUND;
    split_all(remote);
    assert_cause(OP_CLOSE, CAUSE_DATA_HELD_BACK, 200000);
}

/* One request to the master that takes 4 s, after one of the usual 1 ms. */
static struct request *parked_call(enum op op, enum request_wait wait, enum life_sign sign,
                                   uint32_t silence)
{
    round_trip(100);
    request(MASTER, OTHER_HANDLER, FILE_B, 0, 1000);
    blocked_call(op, 10000, 4010000);
    struct request *parked = request(MASTER, HANDLER, FILE_A, 10000, 4010000);
    parked->may_wait = wait;
    parked->sign = sign;
    parked->silence = silence;
    return parked;
}

static uint64_t longest_service(const char *server)
{
    return profile_server(&profile, server)->service.max / MICROSECOND;
}

TEST(a_running_server_that_keeps_a_lock_request_waiting_is_not_slow)
{
    parked_call(OP_LOCK, WAITS_FOR_FILE_LOCK, SIGN_HEARTBEAT, 1000000);
    split_all(remote);
    assert_cause(OP_LOCK, CAUSE_LOCK, 3999000);
    assert_cause(OP_LOCK, CAUSE_METADATA, 900);
    assert_cause(OP_LOCK, CAUSE_ROUND_TRIP, 100);
    assert_int_equal(longest_service("[::]:1"), 900);

    parked_call(OP_LOCK, WAITS_FOR_FILE_LOCK, SIGN_HEARTBEAT, 4000000)->stopped = 3990000;
    split_all(remote);
    assert_cause(OP_LOCK, CAUSE_METADATA, 3999900);
    assert_int_equal(longest_service("[::]:1"), 3999900);

    parked_call(OP_LOCK, WAITS_FOR_FILE_LOCK, SIGN_NONE, 4000000);
    split_all(remote);
    assert_cause(OP_LOCK, CAUSE_UNEXPLAINED, 3999000);
}

TEST(a_lock_call_that_sleeps_between_its_tries_waits_for_the_lock)
{
    call(OP_LOCK, CALLER, 0, 1000000);
    asleep(CALLER, SLEEP_BLOCKED, 0, 1000000)->waker = WAKER_OTHER;
    split_all(remote);
    assert_cause(OP_LOCK, CAUSE_LOCK, 1000000);
}

TEST(a_running_master_that_keeps_a_new_chunk_waiting_waits_for_its_chunkservers)
{
    parked_call(OP_FSYNC, WAITS_FOR_NEW_CHUNK, SIGN_HEARTBEAT, 1000000);
    split_all(remote);
    assert_cause(OP_FSYNC, CAUSE_DATA, 3998875); /* all but the usual length, which it raised */
    assert_int_equal(longest_service("[::]:1"), 900);
    assert_int_equal(profile_server(&profile, "[::]:1")->waited, 1025 * MICROSECOND);

    parked_call(OP_FSYNC, WAITS_FOR_CHUNK, SIGN_HEARTBEAT, 1000000); /* or for another client */
    split_all(remote);
    assert_cause(OP_FSYNC, CAUSE_UNEXPLAINED, 3998875);

    parked_call(OP_FSYNC, WAITS_FOR_NEW_CHUNK, SIGN_HEARTBEAT, 4000000)->stopped = 4000000;
    split_all(remote);
    assert_cause(OP_FSYNC, CAUSE_METADATA, 3999900);
}

TEST(an_mds_that_stalls_as_long_as_an_osd_is_waiting_for_it)
{
    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    stall(FILE_B, 0, 4012000);
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_METADATA, 0);
    assert_in_range(profile_op(&profile, 0, OP_MKDIR)->split.ns[CAUSE_DATA], 3999 * MILLISECOND,
                    4 * SECOND);
    assert_int_equal(profile.slowest.items[0].steps.count, 2);
    assert_requests(OP_MKDIR, 1);
    assert_int_equal(longest_service("[::]:1"), 900);

    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    stall(FILE_B, 0, 2000000);                    /* the MDS went on stalling after this one */
    stall(FILE_B, 0, 4012000)->stalled = 4000000; /* and this one was lost on its way */
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_METADATA, 3999900);

    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 4000000);
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_DATA_HELD_BACK, 3990000);

    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 4012000); /* the next call fetched that map */
    spans.items[spans.count - 1].hold.epochs_since = spans.items[spans.count - 1].end;
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_DATA_HELD_BACK, 0);

    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 4012000);
    spans.items[spans.count - 1].hold.epochs_since = 1; /* long before the call */
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_METADATA, 0);

    parked_call(OP_MKDIR, WAITS_FOR_STORAGE, SIGN_ACKNOWLEDGEMENT, 0);
    hold(HOLD_NEW_MAP, ROLE_DATA, FILE_B, 4000000);
    spans.items[spans.count - 1].hold.skipped_map = false; /* one new map is no pause */
    split_all(remote);
    assert_cause(OP_MKDIR, CAUSE_DATA_HELD_BACK, 0);
}

TEST(the_time_in_which_a_call_waits_for_both_kinds_of_server_is_known)
{
    round_trip(1000);
    blocked_call(OP_FSYNC, 0, 21000);
    request(MASTER, 0, FILE_A, 0, 21000)->kind = REQUEST_BACKGROUND;
    request(CHUNKSERVER, 0, FILE_A, 0, 10500);
    split_all(remote);
    assert_cause(OP_FSYNC, CAUSE_METADATA, 20000);
    assert_int_equal(profile_op(&profile, 0, OP_FSYNC)->overlapped.ns[CAUSE_METADATA],
                     10 * MILLISECOND);
    AUTO_FREE char *text = explanation();
    assert_non_null(strstr(text, "10.5ms  at the same time"));
    assert_int_equal(profile.slowest.items[0].steps.count, 2);
}

TEST(a_call_in_the_fuse_queue_waits_for_what_its_handler_is_waiting_for)
{
    round_trip(100);
    blocked_call(OP_READ, 0, 3000000);
    request(CHUNKSERVER, 0, FILE_A, 0, 2999900);
    request(MASTER, OTHER_HANDLER, FILE_B, 2999900, 2999950); /* the last before it woke */
    call(OP_STAT, OTHER_CALLER, 0, 3000100);
    fuse(OTHER_CALLER, HANDLER, FILE_B + 1, 0, 3000100);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_DATA, 2999800);
    assert_requests(OP_STAT, 0);
}

/* A stall of 3 s, and then a thousand quick requests. */
TEST(a_long_wait_in_the_fuse_queue_is_divided_by_a_sample_that_keeps_its_stall)
{
    round_trip(100);
    fuse(WORKER, HANDLER, FILE_A, 0, 3000000);
    asleep(HANDLER, SLEEP_BLOCKED, 0, 3000000);
    request(CHUNKSERVER, 0, FILE_A, 0, 3000000);
    for (uint64_t start = 3000000; start <= 4000000; start += 1000) {
        fuse(start < 4000000 ? WORKER : CALLER, HANDLER, FILE_B, 0, start + 1000);
        asleep(HANDLER, SLEEP_BLOCKED, start, start + 1000);
        request(MASTER, HANDLER, FILE_B, start, start + 1000);
    }
    call(OP_STAT, CALLER, 0, 4001000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_METADATA, 900900);
    const struct op_stats *stats = profile_op(&profile, 0, OP_STAT);
    assert_in_range(stats->split.ns[CAUSE_DATA], 2999 * MILLISECOND, 3 * SECOND);
    assert_int_equal(stats->estimated, 1);
    assert_int_equal(profile.symptoms.items[0].kind, SYMPTOM_STALL_OR_WAIT);
    assert_int_equal(profile.symptoms.items[0].waited, stats->split.ns[CAUSE_DATA]);
}

TEST(a_throttled_writer_waits_for_what_the_writeback_waits_for)
{
    round_trip(100);
    call(OP_FAULT, CALLER, 0, 50000);
    asleep(CALLER, SLEEP_THROTTLED, 0, 50000);
    add(SPAN_FUSE, WORKER, 0, 30000)->fuse =
        (struct fuse_request){HANDLER, FUSE_WRITE, true, FILE_B};
    asleep(HANDLER, SLEEP_BLOCKED, 0, 30000);
    request(CHUNKSERVER, 0, FILE_B, 0, 30000);
    split_all(remote);
    assert_cause(OP_FAULT, CAUSE_DATA, 29900);
    assert_cause(OP_FAULT, CAUSE_UNEXPLAINED, 20000);

    call(OP_WRITE, CALLER, 0, 50000);
    asleep(CALLER, SLEEP_THROTTLED, 0, 50000);
    split_all(local);
    assert_cause(OP_WRITE, CAUSE_DISK, 50000);
}

static void bare_sleep(enum op op, uint32_t thread, enum waker waker, uint64_t start, uint64_t end)
{
    call(op, CALLER, start, end);
    if (thread == HANDLER)
        fuse(CALLER, HANDLER, FILE_A, start, end);
    asleep(thread, SLEEP_BLOCKED, start, end)->waker = waker;
}

TEST(a_sleep_is_for_a_lock_only_if_a_thread_ends_it_and_in_the_daemon_only_if_it_is_brief)
{
    bare_sleep(OP_STAT, HANDLER, WAKER_SIBLING, 0, 1000);
    bare_sleep(OP_OPEN, HANDLER, WAKER_OTHER, 10000, 11000);
    bare_sleep(OP_MKDIR, HANDLER, WAKER_SIBLING, 20000, 30000);
    bare_sleep(OP_RMDIR, HANDLER, WAKER_SIBLING, 40000, 50000);
    asleep(OTHER_HANDLER, SLEEP_PREEMPTED, 41000, 49000); /* the host is busy */
    bare_sleep(OP_CREATE, CALLER, WAKER_PROCESS, 100000, 200000);
    bare_sleep(OP_DELETE, CALLER, WAKER_OTHER, 300000, 400000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_LOCK, 1000);
    assert_cause(OP_OPEN, CAUSE_UNEXPLAINED, 1000);
    assert_cause(OP_MKDIR, CAUSE_UNEXPLAINED, 10000);
    assert_cause(OP_RMDIR, CAUSE_LOCK, 10000);
    assert_cause(OP_CREATE, CAUSE_LOCK, 100000);
    assert_cause(OP_DELETE, CAUSE_UNEXPLAINED, 100000);
}

TEST(a_stopped_daemon_is_the_clients_time)
{
    call(OP_STAT, CALLER, 0, 3000000);
    fuse(CALLER, HANDLER, FILE_A, 0, 3000000);
    asleep(HANDLER, SLEEP_STOPPED, 0, 3000000);
    request(MASTER, HANDLER, FILE_A, 0, 3000000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_DAEMON, 3000000);
}

TEST(a_first_role_holds_for_earlier_requests_but_a_change_of_role_does_not)
{
    const enum op ops[] = {OP_STAT, OP_MKDIR};
    round_trip(100);
    for (uint64_t i = 0; i < LENGTH(ops); i++) {
        blocked_call(ops[i], 10000 * i, 10000 * i + 1100);
        struct request *unreadable = request(MASTER, 0, 0, 10000 * i, 10000 * i + 1100);
        unreadable->kind = REQUEST_GUESSED;
        unreadable->role = ROLE_UNKNOWN;
    }
    role(MASTER, ROLE_DATA, 5000);
    role(MASTER, ROLE_METADATA, 8000);
    split_all(remote);
    assert_cause(OP_STAT, CAUSE_DATA, 1000);
    assert_cause(OP_MKDIR, CAUSE_METADATA, 1000);
    assert_int_equal(profile.servers.items[0].role, ROLE_METADATA);
}

TEST(the_layer_is_all_but_the_backing_calls)
{
    struct conditions layered = local;
    layered.via_layer = true;
    call(OP_FSYNC, CALLER, 0, 1000);
    asleep(CALLER, SLEEP_LAYER, 10, 990);
    add(SPAN_BACKING, CALLER, 100, 900)->backing.worker = WORKER;
    asleep(WORKER, SLEEP_BLOCKED, 200, 800);
    add(SPAN_DISK, 99, 300, 790)->disk.by_kernel = true;
    call(OP_READ, CALLER, 2000, 2500); /* passed through */
    asleep(CALLER, SLEEP_IO, 2100, 2400);
    split_all(layered);
    assert_cause(OP_FSYNC, CAUSE_LAYER, 200);
    assert_cause(OP_FSYNC, CAUSE_KERNEL, 200);
    assert_cause(OP_FSYNC, CAUSE_DISK, 490);
    assert_cause(OP_READ, CAUSE_LAYER, 0);
    assert_cause(OP_READ, CAUSE_DISK, 300);
}

static const struct conditions in_kernel = {
    .remote = true, .sched = true, .wire = true, .kernel_client = true, .nodes_are_inodes = true};

TEST(a_kernel_clients_callers_get_the_requests_that_fit_their_sleeps)
{
    call(OP_MKDIR, CALLER, 0, 20200);
    asleep(CALLER, SLEEP_BLOCKED, 50, 20150)->woken_node = WOKEN_BY_CLIENT;
    request(MASTER, 0, 0, 100, 20100);
    call(OP_STAT, OTHER_CALLER, 15000, 20300);
    asleep(OTHER_CALLER, SLEEP_BLOCKED, 15050, 20160)->woken_node = WOKEN_BY_CLIENT;
    request(MASTER, 0, 0, 15100, 20120);
    round_trip(1000);
    split_all(in_kernel);
    assert_cause(OP_MKDIR, CAUSE_METADATA, 19000);
    assert_cause(OP_STAT, CAUSE_METADATA, 4020);
    assert_requests(OP_MKDIR, 1);
    assert_int_equal(profile_op(&profile, 0, OP_MKDIR)->estimated, 0);
}

TEST(a_kernel_clients_wait_that_no_reply_ends_is_unknown)
{
    call(OP_MKDIR, CALLER, 0, 20000);
    asleep(CALLER, SLEEP_BLOCKED, 0, 20000)->woken_node = WOKEN_BY_CLIENT;
    request(MASTER, 0, 0, 100, 1100);
    round_trip(500);
    split_all(in_kernel);
    assert_cause(OP_MKDIR, CAUSE_UNEXPLAINED, 20000);
}

TEST(aggregate_calls_and_spans_add_up_by_file_and_folder)
{
    struct splitter *splitter =
        splitter_new(&(struct conditions){.sched = true, .paths = true}, NULL);
    struct span slow = {.end = 9000, .call = {OP_READ, .result = 5, .path = COPY_TEXT("/a/x")}};
    CLEANUP(aggregate_batch_free) struct aggregate_batch batch = {0};
    *PUSH(batch.groups) =
        (struct aggregated_calls){{OP_READ, .result = -EIO, .path = COPY_TEXT("/a/y")},
                                  1,
                                  20,
                                  300,
                                  {3},
                                  .kind = AGGREGATE_ON_CPU};
    histogram_add_to_bucket(&batch.latency[OP_READ], histogram_bucket(100), 3);
    profile_free(&profile);
    splitter_add(splitter, &slow, &profile);
    splitter_add_aggregates(splitter, &batch, 0, &profile);
    splitter_free(splitter);
    const struct op_stats *reads = profile_op(&profile, 0, OP_READ);
    const struct group *folder = profile.groups[BY_DIRECTORY].first;
    assert_true(reads->latency.count == 4 && reads->bytes == 25 && reads->errors == 1);
    assert_true(reads->latency.sum == 9300 && split_total(&reads->split) == 9300);
    assert_true(equal(folder->name, "/a") && folder->tally.count == 4 && folder->bytes == 25);
    assert_int_equal(HASH_COUNT(profile.groups[BY_FILE].first), 2);
}

/* Each sampled call of 1000 ns slept for `asleep` of them, waiting for a disk. */
static void add_sampled_read(struct splitter *splitter, uint64_t start, uint64_t asleep,
                             uint16_t stands_for)
{
    uint64_t woken = start + asleep;
    splitter_add(splitter,
                 &(struct span){start, woken, 1, SPAN_SLEEP, .sleep = {SLEEP_IO, .woken = woken}},
                 &profile);
    splitter_add(
        splitter,
        &(struct span){start, start + 1000, 1, .call = {OP_READ, .stands_for = stands_for}},
        &profile);
}

TEST(calls_that_were_left_out_get_the_weighted_split_of_a_recent_sample_of_their_kind)
{
    struct splitter *splitter = splitter_new(&(struct conditions){.sched = true}, NULL);
    CLEANUP(aggregate_batch_free) struct aggregate_batch batch = {0};
    *PUSH(batch.groups) =
        (struct aggregated_calls){{OP_READ}, .ns = 8000, {8}, .kind = AGGREGATE_LEFT_OUT};
    *PUSH(batch.groups) =
        (struct aggregated_calls){{OP_STAT}, .ns = 500, {1}, .kind = AGGREGATE_LEFT_OUT};
    add_sampled_read(splitter, 1000, 900, 0);
    add_sampled_read(splitter, 3000, 800, 1);
    add_sampled_read(splitter, 5000, 400, 3);
    for (int second = 0; second < 3; second++) {
        profile_free(&profile);
        splitter_add_aggregates(splitter, &batch, 0, &profile);
        const struct op_stats *reads = profile_op(&profile, 0, OP_READ);
        assert_true(reads->left_out == 8 && !reads->local && split_total(&reads->split) == 8000);
        assert_int_equal(reads->split.ns[CAUSE_DISK], second < 2 ? 4000 : 0);
        assert_int_equal(reads->split.ns[CAUSE_UNEXPLAINED], second < 2 ? 0 : 8000);
        assert_int_equal(profile_op(&profile, 0, OP_STAT)->split.ns[CAUSE_UNEXPLAINED], 500);
    }
    splitter_free(splitter);
}

TEST(sleeps_that_were_left_out_are_unknown)
{
    struct splitter *splitter = splitter_new(&(struct conditions){.sched = true}, NULL);
    profile_free(&profile);
    splitter_add(splitter,
                 &(struct span){100, 700, 1, SPAN_SLEEP, .sleep = {SLEEP_LEFT_OUT, .woken = 700}},
                 &profile);
    splitter_add(splitter, &(struct span){0, 1000, 1, .call = {OP_READ}}, &profile);
    splitter_free(splitter);
    assert_int_equal(profile_op(&profile, 0, OP_READ)->split.ns[CAUSE_UNEXPLAINED], 600);
}

static void add_noisy_request(uint64_t *seed, uint32_t thread, uint64_t start, uint64_t end)
{
    uint64_t choice = random_below(seed, 120);
    struct request *any = request(choice % 2, choice % 3 ? 0 : thread,
                                  choice % 5 ? FILE_A + choice / 60 : 0, start, end);
    any->may_wait = random_below(seed, WAITS_FOR_NEW_CHUNK + 1);
    any->kind = random_below(seed, REQUEST_CROWDED + 1);
    uint32_t *times[] = {&any->queued, &any->upload, &any->download, &any->stalled};
    for (size_t i = 0; i < LENGTH(times); i++)
        *times[i] = random_below(seed, 4) ? 0 : (uint32_t)random_below(seed, 2000);
}

static void add_noise(uint64_t *seed)
{
    uint32_t thread = CALLER + (uint32_t)random_below(seed, 5);
    uint32_t other = CALLER + (uint32_t)random_below(seed, 5);
    uint64_t start = random_below(seed, 50000);
    uint64_t end = start + random_below(seed, 1 << random_below(seed, 15));
    uint64_t node = FILE_A + random_below(seed, 2), kind = random_below(seed, 50);
    if (kind < 15)
        asleep(thread, random_below(seed, SLEEP_STOPPED + 1), start, end)->woken_node =
            kind < 4 ? node : (kind < 6 ? WOKEN_BY_CLIENT : 0);
    else if (kind < 30)
        add_noisy_request(seed, thread, start, end);
    else if (kind < 40)
        add(SPAN_FUSE, thread, start, end)->fuse =
            (struct fuse_request){other, 0, kind % 2, node, 0, 10};
    else if (kind < 45)
        add(SPAN_BACKING, thread, start, end)->backing.worker = other;
    else if (kind < 49)
        add(SPAN_DISK, thread, start, end)->disk.by_kernel = kind % 2;
    else
        add(SPAN_GAP, thread, start, end);
}

static void add_noisy_call(uint64_t *seed, uint32_t i)
{
    static const enum op ops[] = {OP_READ, OP_STAT, OP_LOCK};
    uint64_t start = random_below(seed, 50000);
    struct span *span = add(SPAN_CALL, CALLER + i % 2, start, start + random_below(seed, 20000));
    span->call = (struct call){ops[i % 3], .inode = FILE_A, .asynchronous = i % 5 == 0,
                               .backlog = i % 7 ? 0 : span_length(span) / 3,
                               .unseen = i % 4 ? 0 : span_length(span) / 3};
}

/* As a damaged capture might: the order of times is kept, but they reach the ends of their type. */
static void stretch_times(void)
{
    uint64_t factor = UINT64_MAX / (70 * MILLISECOND);
    FOR_EACH (span, spans) {
        span->start = (span->start - SECOND) * factor;
        span->end = span->kind == SPAN_ROUND_TRIP ? UINT64_MAX : (span->end - SECOND) * factor;
        if (span->kind == SPAN_SLEEP)
            span->sleep.woken = (span->sleep.woken - SECOND) * factor;
    }
}

/* assert_tiled() does the checking. */
TEST(stretches_tile_each_call_whatever_the_evidence)
{
    for (uint64_t seed = 1, round = 0; round < 400; round++) {
        if (round % 3)
            round_trip(random_below(&seed, 3000));
        for (int i = 0; i < 300; i++)
            add_noise(&seed);
        for (uint32_t i = 0; i < 20; i++)
            add_noisy_call(&seed, i);
        if (round % 10 == 0)
            stretch_times();
        uint64_t bits = random_next(&seed);
        struct conditions conditions = bits & 1 ? remote : (bits & 2 ? in_kernel : local);
        conditions.via_layer = !(bits & 0xc);
        conditions.fuse &= (bits & 0x30) != 0;
        conditions.sched = bits & 0x1c0;
        conditions.served_by_host = conditions.kernel_client && !(bits & 0x600);
        split_all(conditions);
        assert_int_equal(profile_op(&profile, 0, OP_READ)->latency.count, 7);
    }
}

TEST(time_whose_evidence_was_forgotten_is_unknown)
{
    call(OP_WRITE, CALLER, 0, HISTORY_SIZE + 100);
    for (uint64_t start = 0; start < HISTORY_SIZE + 100; start++)
        asleep(CALLER, SLEEP_IO, start, start + 1);
    split_all(local);
    assert_cause(OP_WRITE, CAUSE_UNEXPLAINED, 100);
    assert_cause(OP_WRITE, CAUSE_DISK, HISTORY_SIZE);
}

/* It runs last. */
TEST(every_rule_has_an_id_of_its_own_and_was_used_above)
{
    for (const struct rule *rule = split_rules; rule < split_rules + RULE_COUNT; rule++) {
        assert_true(rule->id && rule->meaning);
        assert_int_equal(strspn(rule->id, "abcdefghijklmnopqrstuvwxyz-"), strlen(rule->id));
        for (const struct rule *other = split_rules; other < rule; other++)
            assert_string_not_equal(other->id, rule->id);
        if (!rule_was_used[rule - split_rules])
            fail_msg("no test used %s", rule->id);
    }
}

RUN(CASE(the_round_trip_decides_between_network_and_server),
    CASE(each_stretch_names_its_rule_and_its_evidence),
    CASE(thousands_of_stretches_are_folded_in_text_but_not_in_json),
    CASE(without_a_round_trip_neither_is_blamed),
    CASE(writeback_is_charged_only_while_it_is_waited_for_and_only_once),
    CASE(another_files_writeback_explains_nothing), CASE(each_of_two_callers_gets_its_own_request),
    CASE(a_slow_link_and_lost_packets_are_the_networks),
    CASE(a_full_link_is_the_networks_though_the_server_answers_late),
    CASE(a_sleep_that_the_probe_missed_is_not_taken_for_cpu_time),
    CASE(an_asynchronous_call_that_waits_its_turn_waits_for_what_keeps_the_others),
    CASE(a_wait_that_a_grant_ends_is_for_a_capability), CASE(a_reconnect_is_not_the_clients_fault),
    CASE(every_outage_counts_from_its_first_refusal_to_the_next_reply),
    CASE(an_outage_is_blamed_only_for_calls_that_may_need_the_server),
    CASE(the_time_before_a_request_is_the_clusters_only_if_that_held_it_back),
    CASE(a_request_that_was_sent_again_is_shown_from_its_first_try),
    CASE(a_failover_is_the_metadata_servers_though_it_brings_a_new_map_of_the_others),
    CASE(an_outage_does_not_get_the_gaps_between_requests_to_another_copy),
    CASE(a_running_server_that_keeps_a_lock_request_waiting_is_not_slow),
    CASE(a_lock_call_that_sleeps_between_its_tries_waits_for_the_lock),
    CASE(a_running_master_that_keeps_a_new_chunk_waiting_waits_for_its_chunkservers),
    CASE(an_mds_that_stalls_as_long_as_an_osd_is_waiting_for_it),
    CASE(the_time_in_which_a_call_waits_for_both_kinds_of_server_is_known),
    CASE(a_call_in_the_fuse_queue_waits_for_what_its_handler_is_waiting_for),
    CASE(a_long_wait_in_the_fuse_queue_is_divided_by_a_sample_that_keeps_its_stall),
    CASE(a_throttled_writer_waits_for_what_the_writeback_waits_for),
    CASE(a_sleep_is_for_a_lock_only_if_a_thread_ends_it_and_in_the_daemon_only_if_it_is_brief),
    CASE(a_stopped_daemon_is_the_clients_time),
    CASE(a_first_role_holds_for_earlier_requests_but_a_change_of_role_does_not),
    CASE(the_layer_is_all_but_the_backing_calls),
    CASE(a_kernel_clients_callers_get_the_requests_that_fit_their_sleeps),
    CASE(a_kernel_clients_wait_that_no_reply_ends_is_unknown),
    CASE(aggregate_calls_and_spans_add_up_by_file_and_folder),
    CASE(calls_that_were_left_out_get_the_weighted_split_of_a_recent_sample_of_their_kind),
    CASE(sleeps_that_were_left_out_are_unknown),
    CASE(stretches_tile_each_call_whatever_the_evidence),
    CASE(time_whose_evidence_was_forgotten_is_unknown),
    CASE(every_rule_has_an_id_of_its_own_and_was_used_above))
