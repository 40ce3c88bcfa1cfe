/* What Ceph's MDS and OSD do between a request and its reply, and what they call those stages. */
#include "fs/ceph_message.h"

#include "fs/fs_type.h"

enum {
    TAG_BYTES = 18, /* a header's sequence number, transaction id and type */
    SENDER_AT = 36,
    OSD_FLAG_WRITE = 0x20,
    REPLICA_TID_AT = 47, /* of the client's request, after two epochs, a trace and its sender */
    CAP_REVOKE = 1,
    FIRST_JOURNAL_INODE = 0x200, /* one for each rank */
    LAST_JOURNAL_INODE = 0x2ff,
};

/* Between OSDs. Their reservations are left out, since one may be refused or wait for hours. */
enum {
    REPLICA_SCRUB = 93,
    PG_SCAN = 94,
    PG_BACKFILL = 95,
    PG_BACKFILL_REMOVE = 96,
    PG_PUSH = 105,
    PG_PULL = 106,
    PG_PUSH_REPLY = 107,
    REPLICA_SCRUB_MAP = 117,
    PG_RECOVERY_DELETE = 118,
};

#define REPLICA_KEY (UINT64_C(1) << 61)
#define RECALL_KEY (UINT64_C(1) << 60)

extern const struct fs_type fs_cephfs;

static void add_osd_request(struct server_meaning *server, const struct envelope *envelope)
{
    uint64_t inode = server->meaning.request.inode;
    bool writes = envelope->version < 8 || little32(envelope->front + 32) & OSD_FLAG_WRITE;
    server->lineage = envelope->tid;
    if (!writes)
        server->stage = STAGE_FETCH;
    else if (inode >= FIRST_JOURNAL_INODE && inode <= LAST_JOURNAL_INODE)
        server->stage = STAGE_JOURNAL;
}

static void add_replica_request(struct server_meaning *server, const struct envelope *envelope)
{
    server->meaning =
        (struct meaning){.kind = MEANS_REQUEST,
                         .key = REPLICA_KEY | envelope->tid,
                         .request = {.type = "replicate", .id = envelope->tid, .role = ROLE_DATA}};
    server->stage = STAGE_REPLICA;
    server->lineage = little64(envelope->front + REPLICA_TID_AT);
}

/*
 * A recall lists the capabilities that the client may keep. It is over when the client says that it
 * has no others, which it may first have to write its cache for.
 */
static void add_capabilities(struct server_meaning *server, const struct decoding *decoding,
                             const struct envelope *envelope)
{
    uint64_t inode = little64(envelope->front + 4), key = RECALL_KEY | inode;
    uint32_t kept = little32(envelope->front + CAPS_HELD_AT);
    server->lineage = inode;
    if (decoding->message->direction == OUTBOUND) {
        const struct request *recall = decoding->pending(decoding->connection, key);
        server->settles = recall && !(kept & ~recall->id) ? key : 0;
        server->needs_journal = true;
    } else if (little32(envelope->front) == CAP_REVOKE) {
        server->meaning = (struct meaning){
            .kind = MEANS_REQUEST,
            .key = key,
            .request = {.type = "recall", .id = kept, .inode = inode, .role = ROLE_METADATA}};
        server->stage = STAGE_OTHER_CLIENT;
    }
}

static struct server_meaning decode(const struct decoding *decoding)
{
    struct server_meaning server = {fs_cephfs.decode(decoding)};
    struct envelope envelope;
    if (!open_envelope(decoding->message, &envelope))
        return server;
    server.tag = map_key(0, envelope.header, TAG_BYTES);
    switch (envelope.type) {
    case CEPH_MDS_REQUEST:
        server.lineage = server.meaning.request.inode;
        break;
    case MDS_REPLY:
        server.needs_journal = server.meaning.kind == MEANS_NOTICE;
        break;
    case CEPH_OSD_REQUEST:
        add_osd_request(&server, &envelope);
        break;
    case CEPH_REPLICA_REQUEST:
        add_replica_request(&server, &envelope);
        break;
    case CEPH_REPLICA_REPLY:
        server.meaning = (struct meaning){.kind = MEANS_REPLY, .key = REPLICA_KEY | envelope.tid};
        break;
    case CEPH_CAPS:
        if (envelope.front_size >= CEPH_CAPS_KEEP)
            add_capabilities(&server, decoding, &envelope);
        break;
    case PG_SCAN:
    case PG_BACKFILL:
    case PG_BACKFILL_REMOVE:
    case PG_PUSH:
    case PG_PULL:
    case PG_PUSH_REPLY:
    case PG_RECOVERY_DELETE:
        return (struct server_meaning){.sign = SHOWS_WORK, .work = WORK_RECOVERY};
    case REPLICA_SCRUB:
    case REPLICA_SCRUB_MAP:
        return (struct server_meaning){.sign = SHOWS_WORK, .work = WORK_SCRUB};
    default:
        break;
    }
    return server;
}

