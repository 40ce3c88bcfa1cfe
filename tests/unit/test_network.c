/* The division between network and server, on a simulated path whose truth is known. */
#include "split/network.h"
#include "wire/flow.h"

#include "check.h"

#define US MICROSECOND
#define MS MILLISECOND
#define ECHO_SPACING (52 * MS) /* times the number of hosts */
#define SEGMENT 1448

/* A delay line that keeps its order. One packet in 16 is held for `spike`. */
struct line {
    uint64_t steady, jitter, spike, free_at;
    uint64_t step, step_from, step_to; /* between those times, every packet takes `step` longer */
};

static uint64_t pass(struct line *line, uint64_t *seed, uint64_t time)
{
    uint64_t delay = line->steady + random_below(seed, line->jitter + 1) +
                     (random_below(seed, 16) ? 0 : line->spike) +
                     (time >= line->step_from && time < line->step_to ? line->step : 0);
    return line->free_at = MAX(line->free_at, time + delay);
}

struct path {
    struct line up, server, down;
    unsigned other_hosts; /* which share the echoes */
    uint64_t busy_from;   /* until then, the thread pauses for 200 ms after each request */
};

struct simulation {
    VECTOR(struct span) echoes, requests;
    VECTOR(uint64_t) in_server; /* for each request */
    uint64_t true_network, true_server;
};

/* One thread sends requests one after another for ten seconds, beside the echoes. */
static struct simulation simulate(struct path path, uint64_t seed)
{
    struct simulation run = {0};
    struct peer_clock clock = {0};
    uint64_t next_echo = SECOND, spacing = ECHO_SPACING * (1 + path.other_hosts);
    for (uint64_t sent = SECOND; sent < 11 * SECOND;) {
        for (; next_echo <= sent; next_echo += spacing) {
            uint64_t back = pass(&path.down, &seed, pass(&path.up, &seed, next_echo));
            *PUSH(run.echoes) = (struct span){next_echo, back, .kind = SPAN_ROUND_TRIP};
        }
        uint64_t arrived = pass(&path.up, &seed, sent),
                 answered = pass(&path.server, &seed, arrived);
        /* Echoes that reach the server before the reply leaves come back ahead of it. */
        for (; next_echo < answered; next_echo += spacing) {
            struct line ahead = path.up;
            uint64_t there = pass(&ahead, &seed, next_echo);
            if (there > answered)
                break;
            path.up = ahead;
            *PUSH(run.echoes) =
                (struct span){next_echo, pass(&path.down, &seed, there), .kind = SPAN_ROUND_TRIP};
        }
        struct packet reply = {pass(&path.down, &seed, answered), .timestamp = answered / MS};
        uint64_t late = peer_clock_lateness(&clock, &reply);
        struct span *span = PUSH(run.requests);
        *span = (struct span){sent, reply.time, .kind = SPAN_REQUEST};
        span->request = (struct request){"mkdir", .late = late / US,
                                         .acknowledged = (reply.time - late - sent) / US};
        *PUSH(run.in_server) = answered - arrived;
        run.true_server += answered - arrived;
        run.true_network += span_length(span) - (answered - arrived);
        sent = reply.time + (reply.time < path.busy_from ? 200 * MS : 100 * US);
    }
    return run;
}

struct judged {
    struct split sum;
    uint64_t wrong;          /* by the sums */
    uint64_t against_server; /* what the server got too much, request by request */
};

