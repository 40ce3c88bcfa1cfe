/* What a client's messages show of a cluster's trouble. Times here are in milliseconds. */
#include "fs/fs_type.h"
#include "wire/connection.h"
#include "wire/liveness.h"

#include "check.h"
#include "messages.h"

enum { MONITOR, METADATA, DATA, SERVER_COUNT };
enum { MDS_REQUEST = 24, MDS_REPLY = 26, OSD_REQUEST = 42, OSD_REPLY = 43, OSD_BACKOFF = 61 };
enum { MFS_LOOKUP = 406, MFS_MKDIR = 418, MFS_READ_CHUNK = 432 };
enum { MFS_WRITE_CHUNK = 434, MFS_FLOCK = 492, MFS_POSIX_LOCK = 494 };
enum { INODE = 7 };

static struct {
    struct wire wire;
    struct servers servers;
    struct connection *connections[SERVER_COUNT];
    uint32_t sequences[SERVER_COUNT][2];
    VECTOR(struct span) spans;
} lab;

static void keep(void *context, const struct span *span)
{
    *PUSH(lab.spans) = *span;
}

static int hang_up(void **state)
{
    for (int i = 0; i < SERVER_COUNT && lab.connections[i]; i++)
        connection_close(lab.connections[i], 0);
    servers_free(&lab.servers);
    memo_free(&lab.wire.memo);
    free(lab.spans.items);
    memset(&lab, 0, sizeof(lab));
    return 0;
}

static void dial(const char *fs)
{
    hang_up(NULL);
    lab.wire.decode = fs_type_named(fs)->decode;
    lab.wire.servers = &lab.servers;
    lab.wire.sink.put = keep;
    for (int i = 0; i < SERVER_COUNT; i++)
        lab.connections[i] = connection_new(
            &lab.wire, servers_index(&lab.servers, &(struct address){.port = (uint16_t)(i + 1)}),
            (uint32_t)i + 1);
    connection_assume_role(lab.connections[MONITOR], ROLE_MONITOR, 0);
}

static uint64_t at(uint64_t milliseconds)
{
    return SECOND + milliseconds * MILLISECOND;
}

static void pass_packet(int server, uint64_t time, struct packet packet)
{
    packet.time = at(time);
    packet.sequence = packet.settled = lab.sequences[server][packet.direction];
    packet.written = packet.sequence + packet.length;
    packet.acknowledged = lab.sequences[server][OUTBOUND];
    connection_packet(lab.connections[server], &packet);
    lab.sequences[server][packet.direction] += packet.length;
}

/* It is redacted first, so that a capture is shown to keep all that these tests rest on. */
static void pass(const char *fs, int server, uint64_t time, struct message message)
{
    message.time = at(time);
    message.sequence = lab.sequences[server][message.direction];
    message.kept = (uint16_t)message.length;
    fs_type_named(fs)->redact(&message);
    connection_message(lab.connections[server], &message);
    pass_packet(
        server, time,
        (struct packet){.direction = message.direction, .length = message.length, .framed = true});
}

static size_t count_of(enum span_kind kind)
{
    size_t count = 0;
    FOR_EACH (span, lab.spans)
        count += span->kind == kind;
    return count;
}

static const struct span *last(enum span_kind kind)
{
    const struct span *found = NULL;
    FOR_EACH (span, lab.spans)
        found = span->kind == kind ? span : found;
    assert_non_null(found);
    return found;
}

/* Ceph */

struct front {
    uint8_t bytes[128];
};

static void ceph(int server, uint64_t time, uint8_t type, uint8_t tid, struct front front)
{
    struct message message = {.length = MSGR2_FRONT + sizeof(front), .dialect = CEPH_MSGR2};
    message.direction = type == MDS_REQUEST || type == OSD_REQUEST ? OUTBOUND : INBOUND;
    message.head[0] = MSGR2_MESSAGE;
    message.head[32 + 8] = tid;
    message.head[32 + 16] = type;
    message.head[32 + 20] = 8; /* the version */
    memcpy(message.head + MSGR2_FRONT, &front, sizeof(front));
    pass("cephfs", server, time, message);
}

