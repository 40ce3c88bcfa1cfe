/* Ceph's msgr1 and msgr2. The memo holds when the client last spoke of an inode's capabilities. */
#include "fs/ceph_message.h"

static inline __u32 ceph_front_to_keep(__u16 type, __u32 front)
{
    __u32 keep = type == CEPH_CAPS ? CEPH_CAPS_KEEP : CEPH_REPLY_KEEP;
    if (type == CEPH_REPLICA_REQUEST)
        keep = CEPH_REPLICA_KEEP;
    return type == CEPH_MDS_REQUEST || type == CEPH_OSD_REQUEST || front < keep ? front : keep;
}

static inline enum framing frame_msgr1(const __u8 *head, __u32 have, struct frame *out)
{
    if (head[0] == MSGR1_ACK || head[0] == MSGR1_KEEPALIVE2 || head[0] == MSGR1_KEEPALIVE2_ACK)
        return frame_found(out, 9, 1);
    if (head[0] == MSGR1_KEEPALIVE)
        return frame_found(out, 1, 1);
    if (head[0] != MSGR1_MESSAGE)
        return FRAME_INVALID;
    if (have < MSGR1_FRONT)
        return FRAME_SHORT;
    __u32 front = little32(head + 23), middle = little32(head + 27), data = little32(head + 31);
    __u8 entity = head[37];
    if (little16(head + 7) || little16(head + 48) || !entity || (entity & (entity - 1)) ||
        (front | middle | data) >= FRAME_MAX)
        return FRAME_INVALID;
    return frame_found(out, MSGR1_FRONT + front + middle + data + MSGR1_FOOTER,
                       MSGR1_FRONT + ceph_front_to_keep(little16(head + 17), front));
}

/* Revision 2.1 in crc mode. Secure mode is noise to this, as it should be. */
static inline enum framing frame_msgr2(const __u8 *head, __u32 have, struct frame *out)
{
    if (have >= 8 && big64(head) == 0x636570682076320aULL) /* "ceph v2\n" */
        return frame_found(out, MSGR2_BANNER, 8);
    if (have < MSGR2_PREAMBLE)
        return FRAME_SHORT;
    __u32 first = little32(head + 2), front = little32(head + 8);
    __u32 middle = little32(head + 14), data = little32(head + 20);
    if (head[0] < 1 || head[0] > MSGR2_LAST_TAG || head[1] < 1 || head[1] > 4 ||
        little16(head + 6) != 8 || head[27] || (first | front | middle | data) >= FRAME_MAX)
        return FRAME_INVALID;
    __u32 length = MSGR2_PREAMBLE + first + (first ? 4 : 0);
    if (head[1] > 1)
        length += front + middle + data + 13;
    if (head[0] == MSGR2_SERVER_IDENT)
        return frame_found(out, length, MSGR2_PREAMBLE + first);
    if (head[0] != MSGR2_MESSAGE)
        return frame_found(out, length, MSGR2_PREAMBLE + (head[0] == MSGR2_HELLO));
    if (length < MSGR2_FRONT)
        return FRAME_INVALID;
    if (have < MSGR2_FRONT)
        return FRAME_SHORT;
    return frame_found(out, length, MSGR2_FRONT + ceph_front_to_keep(little16(head + 48), front));
}

static inline enum framing frame_cephfs(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                                        struct frame *out)
{
    if (*dialect != CEPH_MSGR1) {
        enum framing found = frame_msgr2(head, have, out);
        if (found == FRAME_FOUND)
            *dialect = CEPH_MSGR2;
        if (*dialect == CEPH_MSGR2)
            return found;
        /* The short frames of msgr1 prove nothing: it takes a message to settle the dialect. */
        if (head[0] != MSGR1_MESSAGE)
            return FRAME_INVALID;
    }
    enum framing found = frame_msgr1(head, have, out);
    if (found == FRAME_FOUND)
        *dialect = CEPH_MSGR1;
    return found;
}

#ifndef __bpf__

#include "base/util.h"
#include "fs/advice.h"
#include "fs/fs_type.h"
#include "fs/redact.h"

#include <ctype.h>

