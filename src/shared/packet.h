/* What the packet probe reports about a client's connection. BPF includes this file too. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* As the client sees it. Captures store these numbers, so they are fixed. */
enum direction { OUTBOUND = 0, INBOUND = 1 };

/*
 * Enough for the headers that the decoders read. The longest is that of NFS 4.1, 380 bytes with the
 * largest credentials and file handle. No frame keeps a byte of a file's contents.
 */
#define HEAD_MAX 384

struct packet {
    __u64 time;
    __u32 sequence, length;
    __u32 acknowledged; /* inbound */
    __u32 settled;      /* the kernel has all bytes before this one; inbound */
    __u32 written;      /* the client has written all bytes before this one; outbound */
    /* TCP's timestamp option: the sender's clock, and the latest that it had from its peer. */
    __u32 timestamp, timestamp_echo; /* both 0 if it is not in use */
    __u16 segment_size, segments;
    __u16 ip_id; /* IPv4 only */
    __u8 direction;
    bool opens;     /* SYN */
    bool ends;      /* FIN or RST; inbound */
    bool framed;    /* the place of the next message is known */
    bool duplicate; /* it reports bytes that arrived twice (D-SACK); inbound */
    bool squeezed;  /* the server's receive window is filling up: it is not reading */
};

/* The start of one message. It is reported just before the packet that completed its head. */
struct message {
    __u64 time;
    __u32 sequence, length;
    __u32 thread; /* the daemon's thread that sent it, or a kernel client's caller; or 0 */
    __u16 kept;
    __u8 direction;
    __u8 dialect; /* of the protocol, in the filesystem's own fixed numbers; 0 if it has only one */
    __u8 head[HEAD_MAX]; /* decoders and redaction count on zeros beyond `kept` */
};

/* TCP sequence numbers wrap. */
static inline bool sequence_before(__u32 a, __u32 b)
{
    return (__s32)(a - b) < 0;
}

static inline __u16 big16(const __u8 *p)
{
    return (__u16)(p[0] << 8 | p[1]);
}

static inline __u32 big32(const __u8 *p)
{
    return (__u32)big16(p) << 16 | big16(p + 2);
}

static inline __u64 big64(const __u8 *p)
{
    return (__u64)big32(p) << 32 | big32(p + 4);
}

static inline __u16 little16(const __u8 *p)
{
    return (__u16)(p[1] << 8 | p[0]);
}

static inline __u32 little32(const __u8 *p)
{
    return (__u32)little16(p + 2) << 16 | little16(p);
}

static inline __u64 little64(const __u8 *p)
{
    return (__u64)little32(p + 4) << 32 | little32(p);
}
