/*
 * Framing: how long is the message that starts with these bytes, and how much of it is header? Each
 * filesystem answers in its own file under fs/. That code runs in BPF, so that payloads never leave
 * the kernel, and in the tests.
 */
#pragma once

#include "shared/packet.h"

enum framing { FRAME_INVALID, FRAME_SHORT, FRAME_FOUND };

struct frame {
    __u32 length, keep;
};

/*
 * `have` bytes of `head` are there, and FRAME_SHORT asks for more. `guess` means that a message
 * need not start here. `dialect` starts as 0 and lasts as long as the connection.
 */
typedef enum framing framer(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                            struct frame *out);

#define FRAME_MAX (256U << 20)

static inline enum framing frame_found(struct frame *frame, __u32 length, __u32 keep)
{
    keep = keep < length ? keep : length;
    *frame = (struct frame){.length = length, .keep = keep < HEAD_MAX ? keep : HEAD_MAX};
    return FRAME_FOUND;
}