static void ask_osd(uint64_t time, uint8_t tid, uint8_t epoch, bool retry)
{
    ceph(DATA, time, OSD_REQUEST, tid, (struct front){{[28] = epoch, [32] = retry ? 8 : 0}});
}

static void encrypted_map(uint64_t time)
{
    pass_packet(MONITOR, time, (struct packet){.direction = INBOUND, .length = 900});
}

TEST(a_request_was_held_if_it_has_a_new_epoch_and_leaves_as_the_map_arrives)
{
    dial("cephfs");
    ask_osd(0, 1, 20, false);
    encrypted_map(1000);
    ask_osd(1001, 2, 20, false); /* that was no map of the OSDs */
    encrypted_map(2000);
    ask_osd(2500, 3, 21, false); /* that one held nothing */
    assert_int_equal(count_of(SPAN_HOLD), 0);
    encrypted_map(4000);
    ask_osd(4001, 4, 22, false);
    ask_osd(4002, 5, 22, false);
    ask_osd(4500, 6, 22, false);
    assert_int_equal(count_of(SPAN_HOLD), 2);
    const struct span *hold = last(SPAN_HOLD);
    assert_true(hold->hold.reason == HOLD_NEW_MAP && hold->hold.role == ROLE_DATA);
    assert_true(hold->end == at(4002) && hold->hold.epochs_since == at(0));
    assert_false(hold->hold.skipped_map);
    encrypted_map(6000);
    ask_osd(6001, 7, 24, false);
    assert_true(last(SPAN_HOLD)->hold.skipped_map);
}

TEST(the_time_to_connect_after_a_map_is_told_from_the_hold)
{
    dial("cephfs");
    encrypted_map(1000);
    pass_packet(DATA, 1001, (struct packet){.direction = OUTBOUND, .opens = true});
    ask_osd(1131, 1, 20, false);
    assert_int_equal(last(SPAN_HOLD)->hold.greeting, 130 * MILLISECOND);
    assert_int_equal(last(SPAN_HOLD)->hold.epochs_since, at(1001));
}

TEST(a_request_that_is_sent_again_after_a_backoff_keeps_its_first_start)
{
    dial("cephfs");
    ask_osd(0, 1, 20, false);
    ceph(DATA, 1, OSD_BACKOFF, 0, (struct front){0});
    ceph(DATA, 3000, OSD_BACKOFF, 0, (struct front){0});
    ask_osd(3001, 1, 20, true);
    ceph(DATA, 3002, OSD_REPLY, 1, (struct front){0});
    assert_int_equal(last(SPAN_HOLD)->hold.reason, HOLD_BACKOFF);
    assert_int_equal(count_of(SPAN_REQUEST), 1);
    assert_int_equal(last(SPAN_REQUEST)->request.first_try, 3001000);
    ask_osd(5000, 2, 20, true);
    assert_int_equal(last(SPAN_HOLD)->hold.reason, HOLD_RESENT);
}

TEST(a_new_connection_to_an_mds_and_a_count_of_retries_show_a_failover)
{
    dial("cephfs");
    ceph(METADATA, 0, MDS_REQUEST, 1, (struct front){{1}});
    assert_int_equal(count_of(SPAN_HOLD), 0);
    ceph(METADATA, 1, MDS_REQUEST, 2, (struct front){{1, [18] = 1}});
    assert_true(last(SPAN_HOLD)->hold.reason == HOLD_RESENT &&
                last(SPAN_HOLD)->hold.role == ROLE_METADATA);
    dial("cephfs");
    pass_packet(METADATA, 0, (struct packet){.direction = OUTBOUND, .opens = true});
    ceph(METADATA, 1, MDS_REQUEST, 1, (struct front){{1}});
    ceph(METADATA, 2, MDS_REQUEST, 2, (struct front){{1}});
    assert_int_equal(count_of(SPAN_HOLD), 1);
    assert_int_equal(last(SPAN_HOLD)->hold.reason, HOLD_RECONNECT);
}

