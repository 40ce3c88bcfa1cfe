/*
 * The observations of an invented client on a large site, with the split that they must give. The
 * tests and tools/bench/site.c share it.
 *
 * Each thread makes one call after another: a stat, which looks up to three names up
 * in one folder, or a direct read from any data server. Each server has a host of its own. The rate
 * of requests is given, so more threads make the servers slower, as they do once those are
 * saturated.
 */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "model/observation.h"
#include "probe/echo_turns.h"

#include "messages.h"

#include <linux/fuse.h>

#define SITE_ORIGIN (1000 * SECOND)
#define SITE_TICK (20 * MILLISECOND)
#define SITE_LAG (300 * MILLISECOND)
#define SITE_ROUND_TRIP (200 * MICROSECOND)
#define SITE_STEP (5 * MICROSECOND) /* each piece of the client's own work */
#define SITE_FOLDER 2               /* the inode that all names are looked up in */
#define SITE_DELAYED_ACK (40 * MILLISECOND)

enum site_client { CEPH_FUSE, CEPH_KERNEL, MOOSEFS /* it makes only stats */ };
enum { FIRST_CALLER = 1000, FIRST_HANDLER = 1000000 };

struct site_shape {
    enum site_client client;
    uint32_t servers, threads, cpus;
    uint32_t rate, seconds; /* requests a second, and for how long calls begin */
    uint32_t
        handlers; /* of a FUSE client, if fewer than the threads; a stat then looks up one name */
};

struct site_truth {
    uint64_t events, calls;
    uint64_t ns[PART_COUNT];
};

/* What is to be observed. A packet gets its place in the stream only as it leaves. */
struct happening {
    uint64_t time;
    enum { SPAN_ENDS, REQUEST_LEAVES, REQUEST_LANDS, ACK_ARRIVES, REPLY_ARRIVES } kind;
    uint32_t caller, server, id;
    struct span span;
};

struct site_thread {
    uint64_t free_at, handler_idle_since; /* a handler has the row of its first caller */
    uint32_t request_end;                 /* in its stream */
};

struct site_stream {
    uint32_t sent, landed, acknowledged, received;
};

struct site {
    struct site_shape shape;
    struct observer to;
    struct site_truth truth;
    uint64_t seed, next_echo;
    uint64_t queued, served; /* the time of all FUSE requests, before and with their handlers */
    uint32_t last_id;
    struct site_thread *threads;
    struct site_stream *streams;
    struct echo_turn *turns;
    VECTOR(struct happening) due;
    VECTOR(struct happening) later;
    VECTOR(struct span) * of_cpus;
};

static inline void site_emit(struct site *site, enum observation_kind kind, const void *data)
{
    site->truth.events++;
    observe(&site->to, kind, data);
}

static inline struct in6_addr site_host(uint32_t server)
{
    struct in6_addr host; /* 198.18.0.0/15 is set aside for benchmarks */
    memcpy(&host, (uint32_t[]){0, 0, htonl(0xffff), htonl(0xc6120001 + server)}, sizeof(host));
    return host;
}

static inline void site_plan_span(struct site *site, struct span span)
{
    *PUSH(site->later) = (struct happening){span.end, SPAN_ENDS, .span = span};
}

static inline void site_plan_sleep(struct site *site, uint32_t thread, uint64_t from, uint64_t to,
                                   struct sleep sleep)
{
    sleep.woken = to - SITE_STEP;
    site_plan_span(site, (struct span){from, to, thread, SPAN_SLEEP, .sleep = sleep});
}

/* One request in a hundred takes four times as long. */
static inline uint64_t site_service_time(struct site *site)
{
    uint64_t in_flight = site->shape.handlers ?: site->shape.threads;
    uint64_t usual =
        MAX(elapsed(SITE_ROUND_TRIP, in_flight * SECOND / site->shape.rate), SITE_ROUND_TRIP);
    uint64_t length = usual / 2 + random_below(&site->seed, usual);
    return random_below(&site->seed, 100) ? length : 4 * length;
}

static inline uint32_t site_handler(const struct site *site, uint32_t caller)
{
    return site->shape.handlers ? caller % site->shape.handlers : caller;
}

