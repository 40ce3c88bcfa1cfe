/* MooseFS 3 and 4. The memo maps chunks to inodes, which only the master's replies reveal. It also
 * holds where each write-chunk starts, and when a file was last refused a chunk. */
#include "shared/frame.h"

enum {
    MFS_HEADER = 8,
    MFS_NOP = 0,
    MFS_FIRST_CHUNKSERVER_TYPE = 100,
    MFS_READ = 200,
    MFS_READ_STATUS = 201,
    MFS_READ_DATA = 202,
    MFS_WRITE = 210,
    MFS_WRITE_STATUS = 211,
    MFS_WRITE_DATA = 212,
    MFS_WRITE_FINISH = 213,
    MFS_FIRST_MASTER_TYPE = 350,
    MFS_LAST_MASTER_TYPE = 799,
};

static inline enum framing frame_moosefs(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                                         struct frame *out)
{
    if (have < MFS_HEADER)
        return FRAME_SHORT;
    __u32 type = big32(head), size = big32(head + 4), length = MFS_HEADER + size;
    /* A run of zeros in a file looks like a NOP, so only a NOP on its own shows a boundary. */
    if (type == MFS_NOP)
        return size <= 4 && (!guess || have == length) ? frame_found(out, length, MFS_HEADER)
                                                       : FRAME_INVALID;
    if (type >= MFS_READ && type <= MFS_WRITE_FINISH)
        return size >= 9 && size <= 100000 ? frame_found(out, length, MFS_HEADER + 20)
                                           : FRAME_INVALID;
    /* Between the master and a chunkserver, such a type on its own shows a boundary as well. */
    bool plausible = !guess || (type >= MFS_FIRST_MASTER_TYPE && size >= 4) ||
                     (type >= MFS_FIRST_CHUNKSERVER_TYPE && size >= 9 && have == length);
    return plausible && type <= MFS_LAST_MASTER_TYPE && size <= FRAME_MAX
               ? frame_found(out, length, 64)
               : FRAME_INVALID;
}

#ifndef __bpf__

#include "base/util.h"
#include "fs/advice.h"
#include "fs/fs_type.h"
#include "fs/redact.h"

enum {
    REPLICATE = 150,
    REPLICATE_SPLIT = 154,
    REPLICATE_RECOVER = 156,
    REPLICATE_JOIN = 158,
    CHUNK_BLOCKS = 251,
    STATFS = 402,
    LOOKUP = 406,
    READ_CHUNK = 432,
    WRITE_CHUNK = 434,
    WRITE_CHUNK_END = 436,
    TRUNCATE = 464,
    FLOCK = 492,
    POSIX_LOCK = 494,
    LAST_FILE_REQUEST = 498,
    CHUNK_HAS_CHANGED = 702,
    LENGTH_HAS_CHANGED = 703,
    READ_KEY = 1 << 30, /* reads have no id, as they go one at a time */
};

enum { FLOCK_WAIT_SHARED = 2, FLOCK_WAIT_EXCLUSIVE = 4, POSIX_SET_AND_WAIT = 1, POSIX_UNLOCK = 0 };
enum {
    CHUNK_LOST = 8,
    NO_CHUNKSERVERS = 12,
    NO_SPACE = 21,
    CHUNKSERVER_ABSENT = 43,
    TRY_AGAIN = 45
};
enum { CHUNK_BITS = 26, STATUS_SIZE = MFS_HEADER + 5, NO_COPIES_SIZE = MFS_HEADER + 25 };

/* MooseFS 4 puts the number of an erasure-coded part in the top byte of its chunk's id. */
#define WHOLE_CHUNK (UINT64_MAX >> 8)

/* In the memo, with a message id and an inode. No chunk has so high an id. */
#define CHUNK_INDEX_KEY (UINT64_C(1) << 55)
#define REFUSAL_KEY (UINT64_C(1) << 54)

static const struct request_name names[] = {
    {STATFS, "statfs"},
    {404, "access"},
    {LOOKUP, "lookup"},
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
    {482, "create"},
    {488, "getfacl"},
    {490, "setfacl"},
    {FLOCK, "flock"},
    {POSIX_LOCK, "posix-lock"},
    {498, "fsync"},
    {0, "other"},
};

/* A reply's type is its request's plus one, and a message id is free again once answered. */
static uint64_t master_key(uint32_t request_type, const uint8_t *body)
{
    return (uint64_t)request_type << 32 | big32(body);
}