enum {
    STATFS = 13,
    STATFS_REPLY = 14,
    MDS_MAP = 21,
    MDS_SESSION = 22,
    MDS_FORWARD = 25,
    OSD_MAP = 41,
    OSD_REPLY = 43,
    OSD_BACKOFF = 61,
};
enum {
    MDS_LOOKUP = 0x0100,
    MDS_GETATTR = 0x0101,
    MDS_READDIR = 0x0305,
    MDS_SETFILELOCK = 0x1109,
    MDS_OP_WRITES = 0x1000,
    MDS_MKDIR = 0x1220,
    MDS_CREATE = 0x1301
};
enum { LOCK_TYPE_UNLOCK = 4, OSD_FLAG_RETRY = 8, IDENT_TAIL = 48 };
enum { CAP_GRANT = 0, CAP_REVOKE = 1, CAP_IMPORT = 4, CAP_FLUSH_ACK = 8, CAP_FLUSHSNAP_ACK = 10 };

/* Transaction ids of different kinds run side by side on one connection. */
#define SESSION_KEY (UINT64_C(1) << 63)
#define FLUSH_KEY (UINT64_C(1) << 62)
/* With a folder's inode, the memo's key for the transaction id of its latest readdir. */
#define LISTING_KEY (UINT64_C(1) << 63)

static const struct request_name mds_names[] = {
    {0x0100, "lookup"},      {0x0101, "getattr"},   {0x0103, "lookupparent"},
    {0x0104, "lookupino"},   {0x0106, "getvxattr"}, {0x1105, "setxattr"},
    {0x1106, "rmxattr"},     {0x1108, "setattr"},   {0x1109, "setfilelock"},
    {0x0110, "getfilelock"}, {0x1201, "mknod"},     {0x1202, "link"},
    {0x1203, "unlink"},      {0x1204, "rename"},    {0x1220, "mkdir"},
    {0x1221, "rmdir"},       {0x1222, "symlink"},   {0x1301, "create"},
    {0x0302, "open"},        {0x0305, "readdir"},   {0, "other"},
};

static const struct request_name osd_names[] = {
    {0x1201, "read"},  {0x1202, "stat"},   {0x1205, "read"},
    {0x2201, "write"}, {0x2202, "write"},  {0x2203, "truncate"},
    {0x2204, "zero"},  {0x2205, "delete"}, {0, "other"},
};

static struct meaning request(uint64_t key, uint64_t id, const char *type, enum role role)
{
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = key,
        .server_role = role,
        .request = {.type = type,
                    .id = id,
                    .role = role,
                    .kind = REQUEST_BACKGROUND,
                    .may_wait = role == ROLE_METADATA ? WAITS_FOR_STORAGE : WAITS_FOR_NOTHING,
                    .sign = role == ROLE_METADATA ? SIGN_ACKNOWLEDGEMENT : SIGN_NONE},
    };
}

static struct meaning reply(uint64_t key)
{
    return (struct meaning){.kind = MEANS_REPLY, .key = key};
}

/* Since version 4 of the message, a request's head starts with a version of its own. */
static size_t mds_op_at(const struct envelope *envelope)
{
    return envelope->version < 4 ? 20 : 22;
}

static uint16_t mds_head_version(const struct envelope *envelope)
{
    return envelope->version < 4 ? 0 : little16(envelope->front);
}

/* Where the path follows the head, which has grown from release to release; or 0. */
static size_t mds_path_at(const struct envelope *envelope)
{
    uint16_t head_version = mds_head_version(envelope);
    uint64_t at = envelope->version < 4 ? 88 : (head_version == 1 ? 98 : 106);
    if (head_version >= 3)
        at = envelope->front_size >= 110 ? little32(envelope->front + 106) : 0;
    return at >= 88 && at + 9 <= envelope->front_size && envelope->front[at] == 1 ? at : 0;
}

/* The MDS does not answer such a request while another owner has the lock. */
static bool waits_for_lock(const struct envelope *envelope)
{
    const uint8_t *op = envelope->front + mds_op_at(envelope), *arguments = op + 20;
    return little32(op) == MDS_SETFILELOCK && arguments[1] != LOCK_TYPE_UNLOCK && arguments[34];
}

/* Before the operation come the map's epoch, flags, and counts of retries, forwards and releases.
 */
