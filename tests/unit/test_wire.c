/* Streams cut into packets at random go through the kernel's framing, and then the decoders. */
#include "fs/fs_type.h"
#include "shared/follow.h"
#include "split/network.h"
#include "wire/connection.h"

#include "check.h"
#include "messages.h"

#define REQUESTS 40
#define SEGMENT 1448

static const struct dialect {
    const char *fs;
    composer *compose;
    bool has_inodes;
} dialects[] = {
    {"moosefs", compose_mfs_lookup, true},
    {"moosefs", compose_mfs_write, false},
    {"cephfs", compose_msgr2, true},
    {"cephfs", compose_msgr1, true},
    {"glusterfs", compose_gluster, false},
    {"nfs", compose_nfs3, false},
    {"nfs", compose_nfs4, false},
    {"lizardfs", compose_lizardfs_lookup, true},
    {"lizardfs", compose_lizardfs_write, false},
};

static struct {
    framer *frame;
    struct wire wire;
    struct servers servers;
    struct connection *connection;
    struct stream streams[2];
    bytes data[2];
    uint32_t first[2], sent[2], acknowledged, written;
    uint8_t dialect;
    uint64_t now;
    VECTOR(struct span) requests, guesses;
} lab;

static bool follow_load(void *source, __u32 offset, __u8 *to, __u32 size)
{
    memcpy(to, (const uint8_t *)source + offset, size);
    return true;
}

static void keep(void *context, const struct span *span)
{
    if (span->kind == SPAN_REQUEST && span->request.kind >= REQUEST_GUESSED)
        *PUSH(lab.guesses) = *span;
    else if (span->kind == SPAN_REQUEST)
        *PUSH(lab.requests) = *span;
}

static int hang_up(void **state)
{
    if (lab.connection)
        connection_close(lab.connection, 0);
    servers_free(&lab.servers);
    memo_free(&lab.wire.memo);
    free(lab.data[0].items);
    free(lab.data[1].items);
    free(lab.requests.items);
    free(lab.guesses.items);
    memset(&lab, 0, sizeof(lab));
    return 0;
}

/* Sequence numbers start just below where they wrap. */
static void dial(const char *fs)
{
    hang_up(NULL);
    lab.frame = fs_type_named(fs)->frame;
    lab.wire.decode = fs_type_named(fs)->decode;
    lab.wire.servers = &lab.servers;
    lab.wire.sink.put = keep;
    lab.connection =
        connection_new(&lab.wire, servers_index(&lab.servers, &(struct address){.port = 1}), 1);
    lab.first[OUTBOUND] = lab.first[INBOUND] = UINT32_MAX - 5000;
    lab.now = SECOND;
}

static void transmit(enum direction direction, uint32_t offset, uint32_t length)
{
    struct packet packet = {
        .time = lab.now,
        .direction = direction,
        .sequence = lab.first[direction] + offset,
        .length = length,
        .acknowledged = lab.first[OUTBOUND] + lab.acknowledged,
        .settled = lab.first[INBOUND],
        .written = lab.first[OUTBOUND] + MAX(offset + length, lab.written),
        .segment_size = SEGMENT,
    };
    struct stream *stream = &lab.streams[direction];
    struct cursor *cursor = length && lab.frame ? follow_begin(stream, &packet) : NULL;
    struct message message = {.time = lab.now, .direction = direction};
    struct frame frame;
    while (cursor && follow_next(cursor, lab.frame, &lab.dialect, &packet,
                                 lab.data[direction].items + offset, &frame, &message.sequence)) {
        message.length = frame.length;
        message.kept = (uint16_t)frame.keep;
        message.dialect = lab.dialect;
        memset(message.head, 0, sizeof(message.head));
        memcpy(message.head, cursor->head, frame.keep);
        assert_null(memmem(message.head, frame.keep, (uint8_t[]){SECRET, SECRET}, 2));
        connection_message(lab.connection, &message);
    }
    follow_end(stream);
    packet.framed = stream->main.synced;
    connection_packet(lab.connection, &packet);
}

/* With a seed, in packets of any size; the first is large enough to show the framing. */
static void flush(enum direction direction, uint64_t *seed, uint64_t gap)
{
    for (uint32_t *sent = &lab.sent[direction]; *sent < lab.data[direction].count; lab.now += gap) {
        uint32_t size = seed && *sent
                            ? 1 + (uint32_t)random_below(seed, 1U << random_below(seed, 14))
                            : SEGMENT;
        size = MIN(size, lab.data[direction].count - *sent);
        transmit(direction, *sent, size);
        *sent += size;
    }
}

