#include "agent/traffic.h"

#include "base/clock.h"
#include "wire/flow.h"

#include <uthash.h>
#include <utlist.h>

#define MOST_EXCHANGES 32768 /* without a reply, on all connections */
#define MOST_WRITES 1024     /* that wait in one socket */
#define MOST_ARRIVING 1024
#define TAGS_KEPT 32768
#define THREAD_SLOTS 1024

/*
 * TCP delays its ACK of bytes that nobody reads by 40 ms, and the sender of a long request waits
 * for that ACK. A daemon that reads at all does so much sooner than this.
 */
#define LEFT_UNREAD (10 * MILLISECOND)

/* A request that has no reply yet, in either direction. */
struct exchange {
    uint64_t key;
    struct link *link;
    struct request request;
    struct server_meaning server;
    uint64_t start; /* when it had all arrived, or began to leave */
    uint32_t end;   /* the sequence number after its last byte */
    uint32_t thread;
    uint64_t read, refused, backlogged, in_hand, stored;
    bool inbound, unread, counted, replying;
    VECTOR(struct mark) marks;
    struct tagged *tagged;
    struct exchange *prev, *next;   /* among its connection's unread ones */
    struct exchange *older, *newer; /* among all */
    UT_hash_handle hh;
};

/* A message that marks may name. The exchange is NULL for a reply, and once it has ended. */
struct tagged {
    uint32_t socket;
    struct exchange *exchange;
};

struct arriving {
    struct message message;
    uint64_t refused; /* the connection's total when its head came */
};

struct write {
    uint32_t end, thread;
    uint64_t time;
};

/* Adds up the time in which something holds. */
struct stopwatch {
    uint64_t total, since;
};

struct link {
    uint32_t id;
    const struct daemon *daemon;
    uint16_t peer;
    bool accepted;
    bool only_work; /* all its messages are the cluster's own work, and none is a client's */
    struct address remote;
    struct flow flow;
    struct exchange *inbound, *outbound; /* by key */
    struct exchange *unread;
    VECTOR(struct arriving) arriving; /* in order, until all their bytes are here */
    VECTOR(struct write) writes;      /* whose bytes have not all left */
    struct stopwatch backlog, refusal;
    uint64_t last_read;
    uint64_t readable_since; /* when the last packet came, if it could be read and has not been */
    uint32_t unclaimed;      /* bytes sent in messages that end no request */
    UT_hash_handle hh;
};

/* The requests that a daemon has read and not answered, and the integral of that over time. */
struct in_hand {
    uint64_t count, integral, updated;
};

struct traffic {
    struct traffic_setup setup;
    struct link *links;
    struct exchange *exchanges; /* oldest first */
    size_t exchange_count;
    struct recent tags;
    struct memo memo;
    struct in_hand in_hand[MAX_DAEMONS];
    struct {
        uint32_t thread;
        uint64_t tag, time, busy_until;
    } last_marks[THREAD_SLOTS];
};

static uint64_t stopwatch_read(const struct stopwatch *watch, uint64_t time)
{
    return watch->total + (watch->since ? elapsed(watch->since, time) : 0);
}

static void stopwatch_set(struct stopwatch *watch, bool running, uint64_t time)
{
    *watch = (struct stopwatch){stopwatch_read(watch, time), running ? time : 0};
}

static struct in_hand *in_hand_at(struct traffic *traffic, const struct link *link, uint64_t time)
{
    struct in_hand *in_hand = &traffic->in_hand[link->daemon->number];
    in_hand->integral += in_hand->count * elapsed(in_hand->updated, time);
    in_hand->updated = MAX(in_hand->updated, time);
    return in_hand;
}

static struct link *find_link(const struct traffic *traffic, uint32_t id)
{
    struct link *link;
    HASH_FIND(hh, traffic->links, &id, sizeof(id), link);
    return link;
}

static struct exchange *find_exchange(struct exchange *table, uint64_t key)
{
    struct exchange *exchange;
    HASH_FIND(hh, table, &key, sizeof(key), exchange);
    return exchange;
}

/* `table` is a link's member. */
static const struct request *pending_request(const void *table, uint64_t key)
{
    const struct exchange *exchange = find_exchange(*(struct exchange *const *)table, key);
    return exchange ? &exchange->request : NULL;
}

