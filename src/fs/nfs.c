/* NFS 3 and 4. One server holds names and contents alike, so a request's type decides its role. */
#include "fs/rpc.h"

enum {
    NFS_PROGRAM = 100003,
    RPC_CALL_HEADER = 28,
    NFS_REPLY_KEEP = 32, /* up to its status, unless Kerberos has put a checksum before that */
    RPC_GSS = 6,
    GSS_SERVICE_AT = 48,
    GSS_AUTHENTICATION = 1, /* sec=krb5 */
    GSS_INTEGRITY = 2,      /* sec=krb5i */
    NFS4_COMPOUND = 1,
    NFS4_SEQUENCE_SIZE = 32,
    NFS4_PUTFH = 22,
    NFS4_PUTROOTFH = 24,
    NFS4_SAVEFH = 32,
    NFS4_SEQUENCE = 53,
    NFS4_LEADING_OPS = 5,
};

/* 0 beyond what is at hand. */
static inline __u32 word_at(const __u8 *head, __u32 have, __u64 at)
{
    __asm__("" : "+r"(at)); /* or the verifier loses sight of the bound */
    /* Linux 6.12 spoils the bounds of `at` where it learns the value of `at + 4`. */
    return at <= HEAD_MAX - 4 && (__s64)(have - at) >= 4 ? big32(head + at) : 0;
}

static inline __u32 skip_opaque(const __u8 *head, __u32 have, __u32 at)
{
    return at + 4 + ((word_at(head, have, at) + 3) & 0xfffc);
}

/* Where a call's arguments begin, or 0 if Kerberos has encrypted them (RFC 2203). */
static inline __u32 arguments_at(const __u8 *head, __u32 have)
{
    __u32 verifier = skip_opaque(head, have, RPC_CALL_HEADER + 4);
    __u32 at = skip_opaque(head, have, verifier + 4), service = word_at(head, have, GSS_SERVICE_AT);
    if (big32(head + RPC_CALL_HEADER) != RPC_GSS || service == GSS_AUTHENTICATION)
        return at;
    return service == GSS_INTEGRITY ? at + 8 : 0; /* after a length and a sequence number */
}

/*
 * An NFS 4 call is a list of operations, of which the first few only set the scene. It is kept up
 * to the code of the one that does the work, and so short of any file contents.
 */
static inline enum framing frame_nfs(const __u8 *head, __u32 have, bool guess, __u8 *dialect,
                                     struct frame *out)
{
    enum framing found = frame_rpc(head, have, out);
    if (found != FRAME_FOUND)
        return found;
    if (big32(head + 8) != RPC_CALL && out->length >= NFS_REPLY_KEEP && have < 24)
        return FRAME_SHORT;
    if (big32(head + 8) != RPC_CALL)
        return out->length < NFS_REPLY_KEEP || big32(head + 20)
                   ? found
                   : frame_found(out, out->length, NFS_REPLY_KEEP);
    __u32 length = out->length, most = length < HEAD_MAX ? length : HEAD_MAX;
    if (have < most && have < GSS_SERVICE_AT + 4)
        return FRAME_SHORT;
    __u32 arguments = arguments_at(head, have);
    if (big32(head + 20) != 4 || big32(head + 24) != NFS4_COMPOUND || !arguments)
        return FRAME_FOUND;
    __u32 at = skip_opaque(head, have, arguments) + 8; /* a tag, the minor version and a count */
    __u32 keep = out->keep, count = word_at(head, have, at - 4);
    /* The count matters where a checksum follows the last operation. */
    for (__u32 i = 0; i < NFS4_LEADING_OPS && (!i || i < count) && at + 4 <= most; i++) {
        if (at + 4 > have)
            return FRAME_SHORT;
        __u32 op = word_at(head, have, at);
        keep = at += 4;
        if (op == NFS4_SEQUENCE)
            at += NFS4_SEQUENCE_SIZE;
        else if (op == NFS4_PUTFH)
            at = skip_opaque(head, have, at);
        else if (op != NFS4_PUTROOTFH && op != NFS4_SAVEFH)
            break;
    }
    return frame_found(out, length, keep);
}

#ifndef __bpf__

#include "base/util.h"
#include "fs/advice.h"
#include "fs/fs_type.h"
#include "fs/redact.h"

enum { ACL_PROGRAM = 100227, NFS4ERR_DENIED = 10010 };

static const struct request_name version_3[] = {
    {1, "getattr"},  {2, "setattr"},      {3, "lookup"},  {4, "access"},  {5, "readlink"},
    {6, "read"},     {7, "write"},        {8, "create"},  {9, "mkdir"},   {10, "symlink"},
    {11, "mknod"},   {12, "remove"},      {13, "rmdir"},  {14, "rename"}, {15, "link"},
    {16, "readdir"}, {17, "readdirplus"}, {18, "fsstat"}, {19, "fsinfo"}, {20, "pathconf"},
    {21, "commit"},  {0, "other"},
};

