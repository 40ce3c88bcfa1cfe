/* What passes between an agent and its client. */
#include "agent/stream.h"

#include "check.h"

#define ROUNDS 300

static uint64_t seed = 15;

static uint64_t below(uint64_t bound)
{
    return random_below(&seed, bound);
}

static struct query any_query(void)
{
    struct query query = {
        {(uint32_t)below(UINT32_MAX) + 1, (uint32_t)below(UINT32_MAX), (uint32_t)below(UINT32_MAX)},
        {.ip.s6_addr = {below(2)}, .port = (uint16_t)below(65536)},
        below(INT64_MAX / 2),
        .of_server = below(2)};
    query.end = query.start + below(STREAM_MAX_AMOUNT);
    return query;
}

static void assert_same_query(const struct query *a, const struct query *b)
{
    assert_memory_equal(&a->identity, &b->identity, sizeof(a->identity));
    assert_memory_equal(&a->server.ip, &b->server.ip, sizeof(a->server.ip));
    assert_int_equal(a->server.port, b->server.port);
    assert_int_equal(a->start, b->start);
    assert_int_equal(a->end, b->end);
    assert_int_equal(a->of_server, b->of_server);
}

static struct visit any_visit(struct stage stages[VISIT_MAX_STAGES])
{
    static const char *const culprits[] = {NULL, "sdb", "osd.3 (10.0.0.7:6800)", "b\xc3\xa4r"};
    struct visit visit = {.host = "mds1", .daemon = below(2) ? "mds.a" : "sdb", .stages = stages};
    visit.stage_count = below(VISIT_MAX_STAGES + 1);
    for (size_t i = 0; i < visit.stage_count; i++) {
        stages[i] = (struct stage){below(STAGE_COUNT), below(STREAM_MAX_AMOUNT),
                                   culprits[below(LENGTH(culprits))]};
        if (below(2)) {
            stages[i].hop = any_query();
            stages[i].into_hop = below(SECOND);
        }
    }
    return visit;
}

static void assert_same_visit(const struct visit *a, const struct visit *b)
{
    assert_string_equal(a->host, b->host);
    assert_string_equal(a->daemon, b->daemon);
    assert_int_equal(a->stage_count, b->stage_count);
    for (size_t i = 0; i < a->stage_count; i++) {
        assert_int_equal(a->stages[i].kind, b->stages[i].kind);
        assert_int_equal(a->stages[i].length, b->stages[i].length);
        assert_string_equal(a->stages[i].culprit ?: "none", b->stages[i].culprit ?: "none");
        assert_int_equal(a->stages[i].into_hop, b->stages[i].into_hop);
        assert_same_query(&a->stages[i].hop, &b->stages[i].hop);
    }
}

static int get_frame(const void *bytes, size_t size, struct agent_frame *frame)
{
    struct column_cursor in = {bytes, (const uint8_t *)bytes + size};
    agent_frame_free(frame);
    int result = stream_get_frame(&in, frame);
    assert_true(result < 0 || in.at == (result ? in.end : bytes));
    return result;
}

/* It frees the bytes. Any part of them must ask for more. */
static void read_back(column_bytes *bytes, struct agent_frame *frame)
{
    assert_int_equal(get_frame(bytes->items, below(bytes->count), frame), 0);
    assert_int_equal(get_frame(bytes->items, bytes->count, frame), 1);
    free(bytes->items);
    *bytes = (column_bytes){0};
}

TEST(queries_come_back_as_they_were)
{
    CLEANUP(agent_frame_free) struct agent_frame frame = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct query queries[STREAM_MAX_QUERIES];
        size_t count = below(LENGTH(queries) + 1);
        column_bytes bytes = {0};
        for (size_t i = 0; i < count; i++)
            queries[i] = any_query();
        stream_put_queries(&bytes, queries, count);
        read_back(&bytes, &frame);
        assert_int_equal(frame.queries.count, count);
        for (size_t i = 0; i < count; i++)
            assert_same_query(&frame.queries.items[i], &queries[i]);
    }
}

TEST(answers_come_back_as_they_were_and_unknown_requests_keep_their_places)
{
    static struct stage stages[STREAM_MAX_QUERIES][VISIT_MAX_STAGES];
    CLEANUP(agent_frame_free) struct agent_frame frame = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct visit visits[STREAM_MAX_QUERIES];
        struct answers answers = {0};
        column_bytes bytes = {0};
        size_t count = below(LENGTH(visits) + 1), known = 0;
        for (size_t i = 0; i < count; i++) {
            visits[i] = below(3) ? any_visit(stages[i]) : (struct visit){0};
            known += visits[i].host != NULL;
            answers_add(&answers, visits[i].host ? &visits[i] : NULL);
        }
        stream_put_answers(&bytes, &answers);
        read_back(&bytes, &frame);
        assert_int_equal(frame.covered, count);
        assert_int_equal(frame.answers.count, known);
        FOR_EACH (answer, frame.answers)
            assert_same_visit(&answer->visit, &visits[answer->query]);
    }
}