/* As in a live run, the echoes are known 300 ms ahead of the requests. */
static struct judged judge(struct path path, uint64_t seed)
{
    struct simulation run = simulate(path, seed << 32);
    AUTO_FREE struct network *network = NEW(struct network);
    struct judged judged = {0};
    size_t known = 0;
    FOR_EACH (span, run.requests) {
        while (known < run.echoes.count && run.echoes.items[known].end < span->end + 300 * MS)
            network_add(network, &run.echoes.items[known++]);
        struct round_trip_estimate estimate = network_judge(network, 0, span);
        struct split split =
            divide_request(&span->request, span_length(span), &estimate, CAUSE_METADATA);
        assert_int_equal(split_total(&split), span_length(span));
        split_add(&judged.sum, &split);
        judged.against_server +=
            elapsed(run.in_server.items[span - run.requests.items] + MS, split.ns[CAUSE_METADATA]);
    }
    judged.wrong = elapsed(run.true_network, split_part(&judged.sum, PART_NETWORK)) +
                   elapsed(run.true_server, judged.sum.ns[CAUSE_METADATA]);
    network_free(network);
    free(run.echoes.items);
    free(run.requests.items);
    free(run.in_server.items);
    return judged;
}

static void expect_within(struct path path, double most_wrong, double most_withheld)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        struct judged judged = judge(path, seed);
        double total = (double)split_total(&judged.sum);
        assert_in_range(judged.wrong, 0, (uint64_t)(most_wrong * total));
        assert_in_range(judged.sum.ns[CAUSE_UNDIVIDED], 0, (uint64_t)(most_withheld * total));
    }
}

#define LAN .steady = 100 * US, .jitter = 10 * US
#define QUICK .steady = 200 * US, .jitter = 100 * US

TEST(a_steady_network_leaves_the_server_all_the_rest)
{
    expect_within((struct path){{LAN}, {QUICK}, {LAN}}, 0.01, 0);
    expect_within((struct path){{LAN}, {QUICK, .spike = 20 * MS}, {LAN}}, 0.01, 0);
    expect_within((struct path){{5 * MS, 100 * US}, {MS, 8 * MS}, {5 * MS, 100 * US}}, 0.01, 0);
}

TEST(spikes_and_jitter_are_the_networks_in_either_direction)
{
    const struct line lan = {LAN}, spiky = {LAN, .spike = 20 * MS}, jittery = {100 * US, 8 * MS};
    const struct line ways[] = {spiky, jittery},
                      servers[] = {{QUICK}, {5 * MS, 100 * US}, {200 * US, 8 * MS}};
    for (const struct line *way = ways; way < ways + LENGTH(ways); way++)
        for (const struct line *server = servers; server < servers + LENGTH(servers); server++) {
            /* An echo's own jitter hides the lead that a server's jitter of like size gives it. */
            double most_wrong = way->jitter == server->jitter ? 0.1 : 0.05;
            expect_within((struct path){*way, *server, lan}, most_wrong, 0.35);
            expect_within((struct path){lan, *server, *way}, most_wrong, 0.35);
            expect_within((struct path){*way, *server, *way}, most_wrong, 0.35);
        }
}

TEST(spikes_in_both_the_network_and_the_server_go_to_each)
{
    const struct line spiky = {LAN, .spike = 20 * MS};
    expect_within((struct path){spiky, {QUICK, .spike = 20 * MS}, spiky}, 0.05, 0.25);
}

/* The load rises with the round trip, so that the requests before say little of those after. */
TEST(a_jump_of_the_round_trip_is_not_the_servers)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        uint64_t from = 4 * SECOND + seed * 17 * MS, to = from + 4 * SECOND + seed * 5 * MS;
        const struct line jumping = {LAN, .step = 10 * MS, .step_from = from, .step_to = to};
        const struct line downs[] = {{LAN}, jumping};
        for (const struct line *down = downs; down < downs + LENGTH(downs); down++)
            for (unsigned others = 0; others < 3; others++) {
                struct path path = {jumping, {5 * MS, 100 * US}, *down, others, from};
                assert_in_range(judge(path, seed).against_server, 0, 20 * MS);
            }
    }
}

TEST(a_jump_of_the_servers_time_is_the_servers)
{
    const struct line server = {QUICK, .step = 20 * MS, .step_from = 4 * SECOND,
                                .step_to = 8 * SECOND};
    expect_within((struct path){{LAN}, server, {LAN}, 2, 4 * SECOND}, 0.01, 0);
}

static const uint64_t queued[] = {100, 9000, 20000, 100, 30000, 10000, 20000, 5000};

