#include "record/capture_layout.h"

#define FIELD(type, coding, member)                                                                \
    {                                                                                              \
        FIELD_##coding, offsetof(struct type, member),                                             \
            sizeof(__typeof__(((struct type *)0)->member))                                         \
    }
#define START(member) FIELD(run_start, FLAG, conditions.member)
#define SPAN(coding, member) FIELD(span, coding, member)
#define DETAIL(coding, member) FIELD(detail, coding, member)
#define SOCKET(coding, member) FIELD(socket_event, coding, member)
#define PACKET(coding, member) FIELD(packet_event, coding, packet.member)
#define MESSAGE(coding, member) FIELD(message_event, coding, message.member)

_Static_assert(sizeof(struct call) == 104 && sizeof(struct detail) == 112 &&
                   sizeof(struct fuse_request) == 32 && sizeof(struct sleep) == 24 &&
                   sizeof(struct packet) == 48 && sizeof(struct conditions) == 24,
               "the split must see a new member in a capture too, so list it below");

#define ANY_SPAN SPAN(KEY, thread), SPAN(TIME, end), SPAN(MOMENT, start)
#define ANY_CALL                                                                                   \
    ANY_SPAN, SPAN(OP, call.op), SPAN(COUNTER, call.pid), SPAN(NUMBER, call.result),               \
        SPAN(COUNTER, call.inode), SPAN(COUNTER, call.offset), SPAN(TEXT, call.path),              \
        SPAN(TEXT, call.cgroup), SPAN(BYTES, call.process), SPAN(NUMBER, call.backlog),            \
        SPAN(NUMBER, call.unseen), SPAN(NUMBER, call.phase), SPAN(FLAG, call.asynchronous),        \
        SPAN(FLAG, call.estimated), SPAN(FLAG, call.direct), SPAN(TEXT, call.workload),            \
        SPAN(NUMBER, call.stands_for)

