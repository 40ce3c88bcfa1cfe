#include "collect/sockets.h"

#include "base/clock.h"

#include <uthash.h>

struct watched {
    uint32_t id, host;
    struct connection *connection;
    struct echo_route route;
    bool offered, echoed;
    uint64_t used;
    UT_hash_handle hh;
};

static struct watched *find(const struct sockets *sockets, uint32_t id)
{
    struct watched *watched;
    HASH_FIND(hh, sockets->open, &id, sizeof(id), watched);
    return watched;
}

static void forget(struct sockets *sockets, struct watched *watched, uint64_t time)
{
    if (watched->echoed)
        echo_disconnected(sockets->echo, watched->host);
    connection_close(watched->connection, time);
    HASH_DEL(sockets->open, watched);
    free(watched);
}

/* What the daemon accepts, such as mfsmount's proxy for tools, is no connection to a server. */
static bool was_accepted(const struct sockets *sockets, uint16_t local_port)
{
    FOR_EACH (port, sockets->listening)
        if (*port == local_port)
            return true;
    return false;
}

static void offer_to_echo(struct sockets *sockets, struct watched *watched)
{
    watched->offered = true;
    watched->echoed =
        sockets->echo && echo_connected(sockets->echo, watched->host, &watched->route);
}

void sockets_opened(struct sockets *sockets, const struct socket_event *event)
{
    if (event->listening)
        *PUSH(sockets->listening) = event->local_port;
    if (was_accepted(sockets, event->local_port) || find(sockets, event->socket))
        return;
    struct watched *watched = NEW(struct watched);
    watched->id = event->socket;
    watched->route.interface = event->interface;
    watched->route.network_namespace = event->network_namespace;
    memcpy(&watched->route.local, event->local, sizeof(event->local));
    memcpy(&watched->route.peer, event->peer, sizeof(event->peer));
    struct servers *servers = sockets->wire.servers;
    uint32_t server =
        servers_index(servers, &(struct address){watched->route.peer, event->peer_port});
    watched->host = servers->list.items[server].host;
    watched->connection = connection_new(&sockets->wire, server, event->socket);
    /* A monitor's connection is encrypted by default, so only its port tells what it is. */
    connection_assume_role(watched->connection, fs_role_of_port(sockets->fs, event->peer_port),
                           event->event.end);
    HASH_ADD(hh, sockets->open, id, sizeof(watched->id), watched);
    if (event->established)
        offer_to_echo(sockets, watched);
}

void sockets_closed(struct sockets *sockets, const struct socket_event *event)
{
    struct watched *watched = find(sockets, event->socket);
    if (watched)
        forget(sockets, watched, event->event.end);
}

void sockets_packet(struct sockets *sockets, const struct packet_event *event)
{
    struct watched *watched = find(sockets, event->socket);
    const struct packet *packet = &event->packet;
    if (!watched)
        return;
    connection_packet(watched->connection, packet);
    if (!watched->offered && packet->direction == INBOUND)
        offer_to_echo(sockets, watched);
    if (watched->echoed && packet->length && elapsed(watched->used, packet->time) > SECOND) {
        watched->used = packet->time;
        echo_host_used(sockets->echo, watched->host, packet->time);
    }
}

void sockets_message(struct sockets *sockets, const struct message_event *event)
{
    struct watched *watched = find(sockets, event->socket);
    struct message message = {0};
    memcpy(&message, &event->message, offsetof(struct message, head) + event->message.kept);
    if (watched && sockets->wire.decode)
        connection_message(watched->connection, &message);
}

size_t sockets_list_unanswered(const struct sockets *sockets, uint64_t before, uint64_t now)
{
    size_t count = 0;
    for (const struct watched *watched = sockets->open; watched; watched = watched->hh.next) {
        size_t silent = connection_list_unanswered(watched->connection, before, now);
        /* A long wait needs round trips as much as a busy mount does. */
        if (silent && watched->echoed) {
            echo_mount_used(sockets->echo, now);
            echo_host_used(sockets->echo, watched->host, now);
            echo_host_awaited(sockets->echo, watched->host, silent * SECOND, now);
        }
        count += silent;
    }
    return count;
}

void sockets_free(struct sockets *sockets)
{
    while (sockets->open)
        forget(sockets, sockets->open, 0);
    free(sockets->listening.items);
    memo_free(&sockets->wire.memo);
}
