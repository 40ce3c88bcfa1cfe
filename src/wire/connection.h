/*
 * Turns the packets and message heads of one connection into spans: one for each request, and
 * others for what they show of the server and the network. A mount's connections are all used by
 * the thread that splits its calls. Whoever opens one closes it.
 */
#pragma once

#include "model/visit.h"
#include "wire/decoder.h"
#include "wire/holds.h"

/* What the connections of one mount share. It outlives them. */
struct wire {
    decoder *decode; /* or NULL if no message can be read */
    struct servers *servers;
    struct span_sink sink;
    void (*ask)(void *context, const struct query *query); /* with the sink's context; or NULL */
    bool in_kernel;                                        /* as in struct decoding */
    struct memo memo;
    struct maps maps;
    uint64_t work; /* a running count of the steps through their lists, as a measure of cost */
};

struct connection;

/* `stream` is as in struct request_identity. */
struct connection *connection_new(struct wire *wire, uint32_t server, uint32_t stream);
void connection_message(struct connection *connection, const struct message *message);
void connection_packet(struct connection *connection, const struct packet *packet);

/* For what a port alone says. It holds only until the server's traffic shows a role. */
void connection_assume_role(struct connection *connection, enum role role, uint64_t time);

/* Reports the requests sent before `before` as SPAN_UNANSWERED, and counts them. */
size_t connection_list_unanswered(const struct connection *connection, uint64_t before,
                                  uint64_t now);

/* Requests still unanswered end here. With `time` 0 they are dropped in silence. */
void connection_close(struct connection *connection, uint64_t time);
