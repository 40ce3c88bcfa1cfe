#include "probe/dispatch.h"

#include <assert.h>
#include <uthash.h>

/* They wait only from the thread's waking to the end of its call. */
#define UNPLACED_SLEEPS 4096

struct open_socket {
    struct socket_event opened;
    UT_hash_handle hh;
};

static uint32_t next_number(struct dispatch *dispatch, uint32_t slot)
{
    dispatch->serial = dispatch->serial + NEXT_SERIAL ?: NEXT_SERIAL;
    return dispatch->serial | slot;
}

struct recipient *dispatch_find(const struct dispatch *dispatch, uint32_t number)
{
    struct recipient *mount = dispatch->mounts[slot_of(number)];
    return mount && mount->number == number ? mount : NULL;
}

static void deliver(struct dispatch *dispatch, const struct recipient *mount, const void *event,
                    size_t size)
{
    struct translator *translator = &dispatch->translator;
    if (!mount)
        return;
    translator->observer = mount->observer;
    translator->device = mount->device;
    translator->echo = mount->echo;
    translator->mountpoint = mount->mountpoint;
    translator->mount_root = mount->mount_root;
    translate_event(translator, event, size);
}

/* False if the client is gone. */
static bool deliver_to_client(struct dispatch *dispatch, uint32_t number, const void *event,
                              size_t size)
{
    const struct shared_client *client = &dispatch->clients[slot_of(number)];
    if (client->number != number)
        return false;
    FOR_EACH (mount, client->mounts)
        deliver(dispatch, *mount, event, size);
    return true;
}

static struct open_socket *find_socket(const struct dispatch *dispatch, uint32_t id)
{
    struct open_socket *socket;
    HASH_FIND(hh, dispatch->sockets, &id, sizeof(id), socket);
    return socket;
}

static void forget_socket(struct dispatch *dispatch, struct open_socket *socket)
{
    HASH_DEL(dispatch->sockets, socket);
    free(socket);
}

static void socket_opened(struct dispatch *dispatch, const struct socket_event *event)
{
    if (!deliver_to_client(dispatch, event->client, event, sizeof(*event)) ||
        find_socket(dispatch, event->socket))
        return;
    struct open_socket *socket = NEW(struct open_socket);
    socket->opened = *event;
    HASH_ADD(hh, dispatch->sockets, opened.socket, sizeof(event->socket), socket);
}

static void pass_on_socket(struct dispatch *dispatch, uint32_t id, const struct event *event,
                           size_t size)
{
    struct open_socket *socket = find_socket(dispatch, id);
    if (socket)
        deliver_to_client(dispatch, socket->opened.client, event, size);
    if (socket && event->kind == EVENT_SOCKET_CLOSED)
        forget_socket(dispatch, socket);
}

static void pass_on_sleep(struct dispatch *dispatch, const struct sleep_event *sleep)
{
    if (sleep->mount & NAMES_CLIENT) {
        deliver_to_client(dispatch, sleep->mount, sleep, sizeof(*sleep));
    } else if (sleep->mount) {
        deliver(dispatch, dispatch_find(dispatch, sleep->mount), sleep, sizeof(*sleep));
    } else {
        if (!dispatch->unplaced.capacity)
            dispatch->unplaced = RECENT(struct sleep_event, UNPLACED_SLEEPS);
        *(struct sleep_event *)recent_add(&dispatch->unplaced, sleep->event.thread) = *sleep;
    }
}

static void claim_sleeps(struct dispatch *dispatch, const struct recipient *mount,
                         const struct event *call)
{
    FOR_RECENT (struct sleep_event, sleep, &dispatch->unplaced, call->thread) {
        if (sleep->mount || sleep->event.end <= call->start)
            break;
        sleep->mount = mount->number;
        deliver(dispatch, mount, sleep, sizeof(*sleep));
    }
}

static void pass_on_call(struct dispatch *dispatch, const struct call_event *call, size_t size)
{
    const struct recipient *mount = dispatch_find(dispatch, call->mount);
    if (mount && !call->asynchronous)
        claim_sleeps(dispatch, mount, &call->event);
    deliver(dispatch, mount, call, size);
}

void dispatch_event(void *context, const void *bytes, size_t size)
{
    struct dispatch *dispatch = context;
    const struct event *event = bytes;
    const struct fuse_event *fuse = bytes;
    switch (event->kind) {
    case EVENT_CALL:
    case EVENT_WAITING:
        pass_on_call(dispatch, bytes, size);
        break;
    case EVENT_SLEEP:
        pass_on_sleep(dispatch, bytes);
        break;
    case EVENT_FUSE:
        deliver(dispatch, dispatch_find(dispatch, fuse->mount), fuse, size);
        break;
    case EVENT_SOCKET:
        socket_opened(dispatch, bytes);
        break;
    case EVENT_SOCKET_CLOSED:
        pass_on_socket(dispatch, ((const struct socket_event *)bytes)->socket, event, size);
        break;
    case EVENT_PACKET:
        pass_on_socket(dispatch, ((const struct packet_event *)bytes)->socket, event, size);
        break;
    case EVENT_MESSAGE:
        pass_on_socket(dispatch, ((const struct message_event *)bytes)->socket, event, size);
        break;
    default:
        break;
    }
}

void dispatch_add(struct dispatch *dispatch, struct recipient *mount, bool has_kernel_client)
{
    uint32_t slot = 0;
    while (slot < MOST_MOUNTS && dispatch->mounts[slot])
        slot++;
    assert(slot < MOST_MOUNTS);
    mount->number = next_number(dispatch, slot) | (has_kernel_client ? HAS_KERNEL_CLIENT : 0);
    dispatch->mounts[slot] = mount;
}

void dispatch_add_client(struct dispatch *dispatch, struct recipient *mount,
                         const struct recipient *sibling)
{
    uint32_t slot = sibling ? slot_of(sibling->client) : 0;
    while (!sibling && dispatch->clients[slot].number) /* there are fewer clients than mounts */
        slot++;
    struct shared_client *client = &dispatch->clients[slot];
    client->number = client->number ?: next_number(dispatch, slot) | NAMES_CLIENT;
    mount->client = client->number;
    *PUSH(client->mounts) = mount;
    for (const struct open_socket *socket = dispatch->sockets; socket; socket = socket->hh.next)
        if (socket->opened.client == client->number)
            deliver(dispatch, mount, &socket->opened, sizeof(socket->opened));
}

bool dispatch_remove(struct dispatch *dispatch, const struct recipient *mount)
{
    struct shared_client *client = &dispatch->clients[slot_of(mount->client)];
    dispatch->mounts[slot_of(mount->number)] = NULL;
    if (!mount->client)
        return false;
    FOR_EACH (each, client->mounts)
        if (*each == mount)
            *each = client->mounts.items[--client->mounts.count];
    if (client->mounts.count)
        return false;
    struct open_socket *socket, *next;
    HASH_ITER (hh, dispatch->sockets, socket, next)
        if (socket->opened.client == client->number)
            forget_socket(dispatch, socket);
    free(client->mounts.items);
    *client = (struct shared_client){0};
    return true;
}

void dispatch_free(struct dispatch *dispatch)
{
    assert(!dispatch->sockets);
    cgroup_names_free(&dispatch->translator.cgroups);
    workloads_free(&dispatch->translator.workloads);
    recent_free(&dispatch->unplaced);
}
