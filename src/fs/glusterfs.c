/* GlusterFS over ONC RPC. A brick holds names and contents alike, and counts as a data server. */
#include "fs/rpc.h"

static inline enum framing frame_glusterfs(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                                           struct frame *out)
{
    return frame_rpc(head, have, out);
}

#ifndef __bpf__

#include "base/util.h"
#include "fs/advice.h"
#include "fs/fs_type.h"
#include "fs/redact.h"

enum { FILE_LOCK = 26 }; /* whether it would wait lies beyond the header */
enum { FILE_PROGRAM = 1298437, CREDENTIALS_V2 = 390039, CREDENTIALS_V3 = 390040 };

static const struct request_name names[] = {
    {1, "stat"},       {2, "readlink"},  {3, "mknod"},     {4, "mkdir"},        {5, "unlink"},
    {6, "rmdir"},      {7, "symlink"},   {8, "rename"},    {9, "link"},         {10, "truncate"},
    {11, "open"},      {12, "read"},     {13, "write"},    {14, "statfs"},      {15, "flush"},
    {16, "fsync"},     {17, "setxattr"}, {18, "getxattr"}, {19, "removexattr"}, {20, "opendir"},
    {21, "fsyncdir"},  {22, "access"},   {23, "create"},   {24, "ftruncate"},   {25, "fstat"},
    {FILE_LOCK, "lk"}, {27, "lookup"},   {28, "readdir"},  {29, "inodelk"},     {30, "finodelk"},
    {31, "entrylk"},   {32, "fentrylk"}, {33, "xattrop"},  {34, "fxattrop"},    {38, "setattr"},
    {39, "fsetattr"},  {40, "readdirp"}, {41, "release"},  {42, "releasedir"},  {44, "fallocate"},
    {0, "other"},
};

static bool is_file_call(const uint8_t *head)
{
    return big32(head + 8) == RPC_CALL && big32(head + 16) == FILE_PROGRAM;
}

/* GlusterFS's own credentials begin with the id of the thread that made the system call. */
static bool names_caller(const uint8_t *head)
{
    uint32_t flavour = big32(head + 28);
    return is_file_call(head) && (flavour == CREDENTIALS_V2 || flavour == CREDENTIALS_V3);
}

static struct meaning decode(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    const uint8_t *head = message->head;
    uint32_t xid = big32(head + 4);
    if (message->direction == INBOUND)
        return rpc_inbound(message);
    if (message->kept < RPC_CALL_KEEP || !is_file_call(head))
        return (struct meaning){0};
    uint32_t caller = names_caller(head) ? big32(head + 36) : 0;
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = xid,
        .thread = caller,
        .server_role = ROLE_DATA,
        .request = {.type = request_name(names, big32(head + 24)),
                    .id = xid,
                    .role = ROLE_DATA,
                    .kind = caller ? REQUEST_FOREGROUND : REQUEST_BACKGROUND,
                    .may_wait =
                        big32(head + 24) == FILE_LOCK ? WAITS_FOR_FILE_LOCK : WAITS_FOR_NOTHING},
    };
}

static void redact(struct message *message)
{
    struct allow_list list = {0};
    allow(&list, 0, rpc_header_size(message->head));
    if (names_caller(message->head))
        allow(&list, 36, 4);
    redact_all_but(message, &list);
}

const struct fs_type fs_glusterfs = {
    .name = "glusterfs",
    .mounts = {{"fuse.glusterfs"}},
    .nouns = {"GlusterFS", .data = "brick"},
    .remote = true,
    .client =
        {
            .options =
                "attribute-timeout entry-timeout negative-timeout direct-io-mode use-readdirp "
                "lru-limit reader-thread-count background-qlen kernel-writeback-cache",
            .before_version = "glusterfs ",
            .version = "*",
        },
    .advice = glusterfs_advice,
    .frame = frame_glusterfs,
    .decode = decode,
    .redact = redact,
    .servers = &(const struct server_side){{{"glusterfsd", ROLE_DATA}}},
};

#endif