static struct meaning mds_request(const struct decoding *decoding, const struct envelope *envelope)
{
    if (envelope->front_size < 32)
        return (struct meaning){0};
    uint32_t op = little32(envelope->front + mds_op_at(envelope));
    struct meaning meaning =
        request(envelope->tid, envelope->tid, request_name(mds_names, op), ROLE_METADATA);
    meaning.request.kind = REQUEST_FOREGROUND;
    meaning.thread = decoding->in_kernel ? decoding->message->thread : 0;
    meaning.changes = op & MDS_OP_WRITES && op != MDS_CREATE && op != MDS_MKDIR;
    if (waits_for_lock(envelope))
        meaning.request.may_wait = WAITS_FOR_FILE_LOCK;
    meaning.epoch = little32(envelope->front + mds_op_at(envelope) - 12);
    meaning.held = envelope->front[mds_op_at(envelope) - 4] ? HOLD_RESENT : HOLD_NONE;
    size_t path = mds_path_at(envelope);
    if (path)
        meaning.request.inode = little64(envelope->front + path + 1);
    if (path && op == MDS_READDIR)
        memo_put(decoding->memo, LISTING_KEY | meaning.request.inode, envelope->tid);
    return meaning;
}

/* A file's objects are named INODE.BLOCK in hexadecimal, the block with eight digits. */
static uint64_t object_inode(const uint8_t *name, size_t length)
{
    if (length < 10 || length > 25 || name[length - 9] != '.')
        return 0;
    for (size_t i = 0; i < length; i++)
        if (i != length - 9 && !isxdigit(name[i]))
            return 0;
    return strtoull((const char *)name, NULL, 16);
}

struct object_name {
    size_t start, end; /* in the front, from its length on; the operations follow */
    uint64_t inode;    /* 0 if none was found */
};

/* What precedes the object's name varies with the encoding, so the name is found by its shape. */
static struct object_name find_object(const struct envelope *envelope)
{
    for (size_t at = 0; at + 4 < envelope->front_size; at++) {
        uint64_t length = little32(envelope->front + at), end = at + 4 + length;
        uint64_t inode =
            end + 4 <= envelope->front_size ? object_inode(envelope->front + at + 4, length) : 0;
        if (inode)
            return (struct object_name){at, end, inode};
    }
    return (struct object_name){0};
}

static struct meaning osd_request(const struct envelope *envelope)
{
    struct object_name object = find_object(envelope);
    uint16_t op = object.inode ? little16(envelope->front + object.end + 2) : 0;
    struct meaning meaning =
        request(envelope->tid, envelope->tid, request_name(osd_names, op), ROLE_DATA);
    meaning.request.inode = object.inode;
    if (envelope->version >= 8) {
        meaning.pool = little32(envelope->front + 7);
        meaning.epoch = little32(envelope->front + 28);
        meaning.held = little32(envelope->front + 32) & OSD_FLAG_RETRY ? HOLD_RESENT : HOLD_NONE;
    }
    return meaning;
}

static struct meaning notice(const char *type, enum request_kind kind, uint64_t id, uint64_t inode)
{
    return (struct meaning){
        .kind = MEANS_NOTICE,
        .request = {.type = type,
                    .id = id,
                    .inode = inode,
                    .role = ROLE_METADATA,
                    .kind = kind,
                    .may_wait = WAITS_FOR_STORAGE},
    };
}

/* The caller waits for a change's early reply. Only fsync waits for the safe one that follows. */
static struct meaning mds_reply(const struct decoding *decoding, const struct envelope *envelope)
{
    if (decoding->pending(decoding->connection, envelope->tid))
        return reply(envelope->tid);
    bool safe = envelope->front_size > 12 && envelope->front[12];
    return safe ? notice("commit", REQUEST_CROWDED, envelope->tid, 0) : (struct meaning){0};
}

/*
 * A client that makes names in a folder of its own gets exclusive capabilities for it. The MDS
 * takes those back to list the folder, and the shared ones for the next new name.
 */
static struct recall recall_of(const struct decoding *decoding, uint64_t inode)
{
    uint64_t listing = memo_get(decoding->memo, LISTING_KEY | inode);
    return (struct recall){inode, listing && decoding->pending(decoding->connection, listing)};
}

static struct meaning capabilities(const struct decoding *decoding, const struct envelope *envelope)
{
    if (envelope->front_size < 12)
        return (struct meaning){0};
    uint32_t op = little32(envelope->front);
    uint64_t inode = little64(envelope->front + 4);
    if (decoding->message->direction == OUTBOUND) {
        memo_put(decoding->memo, inode, decoding->message->time);
        if (!envelope->tid)
            return (struct meaning){0};
        struct meaning flush =
            request(FLUSH_KEY | envelope->tid, envelope->tid, "flush-caps", ROLE_METADATA);
        flush.request.inode = inode;
        return flush;
    }
    if (op == CAP_FLUSH_ACK || op == CAP_FLUSHSNAP_ACK)
        return reply(FLUSH_KEY | envelope->tid);
    if (op == CAP_REVOKE)
        return (struct meaning){.recall = recall_of(decoding, inode)};
    if (op != CAP_GRANT && op != CAP_IMPORT)
        return (struct meaning){0};
    struct meaning grant = notice("grant", REQUEST_GRANT, inode, inode);
    grant.asked = memo_get(decoding->memo, inode);
    return grant;
}