TEST(a_name_that_is_too_long_or_no_text_is_fitted)
{
    CLEANUP(agent_frame_free) struct agent_frame frame = {0};
    char host[500] = "\xff";
    struct agent_facts facts = {host};
    column_bytes bytes = {0};
    memset(host + 1, 'a', sizeof(host) - 2);
    stream_put_facts(&bytes, &facts);
    read_back(&bytes, &frame);
    assert_true(starts_with(frame.facts.host, "\\xffaaa"));
    assert_true(strlen(frame.facts.host) < AGENT_NAME_SIZE);
}

TEST(the_largest_loads_fit_their_frames)
{
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    column_bytes bytes = {0};
    size_t daemons = 0;
    for (int i = 0; i < STREAM_MAX_DAEMONS; i++) {
        struct daemon_load *daemon = PUSH(loads);
        for (int k = 0; k < STREAM_MAX_CLIENTS; k++) {
            struct client_load *client = PUSH(daemon->clients);
            memset(client->name, 'c', sizeof(client->name) - 1);
            client->requests = client->bytes = client->time = UINT64_MAX;
        }
    }
    stream_put_loads(&bytes, &loads, true);
    for (struct column_cursor in = {bytes.items, bytes.items + bytes.count}; in.at < in.end;) {
        CLEANUP(agent_frame_free) struct agent_frame frame = {0};
        assert_int_equal(stream_get_frame(&in, &frame), 1);
        assert_int_equal(frame.loads.items[0].clients.items[0].time, STREAM_MAX_AMOUNT);
        daemons += frame.loads.count;
    }
    assert_int_equal(daemons, STREAM_MAX_DAEMONS);
    free(bytes.items);
}

TEST(recovery_is_told_only_to_a_client_that_knows_of_it)
{
    struct daemon_load daemon = {.name = "osd.1",
                                 .recovery = {{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, 10, 11, 12, 13}};
    for (int asked = 0; asked <= 1; asked++) {
        CLEANUP(agent_frame_free) struct agent_frame frame = {0};
        column_bytes bytes = {0};
        stream_put_loads(&bytes, &(daemon_loads){&daemon, 1}, asked);
        read_back(&bytes, &frame);
        assert_int_equal(frame.kind, asked ? FRAME_LOADS_WITH_RECOVERY : FRAME_LOADS);
        assert_memory_equal(&frame.loads.items[0].recovery,
                            asked ? &daemon.recovery : &(struct recovery_load){0},
                            sizeof(daemon.recovery));
    }
}

TEST(what_is_beyond_a_limit_is_refused_before_the_rest_has_come)
{
    CLEANUP(agent_frame_free) struct agent_frame frame = {0};
    assert_int_equal(get_frame((uint8_t[]){FRAME_LOADS, 1, 0, 8}, 4, &frame), -EPROTO);
    assert_int_equal(get_frame("Last", 4, &frame), -EPROTO);
    assert_int_equal(
        get_frame((uint8_t[]){FRAME_ANSWERS, 2, 0, 0, STREAM_MAX_QUERIES + 1, 0}, 6, &frame),
        -EPROTO);
    assert_int_equal(get_frame((uint8_t[]){FRAME_MARK, 1, 0, 0, 0}, 5, &frame), -EPROTO);
}

static int greet(const char *text, struct greeting *greeting)
{
    return stream_get_greeting(
        &(struct column_cursor){(const uint8_t *)text, (const uint8_t *)text + strlen(text)},
        greeting);
}

TEST(a_login_banner_may_come_before_the_greeting)
{
    static char endless[2 * STREAM_MAX_BANNER];
    struct greeting greeting = {0};
    memset(endless, 'y', sizeof(endless) - 1);
    assert_int_equal(greet("Welcome\r\nfsprism agent protocol 12 and more\n", &greeting), 1);
    assert_int_equal(greeting.version, 12);
    assert_false(greeting.offers_recovery);
    assert_int_equal(greet("fsprism agent protocol 1 recovery\n", &greeting), 1);
    assert_true(greeting.version == 1 && greeting.offers_recovery);
    assert_int_equal(greet("Welcome\nfsprism agent protocol 1", &greeting), 0);
    assert_int_equal(greet("fsprism agent protocol one\n", &greeting), -EPROTO);
    assert_int_equal(greet(endless, &greeting), -EPROTO);
}

RUN(CASE(queries_come_back_as_they_were),
    CASE(answers_come_back_as_they_were_and_unknown_requests_keep_their_places),
    CASE(a_name_that_is_too_long_or_no_text_is_fitted), CASE(the_largest_loads_fit_their_frames),
    CASE(recovery_is_told_only_to_a_client_that_knows_of_it),
    CASE(what_is_beyond_a_limit_is_refused_before_the_rest_has_come),
    CASE(a_login_banner_may_come_before_the_greeting))
