#include "probe/echo.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/random.h"
#include "base/thread.h"
#include "model/address.h"
#include "probe/echo_turns.h"

#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define MOUNT_IDLE_AFTER (2 * SECOND)
#define HOST_IDLE_AFTER (5 * SECOND)
#define ECHO_HEAD_START SECOND /* so that a new host, among a few, is the next */
#define MAX_SOURCES 16
#define ENOUGH_TO_JUDGE 8
#define ICMP_FILTER 1
#define DEPARTURES 256 /* more than can be on their way at once */

struct host {
    struct echo_route route;
    uint32_t key; /* of the route */
    unsigned connections;
    uint64_t used, asked;
    struct echo_turn turn;
};

/* One raw socket for each address that the client sends from. */
struct source {
    struct in6_addr local;
    uint32_t interface;
    int fd;
};

struct datagram {
    uint8_t type, code;
    uint16_t checksum, id, sequence;
    uint64_t token; /* tells our echoes from anyone else's */
    uint64_t sent;  /* CLOCK_REALTIME, as the kernel stamps the reply */
    uint32_t route, unused;
};

struct echo {
    struct pinger *pinger;
    struct span_sink sink;
    atomic_uint_fast64_t mount_used, sent, answered;
    VECTOR(struct host) hosts; /* under the pinger's lock */
};

/* The thread of one network namespace. */
struct pinger {
    struct pinger *next;
    pthread_t thread;
    int namespace, wake;
    uint32_t namespace_id;
    uint64_t token;
    atomic_bool stopping;
    pthread_barrier_t entered;
    int entry_result;

    pthread_mutex_t lock;
    VECTOR(struct echo *) echoes;

    uint16_t sequence;
    struct source sources[MAX_SOURCES]; /* the thread's own */
    size_t source_count;
    struct {
        uint64_t sent, left; /* as in the datagram, and when the kernel put it on its way */
    } departures[DEPARTURES];
};

static struct pinger *pingers;
static pthread_mutex_t pingers_lock = PTHREAD_MUTEX_INITIALIZER; /* before any pinger's */

static int open_source(const struct echo_route *route)
{
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(&route->local);
    union socket_address local = socket_address(&route->local, 0, route->interface);
    AUTO_CLOSE int fd = socket(local.any.sa_family, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK,
                               ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)) < 0 ||
        (route->interface &&
         setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &route->interface, sizeof(int)) < 0) ||
        bind(fd, &local.any, sizeof(local)) < 0)
        return -1;
    /* The way from here to the card's queue takes tens of microseconds, and is not the network's.
     */
    int stamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_SOFTWARE;
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps));
    struct icmp6_filter replies;
    ICMP6_FILTER_SETBLOCKALL(&replies);
    ICMP6_FILTER_SETPASS(ICMP6_ECHO_REPLY, &replies);
    if (ipv4)
        setsockopt(fd, SOL_RAW, ICMP_FILTER, &(uint32_t){~(1U << ICMP_ECHOREPLY)},
                   sizeof(uint32_t));
    else
        setsockopt(fd, IPPROTO_ICMPV6, ICMP6_FILTER, &replies, sizeof(replies));
    return take_fd(&fd);
}

static int source_for(struct pinger *pinger, const struct echo_route *route)
{
    for (size_t i = 0; i < pinger->source_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&pinger->sources[i].local, &route->local) &&
            pinger->sources[i].interface == route->interface)
            return pinger->sources[i].fd;
    int fd = pinger->source_count < MAX_SOURCES ? open_source(route) : -1;
    if (fd >= 0)
        pinger->sources[pinger->source_count++] =
            (struct source){route->local, route->interface, fd};
    return fd;
}