static void drop(struct traffic *traffic, struct exchange *exchange)
{
    struct link *link = exchange->link;
    struct exchange **table = exchange->inbound ? &link->inbound : &link->outbound;
    HASH_DEL(*table, exchange);
    if (exchange->unread)
        DL_DELETE(link->unread, exchange);
    DL_DELETE2(traffic->exchanges, exchange, older, newer);
    traffic->exchange_count--;
    traffic->in_hand[link->daemon->number].count -= exchange->counted;
    if (exchange->tagged && exchange->tagged->exchange == exchange)
        exchange->tagged->exchange = NULL;
    free(exchange->marks.items);
    free(exchange);
}

static struct exchange *begin(struct traffic *traffic, struct link *link, bool inbound,
                              const struct message *message, const struct server_meaning *server)
{
    struct exchange **table = inbound ? &link->inbound : &link->outbound;
    struct exchange *exchange = find_exchange(*table, server->meaning.key);
    /* A recall may be repeated with less to keep, and the wait has lasted since the first. */
    uint64_t start =
        exchange && server->stage == STAGE_OTHER_CLIENT ? exchange->start : message->time;
    if (exchange || traffic->exchange_count == MOST_EXCHANGES)
        drop(traffic, exchange ?: traffic->exchanges);
    exchange = NEW(struct exchange);
    exchange->key = server->meaning.key;
    exchange->link = link;
    exchange->request = server->meaning.request;
    exchange->request.sent = message->length;
    exchange->server = *server;
    exchange->start = start;
    exchange->end = message->sequence + message->length;
    exchange->thread = message->thread;
    exchange->inbound = inbound;
    HASH_ADD(hh, *table, key, sizeof(exchange->key), exchange);
    DL_APPEND2(traffic->exchanges, exchange, older, newer);
    traffic->exchange_count++;
    return exchange;
}

static struct request_identity identity_of(const struct exchange *exchange, uint32_t sequence)
{
    return (struct request_identity){
        exchange->link->id, sequence,
        request_fingerprint(exchange->key, exchange->request.id, exchange->request.sent)};
}

/* `reply` is NULL where no agent at the other end would know of it. */
static void end_dependency(struct traffic *traffic, struct exchange *exchange,
                           const struct message *reply, uint64_t time)
{
    const struct link *link = exchange->link;
    struct dependency dependency = {
        .start = exchange->start,
        .end = time,
        .lineage = exchange->server.lineage,
        .identity = reply ? identity_of(exchange, reply->sequence) : (struct request_identity){0},
        .thread = exchange->thread,
        .peer = link->peer,
        .port = link->remote.port,
        .stage = exchange->server.stage,
    };
    activity_add_dependency(traffic->setup.activity, link->daemon->number, dependency);
    drop(traffic, exchange);
}

static bool shows_work(struct link *link, enum work_sign sign, bool inbound)
{
    link->only_work |= sign == SHOWS_WORK_FROM_HERE;
    return link->only_work || sign == SHOWS_WORK || (sign == SHOWS_WORK_IF_RECEIVED && inbound);
}

/* A reply may be in the daemon's own table or in the peer's, so the direction picks the table. */
static struct server_meaning decode(struct traffic *traffic, struct link *link,
                                    struct message *message)
{
    const struct fs_type *fs = link->daemon->fs;
    bool inbound = message->direction == INBOUND;
    struct decoding decoding = {message, &traffic->memo, pending_request,
                                inbound ? &link->outbound : &link->inbound};
    message->direction = inbound == link->accepted ? OUTBOUND : INBOUND;
    struct server_meaning server = fs->servers->decode
                                       ? fs->servers->decode(&decoding)
                                       : (struct server_meaning){fs->decode(&decoding)};
    /* The frames of a greeting are the messenger's, and no client asks about them. */
    if (server.meaning.kind == MEANS_REQUEST && server.meaning.request.role == ROLE_UNKNOWN)
        server.meaning.kind = MEANS_NOTHING;
    if (!shows_work(link, server.sign, inbound))
        return server;
    recovery_note_message(&traffic->setup.activity->recovery[link->daemon->number], server.work,
                          message->length, message->time);
    return (struct server_meaning){0};
}

static struct tagged *add_tag(struct traffic *traffic, const struct link *link, uint64_t tag,
                              struct exchange *exchange)
{
    struct tagged *tagged = recent_add(&traffic->tags, tag + link->daemon->number);
    *tagged = (struct tagged){link->id, exchange};
    return tagged;
}