static bool is_file_message(uint32_t type)
{
    return type >= STATFS && type <= LAST_FILE_REQUEST + 1;
}

static bool needs_chunk(uint32_t type)
{
    return type == READ_CHUNK || type == WRITE_CHUNK || type == TRUNCATE;
}

/* The master has one thread. It puts such a request aside, and goes on with the others. */
static enum request_wait may_wait(uint32_t type, const uint8_t *body)
{
    if (type == FLOCK && (body[20] == FLOCK_WAIT_SHARED || body[20] == FLOCK_WAIT_EXCLUSIVE))
        return WAITS_FOR_FILE_LOCK;
    if (type == POSIX_LOCK && body[24] == POSIX_SET_AND_WAIT && body[25] != POSIX_UNLOCK)
        return WAITS_FOR_FILE_LOCK;
    return needs_chunk(type) ? WAITS_FOR_CHUNK : WAITS_FOR_NOTHING;
}

static struct meaning master_request(const struct decoding *decoding, uint32_t type)
{
    const struct message *message = decoding->message;
    const uint8_t *body = message->head + MFS_HEADER;
    size_t inode_at = type == WRITE_CHUNK_END ? 12 : 4;
    bool has_inode = type != STATFS && message->kept >= MFS_HEADER + inode_at + 4;
    bool background = type >= READ_CHUNK && type <= WRITE_CHUNK_END;
    uint64_t refused =
        needs_chunk(type) ? memo_get(decoding->memo, REFUSAL_KEY | big32(body + 4)) : 0;
    if (type == WRITE_CHUNK)
        memo_put(decoding->memo, CHUNK_INDEX_KEY | big32(body), big32(body + 8) + UINT64_C(1));
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = master_key(type, body),
        .thread = message->thread,
        .server_role = ROLE_METADATA,
        .held = refused ? HOLD_REFUSED : HOLD_NONE,
        .held_since = refused,
        .request = {.type = request_name(names, type),
                    .id = big32(body),
                    .inode = has_inode ? big32(body + inode_at) : 0,
                    .role = ROLE_METADATA,
                    .kind = background ? REQUEST_BACKGROUND : REQUEST_FOREGROUND,
                    .may_wait = may_wait(type, body),
                    .sign = SIGN_HEARTBEAT},
    };
}

static void note_refusal(const struct decoding *decoding, uint64_t inode, bool refused)
{
    if (refused || memo_get(decoding->memo, REFUSAL_KEY | inode))
        memo_put(decoding->memo, REFUSAL_KEY | inode, refused ? decoding->message->time : 0);
}

/*
 * A small file's lookup brings its only chunk along, after attributes of 35 or 36 bytes. Its
 * version follows, and then the list of its copies.
 */
static void learn_from_lookup(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    const uint8_t *body = message->head + MFS_HEADER;
    for (size_t protocol_at = 4 + 4 + 35 + 2; protocol_at <= 4 + 4 + 36 + 2; protocol_at++)
        if (message->kept >= MFS_HEADER + protocol_at + 9 &&
            (body[protocol_at] == 2 || body[protocol_at] == 3)) {
            uint64_t chunk = big64(body + protocol_at + 1);
            memo_put(decoding->memo, chunk, big32(body + 4));
            if (chunk && message->length == MFS_HEADER + protocol_at + 13)
                note_refusal(decoding, big32(body + 4), true);
        }
}

/* After each of these answers mfsmount sleeps, and then asks again. */
static bool lacks_chunkserver(const struct message *reply, uint32_t request_type)
{
    const uint8_t *body = reply->head + MFS_HEADER;
    if (reply->length == STATUS_SIZE)
        return body[4] == CHUNK_LOST || body[4] == NO_CHUNKSERVERS || body[4] == NO_SPACE ||
               body[4] == CHUNKSERVER_ABSENT || body[4] == TRY_AGAIN;
    /* A hole has no copies either, but neither has it a chunk. */
    return request_type != TRUNCATE && reply->length == NO_COPIES_SIZE && big64(body + 13);
}

/* Had another client been writing the chunk, the file would now reach into it. */
static bool grants_new_chunk(const struct decoding *decoding)
{
    const uint8_t *body = decoding->message->head + MFS_HEADER;
    uint64_t chunks = memo_get(decoding->memo, CHUNK_INDEX_KEY | big32(body));
    return chunks && decoding->message->length > STATUS_SIZE &&
           big64(body + 5) <= (chunks - 1) << CHUNK_BITS;
}

