#include "wire/connection.h"

#include "base/error.h"
#include "wire/flow.h"
#include "wire/liveness.h"
#include "wire/thresholds.h"

#include <inttypes.h>
#include <uthash.h>
#include <utlist.h>

struct pending {
    uint64_t key;
    struct span span;
    uint32_t end;       /* the sequence number after its last byte */
    uint32_t delivered; /* the inbound sequence number when it began */
    bool streamed, reads_on, in_flight, changes;
    uint64_t held, transfer, stalled, late; /* the flow's totals when it began */
    uint64_t uploading;                     /* and when it reached the server */
    struct pending *prev, *next;            /* among those in flight */
    UT_hash_handle hh;
};

/* Traffic that cannot be read is timed from a burst out to the next burst in. */
struct exchange {
    uint64_t start, last_sent, crowded_until;
    uint32_t sent, received;
};

struct connection {
    struct wire *wire;
    uint32_t server, stream;
    struct flow flow;
    struct pending *pending;   /* by key */
    struct pending *in_flight; /* not yet acknowledged, oldest first */
    size_t changing;           /* of the pending, those in the foreground that change something */
    VECTOR(struct message) arriving; /* in order of sequence, until all their bytes are here */
    uint32_t boundary;               /* the end of the last whole message */
    bool has_boundary;
    uint64_t last_bulk;       /* when the latest large packet of data came in */
    uint32_t unclaimed;       /* bytes of messages that end no request */
    uint16_t retransmissions; /* not yet reported with a request */
    uint64_t connecting;      /* when the first SYN left, or 0 */
    bool syn_repeated;
    struct exchange exchange;
    struct connection_times times;
    struct liveness liveness;
    bool identified; /* its messages have shown the server's role */
};

static uint32_t microseconds(uint64_t ns)
{
    return (uint32_t)MIN(ns / MICROSECOND, UINT32_MAX);
}

static struct server *server_of(const struct connection *connection)
{
    return &connection->wire->servers->list.items[connection->server];
}

struct connection *connection_new(struct wire *wire, uint32_t server, uint32_t stream)
{
    struct connection *connection = NEW(struct connection);
    connection->wire = wire;
    connection->server = server;
    connection->stream = stream;
    return connection;
}

static void emit(struct connection *connection, struct span span, uint64_t end)
{
    span.kind = SPAN_REQUEST;
    span.end = MAX(end, span.start);
    span.request.server = connection->server;
    span.request.retransmissions = connection->retransmissions;
    connection->retransmissions = 0;
    sink_put(&connection->wire->sink, &span);
    span.kind = SPAN_STALL;
    if (span_length(&span) >= LONGEST_HEALTHY_WAIT)
        sink_put(&connection->wire->sink, &span);
}

static void emit_hold(struct connection *connection, struct request_hold hold, uint64_t since,
                      uint64_t time)
{
    hold.server = connection->server;
    sink_put(&connection->wire->sink,
             &(struct span){MIN(since, time), time, .kind = SPAN_HOLD, .hold = hold});
}

static void emit_round_trip(struct connection *connection, uint64_t length, uint64_t end,
                            bool passive)
{
    struct span span = {.kind = SPAN_ROUND_TRIP, .start = end - length, .end = end};
    span.round_trip = (struct round_trip){.host = server_of(connection)->host, .passive = passive};
    sink_put(&connection->wire->sink, &span);
}

static void learn_role(struct connection *connection, enum role role, uint64_t time)
{
    struct server *server = server_of(connection);
    if (!role || role == server->role || server->role_named)
        return;
    server->daemon[0] = '\0';
    server->role = role;
    log_debug("server %u has the role %s", connection->server, role_name(role));
    sink_put(&connection->wire->sink,
             &(struct span){time, time, .kind = SPAN_ROLE, .role = {connection->server, role}});
}

void connection_assume_role(struct connection *connection, enum role role, uint64_t time)
{
    if (!server_of(connection)->role)
        learn_role(connection, role, time);
}

static struct pending *find_pending(const struct connection *connection, uint64_t key)
{
    struct pending *pending;
    HASH_FIND(hh, connection->pending, &key, sizeof(key), pending);
    return pending;
}

static const struct request *pending_request(const void *connection, uint64_t key)
{
    const struct pending *pending = find_pending(connection, key);
    return pending ? &pending->span.request : NULL;
}