static void receive(struct traffic *traffic, struct link *link, struct arriving *arriving,
                    uint64_t time)
{
    struct message *message = &arriving->message;
    struct server_meaning server = decode(traffic, link, message);
    bool replies = server.meaning.kind == MEANS_REPLY;
    struct exchange *answered =
        replies || server.settles
            ? find_exchange(link->outbound, replies ? server.meaning.key : server.settles)
            : NULL;
    if (answered)
        end_dependency(traffic, answered, replies ? message : NULL, time);
    if (answered && server.tag && !peer_at(traffic->setup.peers, link->peer)->entity.kind)
        add_tag(traffic, link, server.tag, NULL);
    if (server.releases)
        activity_add_dependency(traffic->setup.activity, link->daemon->number,
                                (struct dependency){.end = time,
                                                    .lineage = server.lineage,
                                                    .peer = link->peer,
                                                    .stage = STAGE_OTHER_CLIENT});
    if (server.meaning.kind != MEANS_REQUEST)
        return;
    struct exchange *exchange = begin(traffic, link, true, message, &server);
    exchange->start = time;
    exchange->refused = link->refusal.total - arriving->refused;
    exchange->backlogged = stopwatch_read(&link->backlog, time);
    exchange->unread = true;
    DL_APPEND(link->unread, exchange);
    if (server.tag)
        exchange->tagged = add_tag(traffic, link, server.tag, exchange);
    if (server.meaning.streamed)
        link->unclaimed = 0;
}

/* When the daemon wrote the message that is leaving now, and on which thread. */
static struct write write_of(struct link *link, const struct message *message)
{
    size_t sent = 0;
    while (sent < link->writes.count &&
           !sequence_before(message->sequence, link->writes.items[sent].end))
        sent++;
    link->writes.count -= sent;
    if (!link->writes.count)
        return (struct write){0, message->thread, message->time};
    memmove(link->writes.items, link->writes.items + sent,
            link->writes.count * sizeof(struct write));
    return link->writes.items[0];
}

static struct served served_on(const struct link *link, struct write write)
{
    return (struct served){
        .daemon = link->daemon->number,
        .peer = link->peer,
        .marks_expected = link->daemon->fs->servers->mark_symbol,
        .has_one_thread = link->daemon->type->single_threaded,
        .left = write.time,
        .writer = write.thread,
    };
}

static void answer(struct traffic *traffic, struct exchange *exchange, const struct message *reply,
                   const struct server_meaning *server, struct write write)
{
    struct link *link = exchange->link;
    struct served served = served_on(link, write);
    served.identity = identity_of(exchange, reply->sequence);
    served.needs_journal = exchange->server.needs_journal;
    served.lineage = server->lineage ?: exchange->server.lineage;
    served.bytes = (uint64_t)exchange->request.sent + reply->length +
                   (exchange->server.meaning.streamed ? link->unclaimed : 0);
    served.arrived = exchange->start;
    served.left = MAX(served.left, served.arrived);
    served.read = MIN(MAX(exchange->read, served.arrived), served.left);
    served.reader = exchange->read ? exchange->thread : 0;
    served.refused = exchange->refused;
    served.backlogged = elapsed(exchange->backlogged, stopwatch_read(&link->backlog, served.left));
    if (exchange->counted)
        served.sharing =
            ratio((double)(in_hand_at(traffic, link, served.left)->integral - exchange->in_hand),
                  (double)(served.left - served.read));
    served.marks = exchange->marks.items;
    served.mark_count = exchange->marks.count;
    served.stored = exchange->stored;
    traffic->setup.served(traffic->setup.context, &served);
    drop(traffic, exchange);
}

static void notify(struct traffic *traffic, const struct link *link, const struct message *message,
                   const struct server_meaning *server, struct write write)
{
    struct served served = served_on(link, write);
    served.identity = (struct request_identity){
        link->id, message->sequence, request_fingerprint(0, server->meaning.request.id, 0)};
    served.notice = true;
    served.needs_journal = server->needs_journal;
    served.lineage = server->lineage;
    served.arrived = served.read = served.left;
    traffic->setup.served(traffic->setup.context, &served);
}

static void send_message(struct traffic *traffic, struct link *link, struct message *message)
{
    struct write write = write_of(link, message);
    struct server_meaning server = decode(traffic, link, message);
    enum meaning_kind kind = server.meaning.kind;
    struct exchange *answered =
        kind == MEANS_REPLY ? find_exchange(link->inbound, server.meaning.key) : NULL;
    message->time = write.time;
    message->thread = write.thread;
    if (answered)
        answer(traffic, answered, message, &server, write);
    else if (kind == MEANS_NOTICE)
        notify(traffic, link, message, &server, write);
    else if (kind == MEANS_REQUEST && server.stage != STAGE_UNSEEN)
        begin(traffic, link, false, message, &server);
    else
        link->unclaimed += message->length;
}