static const struct request_name version_4[] = {
    {3, "access"},        {4, "close"},         {5, "commit"},          {6, "create"},
    {8, "delegreturn"},   {9, "getattr"},       {11, "link"},           {12, "lock"},
    {13, "lockt"},        {14, "locku"},        {15, "lookup"},         {16, "lookupp"},
    {18, "open"},         {20, "open_confirm"}, {21, "open_downgrade"}, {25, "read"},
    {26, "readdir"},      {27, "readlink"},     {28, "remove"},         {29, "rename"},
    {30, "renew"},        {34, "setattr"},      {38, "write"},          {47, "getdeviceinfo"},
    {49, "layoutcommit"}, {50, "layoutget"},    {51, "layoutreturn"},   {53, "sequence"},
    {59, "allocate"},     {60, "copy"},         {62, "deallocate"},     {68, "read"},
    {69, "seek"},         {71, "clone"},        {72, "getxattr"},       {73, "setxattr"},
    {74, "listxattrs"},   {75, "removexattr"},  {0, "other"},
};

/* Whether the head ends before the operation that does the work. A lone SEQUENCE renews a lease. */
static bool is_cut_short(uint32_t last_op, size_t kept)
{
    return last_op == NFS4_PUTFH || last_op == NFS4_PUTROOTFH || last_op == NFS4_SAVEFH ||
           (last_op == NFS4_SEQUENCE && kept + NFS4_SEQUENCE_SIZE + 4 > HEAD_MAX);
}

/* NULL where the operation is encrypted, or lies beyond the head. */
static const char *type_of(const struct message *message)
{
    const uint8_t *head = message->head;
    if (big32(head + 16) == ACL_PROGRAM)
        return "acl";
    if (big32(head + 20) != 4)
        return request_name(version_3, big32(head + 24));
    if (message->kept <= RPC_CALL_KEEP)
        return NULL;
    uint32_t op = big32(head + message->kept - 4);
    return is_cut_short(op, message->kept) ? NULL : request_name(version_4, op);
}

/* After the header come an empty verifier, and the statuses of RPC and of NFS. */
static bool has_plain_status(const struct message *reply)
{
    return reply->kept >= NFS_REPLY_KEEP && big32(reply->head + 8) == RPC_REPLY &&
           !big32(reply->head + 20);
}

static struct meaning decode_reply(const struct message *message)
{
    struct meaning meaning = rpc_inbound(message);
    meaning.request.lock_denied =
        has_plain_status(message) && big32(message->head + 28) == NFS4ERR_DENIED;
    return meaning;
}

static struct meaning decode(const struct decoding *decoding)
{
    const struct message *message = decoding->message;
    const uint8_t *head = message->head;
    if (message->direction == INBOUND)
        return decode_reply(message);
    if (message->kept < RPC_CALL_KEEP || big32(head + 8) != RPC_CALL ||
        (big32(head + 16) != NFS_PROGRAM && big32(head + 16) != ACL_PROGRAM))
        return (struct meaning){0};
    const char *type = type_of(message);
    bool data = type && (equal(type, "read") || equal(type, "write") || equal(type, "commit"));
    return (struct meaning){
        .kind = MEANS_REQUEST,
        .key = big32(head + 4),
        .thread = message->thread,
        .server_role = ROLE_BOTH,
        .request = {.type = type ?: "compound",
                    .id = big32(head + 4),
                    .role = !type ? ROLE_BOTH : (data ? ROLE_DATA : ROLE_METADATA),
                    .kind = data || !type ? REQUEST_BACKGROUND : REQUEST_FOREGROUND},
    };
}

/* Credentials and a file handle lie between RPC's header and the code of NFS 4's operation. */
static void redact(struct message *message)
{
    const uint8_t *head = message->head;
    struct allow_list list = {0};
    allow(&list, 0, rpc_header_size(head));
    if (has_plain_status(message))
        allow(&list, 24, 8);
    bool compound =
        big32(head + 8) == RPC_CALL && big32(head + 16) == NFS_PROGRAM && big32(head + 20) == 4;
    if (compound && message->kept > RPC_CALL_KEEP && big32(head + message->kept - 4) <= UINT8_MAX)
        allow(&list, message->kept - 4, 4);
    redact_all_but(message, &list);
}

/* With pNFS, data goes to other servers or straight to disks, by transports that all mounts share.
 */
static struct unseen_traffic find_unseen(const char *statistics)
{
    if (strstr(statistics, "\txprt:\trdma "))
        return (struct unseen_traffic){"the mount uses RDMA, and only TCP is followed",
                                       "mount it with proto=tcp"};
    if (strstr(statistics, "\txprt:\tudp "))
        return (struct unseen_traffic){"the mount uses UDP, and only TCP is followed",
                                       "mount it with proto=tcp"};
    if (strstr(statistics, ",pnfs=LAYOUT_"))
        return (struct unseen_traffic){"the mount uses pNFS, whose data servers are not followed",
                                       "mount it with vers=4.0 or vers=3, which have no pNFS",
                                       true};
    return (struct unseen_traffic){0};
}

const struct fs_type fs_nfs = {
    .name = "nfs",
    .mounts = {{"nfs"}},
    .nouns = {"NFS", "server", "server", "server"},
    .remote = true,
    .may_have_reflinks = true,
    .kernel_client = KERNEL_CLIENT_NFS,
    .client =
        {
            .options =
                "vers proto nconnect rsize wsize hard soft timeo retrans noac nocto acregmin "
                "acregmax acdirmin acdirmax lookupcache nordirplus nolock local_lock fsc",
        },
    .advice = nfs_advice,
    .frame = frame_nfs,
    .decode = decode,
    .redact = redact,
    .find_unseen = find_unseen,
    .servers = &(const struct server_side){{{"ganesha.nfsd", ROLE_BOTH}}},
};

#endif