/* The first row that starts a mark's name is its meaning. Marks with no row change no stage. */
static const struct {
    const char *start;
    enum stage_kind stage;
    bool stored, held, replies;
} marks[] = {
    {"", STAGE_UNSEEN}, /* for one that could not be read */
    {"dispatched", STAGE_CPU},
    /* The OSD */
    {"queued_for_pg", STAGE_QUEUE},
    {"reached_pg", STAGE_CPU},
    {"op_commit", STAGE_CPU, .stored = true},
    {"sub_op_committed", STAGE_CPU, .stored = true},
    {"commit_sent", STAGE_CPU, .replies = true},
    {"waiting for subops", STAGE_CPU},
    {"waiting for rw locks", STAGE_LOCK},
    {"waiting for blocked object", STAGE_LOCK},
    {"waiting for ondisk", STAGE_LOCK},
    {"waiting for degraded object", STAGE_LOCK, .held = true},
    {"waiting for missing object", STAGE_LOCK, .held = true},
    {"waiting for scrub", STAGE_LOCK, .held = true},
    {"waiting for", STAGE_UNSEEN}, /* a map, or peering */
    /* The MDS */
    {"failed to", STAGE_LOCK}, /* take a lock, or pin an inode */
    {"joining batch", STAGE_LOCK},
    {"requesting remote", STAGE_LOCK},
    {"acquired locks", STAGE_CPU},
    {"submit entry", STAGE_JOURNAL},
    {"journal_committed", STAGE_CPU},
    {"early_replied", STAGE_CPU, .replies = true},
    {"replying", STAGE_CPU, .replies = true},
};

static struct mark_meaning read_mark(const struct mark_event *event)
{
    struct mark_meaning mark = {
        .tag = map_key(0, event->header, TAG_BYTES),
        .sender = {entity_kind(event->header[SENDER_AT]), little64(event->header + SENDER_AT + 1)},
    };
    for (size_t i = event->name[0] ? 1 : 0; i < LENGTH(marks) && !mark.counts; i++)
        if (event->name[0] == marks[i].start[0] && starts_with(event->name, marks[i].start)) {
            mark.counts = true;
            mark.stage = marks[i].stage;
            mark.stored = marks[i].stored;
            mark.held = marks[i].held;
            mark.replies = marks[i].replies;
        }
    return mark;
}

/* The value of `-i 3`, `--id 3` or `--id=3`, if `argument` points to one of those. */
static const char *value_of(char *const *argument, const char *letter, const char *word)
{
    if (equal(*argument, letter) || equal(*argument, word))
        return argument[1];
    size_t length = strlen(word);
    return starts_with(*argument, word) && (*argument)[length] == '=' ? *argument + length + 1
                                                                      : NULL;
}

static void name_daemon(const struct daemon_type *type, char *const *arguments,
                        char name[AGENT_NAME_SIZE])
{
    for (const char *value; *arguments; arguments++)
        if ((value = value_of(arguments, "-i", "--id")))
            snprintf(name, AGENT_NAME_SIZE, "%s.%s", type->program + strlen("ceph-"), value);
        else if ((value = value_of(arguments, "-n", "--name")))
            snprintf(name, AGENT_NAME_SIZE, "%s", value);
}

const struct server_side ceph_servers = {
    .daemons = {{"ceph-mds", ROLE_METADATA, .lists_sessions = true}, {"ceph-osd", ROLE_DATA}},
    .name = name_daemon,
    .decode = decode,
    /* TrackedOp::mark_event(std::string_view, utime_t) */
    .mark_symbol = "_ZN9TrackedOp10mark_eventESt17basic_string_viewIcSt11char_traitsIcEE7utime_t",
    .mark_library = "/libceph-common.so",
    .read_mark = read_mark,
};
