/* Telling filesystems apart, and what their decoders and their redaction make of any message. */
#include "fs/fs_type.h"
#include "fs/protocols.h"

#include "check.h"
#include "messages.h"

TEST(the_most_precise_pattern_names_a_mount)
{
    static const struct {
        const char *type, *source, *daemon, *name;
        bool remote;
    } mounts[] = {
        {"fuse", "mfs#master:9421", "mfsmount", "moosefs", true},
        {"fuse", "mfs#master:9421", "lizardfs-mount", "lizardfs", true},
        {"fuse.mfs", "master:9421", NULL, "moosefs", true},
        {"fuse.ceph-fuse", "ceph-fuse", "ceph-fuse", "cephfs", true},
        {"ceph", "mon:/", NULL, "cephfs", true},
        {"nfs4", "server:/", NULL, "nfs", true},
        {"fuse.sshfs", "host:", "sshfs", NULL, true},
        {"fuseblk", "/dev/sda1", "ntfs-3g", NULL, false},
        {"fuseblk.fsprism", "/dev/sda1", "fsprism", "fuse.fsprism", true},
        {"ext4", NULL, NULL, NULL, false},
    };
    for (size_t i = 0; i < LENGTH(mounts); i++) {
        const struct fs_type *fs =
            fs_type_of_mount(mounts[i].type, mounts[i].source, mounts[i].daemon);
        assert_string_equal(fs->name ?: "", mounts[i].name ?: "");
        assert_int_equal(fs->remote, mounts[i].remote);
        assert_ptr_equal(fs_type_named(fs->name ?: mounts[i].type), fs);
    }
    assert_ptr_equal(fs_type_named(""), fs_type_named("ext4"));
    assert_int_equal(fs_role_of_port(fs_type_named("cephfs"), 3300), ROLE_MONITOR);
    assert_int_equal(fs_role_of_port(fs_type_named("nfs"), 3300), ROLE_UNKNOWN);
}

#define NAME(name) #name,
static const char *const protocols[] = {FOR_EACH_PROTOCOL(NAME)};

TEST(every_protocol_is_complete_and_has_a_number_of_its_own)
{
    for (size_t i = 0; i < LENGTH(protocols); i++) {
        const struct fs_type *fs = fs_type_named(protocols[i]);
        assert_true(fs->frame && fs->decode && fs->redact && fs->remote);
        assert_int_equal(fs_protocol(fs), i + 1);
    }
    assert_int_equal(fs_protocol(fs_type_named("saunafs")), 0);
}

static const struct sample {
    const char *fs;
    composer *compose;
    uint8_t dialect;
} samples[] = {
    {"moosefs", compose_mfs_lookup},
    {"moosefs", compose_mfs_write},
    {"cephfs", compose_msgr2, CEPH_MSGR2},
    {"cephfs", compose_msgr1, CEPH_MSGR1},
    {"glusterfs", compose_gluster},
    {"nfs", compose_nfs3},
    {"nfs", compose_nfs4},
    {"lizardfs", compose_lizardfs_lookup},
    {"lizardfs", compose_lizardfs_write},
};

/* Random bytes alone would seldom get past a decoder's first test. */
static void vary_type(struct message *message, const struct sample *sample, uint64_t *seed)
{
    static const uint16_t ceph[] = {13, 14, 22, 24, 25, 26, 42, 43, 784};
    if (equal(sample->fs, "moosefs")) {
        uint64_t type =
            random_below(seed, 4) ? 398 + random_below(seed, 104) : 200 + random_below(seed, 14);
        memcpy(message->head, (uint8_t[]){0, 0, (uint8_t)(type >> 8), (uint8_t)type}, 4);
        message->head[8 + 45 + random_below(seed, 2)] = 2; /* a lookup that brings a chunk */
    } else if (equal(sample->fs, "lizardfs")) {
        uint64_t type = 1000 * random_below(seed, 2) + 200 + random_below(seed, 400);
        memcpy(message->head, (uint8_t[]){0, 0, (uint8_t)(type >> 8), (uint8_t)type}, 4);
    } else if (sample->dialect) {
        uint16_t type = ceph[random_below(seed, LENGTH(ceph))];
        uint8_t *header = message->head + (sample->dialect == CEPH_MSGR2 ? 32 : 1);
        memcpy(header + 16, (uint8_t[]){(uint8_t)type, (uint8_t)(type >> 8)}, 2);
        header[20] = (uint8_t)random_below(seed, 10);
    }
}

