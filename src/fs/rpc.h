/* ONC RPC (RFC 5531), as GlusterFS and NFS share it. It keeps no state. BPF includes it too. */
#pragma once

#include "shared/frame.h"

enum { RPC_CALL = 0, RPC_REPLY = 1, RPC_REPLY_KEEP = 16, RPC_CALL_KEEP = 40 };

/* ONC RPC records of one fragment, which is all that GlusterFS and Linux's NFS client send. */
static inline enum framing frame_rpc(const __u8 *head, __u32 have, struct frame *out)
{
    if (have < RPC_REPLY_KEEP)
        return FRAME_SHORT;
    __u32 size = big32(head) ^ 0x80000000U, type = big32(head + 8), next = big32(head + 12);
    if (size < 20 || size > FRAME_MAX)
        return FRAME_INVALID;
    if (type == RPC_CALL && next == 2) /* the version of RPC */
        return frame_found(out, 4 + size, RPC_CALL_KEEP);
    if (type == RPC_REPLY && next <= 1) /* accepted or denied */
        return frame_found(out, 4 + size, RPC_REPLY_KEEP);
    return FRAME_INVALID;
}

#ifndef __bpf__

#include "wire/decoder.h"

/* Up to the flavour of a call's credentials, or to whether a reply was accepted. */
static inline __u32 rpc_header_size(const __u8 *head)
{
    return big32(head + 8) == RPC_CALL ? 32 : RPC_REPLY_KEEP;
}

/* What a message from the server means. */
static inline struct meaning rpc_inbound(const struct message *message)
{
    bool reply = big32(message->head + 8) == RPC_REPLY;
    return (struct meaning){.kind = reply ? MEANS_REPLY : MEANS_NOTHING,
                            .key = big32(message->head + 4)};
}

#endif