/* The request has reached the server: what came before the last prompt ACK was the network's. */
static void land(struct connection *connection, struct pending *pending)
{
    const struct sending *out = &connection->flow.out;
    struct request *request = &pending->span.request;
    /* An ACK's own lateness is left out, since the reply's is counted. */
    uint64_t sent = pending->span.start + request->stalled * MICROSECOND;
    uint64_t excluded = elapsed(pending->held, out->held_at_prompt_ack) + out->prompt_ack_late;
    request->upload = microseconds(elapsed(sent + excluded, out->prompt_ack));
    request->acknowledged = microseconds(elapsed(sent + out->ack_late, out->progress));
    pending->uploading = out->uploading;
    pending->in_flight = false;
    DL_DELETE(connection->in_flight, pending);
}

static void drop(struct connection *connection, struct pending *pending)
{
    if (pending->in_flight)
        DL_DELETE(connection->in_flight, pending);
    liveness_forget(&connection->liveness, &pending->span);
    connection->changing -= pending->changes;
    HASH_DEL(connection->pending, pending);
    free(pending);
}

/*
 * Reports a hold if the request shows one. It returns when the request was first sent: an OSD drops
 * a request that it cannot serve yet, and the client then sends it again on the same connection.
 */
static uint64_t note_hold(struct connection *connection, const struct meaning *meaning,
                          const struct pending *earlier, uint64_t time)
{
    struct request_hold hold = {
        .inode = meaning->request.inode,
        .pool = meaning->pool,
        .role = meaning->held == HOLD_REFUSED ? ROLE_DATA : meaning->request.role,
        .reason = why_held(&connection->wire->maps, connection->times, meaning, time),
    };
    if (hold.reason == HOLD_NEW_MAP) {
        hold.greeting = (uint32_t)time_greeting(connection->times, time);
        hold.epochs_since = connection->wire->maps.of[meaning->request.role].first;
        hold.skipped_map = connection->wire->maps.of[meaning->request.role].skipped;
    }
    if (hold.reason)
        emit_hold(connection, hold, meaning->held_since, time);
    if (!earlier || meaning->held != HOLD_RESENT)
        return time;
    return elapsed(earlier->span.request.first_try * MICROSECOND, earlier->span.start);
}

static void begin_request(struct connection *connection, const struct message *message,
                          const struct meaning *meaning)
{
    struct pending *pending = find_pending(connection, meaning->key);
    uint64_t first_try = note_hold(connection, meaning, pending, message->time);
    if (pending || HASH_COUNT(connection->pending) >= MOST_PENDING_REQUESTS)
        drop(connection, pending ?: connection->pending); /* its reply went by unseen */
    const struct flow *flow = &connection->flow;
    pending = NEW(struct pending);
    *pending = (struct pending){
        .key = meaning->key,
        .span = {.start = message->time, .thread = meaning->thread, .request = meaning->request},
        .end = message->sequence + message->length,
        .delivered = flow->in.delivered,
        .streamed = meaning->streamed,
        .reads_on = meaning->reads_on,
        .in_flight = true,
        .changes = meaning->changes && meaning->request.kind == REQUEST_FOREGROUND,
        .held = flow_held(flow, message->time),
        .transfer = flow->in.transfer,
        .stalled = flow->in.stalled,
        .late = flow->in.late,
    };
    pending->span.request.sent = message->length;
    pending->span.request.first_try = microseconds(elapsed(first_try, message->time));
    liveness_sent(&connection->liveness, &pending->span);
    if (flow->out.backlog_since)
        pending->span.request.queued =
            microseconds(elapsed(flow->out.backlog_since, message->time));
    if (meaning->streamed)
        connection->unclaimed = 0;
    connection->changing += pending->changes;
    HASH_ADD(hh, connection->pending, key, sizeof(pending->key), pending);
    DL_APPEND(connection->in_flight, pending);
}

/*
 * A server that reads on cannot answer while a later request trickles in, so a slow link looks like
 * a slow server, even in a capture at that end. This is how long the link took over the next few.
 */
static uint64_t time_reading_on(const struct sending *out, const struct pending *pending)
{
    if (!pending->reads_on || !sequence_before(pending->end, out->acknowledged))
        return 0;
    double later = ratio(out->acknowledged - pending->end, pending->span.request.sent);
    return (uint64_t)((double)MIN(out->uploading - pending->uploading, INT64_MAX) *
                      MIN(ratio(MOST_READ_ON, later), 1));
}

/* Its connection ended before any ACK came, so nothing shows that the server ever had it. */
static void end_in_flight(struct connection *connection, struct pending *pending, uint64_t time)
{
    const struct resend *resend = &connection->flow.out.resend;
    struct request *request = &pending->span.request;
    uint64_t start = pending->span.start;
    land(connection, pending);
    request->stalled += microseconds(elapsed(MAX(resend->waiting_since, start), resend->time));
    request->acknowledged = microseconds(elapsed(start + request->stalled * MICROSECOND, time));
}

