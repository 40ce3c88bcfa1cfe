/*
 * What the wire asks of a filesystem: to say what one message means. A decoder keeps no time and
 * does no I/O. It runs on the thread that follows the connections, and its only memory is the
 * mount's memo.
 */
#pragma once

#include "model/span.h"
#include "shared/packet.h"

#include <stddef.h>

enum meaning_kind {
    MEANS_NOTHING,
    MEANS_REQUEST,
    MEANS_REPLY,
    MEANS_NOTICE,  /* from the server, and no reply, but a thread may be waiting for it */
    MEANS_MAP,     /* a new map of the cluster */
    MEANS_BACKOFF, /* the server tells the client to hold requests back, or to send them now */
};

/* Such as osd.3 or client.4312. Zeroed, it is not known. */
struct entity {
    const char *kind;
    uint64_t number;
};

struct meaning {
    enum meaning_kind kind;
    uint64_t key;           /* what a reply shares with its request, within a connection */
    struct request request; /* of a request or a notice: all that does not come from packets */
    uint64_t asked;         /* of a notice: when the client last asked for it, or 0 */
    uint32_t thread;
    bool streamed; /* the connection carries nothing but this request's replies until it ends */
    bool reads_on; /* the server may wait for all of a later request before it answers this one */
    bool changes;  /* the server may have to take the client's own capabilities back for it */
    enum role server_role;
    struct entity server;  /* if the message tells the server's name */
    uint32_t epoch;        /* of the map by which a request found its server, or 0 */
    enum hold_reason held; /* if a request is a further try: HOLD_RESENT or HOLD_REFUSED */
    uint64_t held_since;   /* when the last try was refused, or 0 */
    uint32_t pool;         /* that a request is for, or 0 */
    struct recall recall;  /* of an inode that the server takes back, or says has changed */
};

/* Forgetful tables, shared by a mount's connections: a collision costs one link, never an error. */
#define MEMO_PAGES 256
#define MEMO_PAGE_SLOTS 64

/* Zeroed, it is empty. A page exists only once it is used, since a host may have many mounts. */
struct memo {
    struct memo_slot {
        uint64_t key, value;
    } * pages[MEMO_PAGES];
};

void memo_free(struct memo *memo);
void memo_put(struct memo *memo, uint64_t key, uint64_t value);
uint64_t memo_get(const struct memo *memo, uint64_t key); /* or 0 */

struct decoding {
    const struct message *message;
    struct memo *memo;
    /* The request that waits under a key, or NULL. */
    const struct request *(*pending)(const void *connection, uint64_t key);
    const void *connection;
    enum role server_role; /* as far as it is known */
    bool in_kernel; /* the client is, so a message's thread is the caller that it was made for */
};

typedef struct meaning decoder(const struct decoding *decoding);

struct request_name {
    uint32_t code;
    const char *name;
};

/* The table ends with a row that has no code and names all others. */
const char *request_name(const struct request_name *table, uint32_t code);
