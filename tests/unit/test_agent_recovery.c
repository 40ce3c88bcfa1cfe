/* How an agent tells the cluster's own work from its clients' requests. Times are milliseconds. */
#include "agent/traffic.h"

#include "check.h"
#include "fs/ceph_message.h"

enum { DAEMON = 1 };
enum { FROM_PEER = 1, FROM_CLIENT, TO_PEER };
enum { OSD_PING = 70, REPLICA_SCRUB = 93, BACKFILL_RESERVE = 99, PG_PUSH = 105, PUSH_REPLY = 107 };
enum { REPLICATE = 150, READ = 200, READ_STATUS = 201, READ_DATA = 202, CHUNK_BLOCKS = 251 };

static struct daemons daemons;
static struct peers peers;
static struct activity activity;
static struct traffic *traffic;
static uint32_t sequences[TO_PEER + 1][2];
static unsigned served_count;

static uint64_t at(uint64_t milliseconds)
{
    return SECOND + milliseconds * MILLISECOND;
}

static void count_served(void *context, const struct served *served)
{
    served_count++;
}

static void begin(const char *program)
{
    struct daemon *daemon = &daemons.list[DAEMON];
    daemon->number = DAEMON;
    daemon->fs = fs_type_of_daemon(program, &daemon->type);
    memset(&activity, 0, sizeof(activity));
    memset(sequences, 0, sizeof(sequences));
    served_count = 0;
    activity_init(&activity);
    traffic = traffic_new(&(struct traffic_setup){&daemons, &peers, &activity, count_served});
    for (uint32_t socket = FROM_PEER; socket <= TO_PEER; socket++)
        traffic_opened(traffic, &(struct socket_event){.socket = socket,
                                                       .daemon = DAEMON,
                                                       .accepted = socket != TO_PEER});
}

static struct recovery_load end_at(uint64_t time)
{
    traffic_free(traffic);
    activity_free(&activity);
    peers_free(&peers);
    memset(&peers, 0, sizeof(peers));
    return recovery_take_load(&activity.recovery[DAEMON], at(time));
}

static void pass(uint32_t socket, struct message message)
{
    uint32_t *sequence = &sequences[socket][message.direction];
    message.sequence = *sequence;
    traffic_message(traffic, &(struct message_event){.socket = socket, .message = message});
    if (message.direction == INBOUND)
        traffic_stream(traffic,
                       &(struct stream_event){EVENT_ARRIVED, socket, message.time, *sequence,
                                              .length = message.length, .settled = *sequence});
    *sequence += message.length;
}

static void ceph(enum direction direction, uint8_t type, uint32_t length, uint64_t time)
{
    pass(FROM_PEER, (struct message){at(time), .length = length, .kept = MSGR2_FRONT,
                                     .direction = direction, .dialect = CEPH_MSGR2,
                                     .head = {MSGR2_MESSAGE, [MSGR2_PREAMBLE + 16] = type}});
}

static void moosefs(uint32_t socket, enum direction direction, uint8_t type, uint32_t length)
{
    pass(socket, (struct message){at(0), .length = length, .kept = MIN(length, 28),
                                  .direction = direction, .head = {[3] = type}});
}

static void read_disk(uint32_t bytes, bool stacked, uint64_t time)
{
    activity_add_block_request(
        &activity, &(struct block_event){{.end = at(time)}, bytes, DAEMON, stacked, "sdb"});
}

TEST(pushes_are_recovery_but_heartbeats_and_reservations_are_not)
{
    begin("ceph-osd");
    ceph(INBOUND, OSD_PING, 2000, 0);
    ceph(INBOUND, BACKFILL_RESERVE, 200, 0);
    ceph(INBOUND, PG_PUSH, 4000000, 1000);
    ceph(OUTBOUND, PUSH_REPLY, 200, 1500);
    ceph(OUTBOUND, PG_PUSH, 1000000, 9800);
    struct recovery_load load = end_at(10000);
    assert_int_equal(load.work[WORK_RECOVERY].messages, 3);
    assert_int_equal(load.work[WORK_RECOVERY].bytes, 5000200);
    assert_int_equal(load.work[WORK_RECOVERY].time, 1700 * MILLISECOND);
    assert_int_equal(load.work[WORK_SCRUB].time, 0);
    load = recovery_take_load(&activity.recovery[DAEMON], at(20000));
    assert_int_equal(load.work[WORK_RECOVERY].time, 800 * MILLISECOND);
}