static void end_request(struct connection *connection, struct pending *pending, uint32_t length,
                        uint64_t time)
{
    const struct receiving *in = &connection->flow.in;
    struct request *request = &pending->span.request;
    uint64_t transfer = in->transfer - pending->transfer, stalled = in->stalled - pending->stalled;
    if (pending->in_flight)
        end_in_flight(connection, pending, time);
    /* On a shared connection, only the unbroken run of data that led up to the reply held it up. */
    request->download =
        microseconds(pending->streamed ? transfer : MIN(transfer, in->run_transfer));
    request->stalled += microseconds(pending->streamed ? stalled : MIN(stalled, in->run_stalled));
    request->reading = microseconds(time_reading_on(&connection->flow.out, pending));
    request->late = microseconds(
        pending->streamed ? in->late - pending->late
                          : MIN(in->run_late, elapsed(pending->span.start, in->run_began)));
    request->unplaced =
        microseconds(MIN(in->run_unplaced, elapsed(pending->span.start, in->run_began)));
    request->loss_inferred = request->stalled && in->run_inferred;
    request->ignored = liveness_ignored(&connection->liveness, &pending->span, time);
    request->received = length + (pending->streamed ? connection->unclaimed : 0);
    emit(connection, pending->span, time);
    drop(connection, pending);
}

/*
 * After several lost packets, the message that ends a stream of data may not be found. But such
 * requests go one at a time, so the next one shows that the last was answered.
 */
static void end_unseen_stream(struct connection *connection, uint64_t key)
{
    struct pending *pending = find_pending(connection, key);
    if (!pending || pending->in_flight || connection->last_bulk <= pending->span.start)
        return;
    pending->span.request.answered = true;
    connection->unclaimed = connection->flow.in.delivered - pending->delivered;
    end_request(connection, pending, 0, connection->last_bulk);
}

/* A client keeps its connection to a metadata server for good, unless it loses that server. */
static void identify(struct connection *connection, enum role role, uint64_t time)
{
    learn_role(connection, role, time);
    if (role == ROLE_METADATA && connection->times.opened && !connection->identified)
        emit_hold(connection, (struct request_hold){.role = role, .reason = HOLD_RECONNECT}, 0,
                  time);
    connection->identified |= role != ROLE_UNKNOWN;
}

/* Gives a request or a notice the identity by which an agent knows it, and asks about that. */
static void identify_request(struct connection *connection, struct span *span, uint64_t key,
                             const struct message *reply, uint64_t time)
{
    struct request *request = &span->request;
    if (request->role == ROLE_UNKNOWN || request->role == ROLE_MONITOR)
        return;
    request->stream = connection->stream;
    request->sequence = reply->sequence;
    struct query query = {
        {request->stream, request->sequence, request_fingerprint(key, request->id, request->sent)},
        server_of(connection)->address,
        span->start,
        time};
    if (connection->wire->ask)
        connection->wire->ask(connection->wire->sink.context, &query);
}

static void take_notice(struct connection *connection, const struct meaning *meaning,
                        const struct message *message, uint64_t time)
{
    struct span span = {.start = meaning->asked ?: time, .request = meaning->request};
    identify_request(connection, &span, 0, message, time);
    emit(connection, span, time);
}

/* A server also takes capabilities back for the client's own requests. */
static void take_recall(struct connection *connection, struct recall recall, uint64_t time)
{
    if (recall.own || !connection->changing)
        sink_put(&connection->wire->sink,
                 &(struct span){time, time, .kind = SPAN_RECALL, .recall = recall});
}