static struct meaning master_reply(const struct decoding *decoding, uint32_t request_type)
{
    const struct message *message = decoding->message;
    const uint8_t *body = message->head + MFS_HEADER;
    uint64_t key = master_key(request_type, body);
    const struct request *request = decoding->pending(decoding->connection, key);
    if (request_type == LOOKUP)
        learn_from_lookup(decoding);
    /* After the message id: a protocol number, the file's length and the chunk. */
    if ((request_type == READ_CHUNK || request_type == WRITE_CHUNK) && request &&
        message->kept >= MFS_HEADER + 21)
        memo_put(decoding->memo, big64(body + 13), request->inode);
    if (needs_chunk(request_type) && request)
        note_refusal(decoding, request->inode, lacks_chunkserver(message, request_type));
    struct meaning meaning = {.kind = MEANS_REPLY, .key = key};
    if (request_type == WRITE_CHUNK && grants_new_chunk(decoding))
        meaning.request.may_wait = WAITS_FOR_NEW_CHUNK;
    return meaning;
}

static struct meaning chunk_request(const struct decoding *decoding, uint32_t type)
{
    const struct message *message = decoding->message;
    const uint8_t *body = message->head + MFS_HEADER;
    /* The newer versions of read and write start with a protocol number, which makes them odd. */
    uint64_t chunk = big64(body + (type == MFS_WRITE_DATA ? 0 : message->length % 2));
    const char *writing = type == MFS_WRITE ? "write-start" : "write";
    uint32_t write_id = type == MFS_WRITE_DATA ? big32(body + 8) : 0;
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = type == MFS_READ ? READ_KEY : write_id,
        .streamed = type == MFS_READ,
        /* With copies to make, one thread forwards each block whole and sends the statuses. */
        .reads_on = type == MFS_WRITE_DATA,
        .server_role = ROLE_DATA,
        .request = {.type = type == MFS_READ ? "read" : writing,
                    .id = chunk,
                    .inode = memo_get(decoding->memo, chunk & WHOLE_CHUNK),
                    .role = ROLE_DATA,
                    .kind = REQUEST_BACKGROUND},
    };
}

static struct meaning decode(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    if (message->kept < MFS_HEADER + 4)
        return (struct meaning){0};
    uint32_t type = big32(message->head);
    bool outbound = message->direction == OUTBOUND;
    if (is_file_message(type) && type % 2 == !outbound)
        return outbound ? master_request(decoding, type) : master_reply(decoding, type - 1);
    if (outbound && (type == MFS_READ || type == MFS_WRITE || type == MFS_WRITE_DATA))
        return chunk_request(decoding, type);
    if (!outbound && (type == CHUNK_HAS_CHANGED || type == LENGTH_HAS_CHANGED))
        return (struct meaning){.recall.inode = big32(message->head + MFS_HEADER + 4)};
    if (!outbound && type == MFS_READ_STATUS)
        return (struct meaning){.kind = MEANS_REPLY, .key = READ_KEY};
    if (!outbound && type == MFS_WRITE_STATUS)
        return (struct meaning){.kind = MEANS_REPLY, .key = big32(message->head + MFS_HEADER + 8)};
    return (struct meaning){0};
}

/* How many bytes at the start of a body are only ids, offsets, sizes and status codes. */
static size_t harmless_prefix(const struct message *message, uint32_t type)
{
    switch (type) {
    case MFS_READ:
    case MFS_WRITE_DATA: /* the data's checksum follows */
    case CHUNK_HAS_CHANGED:
        return 20;
    case MFS_READ_DATA: /* here too */
    case WRITE_CHUNK_END:
        return 16;
    case MFS_WRITE: /* the addresses of the other copies follow */
        return 12 + message->length % 2;
    case READ_CHUNK + 1: /* here too */
    case WRITE_CHUNK + 1:
        return 21;
    case MFS_WRITE_STATUS:
    case READ_CHUNK:
    case WRITE_CHUNK:
        return 13;
    case MFS_READ_STATUS:
        return 9;
    case MFS_WRITE_FINISH:
    case LOOKUP + 1:
    case LENGTH_HAS_CHANGED:
        return 8;
    default:
        if (!is_file_message(type))
            return 0;
        /* After the message id a request has an inode, and a reply of five bytes a status. */
        if (type % 2 == 0)
            return 8;
        return big32(message->head + 4) == 5 ? 5 : 4;
    }
}