TEST(every_reply_finds_its_request_however_the_stream_is_cut)
{
    for (uint64_t seed = 1, round = 0; round < 100; round++) {
        const struct dialect *dialect = &dialects[round % LENGTH(dialects)];
        dial(dialect->fs);
        for (uint32_t id = 1; id <= REQUESTS; id++)
            dialect->compose(&lab.data[OUTBOUND], OUTBOUND, id,
                             (uint32_t)random_below(&seed, 6000));
        flush(OUTBOUND, &seed, 0);
        for (uint32_t turn = 0; turn < REQUESTS; turn++) /* 7 and 40 have no common factor */
            dialect->compose(&lab.data[INBOUND], INBOUND, 1 + turn * 7 % REQUESTS,
                             (uint32_t)random_below(&seed, 6000));
        flush(INBOUND, &seed, MICROSECOND);
        assert_int_equal(lab.requests.count, REQUESTS);
        assert_int_equal(lab.guesses.count, 0);
        for (uint32_t turn = 0; turn < lab.requests.count; turn++) {
            const struct request *request = &lab.requests.items[turn].request;
            assert_int_equal(request->id, 1 + turn * 7 % REQUESTS);
            if (equal(dialect->fs, "nfs"))
                assert_true(equal(request->type, "write") && request->role == ROLE_DATA);
            assert_int_equal(request->inode, dialect->has_inodes ? request->id + INODE_BASE : 0);
            assert_string_not_equal(request->type, "other");
        }
    }
}

static void ask(composer *compose, uint32_t id, uint32_t contents)
{
    compose(&lab.data[OUTBOUND], OUTBOUND, id, contents);
    flush(OUTBOUND, NULL, 0);
    lab.acknowledged = lab.sent[OUTBOUND];
}

static void answer(composer *compose, uint32_t id, uint32_t contents, uint64_t after, uint64_t gap)
{
    lab.now += after;
    compose(&lab.data[INBOUND], INBOUND, id, contents);
    flush(INBOUND, NULL, gap);
}

TEST(a_live_connection_is_picked_up_at_the_next_message)
{
    for (size_t i = 0; i < LENGTH(dialects); i++) {
        dial(dialects[i].fs);
        dialects[i].compose(&lab.data[OUTBOUND], OUTBOUND, 1, 5000);
        lab.sent[OUTBOUND] = 21;
        flush(OUTBOUND, NULL, 0);
        answer(dialects[i].compose, 1, 10, MILLISECOND, 0);
        ask(dialects[i].compose, 2, 10);
        answer(dialects[i].compose, 2, 10, MILLISECOND, 0);
        assert_int_equal(lab.requests.count, 1);
        assert_int_equal(lab.requests.items[0].request.id, 2);
        assert_int_equal(span_length(&lab.requests.items[0]), MILLISECOND);
    }
}

TEST(a_reply_behind_a_lost_packet_waits_for_it)
{
    dial("cephfs");
    uint32_t starts[4] = {0};
    for (uint32_t id = 1; id <= 3; id++) {
        ask(compose_msgr2, id, 0);
        compose_msgr2(&lab.data[INBOUND], INBOUND, id, 0);
        starts[id] = (uint32_t)lab.data[INBOUND].count;
    }
    const uint32_t order[] = {0, 2, 1, 1}, delays_ms[] = {1, 1, 200, 1};
    for (size_t i = 0; i < LENGTH(order); i++) {
        lab.now += delays_ms[i] * MILLISECOND;
        transmit(INBOUND, starts[order[i]], starts[order[i] + 1] - starts[order[i]]);
    }
    assert_int_equal(lab.requests.count, 3);
    for (size_t i = 1; i < lab.requests.count; i++) {
        assert_int_equal(span_length(&lab.requests.items[i]), 202 * MILLISECOND);
        assert_int_equal(lab.requests.items[i].request.stalled, 200000);
    }
}

/* Three requests. The first reply is lost for 200 ms, and the third comes `later` after it. */
static const struct request *third_after_a_loss(uint64_t later)
{
    dial("cephfs");
    ask(compose_msgr2, 9, 0);
    answer(compose_msgr2, 9, 0, MILLISECOND, 0);
    uint32_t starts[4] = {lab.sent[INBOUND]};
    for (uint32_t id = 1; id <= 3; id++) {
        ask(compose_msgr2, id, 0);
        compose_msgr2(&lab.data[INBOUND], INBOUND, id, 0);
        starts[id] = (uint32_t)lab.data[INBOUND].count;
    }
    const uint32_t order[] = {1, 0, 2};
    const uint64_t delays[] = {MILLISECOND, 200 * MILLISECOND, later};
    for (size_t i = 0; i < LENGTH(order); i++) {
        lab.now += delays[i];
        transmit(INBOUND, starts[order[i]], starts[order[i] + 1] - starts[order[i]]);
    }
    assert_int_equal(lab.requests.count, 4);
    return &lab.requests.items[3].request;
}

