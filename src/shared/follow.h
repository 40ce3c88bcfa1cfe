/*
 * Follows one direction of a TCP stream from message to message, one packet at a time. Where the
 * place is lost, it tries the start of each packet: a stream that falls quiet does so between
 * messages. This runs in BPF and in the tests. The includer owns the streams, and supplies
 * follow_load() and the protocol's framing.
 */
#pragma once

#include "shared/frame.h"

/* Copies `size` bytes of a packet's payload; false on failure. */
static bool follow_load(void *source, __u32 offset, __u8 *to, __u32 size);

struct cursor {
    __u32 next; /* the next byte wanted */
    __u32 have; /* bytes of the current head that earlier packets brought */
    bool synced;
    __u8 head[2 * HEAD_MAX]; /* the spare half lets the verifier bound each copy */
};

struct stream {
    __u32 seen; /* the end of the furthest packet */
    bool started;
    struct cursor main;
    struct cursor repair; /* reads the packets that come late to fill a hole */
};

static inline void cursor_place(struct cursor *cursor, __u32 next, bool synced)
{
    cursor->next = next;
    cursor->have = 0;
    cursor->synced = synced;
}

/* The cursor that should read this packet, or NULL if the packet brings nothing new. */
static inline struct cursor *follow_begin(struct stream *stream, const struct packet *packet)
{
    __u32 start = packet->sequence, end = start + packet->length;
    struct cursor *main = &stream->main, *repair = &stream->repair;
    if (stream->started && !sequence_before(stream->seen, end)) {
        if (packet->direction == OUTBOUND || !sequence_before(packet->settled, end))
            return 0;
        if (!repair->synced || sequence_before(repair->next, start))
            cursor_place(repair, start, false);
        return repair;
    }
    stream->started = true;
    stream->seen = end;
    if (main->synced && sequence_before(main->next, start)) {
        if (!repair->synced || sequence_before(repair->next, packet->settled))
            cursor_place(repair, main->next, main->have == 0);
        main->synced = false;
    }
    if (!main->synced)
        cursor_place(main, start, false);
    return main;
}

/*
 * Finds the next head that this packet completes. Its bytes are in cursor->head. BPF cannot call
 * through a pointer, so this must be inlined where `measure` is known.
 */
static inline __attribute__((always_inline)) bool
follow_next(struct cursor *cursor, framer *measure, __u8 *dialect, const struct packet *packet,
            void *source, struct frame *frame, __u32 *sequence)
{
    __u32 offset = cursor->next - packet->sequence, have = cursor->have;
    if (offset >= packet->length || have >= HEAD_MAX)
        return false;
    __u32 size = packet->length - offset;
    size = size < HEAD_MAX - have ? size : HEAD_MAX - have;
    enum framing found = FRAME_INVALID;
    if (follow_load(source, offset, cursor->head + have, size))
        found = measure(cursor->head, have + size, !cursor->synced, dialect, frame);
    if (found == FRAME_INVALID || (found == FRAME_SHORT && !cursor->synced)) {
        cursor->synced = false;
        return false;
    }
    cursor->synced = true;
    if (found == FRAME_SHORT || have + size < frame->keep) {
        cursor->have += size;
        cursor->next += size;
        return false;
    }
    *sequence = cursor->next - have;
    cursor_place(cursor, *sequence + frame->length, true);
    return true;
}

/* A late packet may reveal a boundary that still lies ahead. */
static inline void follow_end(struct stream *stream)
{
    const struct cursor *repair = &stream->repair;
    if (!stream->main.synced && repair->synced && repair->have == 0 &&
        !sequence_before(repair->next, stream->seen))
        cursor_place(&stream->main, repair->next, true);
}