/* Returns when the caller runs again. */
static inline uint64_t site_plan_request(struct site *site, uint32_t caller, uint32_t server,
                                         uint64_t start)
{
    uint32_t id = site->last_id += 1 + (site->last_id % 2 == !server); /* as messages.h wants */
    uint64_t *idle_since = &site->threads[site_handler(site, caller)].handler_idle_since;
    uint64_t taken = MAX(start + 2 * SITE_STEP, *idle_since);
    uint64_t service = site_service_time(site), sent = taken + SITE_STEP;
    uint64_t answered = sent + SITE_ROUND_TRIP + service, end = answered + 5 * SITE_STEP;
    site->truth.ns[server ? PART_DATA : PART_METADATA] += service;
    site->truth.ns[PART_NETWORK] += SITE_ROUND_TRIP;
    site->queued += elapsed(start + 2 * SITE_STEP, taken);
    site->served += answered + 4 * SITE_STEP - taken;
    *PUSH(site->later) = (struct happening){sent, REQUEST_LEAVES, caller, server, id};
    *PUSH(site->later) = (struct happening){sent + SITE_ROUND_TRIP, REQUEST_LANDS, caller, server};
    if (service > SITE_DELAYED_ACK)
        *PUSH(site->later) =
            (struct happening){sent + SITE_DELAYED_ACK, ACK_ARRIVES, caller, server, id};
    *PUSH(site->later) = (struct happening){answered, REPLY_ARRIVES, caller, server, id};
    echo_turn_add_wait(&site->turns[server], answered - sent, start);
    bool in_kernel = site->shape.client == CEPH_KERNEL;
    site_plan_sleep(site, FIRST_CALLER + caller, start + SITE_STEP, end,
                    (struct sleep){SLEEP_BLOCKED, .woken_node = in_kernel ? WOKEN_BY_CLIENT : 0});
    if (in_kernel)
        return end;
    uint32_t handler = FIRST_HANDLER + site_handler(site, caller);
    if (taken > *idle_since)
        site_plan_sleep(site, handler, *idle_since, taken, (struct sleep){SLEEP_IDLE});
    site_plan_sleep(site, handler, sent + SITE_STEP, answered + 2 * SITE_STEP,
                    (struct sleep){SLEEP_BLOCKED, WAKER_SIBLING});
    *idle_since = answered + 4 * SITE_STEP;
    site_plan_span(site,
                   (struct span){start, answered + 4 * SITE_STEP, FIRST_CALLER + caller, SPAN_FUSE,
                                 .fuse = {handler, server ? FUSE_READ : FUSE_LOOKUP,
                                          .node = server ? id + INODE_BASE : SITE_FOLDER,
                                          .size = server ? 65536 : 0}});
    return end;
}

static inline void site_plan_call(struct site *site, uint32_t caller)
{
    bool reads = site->shape.client != MOOSEFS && random_below(&site->seed, 3);
    uint32_t server = reads ? 1 + random_below(&site->seed, site->shape.servers - 1) : 0;
    uint64_t start = site->threads[caller].free_at, end = start;
    for (uint64_t left = reads || site->shape.handlers ? 1 : 1 + random_below(&site->seed, 3); left;
         left--)
        end = site_plan_request(site, caller, server, end + SITE_STEP);
    end += SITE_STEP;
    site_plan_span(site, (struct span){start, end, FIRST_CALLER + caller, SPAN_CALL,
                                       .call = {reads ? OP_READ : OP_STAT, FIRST_CALLER,
                                                reads ? 65536 : 0, site->last_id + INODE_BASE,
                                                .direct = reads, .process = "worker"}});
    site->threads[caller].free_at = end + SITE_STEP;
    site->truth.calls++;
}

/* messages.h gives each request an inode of its own. */
static inline void site_move_to_folder(bytes *message, uint64_t id, bool moosefs)
{
    bytes own = {0}, folder = {0};
    (moosefs ? put_big : put_little)(&own, id + INODE_BASE, moosefs ? 4 : 8);
    (moosefs ? put_big : put_little)(&folder, SITE_FOLDER, moosefs ? 4 : 8);
    size_t skipped = moosefs ? 12 : MSGR2_FRONT + 90;
    memcpy(memmem(message->items + skipped, message->count - skipped, own.items, own.count),
           folder.items, folder.count);
    free(own.items);
    free(folder.items);
}