static void decode(struct connection *connection, const struct message *message, uint64_t time)
{
    struct decoding decoding = {
        message,    &connection->wire->memo,     pending_request,
        connection, server_of(connection)->role, connection->wire->in_kernel};
    struct meaning meaning = connection->wire->decode(&decoding);
    identify(connection, meaning.server_role, time);
    if (meaning.server.kind)
        snprintf(server_of(connection)->daemon, DAEMON_NAME_SIZE, "%.8s.%" PRIu64,
                 meaning.server.kind, meaning.server.number);
    if (message->direction == INBOUND)
        liveness_heard(&connection->liveness, time, connection->flow.in.late);
    if (meaning.recall.inode)
        take_recall(connection, meaning.recall, time);
    if (meaning.kind == MEANS_MAP)
        connection->wire->maps.arrived = time;
    if (meaning.kind == MEANS_BACKOFF)
        connection->times.backoff = time;
    connection->wire->work += connection->liveness.parked.count;
    struct pending *answered =
        meaning.kind == MEANS_REPLY ? find_pending(connection, meaning.key) : NULL;
    if (answered) {
        answered->span.request.answered = true;
        answered->span.request.lock_denied = meaning.request.lock_denied;
        identify_request(connection, &answered->span, answered->key, message, time);
    }
    if (answered && answered->span.request.may_wait == WAITS_FOR_CHUNK) /* its reply may say more */
        answered->span.request.may_wait = meaning.request.may_wait ?: WAITS_FOR_CHUNK;
    if (meaning.streamed && message->direction == OUTBOUND)
        end_unseen_stream(connection, meaning.key);
    if (answered)
        end_request(connection, answered, message->length, time);
    else if (meaning.kind == MEANS_REQUEST && message->direction == OUTBOUND)
        begin_request(connection, message, &meaning);
    else if (meaning.kind == MEANS_NOTICE)
        take_notice(connection, &meaning, message, time);
    else if (message->direction == INBOUND)
        connection->unclaimed += message->length;
}

void connection_message(struct connection *connection, const struct message *message)
{
    if (message->direction == OUTBOUND) {
        decode(connection, message, message->time);
        return;
    }
    size_t place = connection->arriving.count;
    while (place &&
           sequence_before(message->sequence, connection->arriving.items[place - 1].sequence))
        place--;
    connection->wire->work += connection->arriving.count - place;
    bool repeated = place ? connection->arriving.items[place - 1].sequence == message->sequence
                          : connection->has_boundary &&
                                sequence_before(message->sequence, connection->boundary);
    if (repeated || connection->arriving.count == MOST_ARRIVING_MESSAGES)
        return;
    PUSH(connection->arriving);
    struct message *slot = &connection->arriving.items[place];
    memmove(slot + 1, slot, (connection->arriving.count - 1 - place) * sizeof(*slot));
    *slot = *message;
}

/* A reply counts from when the client could read all of it. */
static void deliver_messages(struct connection *connection, uint64_t time)
{
    size_t done = 0;
    FOR_EACH (message, connection->arriving) {
        uint32_t end = message->sequence + message->length;
        if (sequence_before(connection->flow.in.delivered, end))
            break;
        connection->boundary = end;
        connection->has_boundary = true;
        decode(connection, message, time);
        done++;
    }
    connection->arriving.count -= done;
    connection->wire->work += done ? connection->arriving.count : 0;
    if (done)
        memmove(connection->arriving.items, connection->arriving.items + done,
                connection->arriving.count * sizeof(struct message));
}

static void exchange_sent(struct exchange *exchange, const struct packet *packet)
{
    if (!exchange->start)
        exchange->start = packet->time;
    else if (elapsed(exchange->last_sent, packet->time) > SAME_BURST)
        exchange->crowded_until = packet->time + CROWD_MEMORY;
    exchange->last_sent = packet->time;
    exchange->sent += packet->length;
}

static void end_exchange(struct connection *connection, uint64_t time)
{
    struct exchange *exchange = &connection->exchange;
    const struct flow *flow = &connection->flow;
    if (!exchange->start)
        exchange->crowded_until = time + CROWD_MEMORY;
    struct span span = {.start = exchange->start ?: time};
    span.request = (struct request){
        .type = "unreadable",
        .kind = time < exchange->crowded_until ? REQUEST_CROWDED : REQUEST_GUESSED,
        .sent = exchange->sent,
        .received = exchange->received,
        .upload = microseconds(elapsed(span.start, flow->out.prompt_ack)),
        .download = microseconds(flow->in.run_transfer),
        .late = microseconds(MIN(flow->in.run_late, elapsed(span.start, flow->in.run_began))),
        .acknowledged = microseconds(elapsed(span.start + flow->out.ack_late, flow->out.progress)),
        .stalled = span.start <= flow->in.stall_ended ? microseconds(flow->in.run_stalled) : 0,
    };
    emit(connection, span, time);
    *exchange = (struct exchange){.crowded_until = exchange->crowded_until};
}

static void receive(struct connection *connection, const struct packet *packet)
{
    struct flow *flow = &connection->flow;
    if (server_of(connection)->role == ROLE_MONITOR)
        connection->wire->maps.arrived = packet->time;
    if (packet->length >= SMALLEST_BULK_PACKET)
        connection->last_bulk = packet->time;
    deliver_messages(connection, packet->time);
    bool at_boundary = connection->has_boundary && connection->boundary == flow->in.delivered;
    if (packet->framed || at_boundary) {
        flow_expect_more(flow, !at_boundary);
        connection->exchange = (struct exchange){0};
        return;
    }
    connection->has_boundary = false;
    connection->exchange.received += packet->length;
    flow_expect_more(flow, packet->segment_size && packet->length % packet->segment_size == 0);
    if (!flow->in.expecting)
        end_exchange(connection, packet->time);
}