static const struct request *mds_lock(uint8_t type, bool wait, uint64_t acknowledged)
{
    dial("cephfs");
    ceph(METADATA, 0, MDS_REQUEST, 1,
         (struct front){{1, [22] = 0x09, 0x11, [43] = type, [76] = wait}});
    pass("cephfs", METADATA, acknowledged,
         (struct message){.length = 44, .direction = INBOUND, .dialect = CEPH_MSGR2, .head = {20}});
    ceph(METADATA, 4000, MDS_REPLY, 1, (struct front){0});
    return &last(SPAN_REQUEST)->request;
}

TEST(an_mds_that_acknowledges_a_lock_request_is_running)
{
    assert_int_equal(mds_lock(2, true, 1)->may_wait, WAITS_FOR_FILE_LOCK);
    assert_int_equal(mds_lock(2, true, 1)->stopped, 1000);
    assert_int_equal(mds_lock(2, true, 3999)->stopped, 3999000);
    assert_int_equal(mds_lock(2, false, 1)->may_wait, WAITS_FOR_STORAGE);
    assert_int_equal(mds_lock(4, true, 1)->may_wait, WAITS_FOR_STORAGE); /* it unlocks */
    assert_int_equal(count_of(SPAN_STALL), 1);
}

static void ceph_ack(uint64_t time)
{
    pass("cephfs", METADATA, time,
         (struct message){.length = 44, .direction = INBOUND, .dialect = CEPH_MSGR2, .head = {20}});
}

static bool is_ignored(uint64_t acknowledged)
{
    dial("cephfs");
    ceph(METADATA, 0, MDS_REQUEST, 1, (struct front){{1, [22] = 0x01, 0x01}});
    ceph_ack(acknowledged);
    ceph(METADATA, acknowledged, MDS_REQUEST, 2, (struct front){{1, [22] = 0x01, 0x01}});
    ceph_ack(acknowledged + 1);
    ceph(METADATA, 3000, MDS_REPLY, 1, (struct front){0});
    return last(SPAN_REQUEST)->request.ignored;
}

TEST(a_request_was_ignored_if_not_even_its_acknowledgement_came_for_long)
{
    assert_false(is_ignored(1));
    assert_true(is_ignored(2990));
}

static void revoke_inode(uint64_t time)
{
    const struct front revoke = {{1, [4] = INODE}};
    struct message message = {.length = MSGR2_FRONT + sizeof(revoke),
                              .dialect = CEPH_MSGR2,
                              .direction = INBOUND,
                              .head = {MSGR2_MESSAGE, [32 + 16] = 0x10, 0x03}};
    memcpy(message.head + MSGR2_FRONT, &revoke, sizeof(revoke));
    pass("cephfs", METADATA, time, message);
}

TEST(a_revocation_shows_another_client_unless_a_change_of_our_own_is_pending)
{
    dial("cephfs");
    ceph(METADATA, 0, MDS_REQUEST, 1, (struct front){{1, [22] = 0x08, 0x11}}); /* setattr */
    revoke_inode(1);
    assert_int_equal(count_of(SPAN_RECALL), 0);
    ceph(METADATA, 2, MDS_REPLY, 1, (struct front){0});
    revoke_inode(3);
    assert_int_equal(last(SPAN_RECALL)->recall.inode, INODE);
    assert_false(last(SPAN_RECALL)->recall.own);
}

static void list_folder(uint64_t time, uint8_t tid, uint8_t inode)
{
    ceph(METADATA, time, MDS_REQUEST, tid, (struct front){{1, [22] = 0x05, 0x03, [98] = 1, inode}});
}