static void note_left_unread(struct link *link, uint64_t until)
{
    if (link->readable_since && elapsed(link->readable_since, until) >= LEFT_UNREAD)
        link->refusal.total += until - link->readable_since;
    link->readable_since = 0;
}

static void await_rest(struct link *link, const struct message *message)
{
    note_left_unread(link, message->time);
    size_t place = link->arriving.count;
    while (place &&
           sequence_before(message->sequence, link->arriving.items[place - 1].message.sequence))
        place--;
    bool repeated = place && link->arriving.items[place - 1].message.sequence == message->sequence;
    if (repeated || link->arriving.count == MOST_ARRIVING)
        return;
    PUSH(link->arriving);
    struct arriving *slot = &link->arriving.items[place];
    memmove(slot + 1, slot, (link->arriving.count - 1 - place) * sizeof(*slot));
    *slot = (struct arriving){*message, stopwatch_read(&link->refusal, link->last_read)};
}

void traffic_message(struct traffic *traffic, const struct message_event *event)
{
    struct link *link = find_link(traffic, event->socket);
    struct message message = {0};
    memcpy(&message, &event->message, offsetof(struct message, head) + event->message.kept);
    if (link && message.direction == OUTBOUND)
        send_message(traffic, link, &message);
    else if (link)
        await_rest(link, &message);
}

/* A full socket held the sender up until the daemon's last read before this packet. */
static void arrive(struct traffic *traffic, struct link *link, const struct stream_event *event)
{
    uint32_t delivered = link->flow.in.delivered;
    note_left_unread(link, event->time);
    stopwatch_set(&link->refusal, false, link->last_read);
    link->refusal.since = event->full ? event->time : 0;
    flow_add(&link->flow, &(struct packet){event->time, event->sequence, event->length,
                                           .settled = event->settled, .direction = INBOUND});
    link->readable_since = !event->full && link->flow.in.delivered != delivered ? event->time : 0;
    size_t done = 0;
    FOR_EACH (arriving, link->arriving) {
        if (sequence_before(link->flow.in.delivered,
                            arriving->message.sequence + arriving->message.length))
            break;
        receive(traffic, link, arriving, event->time);
        done++;
    }
    link->arriving.count -= done;
    if (done)
        memmove(link->arriving.items, link->arriving.items + done,
                link->arriving.count * sizeof(struct arriving));
}

/* A request that may be put aside would seem to share the thread for as long as it waits. */
static void note_read(struct traffic *traffic, struct link *link, const struct stream_event *event)
{
    note_left_unread(link, event->time);
    link->last_read = event->time;
    for (struct exchange *exchange;
         (exchange = link->unread) && !sequence_before(event->sequence, exchange->end);) {
        DL_DELETE(link->unread, exchange);
        exchange->unread = false;
        exchange->read = event->time;
        exchange->thread = event->thread;
        exchange->counted = link->daemon->type->single_threaded && !exchange->request.may_wait;
        struct in_hand *in_hand = in_hand_at(traffic, link, event->time);
        exchange->in_hand = in_hand->integral;
        in_hand->count += exchange->counted;
    }
}

static void note_write(struct link *link, const struct stream_event *event)
{
    size_t count = link->writes.count;
    stopwatch_set(&link->backlog, event->full, event->time);
    if (!event->full)
        link->writes.count = 0;
    else if (!count ||
             (count < MOST_WRITES && link->writes.items[count - 1].end != event->sequence))
        *PUSH(link->writes) = (struct write){event->sequence, event->thread, event->time};
}

void traffic_stream(struct traffic *traffic, const struct stream_event *event)
{
    struct link *link = find_link(traffic, event->socket);
    if (link && event->kind == EVENT_ARRIVED)
        arrive(traffic, link, event);
    else if (link && event->kind == EVENT_READ)
        note_read(traffic, link, event);
    else if (link)
        note_write(link, event);
}

static bool is_same_entity(struct entity a, struct entity b)
{
    return a.kind && b.kind && equal(a.kind, b.kind) && a.number == b.number;
}

/* Two clients can send the same header at once. Then only a sender that is known tells which. */
static const struct tagged *find_tagged(struct traffic *traffic, uint16_t daemon,
                                        const struct mark_meaning *mark)
{
    const struct tagged *unnamed = NULL;
    unsigned candidates = 0;
    FOR_RECENT (struct tagged, tagged, &traffic->tags, mark->tag + daemon) {
        const struct link *link = find_link(traffic, tagged->socket);
        struct entity entity =
            link ? peer_at(traffic->setup.peers, link->peer)->entity : (struct entity){0};
        if (is_same_entity(entity, mark->sender))
            return tagged;
        if (link && !entity.kind && !candidates++)
            unnamed = tagged;
    }
    return candidates == 1 ? unnamed : NULL;
}