static uint16_t checksum(const struct datagram *datagram)
{
    uint16_t words[sizeof(*datagram) / 2];
    memcpy(words, datagram, sizeof(words));
    uint32_t sum = 0;
    for (size_t i = 0; i < LENGTH(words); i++)
        sum += words[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

static void send_echo(struct pinger *pinger, const struct host *host)
{
    const struct echo_route *route = &host->route;
    int fd = source_for(pinger, route);
    union socket_address peer = socket_address(&route->peer, 0, route->interface);
    struct datagram datagram = {
        .type = peer.any.sa_family == AF_INET ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
        .id = (uint16_t)pinger->token,
        .sequence = htons(pinger->sequence++),
        .token = pinger->token,
        .route = host->key,
        .sent = clock_read(CLOCK_REALTIME),
    };
    datagram.checksum = checksum(&datagram); /* for IPv6 the kernel replaces it */
    if (fd >= 0)
        sendto(fd, &datagram, sizeof(datagram), 0, &peer.any, sizeof(peer));
}

static bool is_active(const struct echo *echo, uint64_t now)
{
    return elapsed(echo->mount_used, now) < MOUNT_IDLE_AFTER;
}

static bool wants_echo(const struct echo *echo, const struct host *host, uint64_t now)
{
    return is_active(echo, now) && host->connections && elapsed(host->used, now) < HOST_IDLE_AFTER;
}

static bool any_is_active(struct pinger *pinger, uint64_t now)
{
    bool active = false;
    pthread_mutex_lock(&pinger->lock);
    FOR_EACH (echo, pinger->echoes)
        active = active || is_active(*echo, now);
    pthread_mutex_unlock(&pinger->lock);
    return active;
}

/* One echo serves each mount that is using that route. */
static void note_asked(struct pinger *pinger, uint32_t route, uint64_t now)
{
    FOR_EACH (echo, pinger->echoes)
        FOR_EACH (host, (*echo)->hosts)
            if (host->key == route && wants_echo(*echo, host, now)) {
                host->asked = host->turn.since = now;
                (*echo)->sent++;
            }
}

static bool ask_next_host(struct pinger *pinger, uint64_t now)
{
    pthread_mutex_lock(&pinger->lock);
    const struct host *next = NULL;
    struct echo_choice choice = {now};
    FOR_EACH (echo, pinger->echoes)
        FOR_EACH (host, (*echo)->hosts)
            if (wants_echo(*echo, host, now))
                echo_choice_count(&choice, &host->turn);
    FOR_EACH (echo, pinger->echoes)
        FOR_EACH (host, (*echo)->hosts)
            if (wants_echo(*echo, host, now) && echo_choice_prefers(&choice, &host->turn))
                next = host;
    if (next) {
        note_asked(pinger, next->key, now);
        send_echo(pinger, next);
    }
    pthread_mutex_unlock(&pinger->lock);
    return next;
}

static void hand_out(struct pinger *pinger, uint32_t route, struct span sample)
{
    pthread_mutex_lock(&pinger->lock);
    FOR_EACH (echo, pinger->echoes)
        FOR_EACH (host, (*echo)->hosts)
            if (host->key == route && elapsed(host->asked, sample.start) < SECOND) {
                sample.round_trip.host = (uint32_t)(host - (*echo)->hosts.items);
                (*echo)->answered++;
                sink_put(&(*echo)->sink, &sample);
            }
    pthread_mutex_unlock(&pinger->lock);
}

/* The next of our datagrams with the kernel's stamp, from the replies or from MSG_ERRQUEUE. */
static bool receive_stamped(const struct pinger *pinger, int fd, int flags,
                            struct datagram *datagram, uint64_t *time)
{
    uint8_t packet[256];
    char control[256] __attribute__((aligned(8)));
    struct iovec into = {packet, sizeof(packet)};
    struct msghdr message = {.msg_iov = &into, .msg_iovlen = 1, .msg_control = control};
    for (;;) {
        message.msg_controllen = sizeof(control);
        ssize_t size = recvmsg(fd, &message, flags);
        if (size < 0)
            return false;
        struct timespec stamped;
        const struct cmsghdr *stamp = CMSG_FIRSTHDR(&message);
        if ((size_t)size < sizeof(*datagram) || !stamp || stamp->cmsg_type != SCM_TIMESTAMPNS)
            continue;
        memcpy(datagram, packet + size - sizeof(*datagram), sizeof(*datagram));
        memcpy(&stamped, CMSG_DATA(stamp), sizeof(stamped));
        *time = from_timespec(stamped);
        if (datagram->token == pinger->token)
            return true;
    }
}

static void receive_echoes(struct pinger *pinger, int fd)
{
    struct datagram datagram;
    uint64_t time;
    /* An echo is stamped again at each device that it passes, and the first stamp counts. */
    while (receive_stamped(pinger, fd, MSG_ERRQUEUE, &datagram, &time)) {
        __auto_type departure = &pinger->departures[ntohs(datagram.sequence) % DEPARTURES];
        if (departure->sent != datagram.sent)
            departure->left = time;
        departure->sent = datagram.sent;
    }
    while (receive_stamped(pinger, fd, 0, &datagram, &time)) {
        __auto_type departure = &pinger->departures[ntohs(datagram.sequence) % DEPARTURES];
        uint64_t left = departure->sent == datagram.sent ? departure->left : datagram.sent;
        uint64_t length = elapsed(left, time);
        if (!length || length > 10 * SECOND)
            continue;
        /* This thread may have waited for a CPU since, and the split needs to know when it came. */
        uint64_t now = clock_now() - MIN(elapsed(time, clock_read(CLOCK_REALTIME)), SECOND);
        hand_out(pinger, datagram.route,
                 (struct span){.kind = SPAN_ROUND_TRIP, .start = now - length, .end = now});
    }
}

static void listen_until(struct pinger *pinger, const uint64_t *deadline)
{
    struct pollfd fds[MAX_SOURCES + 1] = {{.fd = pinger->wake, .events = POLLIN}};
    for (size_t i = 0; i < pinger->source_count; i++)
        fds[i + 1] = (struct pollfd){.fd = pinger->sources[i].fd, .events = POLLIN};
    struct timespec timeout = to_timespec(deadline ? elapsed(clock_now(), *deadline) : 0);
    ppoll(fds, pinger->source_count + 1, deadline ? &timeout : NULL, NULL);
    if (fds[0].revents)
        eventfd_read(pinger->wake, &(eventfd_t){0});
    for (size_t i = 0; i < pinger->source_count; i++)
        if (fds[i + 1].revents)
            receive_echoes(pinger, pinger->sources[i].fd);
}

static int enter_namespace(const struct pinger *pinger)
{
    struct stat own;
    bool inside = stat("/proc/thread-self/ns/net", &own) == 0 && own.st_ino == pinger->namespace_id;
    if (!inside && setns(pinger->namespace, CLONE_NEWNET) < 0)
        return -errno;
    AUTO_CLOSE int trial = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMP);
    return trial < 0 ? -errno : 0;
}

static void *run_echoes(void *argument)
{
    struct pinger *pinger = argument;
    int result = pinger->entry_result = enter_namespace(pinger);
    pthread_barrier_wait(&pinger->entered);
    for (uint64_t due = 0; result == 0 && !pinger->stopping;) {
        uint64_t now = clock_now();
        bool active = any_is_active(pinger, now);
        if (active && now >= due)
            due = ask_next_host(pinger, now) ? clock_now() + ECHO_SPACING : now + ECHO_SPACING / 4;
        listen_until(pinger, active ? &due : NULL);
    }
    for (size_t i = 0; i < pinger->source_count; i++)
        close(pinger->sources[i].fd);
    return NULL;
}

static void stop_pinger(struct pinger *pinger)
{
    pinger->stopping = true;
    eventfd_write(pinger->wake, 1);
    if (pinger->thread)
        pthread_join(pinger->thread, NULL);
    close(pinger->namespace);
    close(pinger->wake);
    free(pinger->echoes.items);
    free(pinger);
}

/* It takes over the descriptor if it has to start a thread. */
static int find_pinger(struct pinger **out, int *namespace, uint32_t namespace_id)
{
    for (*out = pingers; *out; *out = (*out)->next)
        if ((*out)->namespace_id == namespace_id)
            return 0;
    struct pinger *pinger = NEW(struct pinger);
    pinger->namespace = take_fd(namespace);
    pinger->namespace_id = namespace_id;
    pinger->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pinger->token = random_mix(clock_now() ^ (uint64_t)getpid() << 32);
    pthread_mutex_init(&pinger->lock, NULL);
    pthread_barrier_init(&pinger->entered, NULL, 2);
    int result = thread_start_small(&pinger->thread, "fsprism-echo", run_echoes, pinger);
    if (result == 0)
        pthread_barrier_wait(&pinger->entered);
    else
        pinger->thread = 0;
    result = result ?: pinger->entry_result;
    if (result < 0) {
        stop_pinger(pinger);
        return result;
    }
    pinger->next = pingers;
    pingers = *out = pinger;
    return 0;
}

static struct echo *join_pinger(struct pinger *pinger, struct span_sink sink)
{
    struct echo *echo = NEW(struct echo);
    *echo = (struct echo){pinger, sink, clock_now()};
    pthread_mutex_lock(&pinger->lock);
    *PUSH(pinger->echoes) = echo;
    pthread_mutex_unlock(&pinger->lock);
    eventfd_write(pinger->wake, 1);
    return echo;
}

int echo_start(struct echo **out, pid_t client, struct span_sink sink, struct error *error)
{
    AUTO_FREE char *path = format("/proc/%d/ns/net", client);
    AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (namespace < 0 || fstat(namespace, &about) < 0)
        return fail(error, -errno, "cannot open the client's network namespace: %m");
    struct pinger *pinger;
    pthread_mutex_lock(&pingers_lock);
    int result = find_pinger(&pinger, &namespace, (uint32_t)about.st_ino);
    if (result == 0)
        *out = join_pinger(pinger, sink);
    pthread_mutex_unlock(&pingers_lock);
    if (result < 0)
        return fail(error, result, "cannot send pings from the client's network namespace: %s",
                    strerror(-result));
    return 0;
}

bool echo_connected(struct echo *echo, uint32_t host, const struct echo_route *route)
{
    if (route->network_namespace != echo->pinger->namespace_id)
        return false;
    pthread_mutex_lock(&echo->pinger->lock);
    while (echo->hosts.count <= host)
        PUSH(echo->hosts);
    struct host *known = &echo->hosts.items[host];
    known->route = *route;
    known->key = (uint32_t)map_key(0, route, sizeof(*route)) | 1;
    known->connections++;
    known->used = clock_now();
    known->turn.since = known->turn.since ?: known->used - ECHO_HEAD_START;
    pthread_mutex_unlock(&echo->pinger->lock);
    return true;
}

void echo_disconnected(struct echo *echo, uint32_t host)
{
    pthread_mutex_lock(&echo->pinger->lock);
    echo->hosts.items[host].connections--;
    pthread_mutex_unlock(&echo->pinger->lock);
}

void echo_mount_used(struct echo *echo, uint64_t time)
{
    if (time > echo->mount_used &&
        elapsed(atomic_exchange(&echo->mount_used, time), time) > MOUNT_IDLE_AFTER / 2)
        eventfd_write(echo->pinger->wake, 1);
}

void echo_host_used(struct echo *echo, uint32_t host, uint64_t time)
{
    pthread_mutex_lock(&echo->pinger->lock);
    echo->hosts.items[host].used = time;
    pthread_mutex_unlock(&echo->pinger->lock);
}

void echo_host_awaited(struct echo *echo, uint32_t host, uint64_t ns, uint64_t time)
{
    pthread_mutex_lock(&echo->pinger->lock);
    if (host < echo->hosts.count)
        echo_turn_add_wait(&echo->hosts.items[host].turn, ns, time);
    pthread_mutex_unlock(&echo->pinger->lock);
}

bool echo_review(struct echo *echo, struct run *run)
{
    struct probe_status *status = &run->probes[PROBE_ECHO];
    bool filtered = echo->sent >= ENOUGH_TO_JUDGE && !echo->answered;
    if (status->attached != filtered)
        return false;
    if (filtered) {
        run_probe_missing(run, PROBE_ECHO, "no server answered a ping",
                          "let pings pass between this host and the servers");
    } else { /* The network was only cut or stalled as the run began. */
        free(status->reason);
        free(status->cure);
        *status = (struct probe_status){.attached = true};
    }
    return true;
}

/* True if it was the last. */
static bool leave_pinger(struct pinger *pinger, const struct echo *echo)
{
    pthread_mutex_lock(&pinger->lock);
    FOR_EACH (each, pinger->echoes)
        if (*each == echo)
            *each = pinger->echoes.items[--pinger->echoes.count];
    bool last = !pinger->echoes.count;
    pthread_mutex_unlock(&pinger->lock);
    return last;
}

void echo_stop(struct echo *echo)
{
    pthread_mutex_lock(&pingers_lock);
    if (leave_pinger(echo->pinger, echo)) {
        struct pinger **link = &pingers;
        while (*link != echo->pinger)
            link = &(*link)->next;
        *link = echo->pinger->next;
        stop_pinger(echo->pinger);
    }
    pthread_mutex_unlock(&pingers_lock);
    free(echo->hosts.items);
    free(echo);
}