/* The layouts are those of MFSCommunication.h. */
static void redact(struct message *message)
{
    struct allow_list list = {0};
    uint32_t type = big32(message->head);
    allow(&list, 0, MFS_HEADER + harmless_prefix(message, type));
    if (type == LOOKUP + 1)
        allow(&list, MFS_HEADER + 44, 11); /* flags and the chunk, after the attributes */
    if (type == FLOCK)
        allow(&list, MFS_HEADER + 20, 1); /* the command */
    if (type == POSIX_LOCK)
        allow(&list, MFS_HEADER + 24, 2); /* the command and the kind of lock */
    redact_all_but(message, &list);
}

/* The master has these done before it lets a client write: create, duplicate, and so on. */
static bool prepares_chunk(uint32_t type)
{
    return type == 110 || type == 130 || type == 140 || type == 160 || type == 170;
}

static struct server_meaning preparation(uint32_t type, uint64_t chunk)
{
    return (struct server_meaning){
        {.kind = type % 2 ? MEANS_REPLY : MEANS_REQUEST,
         .key = map_key(type - type % 2, &chunk, sizeof(chunk)),
         .request = {.type = "prepare-chunk", .id = chunk, .role = ROLE_DATA}},
        .stage = STAGE_REPLICA,
        .lineage = chunk,
    };
}

/*
 * On the master's order, a chunkserver connects to one that has the chunk, asks how many blocks it
 * has, and reads them as a client would. MooseFS 4 has three more orders, for erasure-coded parts.
 */
static enum work_sign sign_of_replication(uint32_t type)
{
    if (type == REPLICATE || type == REPLICATE_SPLIT || type == REPLICATE_RECOVER ||
        type == REPLICATE_JOIN || type == MFS_READ_DATA)
        return SHOWS_WORK_IF_RECEIVED;
    /* The answer, since a listener that defers accepting gets the question before it has a socket.
     */
    return type == CHUNK_BLOCKS ? SHOWS_WORK_FROM_HERE : SHOWS_NO_WORK;
}

/*
 * A chunkserver passes each write on to the next copy as it got it. At the master, a chunk's id
 * ties a client's request to the chunk's preparation, and to the end of another client's write.
 */
static struct server_meaning decode_at_server(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    const uint8_t *body = message->head + MFS_HEADER;
    uint32_t type = big32(message->head);
    if (prepares_chunk(type - type % 2))
        return preparation(type, big64(body));
    struct server_meaning server = {decode(decoding), .sign = sign_of_replication(type),
                                    .work = WORK_REPLICATION};
    if (type == MFS_WRITE || type == MFS_WRITE_DATA) {
        server.stage = STAGE_REPLICA;
        server.lineage = map_key(server.meaning.key, &server.meaning.request.id, sizeof(uint64_t));
    } else if (type == WRITE_CHUNK_END) {
        server.releases = true;
        server.lineage = big64(body + 4);
    } else if (type == READ_CHUNK + 1 || type == WRITE_CHUNK + 1) {
        server.lineage = big64(body + 13);
    }
    return server;
}

static const struct server_side servers = {
    .daemons = {{"mfsmaster", ROLE_METADATA, .single_threaded = true},
                {"mfschunkserver", ROLE_DATA}},
    .decode = decode_at_server,
};

const struct fs_type fs_moosefs = {
    .name = "moosefs",
    .mounts = {{"fuse", .source = "mfs#"}, {"fuse.mfs"}, {"fuse.moosefs"}},
    .nouns = {"MooseFS", "master", "chunkserver", .data_id = "chunk"},
    .remote = true,
    .nodes_are_inodes = true,
    .client =
        {
            .options =
                "mfsattrcacheto mfsxattrcacheto mfsentrycacheto mfsdirentrycacheto "
                "mfsnegentrycacheto mfssymlinkcacheto mfsgroupscacheto mfsreaddirplusminto "
                "mfscachemode mfswritecachesize mfsreadaheadsize mfsreadaheadleng "
                "mfsreadaheadtrigger mfsfsyncmintime mfsfsyncbeforeclose mfsioretries mfstimeout "
                "mfsnoxattrs mfsnoposixlocks mfsnobsdlocks",
            .parameters = ".params",
            .before_version = "@(#) version: ",
            .version = "*",
        },
    .advice = moosefs_advice,
    .frame = frame_moosefs,
    .decode = decode,
    .redact = redact,
    .servers = &servers,
};

#endif
