/* Traffic that is easy to miss, and what a report says when it is missed. */
#include "analyze/findings.h"
#include "fs/fs_type.h"
#include "record/codec.h"
#include "shared/ip.h"

#include "check.h"
#include "messages.h"

enum { SYS, KRB5, KRB5I, KRB5P };
enum { PUTFH = 22, READ = 25, RENAME = 29, SAVEFH = 32, WRITE = 38, SEQUENCE = 53 };

struct compound {
    int security;
    uint32_t credentials, handle; /* sizes; the first is for sec=sys */
    uint32_t ops[6];
};

static void put_opaque(bytes *out, uint32_t size)
{
    put_big(out, size, 4);
    put_bytes(out, SECRET, size);
}

static void put_words(bytes *out, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_big(out, words[i], 4);
}

/* As Linux's client encodes it. Under krb5p the operations would be noise, so none may be read. */
static bytes encode_compound(const struct compound *call)
{
    bytes out = {0};
    uint32_t count = 0;
    while (call->ops[count])
        count++;
    put_words(&out, (uint32_t[]){0, 77, 0, 2, 100003, 4, 1, call->security ? 6 : 1}, 8);
    if (call->security)
        put_words(&out, (uint32_t[]){36, 1, 0, 9, (uint32_t)call->security}, 5);
    put_opaque(&out, call->security ? 16 : call->credentials);
    put_big(&out, call->security ? 6 : 0, 4);
    put_opaque(&out, call->security ? 28 : 0);
    if (call->security == KRB5I)
        put_words(&out, (uint32_t[]){200, 9}, 2);
    put_words(&out, (uint32_t[]){0, 1, count}, 3);
    for (const uint32_t *op = call->ops; *op; op++) {
        put_big(&out, *op, 4);
        if (*op == PUTFH)
            put_opaque(&out, call->handle);
        else if (*op != SAVEFH)
            put_bytes(&out, SECRET, *op == SEQUENCE ? 32 : 64);
    }
    if (call->security == KRB5I)
        put_opaque(&out, 28);
    uint32_t mark = htonl(0x80000000U | (uint32_t)(out.count - 4));
    memcpy(out.items, &mark, 4);
    return out;
}

/* The bytes arrive one by one, and the head is redacted, as for a capture. */
static struct request request_of(const struct compound *call)
{
    const struct fs_type *nfs = fs_type_named("nfs");
    bytes whole = encode_compound(call);
    struct message message = {.direction = OUTBOUND};
    struct frame frame = {0};
    for (uint32_t have = 1;; have++) {
        assert_true(have <= MIN(whole.count, HEAD_MAX));
        message.head[have - 1] = whole.items[have - 1];
        enum framing found = nfs->frame(message.head, have, false, &message.dialect, &frame);
        assert_int_not_equal(found, FRAME_INVALID);
        if (found == FRAME_FOUND && have >= frame.keep)
            break;
    }
    assert_int_equal(frame.length, whole.count);
    free(whole.items);
    message.length = frame.length;
    message.kept = (uint16_t)frame.keep;
    nfs->redact(&message);
    assert_null(memchr(message.head + 4, SECRET, HEAD_MAX - 4));
    return nfs->decode(&(struct decoding){&message}).request;
}

TEST(an_nfs_operation_is_read_or_else_not_taken_for_another)
{
    static const struct {
        struct compound call;
        const char *type;
        enum role role;
    } cases[] = {
        {{SYS, 24, 28, {SEQUENCE, PUTFH, READ}}, "read", ROLE_DATA},
        /* A host name of 64 bytes, 16 groups, and the longest handle. */
        {{SYS, 148, 128, {SEQUENCE, PUTFH, WRITE}}, "write", ROLE_DATA},
        {{SYS, 24, 28, {SEQUENCE, PUTFH, SAVEFH, PUTFH, RENAME}}, "rename", ROLE_METADATA},
        {{SYS, 24, 128, {SEQUENCE, PUTFH, SAVEFH, PUTFH, RENAME}}, "compound", ROLE_BOTH},
        {{SYS, 200, 128, {SEQUENCE, PUTFH, READ}}, "compound", ROLE_BOTH},
        {{SYS, 300, 28, {SEQUENCE, PUTFH, READ}}, "compound", ROLE_BOTH},
        {{SYS, 400, 28, {SEQUENCE, PUTFH, READ}}, "compound", ROLE_BOTH},
        {{SYS, 24, 0, {SEQUENCE}}, "sequence", ROLE_METADATA},
        {{KRB5, 0, 128, {SEQUENCE, PUTFH, READ}}, "read", ROLE_DATA},
        {{KRB5I, 0, 128, {SEQUENCE, PUTFH, WRITE}}, "write", ROLE_DATA},
        /* The length of the checksum that follows is also the code of REMOVE. */
        {{KRB5I, 0, 0, {SEQUENCE}}, "sequence", ROLE_METADATA},
        {{KRB5P, 0, 28, {SEQUENCE, PUTFH, READ}}, "compound", ROLE_BOTH},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct request request = request_of(&cases[i].call);
        assert_string_equal(request.type, cases[i].type);
        assert_int_equal(request.role, cases[i].role);
        assert_int_equal(request.kind == REQUEST_FOREGROUND, request.role == ROLE_METADATA);
    }
}

