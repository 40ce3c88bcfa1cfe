#include "probe/echo.h"

#include "base/clock.h"
#include "base/random.h"
#include "model/address.h"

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

#define SPACING (52 * MILLISECOND)
#define MOUNT_IDLE_AFTER (2 * SECOND)
#define HOST_IDLE_AFTER (5 * SECOND)
#define MAX_SOURCES 16
#define ENOUGH_TO_JUDGE 8
#define ICMP_FILTER 1
#define DEPARTURES 256 /* more than can be on their way at once */

struct host {
    struct echo_route route;
    unsigned connections;
    uint64_t used, asked;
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
    uint32_t host, unused;
};

struct echo {
    pthread_t thread;
    int namespace, wake;
    uint32_t namespace_id;
    struct span_sink sink;
    uint64_t token;
    atomic_uint_fast64_t mount_used, sent, answered;
    atomic_bool stopping;
    pthread_barrier_t entered;
    int entry_result;

    pthread_mutex_t lock;
    VECTOR(struct host) hosts;

    struct source sources[MAX_SOURCES]; /* the thread's own */
    size_t source_count;
    struct {
        uint64_t sent, left; /* as in the datagram, and when the kernel put it on its way */
    } departures[DEPARTURES];
};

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

static int source_for(struct echo *echo, const struct echo_route *route)
{
    for (size_t i = 0; i < echo->source_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&echo->sources[i].local, &route->local) &&
            echo->sources[i].interface == route->interface)
            return echo->sources[i].fd;
    int fd = echo->source_count < MAX_SOURCES ? open_source(route) : -1;
    if (fd >= 0)
        echo->sources[echo->source_count++] = (struct source){route->local, route->interface, fd};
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

static void send_echo(struct echo *echo, uint32_t host, const struct echo_route *route)
{
    int fd = source_for(echo, route);
    union socket_address peer = socket_address(&route->peer, 0, route->interface);
    struct datagram datagram = {
        .type = peer.any.sa_family == AF_INET ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
        .id = (uint16_t)echo->token,
        .sequence = htons((uint16_t)echo->sent++),
        .token = echo->token,
        .host = host,
        .sent = clock_read(CLOCK_REALTIME),
    };
    datagram.checksum = checksum(&datagram); /* for IPv6 the kernel replaces it */
    if (fd >= 0)
        sendto(fd, &datagram, sizeof(datagram), 0, &peer.any, sizeof(peer));
}

/* The host in use that has waited longest for an echo gets the next. */
static bool ask_next_host(struct echo *echo, uint64_t now)
{
    pthread_mutex_lock(&echo->lock);
    struct host *next = NULL;
    FOR_EACH (host, echo->hosts)
        if (host->connections && elapsed(host->used, now) < HOST_IDLE_AFTER &&
            (!next || host->asked < next->asked))
            next = host;
    if (next) {
        next->asked = now;
        send_echo(echo, (uint32_t)(next - echo->hosts.items), &next->route);
    }
    pthread_mutex_unlock(&echo->lock);
    return next;
}

/* The next of our datagrams with the kernel's stamp, from the replies or from MSG_ERRQUEUE. */
static bool receive_stamped(const struct echo *echo, int fd, int flags, struct datagram *datagram,
                            uint64_t *time)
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
        if (datagram->token == echo->token)
            return true;
    }
}

static void receive_echoes(struct echo *echo, int fd)
{
    struct datagram datagram;
    uint64_t time;
    /* An echo is stamped again at each device that it passes, and the first stamp counts. */
    while (receive_stamped(echo, fd, MSG_ERRQUEUE, &datagram, &time)) {
        __auto_type departure = &echo->departures[ntohs(datagram.sequence) % DEPARTURES];
        if (departure->sent != datagram.sent)
            departure->left = time;
        departure->sent = datagram.sent;
    }
    while (receive_stamped(echo, fd, 0, &datagram, &time)) {
        __auto_type departure = &echo->departures[ntohs(datagram.sequence) % DEPARTURES];
        uint64_t left = departure->sent == datagram.sent ? departure->left : datagram.sent;
        uint64_t length = elapsed(left, time);
        if (!length || length > 10 * SECOND)
            continue;
        /* This thread may have waited for a CPU since, and the split needs to know when it came. */
        uint64_t now = clock_now() - MIN(elapsed(time, clock_read(CLOCK_REALTIME)), SECOND);
        echo->answered++;
        sink_put(&echo->sink, &(struct span){.kind = SPAN_ROUND_TRIP,
                                             .start = now - length,
                                             .end = now,
                                             .round_trip = {.host = datagram.host}});
    }
}