struct outcome {
    struct split split;
    uint64_t service;
};

/* A request of `length` µs, after echoes 50 ms apart; and one that left with it, unless it is 0. */
static struct outcome after_echoes(const uint64_t echoes[8], struct request request,
                                   uint64_t length, uint64_t echo_behind)
{
    AUTO_FREE struct network *network = NEW(struct network);
    struct span span = {SECOND + 400 * MS, SECOND + 400 * MS + length * US, .request = request};
    for (uint64_t i = 0, end = SECOND + 50 * MS; i < 8; i++, end += 50 * MS)
        network_add(network, &(struct span){end - echoes[i] * US, end});
    if (echo_behind)
        network_add(network, &(struct span){span.start, span.start + echo_behind * US});
    span.request.type = "x";
    span.request.acknowledged = request.acknowledged ?: length;
    struct round_trip_estimate estimate = network_judge(network, 0, &span);
    network_free(network);
    return (struct outcome){divide_request(&span.request, length * US, &estimate, CAUSE_DATA),
                            service_time(&span.request, length * US, &estimate)};
}

static const struct request plain;

TEST(what_a_queue_could_account_for_is_left_undivided)
{
    struct outcome outcome = after_echoes(queued, plain, 15100, 0);
    assert_int_equal(outcome.split.ns[CAUSE_ROUND_TRIP], 100 * US);
    assert_int_equal(outcome.split.ns[CAUSE_UNDIVIDED], 15 * MS);
    assert_int_equal(outcome.service, 0);
    outcome = after_echoes(queued, (struct request){.acknowledged = 40000}, 500000, 0);
    assert_in_range(outcome.split.ns[CAUSE_DATA], 450 * MS, 490 * MS);
    assert_int_equal(outcome.service, outcome.split.ns[CAUSE_DATA]);
}

TEST(an_echo_behind_a_request_or_an_early_ack_settles_it)
{
    assert_int_equal(after_echoes(queued, plain, 20100, 100).service, 20 * MS);
    assert_int_equal(after_echoes(queued, plain, 20100, 20100).split.ns[CAUSE_QUEUEING], 20 * MS);
    assert_int_equal(after_echoes(queued, (struct request){.acknowledged = 100}, 20100, 0).service,
                     20 * MS);
    assert_int_equal(after_echoes(queued, (struct request){.upload = 200000}, 203000, 0).service,
                     3 * MS);
}

TEST(a_request_that_its_host_did_not_acknowledge_is_not_the_servers_without_an_echo)
{
    const uint64_t steady[] = {100, 100, 100, 100, 100, 100, 100, 100};
    assert_int_equal(after_echoes(steady, plain, 1000100, 0).split.ns[CAUSE_UNDIVIDED], SECOND);
    assert_int_equal(after_echoes(steady, plain, 1000100, 100).service, SECOND);
    assert_int_equal(after_echoes(steady, plain, 1000100, 1000100).split.ns[CAUSE_QUEUEING],
                     SECOND);
}

TEST(a_steady_round_trip_leaves_a_servers_time_known)
{
    const uint64_t steady[] = {20000, 20200, 20000, 19900, 20000, 20000, 20100, 20000};
    assert_int_equal(after_echoes(steady, plain, 23000, 0).service, 3 * MS);
}

/* Of a packet that is held for 20 ms, after 50 prompt ones, by a clock with ticks of that length.
 */
static uint64_t lateness_with(uint64_t tick, uint64_t held)
{
    struct peer_clock clock = {0};
    uint64_t late = 0;
    for (uint64_t i = 0, left = SECOND; i <= 50; i++, left += 730 * US) {
        struct packet packet = {left + (i == 50 ? held : 0),
                                .timestamp = UINT32_MAX - 1010 + (uint32_t)(left / tick)};
        assert_int_equal(late, 0);
        late = peer_clock_lateness(&clock, &packet);
    }
    return late;
}