TEST(a_revocation_is_our_own_only_while_we_list_that_very_folder)
{
    dial("cephfs");
    list_folder(0, 1, INODE + 1);
    revoke_inode(1);
    assert_false(last(SPAN_RECALL)->recall.own);
    list_folder(2, 2, INODE);
    revoke_inode(3);
    assert_true(last(SPAN_RECALL)->recall.own);
    ceph(METADATA, 4, MDS_REPLY, 2, (struct front){0});
    revoke_inode(5);
    assert_false(last(SPAN_RECALL)->recall.own);
}

/* MooseFS */

static void master(uint64_t time, uint16_t type, uint8_t size, struct front body)
{
    struct message message = {.length = 8 + size,
                              .head = {[2] = type >> 8, type & 0xff, [7] = size}};
    message.direction = type && type % 2 == 0 ? OUTBOUND : INBOUND;
    memcpy(message.head + 8, &body, size);
    pass("moosefs", METADATA, time, message);
}

static void nop(uint64_t time)
{
    master(time, 0, 4, (struct front){0});
}

TEST(a_master_has_stopped_while_its_nops_or_its_other_replies_are_missing)
{
    dial("moosefs");
    master(0, MFS_FLOCK, 21, (struct front){{[3] = 1, [20] = 4}});
    nop(1000);
    nop(2000);
    nop(5000);
    master(5100, MFS_MKDIR, 20, (struct front){{[3] = 2}});
    master(5600, MFS_MKDIR + 1, 5, (struct front){{[3] = 2}});
    master(6000, MFS_FLOCK + 1, 5, (struct front){{[3] = 1}});
    const struct request *lock = &last(SPAN_REQUEST)->request;
    assert_int_equal(lock->may_wait, WAITS_FOR_FILE_LOCK);
    assert_int_equal(lock->silence, 3000000);
    assert_int_equal(lock->stopped, 3500000);
}

TEST(a_nop_that_the_network_held_up_was_not_missing)
{
    CLEANUP(liveness_free) struct liveness liveness = {0};
    struct span lock = {at(0),
                        .request = {.may_wait = WAITS_FOR_FILE_LOCK, .sign = SIGN_HEARTBEAT}};
    liveness_sent(&liveness, &lock);
    liveness_heard(&liveness, at(2000), SECOND);
    assert_true(lock.request.stopped == 0 && lock.request.silence == 1000000);
    liveness_heard(&liveness, at(4000), SECOND);
    assert_int_equal(lock.request.stopped, 2000000);
}

TEST(a_read_whose_status_went_unseen_ends_with_its_last_data)
{
    const struct message read = {
        .length = 29, .direction = OUTBOUND, .head = {[3] = 200, [7] = 21}};
    dial("moosefs");
    pass("moosefs", DATA, 0, read);
    pass_packet(DATA, 1, (struct packet){.direction = INBOUND, .length = 1448, .framed = true});
    pass_packet(DATA, 400, (struct packet){.direction = INBOUND, .length = 1448, .framed = true});
    pass_packet(DATA, 450, (struct packet){.direction = INBOUND, .length = 8, .framed = true});
    pass("moosefs", DATA, 500, read);
    assert_int_equal(count_of(SPAN_REQUEST), 1);
    assert_int_equal(span_length(last(SPAN_REQUEST)), 400 * MILLISECOND);
}

static enum request_wait wait_of(uint16_t type, uint8_t size, struct front body, uint8_t reply_size,
                                 struct front reply)
{
    dial("moosefs");
    master(0, type, size, body);
    master(1, type + 1, reply_size, reply);
    return last(SPAN_REQUEST)->request.may_wait;
}