static void listen_until(struct echo *echo, const uint64_t *deadline)
{
    struct pollfd fds[MAX_SOURCES + 1] = {{.fd = echo->wake, .events = POLLIN}};
    for (size_t i = 0; i < echo->source_count; i++)
        fds[i + 1] = (struct pollfd){.fd = echo->sources[i].fd, .events = POLLIN};
    struct timespec timeout = to_timespec(deadline ? elapsed(clock_now(), *deadline) : 0);
    ppoll(fds, echo->source_count + 1, deadline ? &timeout : NULL, NULL);
    if (fds[0].revents)
        eventfd_read(echo->wake, &(eventfd_t){0});
    for (size_t i = 0; i < echo->source_count; i++)
        if (fds[i + 1].revents)
            receive_echoes(echo, echo->sources[i].fd);
}

static int enter_namespace(const struct echo *echo)
{
    struct stat own;
    bool inside = stat("/proc/thread-self/ns/net", &own) == 0 && own.st_ino == echo->namespace_id;
    if (!inside && setns(echo->namespace, CLONE_NEWNET) < 0)
        return -errno;
    AUTO_CLOSE int trial = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMP);
    return trial < 0 ? -errno : 0;
}

static void *run_echoes(void *argument)
{
    struct echo *echo = argument;
    int result = echo->entry_result = enter_namespace(echo);
    pthread_barrier_wait(&echo->entered);
    for (uint64_t due = 0; result == 0 && !echo->stopping;) {
        uint64_t now = clock_now();
        bool active = elapsed(echo->mount_used, now) < MOUNT_IDLE_AFTER;
        if (active && now >= due)
            due = ask_next_host(echo, now) ? clock_now() + SPACING : now + SPACING / 4;
        listen_until(echo, active ? &due : NULL);
    }
    for (size_t i = 0; i < echo->source_count; i++)
        close(echo->sources[i].fd);
    return NULL;
}

int echo_start(struct echo **out, pid_t client, struct span_sink sink, struct error *error)
{
    AUTO_FREE char *path = format("/proc/%d/ns/net", client);
    AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (namespace < 0 || fstat(namespace, &about) < 0)
        return fail(error, -errno, "cannot open the client's network namespace: %m");
    struct echo *echo = NEW(struct echo);
    echo->namespace = take_fd(&namespace);
    echo->namespace_id = (uint32_t)about.st_ino;
    echo->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    echo->sink = sink;
    echo->token = random_mix(clock_now() ^ (uint64_t)getpid() << 32);
    echo->mount_used = clock_now();
    pthread_mutex_init(&echo->lock, NULL);
    pthread_barrier_init(&echo->entered, NULL, 2);
    int result = -pthread_create(&echo->thread, NULL, run_echoes, echo);
    if (result == 0)
        pthread_barrier_wait(&echo->entered);
    else
        echo->thread = 0;
    result = result ?: echo->entry_result;
    if (result < 0) {
        echo_stop(echo);
        return fail(error, result, "cannot send pings from the client's network namespace: %s",
                    strerror(-result));
    }
    *out = echo;
    return 0;
}

bool echo_connected(struct echo *echo, uint32_t host, const struct echo_route *route)
{
    if (route->network_namespace != echo->namespace_id)
        return false;
    pthread_mutex_lock(&echo->lock);
    while (echo->hosts.count <= host)
        PUSH(echo->hosts);
    echo->hosts.items[host].route = *route;
    echo->hosts.items[host].connections++;
    echo->hosts.items[host].used = clock_now();
    pthread_mutex_unlock(&echo->lock);
    return true;
}

void echo_disconnected(struct echo *echo, uint32_t host)
{
    pthread_mutex_lock(&echo->lock);
    echo->hosts.items[host].connections--;
    pthread_mutex_unlock(&echo->lock);
}

void echo_mount_used(struct echo *echo, uint64_t time)
{
    if (time > echo->mount_used &&
        elapsed(atomic_exchange(&echo->mount_used, time), time) > MOUNT_IDLE_AFTER / 2)
        eventfd_write(echo->wake, 1);
}

void echo_host_used(struct echo *echo, uint32_t host, uint64_t time)
{
    pthread_mutex_lock(&echo->lock);
    echo->hosts.items[host].used = time;
    pthread_mutex_unlock(&echo->lock);
}

bool echo_is_filtered(struct echo *echo)
{
    return echo->sent >= ENOUGH_TO_JUDGE && !echo->answered;
}

void echo_stop(struct echo *echo)
{
    echo->stopping = true;
    eventfd_write(echo->wake, 1);
    if (echo->thread)
        pthread_join(echo->thread, NULL);
    close(echo->namespace);
    close(echo->wake);
    free(echo->hosts.items);
    free(echo);
}