static void shake_hands(struct connection *connection, const struct packet *packet)
{
    if (packet->direction == OUTBOUND) {
        connection->syn_repeated = connection->connecting;
        connection->retransmissions += connection->syn_repeated;
        connection->connecting = connection->connecting ?: packet->time;
        connection->times.opened = connection->connecting;
    } else if (connection->connecting) {
        struct span span = {.start = connection->connecting};
        uint64_t length = elapsed(span.start, packet->time);
        span.request = (struct request){.type = "connect", .kind = REQUEST_HANDSHAKE};
        if (connection->syn_repeated)
            span.request.stalled = microseconds(length);
        else
            emit_round_trip(connection, length, packet->time, false);
        emit(connection, span, packet->time);
        connection->connecting = 0;
    }
}

/*
 * Servers close connections that have long been idle. So does the kernel of one that has died, but
 * that shows soon enough: the client's next attempt to connect is refused.
 */
static bool is_idle(const struct connection *connection)
{
    const struct pending *first = connection->pending;
    /* The last frame of a greeting may need no answer. */
    bool asked = first && (first->span.request.role != ROLE_UNKNOWN || first->hh.next);
    return !asked && !connection->connecting && !connection->exchange.start;
}

void connection_packet(struct connection *connection, const struct packet *packet)
{
    if (packet->ends && packet->direction == INBOUND && !is_idle(connection))
        sink_put(&connection->wire->sink,
                 &(struct span){packet->time, packet->time, .kind = SPAN_OUTAGE,
                                .outage.server = connection->server});
    if (packet->opens)
        shake_hands(connection, packet);
    if (packet->opens || (packet->ends && !packet->length))
        return;
    struct flow_news news = flow_add(&connection->flow, packet);
    struct pending *pending;
    connection->retransmissions += news.retransmission;
    if (news.round_trip)
        emit_round_trip(connection, news.round_trip, packet->time, true);
    if (news.stalled_from)
        DL_FOREACH (connection->in_flight, pending) {
            connection->wire->work++;
            pending->span.request.stalled += microseconds(
                elapsed(MAX(news.stalled_from, pending->span.start), news.stalled_until));
        }
    while ((pending = connection->in_flight) && connection->flow.out.started &&
           !sequence_before(connection->flow.out.acknowledged, pending->end))
        land(connection, pending);
    if (news.fresh && packet->direction == INBOUND)
        receive(connection, packet);
    else if (news.fresh && !packet->framed)
        exchange_sent(&connection->exchange, packet);
}

size_t connection_list_unanswered(const struct connection *connection, uint64_t before,
                                  uint64_t now)
{
    struct span span = {.kind = SPAN_UNANSWERED, .end = now};
    size_t count = 0;
    connection->wire->work++;
    for (const struct pending *pending = connection->pending;
         pending && pending->span.start < before; pending = pending->hh.next) {
        connection->wire->work++;
        if (pending->span.request.role == ROLE_UNKNOWN)
            continue;
        span.start = pending->span.start;
        span.request = pending->span.request;
        span.request.server = connection->server;
        span.request.delivered = !pending->in_flight;
        span.request.ignored = liveness_ignored(&connection->liveness, &pending->span, now);
        sink_put(&connection->wire->sink, &span);
        count++;
    }
    span.start = connection->connecting ?: connection->exchange.start;
    if (count || !span.start || span.start >= before)
        return count;
    span.request = (struct request){.type = connection->connecting ? "connect" : "unreadable",
                                    .server = connection->server};
    sink_put(&connection->wire->sink, &span);
    return 1;
}

void connection_close(struct connection *connection, uint64_t time)
{
    bool broke = connection->connecting || server_of(connection)->role != ROLE_DATA;
    liveness_heard(&connection->liveness, time, connection->flow.in.late);
    while (connection->pending) {
        struct pending *pending = connection->pending;
        broke = true;
        if (time && pending->span.request.role != ROLE_UNKNOWN)
            end_request(connection, pending, 0, time);
        else
            drop(connection, pending);
    }
    /* Clients close idle connections to data servers as a matter of course. */
    if (time && broke)
        sink_put(&connection->wire->sink,
                 &(struct span){.kind = SPAN_GAP, .start = time, .end = time});
    flow_free(&connection->flow);
    liveness_free(&connection->liveness);
    free(connection->arriving.items);
    free(connection);
}