static void name_peer(struct traffic *traffic, struct link *link, struct entity entity)
{
    struct peers *peers = traffic->setup.peers;
    const struct peer *peer = peer_at(peers, link->peer);
    if (!peer->entity.kind && entity.kind)
        link->peer = peers_number(peers, link->daemon->number, peer->address, entity);
}

/* Returns when this thread last marked a request other than this one. */
static uint64_t note_thread_at_work(struct traffic *traffic, const struct mark_event *event,
                                    uint64_t tag)
{
    __auto_type last = &traffic->last_marks[event->thread % THREAD_SLOTS];
    if (last->thread != event->thread || last->tag != tag)
        last->busy_until = last->thread == event->thread ? last->time : 0;
    last->thread = event->thread;
    last->tag = tag;
    last->time = event->time;
    return last->busy_until;
}

bool traffic_mark(struct traffic *traffic, const struct mark_event *event)
{
    const struct fs_type *fs = traffic->setup.daemons->list[event->daemon].fs;
    if (!fs || !fs->servers->read_mark)
        return false;
    struct mark_meaning mark = fs->servers->read_mark(event);
    if (!mark.counts)
        return false;
    uint64_t busy_until = note_thread_at_work(traffic, event, mark.tag);
    const struct tagged *tagged = find_tagged(traffic, event->daemon, &mark);
    if (!tagged)
        return false;
    name_peer(traffic, find_link(traffic, tagged->socket), mark.sender);
    struct exchange *exchange = tagged->exchange;
    if (!exchange || exchange->replying)
        return false;
    /* One that is tried again and again keeps its first marks and its latest. */
    exchange->marks.count -= exchange->marks.count == MOST_MARKS;
    *PUSH(exchange->marks) =
        (struct mark){event->time, busy_until, event->thread, mark.stage, mark.held};
    exchange->stored = mark.stored ? event->time : exchange->stored;
    exchange->replying = mark.replies;
    return true;
}

uint16_t traffic_move_peer(struct traffic *traffic, uint32_t socket, const struct in6_addr *ip)
{
    struct link *link = find_link(traffic, socket);
    if (!link)
        return 0;
    const struct peer *peer = peer_at(traffic->setup.peers, link->peer);
    if (!IN6_ARE_ADDR_EQUAL(&peer->address.ip, ip))
        link->peer =
            peers_number(traffic->setup.peers, peer->daemon, (struct address){*ip}, peer->entity);
    return link->peer;
}

void traffic_opened(struct traffic *traffic, const struct socket_event *event)
{
    const struct daemon *daemon = &traffic->setup.daemons->list[event->daemon];
    if (!daemon->fs || find_link(traffic, event->socket))
        return;
    struct link *link = NEW(struct link);
    link->id = event->socket;
    link->daemon = daemon;
    link->accepted = event->accepted;
    link->remote.port = event->peer_port;
    memcpy(&link->remote.ip, event->peer, sizeof(event->peer));
    link->peer =
        peers_number(traffic->setup.peers, daemon->number,
                     (struct address){link->remote.ip, link->accepted ? 0 : event->peer_port},
                     (struct entity){0});
    HASH_ADD(hh, traffic->links, id, sizeof(link->id), link);
}

/* A client that is evicted, or a replica that dies, has kept the daemon waiting until now. */
static void close_link(struct traffic *traffic, struct link *link, uint64_t time)
{
    while (link->outbound)
        end_dependency(traffic, link->outbound, NULL, time);
    while (link->inbound)
        drop(traffic, link->inbound);
    HASH_DEL(traffic->links, link);
    flow_free(&link->flow);
    free(link->arriving.items);
    free(link->writes.items);
    free(link);
}

void traffic_closed(struct traffic *traffic, const struct socket_event *event)
{
    struct link *link = find_link(traffic, event->socket);
    if (link)
        close_link(traffic, link, event->event.end);
}

struct traffic *traffic_new(const struct traffic_setup *setup)
{
    struct traffic *traffic = NEW(struct traffic);
    traffic->setup = *setup;
    traffic->tags = RECENT(struct tagged, TAGS_KEPT);
    return traffic;
}

void traffic_free(struct traffic *traffic)
{
    while (traffic->links)
        close_link(traffic, traffic->links, 0);
    recent_free(&traffic->tags);
    memo_free(&traffic->memo);
    free(traffic);
}