static struct meaning decode_envelope(const struct decoding *decoding)
{
    struct envelope envelope;
    if (!open_envelope(decoding->message, &envelope))
        return (struct meaning){0};
    switch (envelope.type) {
    case CEPH_MDS_REQUEST:
        return mds_request(decoding, &envelope);
    case CEPH_OSD_REQUEST:
        return osd_request(&envelope);
    case STATFS:
        return request(envelope.tid, envelope.tid, "statfs", ROLE_MONITOR);
    case MDS_REPLY:
        return mds_reply(decoding, &envelope);
    case MDS_FORWARD:
    case OSD_REPLY:
    case STATFS_REPLY:
        return reply(envelope.tid);
    case CEPH_CAPS:
        return capabilities(decoding, &envelope);
    case MDS_MAP:
    case OSD_MAP:
        return (struct meaning){.kind = MEANS_MAP};
    case OSD_BACKOFF: /* the client confirms one with the same type */
        return (struct meaning){.kind = decoding->message->direction == INBOUND ? MEANS_BACKOFF
                                                                                : MEANS_NOTHING};
    default:
        return (struct meaning){0};
    }
}

static enum role entity_role(uint8_t entity)
{
    switch (entity) {
    case ENTITY_MDS:
        return ROLE_METADATA;
    case ENTITY_OSD:
        return ROLE_DATA;
    case ENTITY_MONITOR:
    case ENTITY_MANAGER:
        return ROLE_MONITOR;
    default:
        return ROLE_UNKNOWN;
    }
}

/*
 * Where a server gives its number: an OSD's id or an MDS's rank. In msgr1 each header has it. In
 * msgr2 only the greeting does, before four more numbers and a cookie. This is 0 if it is not
 * there.
 */
static size_t server_number_at(const struct message *message)
{
    if (message->direction != INBOUND || message->kept < MSGR1_FRONT)
        return 0;
    if (message->dialect != CEPH_MSGR2)
        return 38;
    size_t end = MSGR2_PREAMBLE + (size_t)little32(message->head + 2);
    bool whole = message->head[0] == MSGR2_SERVER_IDENT && message->kept == end;
    return whole && end > MSGR2_PREAMBLE + IDENT_TAIL ? end - IDENT_TAIL : 0;
}

static void name_server(struct meaning *meaning, const struct message *message, enum role role)
{
    size_t at = server_number_at(message);
    /* A standby MDS has the rank -1. */
    if (at && little64(message->head + at) <= INT32_MAX &&
        (role == ROLE_METADATA || role == ROLE_DATA))
        meaning->server = (struct entity){entity_kind(role == ROLE_DATA ? ENTITY_OSD : ENTITY_MDS),
                                          little64(message->head + at)};
}

/* A new connection trades several frames, and the first request waits behind them. */
static struct meaning session_frame(const struct message *message)
{
    uint8_t tag = message->head[0];
    if (tag > MSGR2_MESSAGE && tag <= MSGR2_ACK)
        return (struct meaning){0};
    if (message->direction == OUTBOUND)
        return request(SESSION_KEY, 0, "session", ROLE_UNKNOWN);
    struct meaning meaning = reply(SESSION_KEY);
    if (tag == MSGR2_HELLO && message->kept > MSGR2_PREAMBLE)
        meaning.server_role = entity_role(message->head[MSGR2_PREAMBLE]);
    return meaning;
}

static struct meaning decode(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    bool msgr2 = message->dialect == CEPH_MSGR2;
    struct meaning meaning = msgr2 && message->head[0] != MSGR2_MESSAGE ? session_frame(message)
                                                                        : decode_envelope(decoding);
    if (!msgr2 && message->direction == INBOUND && message->kept >= MSGR1_FRONT)
        meaning.server_role = entity_role(message->head[37]);
    name_server(&meaning, message, meaning.server_role ?: decoding->server_role);
    return meaning;
}