TEST(a_timestamp_shows_how_late_a_packet_is_unless_its_clock_has_another_rate)
{
    assert_in_range(lateness_with(MS, 20 * MS), 19500 * US, 20500 * US);
    assert_in_range(lateness_with(MS, 5 * SECOND), 4998 * MS, 5001 * MS);
    assert_int_equal(lateness_with(MS, 0), 0);
    assert_int_equal(lateness_with(4 * MS, 20 * MS), 0);
    assert_int_equal(lateness_with(US, 0), 0);
}

/* A request is sent at 1 s and again after each 200 ms, and then acknowledged. */
static uint64_t stall_after(unsigned resends, uint32_t echoed_try, bool duplicate)
{
    CLEANUP(flow_free) struct flow flow = {0};
    for (uint32_t try = 0; try <= resends; try++)
        flow_add(&flow, &(struct packet){SECOND + try * (200 * MS), .length = 100, .written = 100,
                                         .timestamp = 1000 + try * 200});
    struct flow_news news = flow_add(
        &flow, &(struct packet){2 * SECOND, .direction = INBOUND, .acknowledged = 100,
                                .timestamp_echo = 1000 + echoed_try * 200, .duplicate = duplicate});
    return news.stalled_until - news.stalled_from;
}

TEST(a_resend_is_a_loss_only_if_the_first_copy_did_not_arrive)
{
    assert_int_equal(stall_after(1, 1, false), 200 * MS);
    assert_int_equal(stall_after(3, 3, false), 600 * MS);
    assert_int_equal(stall_after(1, 0, false), 0);
    assert_int_equal(stall_after(1, 1, true), 0);
    assert_int_equal(stall_after(3, 1, true), 0);        /* all were held, and came at once */
    assert_int_equal(stall_after(3, 3, true), 600 * MS); /* the answers were lost */
}

/* After five small packets comes one of `length`, and then one whose IP id is `skip` further on. */
static bool seems_lost(uint32_t length, uint16_t segments, uint16_t skip)
{
    CLEANUP(flow_free) struct flow flow = {0};
    struct packet packet = {SECOND, .ip_id = 100, .segment_size = SEGMENT, .direction = INBOUND};
    struct flow_news news = {0};
    for (int i = 0; i < 7; i++) {
        packet.length = i == 5 ? length : 100;
        packet.segments = i == 5 ? segments : 0;
        news = flow_add(&flow, &packet);
        packet.time += 50 * MS;
        packet.sequence += packet.length;
        packet.ip_id += i == 5 ? skip : 1;
    }
    assert_int_equal(flow.in.run_inferred, news.retransmission);
    return news.retransmission;
}

TEST(a_gap_in_ip_ids_is_no_loss_after_a_packet_that_a_card_merged)
{
    assert_true(seems_lost(100, 0, 2));
    assert_true(seems_lost(5 * SEGMENT, 5, 6));
    assert_false(seems_lost(5 * SEGMENT, 5, 5));
    assert_false(seems_lost(5 * SEGMENT, 0, 5));
    assert_false(seems_lost(10 * SEGMENT, 2, 10));
}

RUN(CASE(a_steady_network_leaves_the_server_all_the_rest),
    CASE(spikes_and_jitter_are_the_networks_in_either_direction),
    CASE(spikes_in_both_the_network_and_the_server_go_to_each),
    CASE(a_jump_of_the_round_trip_is_not_the_servers),
    CASE(a_jump_of_the_servers_time_is_the_servers),
    CASE(what_a_queue_could_account_for_is_left_undivided),
    CASE(an_echo_behind_a_request_or_an_early_ack_settles_it),
    CASE(a_request_that_its_host_did_not_acknowledge_is_not_the_servers_without_an_echo),
    CASE(a_steady_round_trip_leaves_a_servers_time_known),
    CASE(a_timestamp_shows_how_late_a_packet_is_unless_its_clock_has_another_rate),
    CASE(a_resend_is_a_loss_only_if_the_first_copy_did_not_arrive),
    CASE(a_gap_in_ip_ids_is_no_loss_after_a_packet_that_a_card_merged))
