/*
 * LizardFS 3, a fork of MooseFS 1.6. Most of its messages have MooseFS's old number plus 1000, and
 * a version before their body. The memo maps chunks to inodes, which only the master's replies
 * reveal, and holds when a file was last refused a chunk.
 */
#include "shared/frame.h"

enum {
    LIZ_HEADER = 8,
    LIZ_VERSIONED = 1000,
    LIZ_NOP = 0,
    LIZ_FIRST_CHUNKSERVER_TYPE = 100,
    LIZ_READ = 200,
    LIZ_READ_STATUS = 201,
    LIZ_READ_DATA = 202,
    LIZ_WRITE = 210,
    LIZ_WRITE_STATUS = 211,
    LIZ_WRITE_DATA = 212,
    LIZ_WRITE_END = 213,
    LIZ_FIRST_MASTER_TYPE = 400,
    LIZ_LAST_TYPE = 699,
    LIZ_KEEP = 36, /* up to a lock's kind, which lies furthest */
};

static inline enum framing frame_lizardfs(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                                          struct frame *out)
{
    if (have < LIZ_HEADER)
        return FRAME_SHORT;
    __u32 type = big32(head), size = big32(head + 4), length = LIZ_HEADER + size;
    /* A run of zeros in a file looks like a NOP, so only a NOP on its own shows a boundary. */
    if (type == LIZ_NOP)
        return size <= 4 && (!guess || have == length) ? frame_found(out, length, LIZ_HEADER)
                                                       : FRAME_INVALID;
    if (type > LIZ_VERSIONED)
        type -= LIZ_VERSIONED;
    if (type >= LIZ_READ && type <= LIZ_WRITE_END)
        return size >= 9 && size <= 100000 ? frame_found(out, length, LIZ_HEADER + 20)
                                           : FRAME_INVALID;
    bool plausible = !guess || (type >= LIZ_FIRST_MASTER_TYPE && size >= 4) ||
                     (type >= LIZ_FIRST_CHUNKSERVER_TYPE && size >= 9 && have == length);
    return plausible && type <= LIZ_LAST_TYPE && size <= FRAME_MAX
               ? frame_found(out, length, LIZ_KEEP)
               : FRAME_INVALID;
}

#ifndef __bpf__

#include "base/clock.h"
#include "base/util.h"
#include "fs/advice.h"
#include "fs/fs_type.h"
#include "fs/redact.h"

enum {
    REPLICATE = 150,
    STATFS = 402,
    READ_CHUNK = 432,
    WRITE_CHUNK = 434,
    WRITE_CHUNK_END = 436,
    TRUNCATE = 464,
    CREDENTIALS = 484,
    FLOCK = 571,
    POSIX_LOCK = 575,
    READ_KEY = 1 << 30, /* reads have no id, as they go one at a time */
};

enum { LOCK_SHARED = 2, LOCK_EXCLUSIVE = 4 }; /* with no flag that says not to wait */
enum { CHUNK_LOST = 8, CHUNK_LOCKED = 11, NO_CHUNKSERVERS = 12, NO_SPACE = 21 };

/* In the memo, with an inode. No chunk has so high an id. */
#define REFUSAL_KEY (UINT64_C(1) << 63)

/* Some have odd numbers, so only this table tells a request to the master from other messages. */
static const struct request_name names[] = {
    {STATFS, "statfs"},
    {404, "access"},
    {406, "lookup"},
    {408, "getattr"},
    {410, "setattr"},
    {412, "readlink"},
    {414, "symlink"},
    {416, "mknod"},
    {418, "mkdir"},
    {420, "unlink"},
    {422, "rmdir"},
    {424, "rename"},
    {426, "link"},
    {428, "readdir"},
    {430, "open"},
    {READ_CHUNK, "read-chunk"},
    {WRITE_CHUNK, "write-chunk"},
    {WRITE_CHUNK_END, "write-chunk-end"},
    {TRUNCATE, "truncate"},
    {478, "getxattr"},
    {480, "setxattr"},
    {CREDENTIALS, "credentials"},
    {497, "truncate-end"},
    {531, "setfacl"},
    {533, "getfacl"},
    {535, "removefacl"},
    {FLOCK, "flock"},
    {573, "test-lock"},
    {POSIX_LOCK, "posix-lock"},
    {583, "lookup"},
    {587, "readdir"},
    {0, NULL},
};

/* A message of either generation. */
struct contents {
    uint32_t type, wire_type;
    const uint8_t *body;
    size_t body_at, size;
};

static struct contents open_message(const struct message *message)
{
    uint32_t type = big32(message->head);
    size_t at = type > LIZ_VERSIONED ? LIZ_HEADER + 4 : LIZ_HEADER;
    return (struct contents){type > LIZ_VERSIONED ? type - LIZ_VERSIONED : type, type,
                             message->head + at, at, elapsed(at, message->length)};
}