/* A real message, often cut short, and damaged anywhere from not at all to beyond recognition. */
static struct message any_message(const struct sample *sample, uint64_t *seed)
{
    bytes whole = {0};
    struct message message = {.time = random_next(seed),
                              .direction = (uint8_t)random_below(seed, 2),
                              .dialect = sample->dialect};
    sample->compose(&whole, message.direction, (uint32_t)random_below(seed, 100),
                    (uint32_t)random_below(seed, 2) * 89);
    message.length = (uint32_t)(whole.count + random_below(seed, 2));
    message.kept = (uint16_t)MIN(whole.count, HEAD_MAX);
    memcpy(message.head, whole.items, message.kept);
    free(whole.items);
    if (random_below(seed, 2))
        vary_type(&message, sample, seed);
    for (uint64_t left = random_below(seed, 1U << random_below(seed, 11)); left; left--)
        message.head[random_below(seed, HEAD_MAX)] =
            (uint8_t)(random_next(seed) >> (56 + random_below(seed, 8)));
    if (!random_below(seed, 3))
        message.kept = (uint16_t)random_below(seed, HEAD_MAX + 1);
    if (!random_below(seed, 20))
        message.dialect = (uint8_t)random_next(seed);
    return message;
}

static const struct request *pending_if_odd(const void *connection, uint64_t key)
{
    static const struct request request = {.inode = 7};
    return key % 2 ? &request : NULL;
}

static struct meaning decode(const struct fs_type *fs, const struct message *message,
                             struct memo *memo)
{
    return fs->decode(&(struct decoding){message, memo, pending_if_odd});
}

static void assert_same_meaning(const struct meaning *a, const struct meaning *b)
{
    assert_true(a->kind == b->kind && a->key == b->key && a->asked == b->asked);
    assert_true(a->thread == b->thread && a->server_role == b->server_role);
    assert_true(a->streamed == b->streamed && a->reads_on == b->reads_on);
    assert_true(a->request.id == b->request.id && a->request.inode == b->request.inode);
    assert_true(a->request.role == b->request.role && a->request.kind == b->request.kind);
    assert_string_equal(a->request.type ?: "", b->request.type ?: "");
}

static void assert_same_memo(const struct memo *one, const struct memo *other)
{
    for (size_t i = 0; i < MEMO_PAGES; i++)
        assert_true(one->pages[i] && other->pages[i]
                        ? memcmp(one->pages[i], other->pages[i],
                                 MEMO_PAGE_SLOTS * sizeof(struct memo_slot)) == 0
                        : one->pages[i] == other->pages[i]);
}

TEST(redaction_changes_no_meaning_and_is_done_in_one_pass)
{
    static struct memo memos[2];
    unsigned kinds[MEANS_BACKOFF + 1] = {0};
    for (uint64_t seed = 3, round = 0; round < 200000; round++) {
        const struct sample *sample = &samples[round % LENGTH(samples)];
        const struct fs_type *fs = fs_type_named(sample->fs);
        struct message message = any_message(sample, &seed);
        memset(message.head + message.kept, 0, HEAD_MAX - message.kept);
        struct message once = message;
        fs->redact(&once);
        struct message twice = once;
        fs->redact(&twice);
        assert_int_equal(memcmp(once.head, twice.head, HEAD_MAX), 0);
        assert_int_equal(memcmp(&once, &message, offsetof(struct message, head)), 0);
        struct meaning before = decode(fs, &message, &memos[0]);
        struct meaning after = decode(fs, &once, &memos[1]);
        assert_same_meaning(&before, &after);
        if (round % 1000 == 999)
            assert_same_memo(&memos[0], &memos[1]);
        kinds[before.kind]++;
    }
    for (size_t kind = 0; kind < LENGTH(kinds); kind++)
        assert_true(kinds[kind] > (kind == MEANS_MAP || kind == MEANS_BACKOFF ? 0 : 500));
}