TEST(the_bytes_of_a_scrub_are_those_read_from_disks_meanwhile)
{
    begin("ceph-osd");
    read_disk(1, false, 0);
    ceph(INBOUND, REPLICA_SCRUB, 300, 1000);
    read_disk(4096, false, 1800);
    read_disk(4096, true, 1800);
    read_disk(4096, false, 2600);
    read_disk(1, false, 9000);
    struct recovery_load load = end_at(10000);
    assert_int_equal(load.work[WORK_SCRUB].messages, 1);
    assert_int_equal(load.work[WORK_SCRUB].bytes, 8192);
    assert_int_equal(load.work[WORK_SCRUB].time, 2600 * MILLISECOND);
}

static void serve_read(uint32_t socket)
{
    moosefs(socket, INBOUND, READ, 28);
    moosefs(socket, OUTBOUND, READ_DATA, 65564);
    moosefs(socket, OUTBOUND, READ_STATUS, 17);
}

TEST(a_chunkserver_that_copies_a_chunk_is_no_client_of_the_source)
{
    begin("mfschunkserver");
    serve_read(FROM_CLIENT);
    moosefs(FROM_PEER, OUTBOUND, CHUNK_BLOCKS, 23);
    serve_read(FROM_PEER);
    assert_int_equal(end_at(0).work[WORK_REPLICATION].bytes, 23 + 28 + 65564 + 17);
    assert_int_equal(served_count, 1);
}

TEST(an_order_and_its_blocks_count_at_the_target_and_not_at_the_master)
{
    begin("mfschunkserver");
    moosefs(FROM_PEER, INBOUND, REPLICATE, 26);
    moosefs(TO_PEER, INBOUND, READ_DATA, 65564);
    assert_int_equal(end_at(0).work[WORK_REPLICATION].bytes, 26 + 65564);
    begin("mfsmaster");
    moosefs(FROM_PEER, OUTBOUND, REPLICATE, 26);
    assert_int_equal(end_at(0).work[WORK_REPLICATION].messages, 0);
}

TEST(only_requests_that_met_the_work_are_counted_beside_it)
{
    struct recovery_watch watch = {0};
    struct mark marks[] = {{at(5010), .held = true}, {at(5040)}};
    recovery_note_message(&watch, WORK_RECOVERY, 1, at(0));
    recovery_note_served(&watch, &(struct served){.arrived = at(900), .bytes = 10}, 7);
    recovery_note_served(&watch, &(struct served){.arrived = at(1100), .bytes = 20}, 9);
    recovery_note_served(&watch,
                         &(struct served){.arrived = at(5000), .marks = marks, .mark_count = 2},
                         50 * MILLISECOND);
    assert_int_equal(watch.load.requests, 2);
    assert_int_equal(watch.load.bytes, 10);
    assert_int_equal(watch.load.time, 50 * MILLISECOND + 7);
    assert_int_equal(watch.load.held, 30 * MILLISECOND);
}

TEST(a_wait_for_an_object_is_held_and_one_for_a_map_is_not)
{
    assert_true(ceph_servers.read_mark(&(struct mark_event){.name = "waiting for scrub"}).held);
    assert_true(
        ceph_servers.read_mark(&(struct mark_event){.name = "waiting for degraded object"}).held);
    assert_false(ceph_servers.read_mark(&(struct mark_event){.name = "waiting for new map"}).held);
}

RUN(CASE(pushes_are_recovery_but_heartbeats_and_reservations_are_not),
    CASE(the_bytes_of_a_scrub_are_those_read_from_disks_meanwhile),
    CASE(a_chunkserver_that_copies_a_chunk_is_no_client_of_the_source),
    CASE(an_order_and_its_blocks_count_at_the_target_and_not_at_the_master),
    CASE(only_requests_that_met_the_work_are_counted_beside_it),
    CASE(a_wait_for_an_object_is_held_and_one_for_a_map_is_not))