/* A reply's type is its request's plus one. Each of the client's threads has a message id. */
static uint64_t master_key(uint32_t request_type, const uint8_t *body)
{
    return (uint64_t)request_type << 32 | big32(body);
}

static bool needs_chunk(uint32_t type)
{
    return type == READ_CHUNK || type == WRITE_CHUNK || type == TRUNCATE;
}

/* The master refuses a chunk that another client writes, so it waits only for the chunkservers. */
static enum request_wait may_wait(const struct contents *request)
{
    uint16_t lock = big16(request->body + 20);
    if (request->type == FLOCK || request->type == POSIX_LOCK)
        return lock == LOCK_SHARED || lock == LOCK_EXCLUSIVE ? WAITS_FOR_FILE_LOCK
                                                             : WAITS_FOR_NOTHING;
    return request->type == WRITE_CHUNK || request->type == TRUNCATE ? WAITS_FOR_NEW_CHUNK
                                                                     : WAITS_FOR_NOTHING;
}

/* In the body, or 0. */
static size_t inode_at(const struct contents *request)
{
    if (request->type == WRITE_CHUNK_END) /* after the chunk, and in the newer one a lock's id */
        return request->wire_type == WRITE_CHUNK_END ? 12 : 16;
    return request->type == STATFS || request->type == CREDENTIALS ? 0 : 4;
}

static struct meaning master_request(const struct decoding *decoding,
                                     const struct contents *request)
{
    uint64_t inode = inode_at(request) ? big32(request->body + inode_at(request)) : 0;
    bool background = request->type >= READ_CHUNK && request->type <= WRITE_CHUNK_END;
    uint64_t refused =
        needs_chunk(request->type) ? memo_get(decoding->memo, REFUSAL_KEY | inode) : 0;
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = master_key(request->type, request->body),
        .thread = decoding->message->thread,
        .server_role = ROLE_METADATA,
        .held = refused ? HOLD_REFUSED : HOLD_NONE,
        .held_since = refused,
        .request = {.type = request_name(names, request->type),
                    .id = big32(request->body),
                    .inode = inode,
                    .role = ROLE_METADATA,
                    .kind = background ? REQUEST_BACKGROUND : REQUEST_FOREGROUND,
                    .may_wait = may_wait(request),
                    .sign = SIGN_SLOW_HEARTBEAT},
    };
}

static bool is_status(const struct contents *reply)
{
    return reply->size == 5;
}

/* A reply that grants a chunk has the message id, the file's length, the chunk and its version. */
static uint64_t granted_chunk(const struct contents *reply)
{
    bool grants = reply->type == READ_CHUNK + 1 || reply->type == WRITE_CHUNK + 1;
    return grants && !is_status(reply) ? big64(reply->body + 12) : 0;
}

/* After each of these answers the client sleeps, and then asks again. */
static bool lacks_chunkserver(const struct contents *reply)
{
    uint8_t status = reply->body[4];
    if (is_status(reply))
        return status == CHUNK_LOST || status == NO_CHUNKSERVERS || status == NO_SPACE;
    /* Its list of copies is empty. So is a hole's, which has no chunk either. */
    return reply->wire_type == LIZ_VERSIONED + READ_CHUNK + 1 && reply->size == 28 &&
           granted_chunk(reply);
}

static struct meaning master_reply(const struct decoding *decoding, const struct contents *reply)
{
    struct meaning meaning = {.kind = MEANS_REPLY, .key = master_key(reply->type - 1, reply->body)};
    const struct request *request = decoding->pending(decoding->connection, meaning.key);
    if (!request || !needs_chunk(reply->type - 1))
        return meaning;
    if (granted_chunk(reply))
        memo_put(decoding->memo, granted_chunk(reply), request->inode);
    bool refused = lacks_chunkserver(reply);
    if (refused || memo_get(decoding->memo, REFUSAL_KEY | request->inode))
        memo_put(decoding->memo, REFUSAL_KEY | request->inode,
                 refused ? decoding->message->time : 0);
    if (is_status(reply) && reply->body[4] == CHUNK_LOCKED)
        meaning.recall.inode = request->inode;
    return meaning;
}

static struct meaning chunk_request(const struct decoding *decoding, const struct contents *request)
{
    uint64_t chunk = big64(request->body);
    const char *writing = request->type == LIZ_WRITE ? "write-start" : "write";
    uint32_t write_id = request->type == LIZ_WRITE_DATA ? big32(request->body + 8) : 0;
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = request->type == LIZ_READ ? READ_KEY : write_id,
        .streamed = request->type == LIZ_READ,
        .reads_on = request->type == LIZ_WRITE_DATA,
        .server_role = ROLE_DATA,
        .request = {.type = request->type == LIZ_READ ? "read" : writing,
                    .id = chunk,
                    .inode = memo_get(decoding->memo, chunk),
                    .role = ROLE_DATA,
                    .kind = REQUEST_BACKGROUND},
    };
}