/* Under ASan, a message of its own on the heap shows any read beyond it. */
TEST(decoders_and_redaction_survive_any_message)
{
    static struct memo memo;
    for (uint64_t seed = 4, round = 0; round < 100000; round++) {
        AUTO_FREE struct message *message = NEW(struct message);
        const struct sample *sample = &samples[round % LENGTH(samples)];
        *message = any_message(sample, &seed);
        const struct fs_type *fs = fs_type_named(
            round % 4 ? sample->fs : protocols[random_below(&seed, LENGTH(protocols))]);
        struct meaning meaning = decode(fs, message, &memo);
        if (meaning.kind == MEANS_REQUEST || meaning.kind == MEANS_NOTICE)
            assert_in_range(strlen(meaning.request.type), 1, 23);
        struct message before = *message;
        fs->redact(message);
        size_t changed = 0;
        for (size_t i = 0; i < HEAD_MAX; i++)
            changed += message->head[i] && (i >= before.kept || message->head[i] != before.head[i]);
        assert_int_equal(changed, 0);
    }
}

/*
 * A head is spelled as words: "4:406" is 406 in four bytes, "s9" nine bytes of a secret, and
 * "=text" that text. All but the secrets must survive, and no byte of a secret may.
 */
static struct message spell(uint8_t dialect, enum direction direction, const char *spelling)
{
    bytes head = {0};
    AUTO_FREE char *words = COPY_TEXT(spelling);
    for (char *rest = words, *word, *end; (word = strsep(&rest, " "));) {
        int size = (int)strtol(word + (*word == 's'), &end, 10);
        if (*word == '=')
            put_all(&head, word + 1, strlen(word + 1));
        else if (*word == 's')
            put_bytes(&head, SECRET, (size_t)size);
        else
            (dialect ? put_little : put_big)(&head, strtoull(end + 1, NULL, 0), size);
    }
    struct message message = {.length = (uint32_t)head.count,
                              .kept = (uint16_t)head.count,
                              .direction = direction,
                              .dialect = dialect};
    assert_in_range(head.count, 1, HEAD_MAX);
    for (size_t i = 0; i < head.count; i++)
        message.head[i] = head.items[i];
    free(head.items);
    return message;
}

static void assert_redacted(const char *fs, uint8_t dialect, enum direction direction,
                            const char *spelling)
{
    struct message whole = spell(dialect, direction, spelling), message = whole;
    fs_type_named(fs)->redact(&message);
    for (size_t i = 0; i < whole.kept; i++)
        if (message.head[i] != (whole.head[i] == SECRET ? 0 : whole.head[i]))
            fail_msg("byte %zu of %s is %#x", i, spelling, message.head[i]);
}

static struct meaning meaning_of(const char *fs, uint8_t dialect, enum direction direction,
                                 const char *spelling)
{
    static struct memo memo;
    struct message message = spell(dialect, direction, spelling);
    return decode(fs_type_named(fs), &message, &memo);
}

TEST(the_flush_of_a_snapshots_capabilities_is_answered_by_its_own_ack)
{
#define CAPS_WITH_TID_5 "1:7 8:1 8:5 2:784 2:127 2:11 4:300 4:0 4:0 2:0 1:8 8:4100 2:1 2:0 4:0 "
    struct meaning flush = meaning_of("cephfs", CEPH_MSGR1, OUTBOUND, CAPS_WITH_TID_5 "4:9 8:99");
    struct meaning ack = meaning_of("cephfs", CEPH_MSGR1, INBOUND, CAPS_WITH_TID_5 "4:10 8:99");
    assert_true(flush.kind == MEANS_REQUEST && ack.kind == MEANS_REPLY && flush.key == ack.key);
}