TEST(a_reply_that_follows_a_mended_loss_at_once_was_held_back_by_it)
{
    assert_int_equal(third_after_a_loss(MILLISECOND)->stalled, 200000);
    assert_int_equal(third_after_a_loss(100 * MILLISECOND)->stalled, 0);
}

/* An ACK from beyond the reply comes after 40 ms, and the reply `later` after that. */
static const struct request *reply_after_its_ack(uint64_t later)
{
    dial("cephfs");
    ask(compose_msgr2, 9, 0);
    answer(compose_msgr2, 9, 0, MILLISECOND, 0);
    ask(compose_msgr2, 1, 0);
    compose_msgr2(&lab.data[INBOUND], INBOUND, 1, 0);
    lab.now += 40 * MILLISECOND;
    transmit(INBOUND, (uint32_t)lab.data[INBOUND].count, 0);
    lab.now += later;
    flush(INBOUND, NULL, 0);
    assert_int_equal(lab.requests.count, 2);
    return &lab.requests.items[1].request;
}

TEST(an_ack_from_beyond_a_reply_shows_that_it_was_lost)
{
    assert_int_equal(reply_after_its_ack(160 * MILLISECOND)->stalled, 200000);
    assert_int_equal(reply_after_its_ack(20 * MICROSECOND)->stalled, 0);
}

TEST(a_reply_that_follows_an_old_one_sent_again_waited_for_our_ack)
{
    const uint64_t laters[] = {MILLISECOND, 100 * MILLISECOND}, stalls[] = {200000, 0};
    for (size_t i = 0; i < LENGTH(laters); i++) {
        dial("cephfs");
        ask(compose_msgr2, 1, 0);
        answer(compose_msgr2, 1, 0, MILLISECOND, 0);
        ask(compose_msgr2, 3, 0);
        lab.now += 200 * MILLISECOND;
        transmit(INBOUND, 0, lab.sent[INBOUND]);
        answer(compose_msgr2, 3, 0, laters[i], 0);
        assert_int_equal(lab.requests.count, 2);
        assert_int_equal(lab.requests.items[1].request.stalled, stalls[i]);
    }
}

TEST(a_request_that_is_sent_again_has_stalled)
{
    dial("moosefs");
    ask(compose_mfs_lookup, 1, 5);
    lab.now += 204 * MILLISECOND;
    transmit(OUTBOUND, 0, lab.sent[OUTBOUND]);
    answer(compose_mfs_lookup, 1, 5, MILLISECOND, 0);
    assert_int_equal(lab.requests.count, 1);
    assert_int_equal(lab.requests.items[0].request.stalled, 204000);
    assert_int_equal(lab.requests.items[0].request.retransmissions, 1);
}

TEST(a_request_that_was_resent_until_its_connection_ended_was_lost)
{
    dial("moosefs");
    ask(compose_mfs_lookup, 1, 5);
    for (int i = 0; i < 3; i++) {
        lab.now += SECOND;
        transmit(OUTBOUND, 0, lab.sent[OUTBOUND]);
    }
    connection_close(lab.connection, lab.now + SECOND);
    lab.connection = NULL;
    assert_int_equal(lab.requests.count, 1);
    assert_in_range(lab.requests.items[0].request.stalled, 3000000, 3001000);
    assert_int_equal(lab.requests.items[0].request.acknowledged, 1000000);
}

TEST(a_request_that_a_loss_kept_in_the_socket_was_queued)
{
    dial("moosefs");
    ask(compose_mfs_lookup, 1, 5);
    lab.now += 204 * MILLISECOND;
    lab.written = 2 * lab.sent[OUTBOUND];
    transmit(OUTBOUND, 0, lab.sent[OUTBOUND]);
    ask(compose_mfs_lookup, 2, 5);
    answer(compose_mfs_lookup, 2, 5, MILLISECOND, 0);
    assert_int_equal(lab.requests.count, 1);
    assert_int_equal(lab.requests.items[0].request.queued, 204000);
}

TEST(a_slow_server_is_not_a_slow_link)
{
    dial("cephfs");
    ask(compose_msgr2, 2, 20 * SEGMENT);
    lab.now += 3 * MILLISECOND;
    transmit(INBOUND, 0, 0);
    answer(compose_msgr2, 2, 10 * SEGMENT, 50 * MILLISECOND, MILLISECOND);
    assert_int_equal(lab.requests.count, 1);
    assert_int_equal(lab.requests.items[0].request.upload, 3000);
    assert_int_equal(lab.requests.items[0].request.download, 10000);

    ask(compose_msgr2, 4, 0); /* so small that its ACK is delayed */
    lab.now += 40 * MILLISECOND;
    transmit(INBOUND, lab.sent[INBOUND], 0);
    answer(compose_msgr2, 4, 0, 10 * MILLISECOND, 0);
    assert_int_equal(lab.requests.items[1].request.upload, 0);
}