static struct meaning decode(const struct decoding *decoding)
{
    struct contents contents = open_message(decoding->message);
    uint32_t type = contents.type;
    if (decoding->message->kept < contents.body_at + 4)
        return (struct meaning){0};
    if (decoding->message->direction == OUTBOUND) {
        if (type == LIZ_READ || type == LIZ_WRITE || type == LIZ_WRITE_DATA)
            return chunk_request(decoding, &contents);
        return request_name(names, type) ? master_request(decoding, &contents)
                                         : (struct meaning){0};
    }
    if (type == LIZ_READ_STATUS || type == LIZ_WRITE_STATUS)
        return (struct meaning){.kind = MEANS_REPLY,
                                .key =
                                    type == LIZ_READ_STATUS ? READ_KEY : big32(contents.body + 8)};
    return request_name(names, type - 1) ? master_reply(decoding, &contents) : (struct meaning){0};
}

/* How many bytes at the start of a body are only ids, offsets, sizes and status codes. */
static size_t harmless_prefix(const struct contents *contents, enum direction direction)
{
    uint32_t type = contents->type;
    if (type >= LIZ_READ && type <= LIZ_WRITE_END) /* checksums and addresses come later */
        return 12;
    if (direction == OUTBOUND)
        return request_name(names, type) ? inode_at(contents) + 4 : 0;
    if (!request_name(names, type - 1))
        return 0;
    return is_status(contents) ? 5 : granted_chunk(contents) ? 20 : 4;
}

/* The layouts are those of MFSCommunication.h. */
static void redact(struct message *message)
{
    struct allow_list list = {0};
    struct contents contents = open_message(message);
    allow(&list, 0, contents.body_at + harmless_prefix(&contents, message->direction));
    if (message->direction == OUTBOUND && (contents.type == FLOCK || contents.type == POSIX_LOCK))
        allow(&list, contents.body_at + 20, 2); /* the kind of lock */
    redact_all_but(message, &list);
}

/* The master has these done before it lets a client write: create, duplicate, and so on. */
static bool prepares_chunk(uint32_t type)
{
    return type == 110 || type == 130 || type == 140 || type == 160 || type == 170;
}

/* A chunkserver passes each write on as it got it, and copies a chunk by reading it as a client. */
static struct server_meaning decode_at_server(const struct decoding *decoding)
{
    struct contents contents = open_message(decoding->message);
    uint32_t type = contents.type;
    uint64_t chunk = big64(contents.body);
    if (prepares_chunk(type - type % 2))
        return (struct server_meaning){
            {.kind = type % 2 ? MEANS_REPLY : MEANS_REQUEST,
             .key = map_key(type - type % 2, &chunk, sizeof(chunk)),
             .request = {.type = "prepare-chunk", .id = chunk, .role = ROLE_DATA}},
            .stage = STAGE_REPLICA,
            .lineage = chunk,
        };
    struct server_meaning server = {decode(decoding), .lineage = granted_chunk(&contents),
                                    .work = WORK_REPLICATION};
    if (type == REPLICATE || type == LIZ_READ_DATA)
        server.sign = SHOWS_WORK_IF_RECEIVED;
    if (type == LIZ_WRITE || type == LIZ_WRITE_DATA) {
        server.stage = STAGE_REPLICA;
        server.lineage = map_key(server.meaning.key, &chunk, sizeof(chunk));
    }
    return server;
}

/* Its mounts and its daemons have MooseFS's names. */
const struct fs_type fs_lizardfs = {
    .name = "lizardfs",
    .mounts = {{"fuse", .daemon = "lizardfs"}},
    .fork = {"moosefs", "LizardFS"},
    .nouns = {"LizardFS", "master", "chunkserver", .data_id = "chunk"},
    .remote = true,
    .nodes_are_inodes = true,
    .client =
        {
            .options = "mfsattrcacheto mfsentrycacheto mfsdirentrycacheto mfsaclcacheto "
                       "mfscachemode mfswritecachesize mfswriteworkers mfswritewindowsize "
                       "mfsioretries cacheexpirationtime readaheadmaxwindowsize enablefilelocks",
            .before_version = "",
            .version = "3.[0-9]*.[0-9]*",
        },
    .advice = lizardfs_advice,
    .frame = frame_lizardfs,
    .decode = decode,
    .redact = redact,
    .servers = &(const struct server_side){.decode = decode_at_server},
};

#endif