/* The master names chunk 9 for inode 7, and the client reads part 3 of its 8. */
TEST(a_read_of_an_erasure_coded_part_is_for_its_chunks_file)
{
    meaning_of("moosefs", 0, INBOUND, "4:433 4:39 4:1 1:3 8:77 8:9 s18");
    struct meaning read =
        meaning_of("moosefs", 0, OUTBOUND, "4:200 4:21 1:1 1:0x23 7:9 4:1 4:0 4:4096");
    assert_int_equal(read.request.inode, 7);
}

TEST(moosefs_keeps_no_name_owner_address_checksum_or_password)
{
    static const char *const requests[] = {
        "4:400 4:120 s56",                    /* register, with the password's digest */
        "4:406 4:26 4:1 4:2 s18",             /* lookup: a name, a user and groups */
        "4:408 4:17 4:1 4:2 s9",              /* getattr: a user and a group */
        "4:414 4:56 4:1 4:2 s48",             /* symlink: a name and a target */
        "4:424 4:56 4:1 4:2 s48",             /* rename */
        "4:480 4:56 4:1 4:2 s48",             /* setxattr: a name and a value */
        "4:492 4:21 4:1 4:2 s12 1:3",         /* flock: its owner */
        "4:494 4:42 4:1 4:2 s16 1:1 1:2 s16", /* a POSIX lock */
        "4:210 4:18 8:9 4:1 s6",              /* write: the next chunkserver */
        "4:210 4:19 1:1 8:9 4:1 s6",          /* the same, with a protocol number */
        "4:212 4:32 8:9 4:1 2:1 2:1 4:8 s12", /* data, after its checksum */
        "4:600 4:40 s40",                     /* not known */
    };
    static const char *const replies[] = {
        "4:401 4:32 s32",                           /* the challenge for the password */
        "4:407 4:73 4:1 4:2 s36 2:256 1:2 8:9 s18", /* lookup: attributes and chunkservers */
        "4:407 4:5 4:1 1:3",                        /* a status */
        "4:409 4:40 4:1 s36",                       /* getattr */
        "4:413 4:20 4:1 s16",                       /* readlink */
        "4:423 4:5 4:1 1:3",                        /* a status */
        "4:429 4:56 4:1 s52",                       /* readdir */
        "4:433 4:39 4:1 1:2 8:77 8:9 s18",          /* a chunk's servers */
        "4:479 4:9 4:1 s5",                         /* getxattr */
        "4:202 4:28 8:9 2:1 2:1 4:8 s12",           /* data, after its checksum */
    };
    for (size_t i = 0; i < LENGTH(requests); i++)
        assert_redacted("moosefs", 0, OUTBOUND, requests[i]);
    for (size_t i = 0; i < LENGTH(replies); i++)
        assert_redacted("moosefs", 0, INBOUND, replies[i]);
}

TEST(lizardfs_keeps_no_name_owner_address_checksum_or_password)
{
    static const char *const requests[] = {
        "4:400 4:120 s28",                 /* register, with the password's digest */
        "4:1583 4:32 4:0 4:1 4:2 s20",     /* lookup: a name, a user and a group */
        "4:414 4:56 4:1 4:2 s20",          /* symlink, in the older form */
        "4:1484 4:24 4:0 4:1 s16",         /* a user's groups */
        "4:1571 4:26 4:0 4:1 4:2 s12 2:4", /* flock: its owner */
        "4:1212 4:40 4:0 8:9 4:1 s24",     /* data */
    };
    static const char *const replies[] = {
        "4:401 4:32 s28",                   /* the challenge for the password */
        "4:1584 4:47 4:1 4:1 s20",          /* lookup: attributes */
        "4:1433 4:38 4:0 4:1 8:77 8:9 s14", /* a chunk's servers */
        "4:423 4:5 4:1 1:3",                /* a status */
    };
    for (size_t i = 0; i < LENGTH(requests); i++)
        assert_redacted("lizardfs", 0, OUTBOUND, requests[i]);
    for (size_t i = 0; i < LENGTH(replies); i++)
        assert_redacted("lizardfs", 0, INBOUND, replies[i]);
}