/* The lines are Linux 6.1's. */
TEST(an_nfs_mounts_statistics_tell_what_goes_unseen)
{
#define VERSION_4 "\n\tnfsv4:\tbm0=0xfdffbfff,bm1=0x40fdbe3e,bm2=0x803,acl=0x3,sessions,pnfs="
#define TCP "\n\txprt:\ttcp 0 0 2 0 1 67 67 0 67 0 2 0 0"
    const struct fs_type *nfs = fs_type_named("nfs");
    assert_null(nfs->find_unseen("").reason);
    assert_null(nfs->find_unseen("\n\topts:\tvers=3,proto=tcp,mountproto=udp" TCP).reason);
    assert_null(nfs->find_unseen(VERSION_4 "not configured,lease_time=60" TCP).reason);
    struct unseen_traffic pnfs = nfs->find_unseen(VERSION_4 "LAYOUT_BLOCK_VOLUME" TCP);
    struct unseen_traffic rdma = nfs->find_unseen(VERSION_4 "LAYOUT_SCSI\n\txprt:\trdma 0 0 1");
    struct unseen_traffic udp = nfs->find_unseen("\n\txprt:\tudp 700 1 9");
    assert_true(strstr(pnfs.reason, "pNFS") && pnfs.cure && pnfs.only_data);
    assert_true(strstr(rdma.reason, "RDMA") && rdma.cure && !rdma.only_data);
    assert_true(strstr(udp.reason, "UDP") && udp.cure && !udp.only_data);
}

TEST(the_tcp_header_of_a_big_packet_is_found)
{
    const uint8_t ipv4[IPV6_PEEK] = {0x45}, ipv6[IPV6_PEEK] = {0x60, [6] = 6};
    const uint8_t jumbo[IPV6_PEEK] = {0x60, [6] = 0, [40] = 6, [41] = 0};
    const uint8_t udp[IPV6_PEEK] = {0x60, [6] = 0, [40] = 17}, esp[IPV6_PEEK] = {0x60, [6] = 50};
    assert_int_equal(tcp_header_at(ipv4), 20);
    assert_int_equal(tcp_header_at(ipv6), 40);
    assert_int_equal(tcp_header_at(jumbo), 48);
    assert_int_equal(tcp_header_at(udp) + tcp_header_at(esp), 0);
}

/* A trace of NFS with every probe, whose calls spent 100 µs, this much of it unexplained. */
static struct run run_with_unexplained(uint64_t microseconds)
{
    struct run run = {
        .command = COPY_TEXT("trace"), .filesystem = COPY_TEXT("nfs"), .remote = true};
    run.probes[PROBE_SCHED].attached = run.probes[PROBE_WIRE].attached = true;
    PUSH(run.phases)->name = COPY_TEXT("all");
    struct op_stats *reads = profile_op(&run.profile, 0, OP_READ);
    histogram_add(&reads->latency, 100 * MICROSECOND);
    reads->split.ns[CAUSE_UNEXPLAINED] = microseconds * MICROSECOND;
    reads->split.ns[CAUSE_KERNEL] = (100 - microseconds) * MICROSECOND;
    return run;
}

static void assert_findings(const struct run *run, const char *expected)
{
    char all[256] = "";
    CLEANUP(findings_free) findings list = findings_of(run);
    FOR_EACH (finding, list)
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s", finding->id,
                 finding->warning ? "!" : ".");
    assert_string_equal(all, expected);
}

TEST(calls_that_waited_with_no_server_in_sight_raise_a_warning)
{
    CLEANUP(run_free) struct run cached = run_with_unexplained(0);
    CLEANUP(run_free) struct run waited = run_with_unexplained(80);
    assert_findings(&cached, "");
    assert_findings(&waited, "unseen-traffic!");
    profile_server(&waited.profile, "192.0.2.20:2049");
    assert_findings(&waited, "unexplained!");
}

TEST(a_known_reason_for_unseen_traffic_is_always_given_and_is_recorded)
{
    for (uint64_t unexplained = 0; unexplained <= 80; unexplained += 80) {
        CLEANUP(run_free) struct run run = run_with_unexplained(unexplained);
        profile_server(&run.profile, "192.0.2.20:2049");
        run.unseen_reason = COPY_TEXT("why");
        run.unseen_cure = COPY_TEXT("how");
        json_auto_t *json = encode_run(&run, true);
        CLEANUP(allowance_free) struct allowance allowance = {0};
        assert_true(decode_run(json, &run, &(bool){0}, &allowance));
        assert_string_equal(run.unseen_cure, "how");
        assert_findings(&run, unexplained ? "unseen-traffic!" : "unseen-traffic.");
    }
}

RUN(CASE(an_nfs_operation_is_read_or_else_not_taken_for_another),
    CASE(an_nfs_mounts_statistics_tell_what_goes_unseen),
    CASE(the_tcp_header_of_a_big_packet_is_found),
    CASE(calls_that_waited_with_no_server_in_sight_raise_a_warning),
    CASE(a_known_reason_for_unseen_traffic_is_always_given_and_is_recorded))