const struct entry_layout entry_layouts[ENTRY_TYPE_COUNT] = {
    [ENTRY_NAMED_ROLE] = {OBSERVED_NAMED_ROLE, .fields = {FIELD(named_role, BYTES, address.ip),
                                                          FIELD(named_role, NUMBER, address.port),
                                                          FIELD(named_role, ROLE, role)}},
    [ENTRY_START] = {OBSERVED_START,
                     .fields = {FIELD(run_start, TIME, conditions.origin),
                                FIELD(run_start, TEXT, filesystem), START(via_layer), START(remote),
                                START(sched), START(fuse), START(wire), START(daemon), START(block),
                                START(disks), START(nodes_are_inodes), START(kernel_client),
                                START(served_by_host), START(paths), START(data_unseen)}},
    [ENTRY_WATERMARK] = {OBSERVED_WATERMARK, .fields = {{FIELD_TIME, 0, sizeof(uint64_t)}}},
    [ENTRY_LISTING] = {OBSERVED_LISTING, .fields = {{FIELD_TIME, 0, sizeof(uint64_t)}}},
    [ENTRY_INTERVAL_END] = {OBSERVED_INTERVAL_END,
                            .fields = {FIELD(interval_end, TIME, time),
                                       FIELD(interval_end, PROFILE, totals)}},
    [ENTRY_CALL] = {OBSERVED_SPAN, SPAN_CALL, {ANY_CALL}},
    [ENTRY_DETAIL] = {.fields = {DETAIL(KEY, file.handle), DETAIL(NUMBER, traits),
                                 DETAIL(NUMBER, flags), DETAIL(NUMBER, mode),
                                 DETAIL(NUMBER, given_names), DETAIL(COUNTER, offset),
                                 DETAIL(NUMBER, size), DETAIL(COUNTER, file.inode),
                                 DETAIL(COUNTER, file.size), DETAIL(NUMBER, file.flags),
                                 DETAIL(NUMBER, file.mode), DETAIL(NUMBER, source.handle),
                                 DETAIL(NUMBER, source.inode), DETAIL(NUMBER, source.size),
                                 DETAIL(NUMBER, source.flags), DETAIL(NUMBER, source.mode),
                                 DETAIL(NUMBER, source_offset), DETAIL(TEXT, other)}},
    [ENTRY_WAITING] = {OBSERVED_SPAN, SPAN_WAITING, {ANY_CALL}},
    [ENTRY_BACKING] = {OBSERVED_SPAN,
                       SPAN_BACKING,
                       {ANY_SPAN, SPAN(COUNTER, backing.worker), SPAN(COUNTER, backing.inode),
                        SPAN(COUNTER, backing.offset), SPAN(NUMBER, backing.size)}},
    [ENTRY_FUSE] = {OBSERVED_SPAN,
                    SPAN_FUSE,
                    {ANY_SPAN, SPAN(COUNTER, fuse.handler), SPAN(NUMBER, fuse.opcode),
                     SPAN(FLAG, fuse.background), SPAN(COUNTER, fuse.node),
                     SPAN(COUNTER, fuse.offset), SPAN(NUMBER, fuse.size)}},
    [ENTRY_SLEEP] = {OBSERVED_SPAN,
                     SPAN_SLEEP,
                     {ANY_SPAN, SPAN(MOMENT, sleep.woken), SPAN(NUMBER, sleep.reason),
                      SPAN(NUMBER, sleep.woken_node), SPAN(NUMBER, sleep.waker)}},
    [ENTRY_DISK] = {OBSERVED_SPAN,
                    SPAN_DISK,
                    {ANY_SPAN, SPAN(COUNTER, disk.pid), SPAN(FLAG, disk.by_kernel)}},
    [ENTRY_GAP] = {OBSERVED_SPAN, SPAN_GAP, {ANY_SPAN}},
    [ENTRY_ECHO] = {OBSERVED_ECHO,
                    .fields = {FIELD(echo_reply, TIME, end), FIELD(echo_reply, MOMENT, start),
                               FIELD(echo_reply, BYTES, host)}},
    [ENTRY_SOCKET] = {OBSERVED_SOCKET,
                      .fields = {SOCKET(KEY, socket), SOCKET(TIME, event.end), SOCKET(BYTES, peer),
                                 SOCKET(NUMBER, peer_port), SOCKET(NUMBER, local_port),
                                 SOCKET(FLAG, listening), SOCKET(FLAG, established)}},
    [ENTRY_SOCKET_CLOSED] = {OBSERVED_SOCKET_CLOSED,
                             .fields = {SOCKET(KEY, socket), SOCKET(TIME, event.end)}},
    [ENTRY_PACKET] = {OBSERVED_PACKET,
                      .fields = {FIELD(packet_event, KEY, socket), PACKET(KEY, direction),
                                 PACKET(TIME, time), PACKET(COUNTER, sequence),
                                 PACKET(NUMBER, length), PACKET(COUNTER, acknowledged),
                                 PACKET(COUNTER, settled), PACKET(COUNTER, written),
                                 PACKET(NUMBER, segment_size), PACKET(NUMBER, segments),
                                 PACKET(COUNTER, ip_id), PACKET(FLAG, opens), PACKET(FLAG, ends),
                                 PACKET(FLAG, framed), PACKET(FLAG, squeezed),
                                 PACKET(COUNTER, timestamp), PACKET(COUNTER, timestamp_echo),
                                 PACKET(FLAG, duplicate)}},
    [ENTRY_MESSAGE] = {OBSERVED_MESSAGE,
                       .fields = {FIELD(message_event, KEY, socket), MESSAGE(KEY, direction),
                                  MESSAGE(TIME, time), MESSAGE(COUNTER, sequence),
                                  MESSAGE(NUMBER, length), MESSAGE(NUMBER, thread),
                                  MESSAGE(NUMBER, dialect), MESSAGE(NUMBER, kept),
                                  MESSAGE(HEAD, head)}},
    [ENTRY_STAGE] = {.fields = {FIELD(stage, NUMBER, kind), FIELD(stage, NUMBER, length),
                                FIELD(stage, TEXT, culprit),
                                FIELD(stage, NUMBER, hop.identity.stream),
                                FIELD(stage, NUMBER, hop.identity.sequence),
                                FIELD(stage, NUMBER, hop.end), FIELD(stage, NUMBER, into_hop)}},
    [ENTRY_VISIT] = {OBSERVED_VISIT,
                     .fields = {FIELD(visit, KEY, identity.stream),
                                FIELD(visit, COUNTER, identity.sequence), FIELD(visit, TEXT, host),
                                FIELD(visit, TEXT, daemon)}},
};