static enum request_wait wait_of_lizardfs(const char *spelling)
{
    return meaning_of("lizardfs", 0, OUTBOUND, spelling).request.may_wait;
}

TEST(a_lizardfs_master_keeps_only_a_blocking_lock_waiting)
{
    assert_int_equal(wait_of_lizardfs("4:1571 4:26 4:0 4:1 4:2 s12 2:4"), WAITS_FOR_FILE_LOCK);
    assert_int_equal(wait_of_lizardfs("4:1571 4:26 4:0 4:1 4:2 s12 2:20"), WAITS_FOR_NOTHING);
    assert_int_equal(wait_of_lizardfs("4:1571 4:26 4:0 4:1 4:2 s12 2:1"), WAITS_FOR_NOTHING);
}

/* The master names chunk 9 for inode 7, and later says that another client is writing to it. */
TEST(lizardfs_ties_a_chunk_and_its_refusal_to_their_file)
{
    meaning_of("lizardfs", 0, INBOUND, "4:1433 4:38 4:0 4:1 8:77 8:9 s14");
    struct meaning read = meaning_of("lizardfs", 0, OUTBOUND, "4:1200 4:26 4:1 8:9 4:1 s10");
    struct meaning locked = meaning_of("lizardfs", 0, INBOUND, "4:1435 4:9 4:0 4:1 1:11");
    assert_true(read.request.inode == 7 && locked.recall.inode == 7);
}

TEST(ceph_keeps_no_name_owner_namespace_checksum_or_ticket)
{
    static const struct {
        enum direction direction;
        int type, version;
        const char *front;
    } messages[] = {
        /* In each version of the head: a user, arguments, then paths and all that follows them. */
        {OUTBOUND, 24, 3, "8:1 4:5 4:2 4:1 4:0x1301 s64 1:1 8:99 s100"},
        {OUTBOUND, 24, 4, "2:1 8:1 4:5 4:2 4:1 4:0x1222 s72 1:1 8:99 s100"},
        {OUTBOUND, 24, 6, "2:2 8:1 4:5 4:2 4:1 4:0x1105 s80 1:1 8:99 s100"},
        {OUTBOUND, 24, 6, "2:3 8:1 4:5 4:2 4:1 4:0x1204 s80 4:118 s8 1:1 8:99 s100"},
        {OUTBOUND, 24, 4, "2:1 8:1 4:5 4:2 4:1 4:0x0101 s16 4:341 s52 1:1 8:99 s40"},
        {OUTBOUND, 24, 4, "2:1 8:1 4:5 4:2 4:1 4:0x1109 s16 2:514 s32 1:1 s21 1:1 8:99 s40"},
        /* The hash and the namespace come before the object, which may be no file's. */
        {OUTBOUND, 42, 8, "s7 8:3 s13 4:20 4:36 s110 4:13 =1000.00000002 2:1 2:0x2201 s60"},
        {OUTBOUND, 42, 4, "s80 4:13 =1000.00000002 2:1 2:0x1201 s60"},
        {OUTBOUND, 42, 8, "s7 8:3 s13 4:20 4:36 s200"},
        {OUTBOUND, 784, 11, "4:5 8:99 s200"},         /* owners, xattrs and inline data */
        {OUTBOUND, 22, 4, "4:0 8:1 s100"},            /* the client's host name and root */
        {OUTBOUND, 17, 1, "s100"},                    /* authentication */
        {INBOUND, 26, 1, "4:0x305 4:0 4:5 1:1 s200"}, /* a folder's entries */
        {INBOUND, 43, 8, "s16"},                      /* the object's name */
        {INBOUND, 41, 4, "s16"},                      /* the cluster's id */
    };
    for (size_t i = 0; i < LENGTH(messages); i++) {
        AUTO_FREE char *header =
            format("8:1 8:2 2:%d 2:127 2:%d", messages[i].type, messages[i].version);
        AUTO_FREE char *msgr1 =
            format("1:7 %s 4:300 4:0 4:9 2:0 1:8 8:4100 2:1 2:0 s4 %s", header, messages[i].front);
        AUTO_FREE char *msgr2 =
            format("1:17 1:2 6:41 6:300 6:0 6:0 2:0 s4 %s 6:0 8:1 1:3 2:1 2:0 s4 %s", header,
                   messages[i].front);
        assert_redacted("cephfs", CEPH_MSGR1, messages[i].direction, msgr1);
        assert_redacted("cephfs", CEPH_MSGR2, messages[i].direction, msgr2);
    }
    assert_redacted("cephfs", CEPH_MSGR2, INBOUND, "1:1 1:1 6:36 6:0 6:0 6:0 2:0 s4 1:2 s35");
    assert_redacted("cephfs", CEPH_MSGR2, OUTBOUND, "1:2 1:1 6:200 6:0 6:0 6:0 2:0 s204");
}