/* Returns the message's length. */
static inline uint32_t site_emit_message(struct site *site, const struct happening *happening,
                                         enum direction direction, uint32_t sequence)
{
    bool moosefs = site->shape.client == MOOSEFS;
    bytes all = {0};
    (moosefs ? compose_mfs_lookup : compose_msgr2)(&all, direction, happening->id, 0);
    if (!happening->server && direction == OUTBOUND)
        site_move_to_folder(&all, happening->id, moosefs);
    struct message_event event = {
        .socket = happening->server + 1,
        .message = {happening->time, sequence, (uint32_t)all.count,
                    moosefs && direction == OUTBOUND
                        ? FIRST_HANDLER + site_handler(site, happening->caller)
                        : 0,
                    (uint16_t)MIN(all.count, HEAD_MAX), direction, moosefs ? 0 : CEPH_MSGR2}};
    memcpy(event.message.head, all.items, event.message.kept);
    free(all.items);
    site_emit(site, OBSERVED_MESSAGE, &event);
    return event.message.length;
}

static inline void site_emit_packet(struct site *site, const struct happening *happening)
{
    struct site_stream *stream = &site->streams[happening->server];
    uint32_t *request_end = &site->threads[happening->caller].request_end;
    struct packet packet = {happening->time, .segment_size = 1448, .segments = 1, .framed = true};
    if (happening->kind == REQUEST_LANDS) /* in time for whatever arrives here from now on */
        stream->landed = MAX(stream->landed, *request_end);
    /* TCP acknowledges every second full segment at once. */
    if ((happening->kind == REQUEST_LANDS && stream->landed - stream->acknowledged <= 1448) ||
        (happening->kind == ACK_ARRIVES && stream->acknowledged >= *request_end))
        return;
    if (happening->kind == REQUEST_LEAVES) {
        packet.sequence = stream->sent;
        packet.length = site_emit_message(site, happening, OUTBOUND, stream->sent);
        packet.written = *request_end = stream->sent += packet.length;
    } else {
        packet.direction = INBOUND;
        packet.sequence = packet.settled = stream->received;
        packet.acknowledged = stream->acknowledged = stream->landed;
        if (happening->kind == REPLY_ARRIVES)
            packet.length = site_emit_message(site, happening, INBOUND, stream->received);
        stream->received += packet.length;
    }
    site_emit(site, OBSERVED_PACKET, &(struct packet_event){0, happening->server + 1, packet});
}

static inline void site_connect(struct site *site, uint32_t server)
{
    struct socket_event socket = {.event.end = SITE_ORIGIN, server + 1, .peer_port = 6800};
    struct in6_addr host = site_host(server);
    memcpy(socket.peer, &host, sizeof(host));
    site_emit(site, OBSERVED_SOCKET, &socket);
    for (enum direction way = OUTBOUND; way <= INBOUND; way++) {
        struct packet packet = {SITE_ORIGIN + way * SITE_ROUND_TRIP, .direction = way,
                                .opens = true};
        site_emit(site, OBSERVED_PACKET, &(struct packet_event){0, server + 1, packet});
    }
    site->turns[server].since = SITE_ORIGIN;
}

static inline void site_emit_echo(struct site *site, uint64_t time)
{
    struct echo_choice choice = {time};
    for (uint32_t server = 0; server < site->shape.servers; server++)
        echo_choice_count(&choice, &site->turns[server]);
    uint32_t chosen = 0;
    for (uint32_t server = 0; server < site->shape.servers; server++)
        chosen = echo_choice_prefers(&choice, &site->turns[server]) ? server : chosen;
    site->turns[chosen].since = time;
    site_emit(site, OBSERVED_ECHO,
              &(struct echo_reply){time - SITE_ROUND_TRIP, time, site_host(chosen)});
}