/* The caller's ids, most arguments, and all of the path but the inode that it starts from go. */
static void allow_mds_request(struct allow_list *list, const struct envelope *envelope,
                              size_t front)
{
    size_t op_at = mds_op_at(envelope), arguments = front + op_at + 20,
           path = mds_path_at(envelope);
    uint32_t op = little32(envelope->front + op_at);
    allow(list, front,
          op_at + 4); /* the map's epoch, flags, counts of retries, and the operation */
    if (op == MDS_LOOKUP || op == MDS_GETATTR)
        allow(list, arguments, 4); /* the capabilities wanted */
    if (op == MDS_SETFILELOCK) {
        allow(list, arguments, 2);      /* the kind of lock */
        allow(list, arguments + 34, 1); /* whether it waits */
    }
    if (mds_head_version(envelope) >= 3)
        allow(list, front + 106, 4); /* the head's size */
    if (path)
        allow(list, front + path, 9);
}

/* The placement group and the object's hash go, because they are checksums of the namespace. */
static void allow_osd_request(struct allow_list *list, const struct envelope *envelope,
                              size_t front)
{
    struct object_name object = find_object(envelope);
    if (envelope->version >= 8) {
        allow(list, front + 7, 8);  /* the pool's number */
        allow(list, front + 28, 8); /* the map's epoch, and flags such as "retry" */
    }
    if (object.inode) /* with the count of operations, and the code of the first */
        allow(list, front + object.start, object.end + 4 - object.start);
}

/* The layouts are those of ceph_fs.h, msgr.h and MOSDOp.h. */
static void allow_front(struct allow_list *list, const struct envelope *envelope, size_t front)
{
    if (envelope->type == CEPH_MDS_REQUEST)
        allow_mds_request(list, envelope, front);
    else if (envelope->type == CEPH_OSD_REQUEST)
        allow_osd_request(list, envelope, front);
    else if (envelope->type == MDS_REPLY)
        allow(list, front, 13); /* the operation, its result, the map's epoch, and "safe" */
    else if (envelope->type == CEPH_CAPS || envelope->type == MDS_SESSION)
        allow(list, front, 12); /* the operation, and an inode or a sequence number */
    else if (envelope->type == MDS_FORWARD)
        allow(list, front, 8); /* the rank to ask, and the count of forwards */
}

static void redact(struct message *message)
{
    struct allow_list list = {0};
    struct envelope envelope;
    bool msgr2 = message->dialect == CEPH_MSGR2;
    allow(&list, 0, (msgr2 ? MSGR2_PREAMBLE : MSGR1_FRONT) - CEPH_CRC);
    if (msgr2 && message->head[0] == MSGR2_HELLO)
        allow(&list, MSGR2_PREAMBLE, 1); /* the kind of daemon */
    if (msgr2 && message->head[0] == MSGR2_MESSAGE)
        allow(&list, MSGR2_PREAMBLE, MSGR2_FRONT - MSGR2_PREAMBLE - CEPH_CRC);
    if (server_number_at(message))
        allow(&list, server_number_at(message), sizeof(uint64_t));
    if (open_envelope(message, &envelope))
        allow_front(&list, &envelope, (size_t)(envelope.front - message->head));
    redact_all_but(message, &list);
}

const struct fs_type fs_cephfs = {
    .name = "cephfs",
    .mounts = {{"fuse.ceph"}, {"ceph"}},
    .nouns = {"CephFS", "MDS", "OSD"},
    .remote = true,
    .metadata_on_data_servers = true,
    .inodes_flush = true,
    .nodes_are_inodes = true,
    .rereads_groups = true,
    .kernel_client = KERNEL_CLIENT_CEPH,
    .client =
        {
            .options =
                "wsync nowsync rasize rsize wsize readdir_max_entries readdir_max_bytes caps_max "
                "caps_wanted_delay_min caps_wanted_delay_max write_congestion_kb nodcache "
                "noasyncreaddir rbytes fsc copyfrom nopagecache ms_mode recover_session "
                "client_cache_size client_caps_release_delay client_oc client_oc_size "
                "client_oc_max_dirty client_oc_target_dirty client_permissions client_acl_type "
                "client_readahead_min client_readahead_max_bytes client_readahead_max_periods "
                "fuse_default_permissions fuse_disable_pagecache fuse_max_write",
            .library = "libceph-common.so",
            .before_version = "",
            .version = "[1-9][0-9].[0-3].[0-9]*",
        },
    .advice = cephfs_advice,
    .frame = frame_cephfs,
    .decode = decode,
    .redact = redact,
    .monitor_port = 3300,
    .servers = &ceph_servers,
};

#endif