TEST(rpc_keeps_no_credential_machine_name_or_file_handle)
{
#define CALL "4:0x80000100 4:1 4:0 4:2 "
    assert_redacted("nfs", 0, OUTBOUND, CALL "4:100003 4:3 4:3 4:1 s100");
    assert_redacted("nfs", 0, OUTBOUND, CALL "4:100003 4:4 4:1 4:1 s180 4:38");
    assert_redacted("nfs", 0, OUTBOUND, CALL "4:100003 4:4 4:1 4:1 s180");
    assert_redacted("nfs", 0, OUTBOUND, CALL "4:100003 4:4 4:1 4:6 s8");
    assert_redacted("nfs", 0, OUTBOUND, CALL "4:100099 4:4 4:1 4:1 s20 3:0 s1");
    assert_redacted("glusterfs", 0, OUTBOUND, CALL "4:14398633 4:2 4:1 4:390040 s8");
    assert_redacted("nfs", 0, INBOUND, "4:0x80000100 4:1 4:1 4:0 s100");
    assert_redacted("glusterfs", 0, OUTBOUND, CALL "4:1298437 4:400 4:27 4:390040 s4 4:77 s100");
    assert_redacted("glusterfs", 0, OUTBOUND, CALL "4:1298437 4:400 4:27 4:1 s100");
    assert_redacted("glusterfs", 0, INBOUND, "4:0x80000100 4:1 4:1 4:0 s100");
}

RUN(CASE(the_most_precise_pattern_names_a_mount),
    CASE(every_protocol_is_complete_and_has_a_number_of_its_own),
    CASE(redaction_changes_no_meaning_and_is_done_in_one_pass),
    CASE(decoders_and_redaction_survive_any_message),
    CASE(the_flush_of_a_snapshots_capabilities_is_answered_by_its_own_ack),
    CASE(a_read_of_an_erasure_coded_part_is_for_its_chunks_file),
    CASE(moosefs_keeps_no_name_owner_address_checksum_or_password),
    CASE(lizardfs_keeps_no_name_owner_address_checksum_or_password),
    CASE(a_lizardfs_master_keeps_only_a_blocking_lock_waiting),
    CASE(lizardfs_ties_a_chunk_and_its_refusal_to_their_file),
    CASE(ceph_keeps_no_name_owner_namespace_checksum_or_ticket),
    CASE(rpc_keeps_no_credential_machine_name_or_file_handle))