static inline int site_by_time(const void *a, const void *b)
{
    return COMPARE(((const struct happening *)a)->time, ((const struct happening *)b)->time);
}

/* Packets come in order. The spans of a tick come one CPU after another. */
static inline void site_emit_until(struct site *site, uint64_t now)
{
    size_t kept = site->due.count = 0;
    FOR_EACH (each, site->later)
        *(each->time <= now ? PUSH(site->due) : &site->later.items[kept++]) = *each;
    site->later.count = kept;
    SORT(site->due, site_by_time);
    FOR_EACH (each, site->due)
        if (each->kind == SPAN_ENDS)
            *PUSH(site->of_cpus[each->span.thread % site->shape.cpus]) = each->span;
        else
            site_emit_packet(site, each);
    for (uint32_t cpu = 0; cpu < site->shape.cpus; site->of_cpus[cpu++].count = 0)
        FOR_EACH (span, site->of_cpus[cpu]) {
            if (span->kind == SPAN_CALL)
                span->call.path = format("/mnt/folder%u/file%u", (unsigned)span->call.inode % 7,
                                         (unsigned)span->call.inode % 251);
            site_emit(site, OBSERVED_SPAN, span);
        }
    for (; site->next_echo <= now; site->next_echo += ECHO_SPACING)
        site_emit_echo(site, site->next_echo);
}

static inline struct run_start site_start(const struct site_shape *shape)
{
    bool in_kernel = shape->client == CEPH_KERNEL;
    return (struct run_start){{SITE_ORIGIN, .remote = true, .sched = true, .fuse = !in_kernel,
                               .wire = true, .daemon = true, .kernel_client = in_kernel,
                               .nodes_are_inodes = true, .paths = true},
                              shape->client == MOOSEFS ? "moosefs" : "cephfs"};
}

static inline void site_run(struct site *site)
{
    uint64_t last_start = SITE_ORIGIN + site->shape.seconds * SECOND, now = SITE_ORIGIN;
    for (uint32_t i = 0; i < site->shape.threads; i++)
        site->threads[i] =
            (struct site_thread){SITE_ORIGIN + MILLISECOND + site_service_time(site), SITE_ORIGIN};
    do {
        now += SITE_TICK;
        for (uint32_t i = 0; i < site->shape.threads; i++)
            while (site->threads[i].free_at < MIN(now, last_start))
                site_plan_call(site, i);
        site_emit_until(site, now);
        site_emit(site, OBSERVED_WATERMARK, &(uint64_t){now - SITE_LAG});
        if (now % SECOND)
            continue;
        site_emit(site, OBSERVED_LISTING, &now);
        site_emit(site, OBSERVED_INTERVAL_END, &(struct interval_end){now});
    } while (now < last_start || site->later.count);
    site_emit(site, OBSERVED_WATERMARK, &now);
    site_emit(site, OBSERVED_INTERVAL_END, &(struct interval_end){now + 1});
}

/* All that follows site_start(). It needs two servers or more, and `to` takes over the paths. */
static inline struct site_truth invent_site(struct site_shape shape, struct observer to)
{
    struct site site = {shape, to, .seed = 1, .next_echo = SITE_ORIGIN + MILLISECOND};
    site.threads = must(calloc(shape.threads, sizeof(*site.threads)));
    site.streams = must(calloc(shape.servers, sizeof(*site.streams)));
    site.turns = must(calloc(shape.servers, sizeof(*site.turns)));
    site.of_cpus = must(calloc(shape.cpus, sizeof(*site.of_cpus)));
    for (uint32_t server = 0; server < shape.servers; server++)
        site_connect(&site, server);
    site_run(&site);
    for (enum part part = 0; part < PART_COUNT; part++) /* a queue waits for what handlers do */
        site.truth.ns[part] += (uint64_t)((double)site.truth.ns[part] *
                                          ratio((double)site.queued, (double)site.served));
    for (uint32_t cpu = 0; cpu < shape.cpus; cpu++)
        free(site.of_cpus[cpu].items);
    free(site.of_cpus);
    free(site.turns);
    free(site.streams);
    free(site.threads);
    free(site.due.items);
    free(site.later.items);
    return site.truth;
}