TEST(a_masters_headers_show_what_a_request_may_wait_for)
{
    struct front none = {0}, empty_file = {{[4] = 2, [20] = 9}},
                 written = {{[4] = 2, [12] = 1, [20] = 9}};
    assert_int_equal(wait_of(MFS_FLOCK, 21, (struct front){{[20] = 3}}, 5, none),
                     WAITS_FOR_NOTHING);
    assert_int_equal(wait_of(MFS_POSIX_LOCK, 42, (struct front){{[24] = 1, 2}}, 5, none),
                     WAITS_FOR_FILE_LOCK);
    assert_int_equal(wait_of(MFS_POSIX_LOCK, 42, (struct front){{[24] = 1, 0}}, 5, none),
                     WAITS_FOR_NOTHING);
    assert_int_equal(wait_of(MFS_WRITE_CHUNK, 13, none, 39, empty_file), WAITS_FOR_NEW_CHUNK);
    assert_int_equal(wait_of(MFS_WRITE_CHUNK, 13, none, 39, written), WAITS_FOR_CHUNK);
    assert_int_equal(wait_of(MFS_WRITE_CHUNK, 13, (struct front){{[11] = 1}}, 39, written),
                     WAITS_FOR_NEW_CHUNK);
}

TEST(the_time_after_a_refusal_for_want_of_chunkservers_is_a_hold)
{
    const uint8_t statuses[] = {12, 34, 12}; /* no chunkservers; over quota */
    dial("moosefs");
    for (uint64_t try = 0; try < LENGTH(statuses); try++) {
        master(300 * try, MFS_WRITE_CHUNK, 13, (struct front){{[7] = INODE}});
        master(300 * try + 1, MFS_WRITE_CHUNK + 1, 5, (struct front){{[4] = statuses[try]}});
    }
    assert_int_equal(count_of(SPAN_HOLD), 1);
    const struct span *hold = last(SPAN_HOLD);
    assert_true(hold->start == at(1) && hold->end == at(300));
    assert_true(hold->hold.role == ROLE_DATA && hold->hold.inode == INODE);

    /* The reply to a lookup has a chunk, and no copy of it. */
    master(1000, MFS_LOOKUP + 1, 59, (struct front){{[7] = INODE + 1, [46] = 2, [54] = 9}});
    master(11000, MFS_READ_CHUNK, 13, (struct front){{[7] = INODE + 1}});
    assert_int_equal(span_length(last(SPAN_HOLD)), 10 * SECOND);
}

TEST(the_end_of_an_idle_connection_is_no_outage)
{
    const struct packet end = {.direction = INBOUND, .ends = true};
    dial("moosefs");
    master(0, MFS_MKDIR, 20, (struct front){0});
    master(1, MFS_MKDIR + 1, 5, (struct front){0});
    pass_packet(METADATA, 2, end);
    assert_int_equal(count_of(SPAN_OUTAGE), 0);
    master(3, MFS_MKDIR, 20, (struct front){0});
    pass_packet(METADATA, 4, end);
    pass_packet(DATA, 5, (struct packet){.direction = OUTBOUND, .opens = true});
    pass_packet(DATA, 6, end);
    assert_int_equal(count_of(SPAN_OUTAGE), 2);
}

RUN(CASE(a_request_was_held_if_it_has_a_new_epoch_and_leaves_as_the_map_arrives),
    CASE(the_time_to_connect_after_a_map_is_told_from_the_hold),
    CASE(a_request_that_is_sent_again_after_a_backoff_keeps_its_first_start),
    CASE(a_new_connection_to_an_mds_and_a_count_of_retries_show_a_failover),
    CASE(an_mds_that_acknowledges_a_lock_request_is_running),
    CASE(a_master_has_stopped_while_its_nops_or_its_other_replies_are_missing),
    CASE(a_request_was_ignored_if_not_even_its_acknowledgement_came_for_long),
    CASE(a_revocation_shows_another_client_unless_a_change_of_our_own_is_pending),
    CASE(a_revocation_is_our_own_only_while_we_list_that_very_folder),
    CASE(a_read_whose_status_went_unseen_ends_with_its_last_data),
    CASE(a_nop_that_the_network_held_up_was_not_missing),
    CASE(a_masters_headers_show_what_a_request_may_wait_for),
    CASE(the_time_after_a_refusal_for_want_of_chunkservers_is_a_hold),
    cmocka_unit_test_teardown(the_end_of_an_idle_connection_is_no_outage, hang_up))