/* Two writes of 10 segments, with an ACK for every two each `gap`. The first reply follows. */
static const struct request *first_of_two_writes(const char *fs, composer *compose, uint64_t gap,
                                                 uint64_t later)
{
    dial(fs);
    compose(&lab.data[OUTBOUND], OUTBOUND, 2, 10 * SEGMENT - 500);
    compose(&lab.data[OUTBOUND], OUTBOUND, 4, 10 * SEGMENT);
    flush(OUTBOUND, NULL, 0);
    for (uint32_t ack = 1; ack <= 10; ack++) {
        lab.now += gap;
        lab.acknowledged = ack < 10 ? 2 * SEGMENT * ack : lab.sent[OUTBOUND];
        transmit(INBOUND, 0, 0);
    }
    answer(compose, 2, 0, later, 0);
    assert_int_equal(lab.requests.count, 1);
    return &lab.requests.items[0].request;
}

/* For the one request so far, in microseconds, with a steady round trip of 100. */
static uint64_t stated_service(void)
{
    const struct span *span = lab.requests.items;
    struct round_trip_estimate steady = {100 * MICROSECOND};
    return service_time(&span->request, span_length(span), &steady) / MICROSECOND;
}

TEST(a_chunkserver_that_waits_for_the_next_block_is_not_slow)
{
    const struct request *write =
        first_of_two_writes("moosefs", compose_mfs_write, 3 * MILLISECOND, 3 * MILLISECOND);
    assert_int_equal(write->upload, 15000);
    assert_int_equal(write->reading, 15000);
    assert_int_equal(stated_service(), 0);

    first_of_two_writes("moosefs", compose_mfs_write, 3 * MILLISECOND, 300 * MILLISECOND);
    assert_int_equal(stated_service(), 315000);
    first_of_two_writes("moosefs", compose_mfs_write, 20 * MICROSECOND, 3 * MILLISECOND);
    assert_int_equal(stated_service(), 3100);
    first_of_two_writes("cephfs", compose_msgr2, 3 * MILLISECOND, 3 * MILLISECOND);
    assert_int_equal(stated_service(), 18000);
}

TEST(a_safe_reply_ends_no_second_request)
{
    dial("cephfs");
    ask(compose_msgr2, 1, 0);
    answer(compose_msgr2, 1, 0, MILLISECOND, 0);
    compose_msgr2(&lab.data[INBOUND], INBOUND, 1, 0);
    lab.data[INBOUND].items[lab.sent[INBOUND] + MSGR2_FRONT + 12] = 1;
    lab.now += 2 * SECOND;
    flush(INBOUND, NULL, 0);
    assert_int_equal(lab.requests.count, 1);
    assert_int_equal(span_length(&lab.requests.items[0]), MILLISECOND);
    assert_int_equal(lab.guesses.count, 1);
    assert_string_equal(lab.guesses.items[0].request.type, "commit");
}

TEST(encrypted_traffic_is_timed_and_never_decoded)
{
    static const char *const filesystems[] = {"saunafs", "lizardfs",  "moosefs",
                                              "cephfs",  "glusterfs", "nfs"};
    for (uint64_t seed = 2, i = 0; i < LENGTH(filesystems); i++) {
        dial(filesystems[i]);
        for (int turn = 0; turn < 4000; turn++) {
            for (int word = 0; word < 25; word++)
                put_big(&lab.data[turn % 2], random_next(&seed), 8);
            flush(turn % 2, NULL, MILLISECOND);
            lab.acknowledged = lab.sent[OUTBOUND];
        }
        assert_int_equal(lab.requests.count, 0);
        assert_int_equal(lab.guesses.count, 2000);
        assert_int_equal(span_length(&lab.guesses.items[9]), MILLISECOND);
    }
}

RUN(CASE(every_reply_finds_its_request_however_the_stream_is_cut),
    CASE(a_live_connection_is_picked_up_at_the_next_message),
    CASE(a_reply_behind_a_lost_packet_waits_for_it), CASE(a_request_that_is_sent_again_has_stalled),
    CASE(a_reply_that_follows_a_mended_loss_at_once_was_held_back_by_it),
    CASE(an_ack_from_beyond_a_reply_shows_that_it_was_lost),
    CASE(a_request_that_was_resent_until_its_connection_ended_was_lost),
    CASE(a_request_that_a_loss_kept_in_the_socket_was_queued),
    CASE(a_reply_that_follows_an_old_one_sent_again_waited_for_our_ack),
    CASE(a_slow_server_is_not_a_slow_link),
    CASE(a_chunkserver_that_waits_for_the_next_block_is_not_slow),
    CASE(a_safe_reply_ends_no_second_request),
    cmocka_unit_test_teardown(encrypted_traffic_is_timed_and_never_decoded, hang_up))
