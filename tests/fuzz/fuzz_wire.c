/*
 * Packets, through the framing that runs in the kernel and then the decoders. The first byte is the
 * protocol. Each packet has a byte of flags, one of displacement, two of length, and its payload.
 */
#include "fuzz.h"

#include "base/clock.h"
#include "fs/fs_type.h"
#include "fs/protocols.h"
#include "shared/follow.h"
#include "wire/connection.h"

struct payload {
    const uint8_t *bytes;
    size_t size;
};

static bool follow_load(void *source, __u32 offset, __u8 *to, __u32 size)
{
    const struct payload *payload = source;
    bool within = offset <= payload->size && size <= payload->size - offset;
    if (within)
        memcpy(to, payload->bytes + offset, size);
    return within;
}

static void check_span(void *context, const struct span *span)
{
    if (span->end < span->start || (span->kind == SPAN_REQUEST && !span->request.type))
        abort();
}

struct line {
    const struct fs_type *fs;
    struct wire wire;
    struct connection *connection;
    struct stream streams[2];
    uint32_t sent[2];
    uint8_t dialect;
};

static void carry(struct line *line, struct packet *packet, struct payload *payload)
{
    struct stream *stream = &line->streams[packet->direction];
    struct cursor *cursor = packet->length && !packet->opens ? follow_begin(stream, packet) : NULL;
    struct message message = {packet->time, .direction = packet->direction};
    for (struct frame frame = {0};
         cursor && follow_next(cursor, line->fs->frame, &line->dialect, packet, payload, &frame,
                               &message.sequence);
         frame = (struct frame){0}) {
        message.length = frame.length;
        message.kept = (uint16_t)frame.keep;
        message.dialect = line->dialect;
        memset(message.head, 0, sizeof(message.head));
        memcpy(message.head, cursor->head, frame.keep);
        connection_message(line->connection, &message);
    }
    if (cursor)
        follow_end(stream);
    packet->framed = stream->main.synced;
    connection_packet(line->connection, packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(servers_free) struct servers servers = {0};
    AUTO_FREE struct line *line = NEW(struct line);
#define NAME(name) #name,
    static const char *const names[] = {FOR_EACH_PROTOCOL(NAME)};
    line->fs = fs_type_named(names[size ? data[0] % LENGTH(names) : 0]);
    line->wire.decode = line->fs->decode;
    line->wire.servers = &servers;
    line->wire.sink.put = check_span;
    line->connection =
        connection_new(&line->wire, servers_index(&servers, &(struct address){.port = 1}), 1);
    uint64_t now = SECOND;
    for (size_t at = 1; at + 4 <= size;) {
        uint8_t flags = data[at], direction = flags & 1;
        struct payload payload = {data + at + 4, MIN(little16(data + at + 2), size - at - 4)};
        line->sent[direction] += (uint32_t)((int8_t)data[at + 1] * 16);
        now += MICROSECOND << (flags >> 4);
        struct packet packet = {now,
                                line->sent[direction],
                                (uint32_t)payload.size,
                                line->sent[OUTBOUND],
                                line->sent[INBOUND],
                                line->sent[OUTBOUND],
                                (uint32_t)(now / MILLISECOND) - data[at + 1],
                                flags,
                                1448,
                                1,
                                (uint16_t)at,
                                direction,
                                flags & 2,
                                flags & 4,
                                .squeezed = flags & 8};
        carry(line, &packet, &payload);
        line->sent[direction] += packet.length;
        at += 4 + payload.size;
    }
    connection_list_unanswered(line->connection, now, now);
    connection_close(line->connection, now);
    memo_free(&line->wire.memo);
    return 0;
}
