#include "cli/share.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define MAX_GUESTS 8
#define SEND_EVERY_MS 20
#define SEND_BUFFER (8 << 20)

struct guest {
    int fd;
    uint64_t blind_since; /* spans have been dropped since then, or 0 */
};

struct share {
    struct span_sink own, copies;
    struct inbox *inbox;
    int listener, source, stop;
    struct collector *collector;
    const struct run *run;
    pthread_t thread;
    struct guest guests[MAX_GUESTS];
    atomic_uint guest_count;
    struct span batch[1 + SHARE_SPANS_AT_A_TIME]; /* the first is for a blind span */
    size_t batched;
    uint64_t last_round;
};

socklen_t share_address(struct sockaddr_un *address, dev_t layer_device)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "fsprism/%u:%u",
                          major(layer_device), minor(layer_device));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

struct share *share_new(struct span_sink own)
{
    struct share *share = NEW(struct share);
    share->own = own;
    share->inbox = inbox_new();
    share->copies = inbox_sink(share->inbox);
    share->listener = share->source = share->stop = -1;
    return share;
}

static void put_span(void *context, const struct span *span)
{
    struct share *share = context;
    if (span->kind == SPAN_BACKING &&
        atomic_load_explicit(&share->guest_count, memory_order_relaxed))
        sink_put(&share->copies, span);
    sink_put(&share->own, span);
}

struct span_sink share_sink(struct share *share)
{
    return (struct span_sink){put_span, share};
}

/* A guest that does not keep up misses spans, and is told so. It never holds the mount up. */
static void send_batch(struct share *share)
{
    for (struct guest *guest = share->guests; guest < share->guests + share->guest_count; guest++) {
        size_t blind = guest->blind_since != 0, count = share->batched + blind;
        share->batch[0] =
            (struct span){.kind = SPAN_BLIND, .start = guest->blind_since, .end = clock_now()};
        bool sent = !count || send(guest->fd, share->batch + 1 - blind, count * sizeof(struct span),
                                   MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
        guest->blind_since = sent ? 0 : (guest->blind_since ?: share->last_round);
    }
    share->batched = 0;
}

static void add_to_batch(void *context, const struct span *span)
{
    struct share *share = context;
    share->batch[++share->batched] = *span;
    if (share->batched == SHARE_SPANS_AT_A_TIME)
        send_batch(share);
}

static bool always(const struct span *span)
{
    return true;
}

static void send_spans(struct share *share)
{
    uint64_t now = clock_now();
    if (inbox_gather(share->inbox, always, &(struct span_sink){add_to_batch, share}).dropped)
        for (unsigned i = 0; i < share->guest_count; i++)
            share->guests[i].blind_since = share->guests[i].blind_since ?: share->last_round;
    send_batch(share);
    share->last_round = now;
}

static int record_so_far(const struct share *share)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    struct recorder *recorder = recorder_on(dup(fd));
    collector_lock(share->collector);
    int result = recorder_add_run(recorder, share->run, true)
                     ?: recorder_add_profile(recorder, &share->run->profile);
    collector_unlock(share->collector, false);
    if (result < 0)
        log_line("cannot hand over the run so far: %s", strerror(-result));
    recorder_close(recorder);
    return fd;
}

static bool greet(const struct share *share, int fd)
{
    struct greeting greeting = {FSPRISM_VERSION, sizeof(struct span), share->run->passthrough,
                                share->run->cache};
    AUTO_CLOSE int recording = record_so_far(share);
    int descriptors[] = {[GREETING_SOURCE] = share->source, [GREETING_RECORDING] = recording};
    char control[CMSG_SPACE(sizeof(descriptors))] __attribute__((aligned(8))) = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof(greeting)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    struct cmsghdr *header = (struct cmsghdr *)control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(descriptors)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptors, sizeof(descriptors));
    return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void admit(struct share *share)
{
    AUTO_CLOSE int fd = accept4(share->listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        (peer.uid != 0 && peer.uid != geteuid()) || share->guest_count == MAX_GUESTS)
        return;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){SEND_BUFFER}, sizeof(int)) < 0)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    if (greet(share, fd))
        share->guests[share->guest_count++] = (struct guest){take_fd(&fd)};
}

static void *host(void *argument)
{
    struct share *share = argument;
    pthread_setname_np(pthread_self(), "fsprism-share");
    for (;;) {
        struct pollfd fds[2 + MAX_GUESTS] = {{share->stop, POLLIN}, {share->listener, POLLIN}};
        unsigned count = share->guest_count;
        for (unsigned i = 0; i < count; i++)
            fds[2 + i].fd = share->guests[i].fd;
        poll(fds, 2 + count, count ? SEND_EVERY_MS : -1);
        send_spans(share);
        for (unsigned i = count; i-- > 0;)
            if (fds[2 + i].revents || fds[0].revents) {
                close(share->guests[i].fd);
                share->guests[i] = share->guests[--share->guest_count];
            }
        if (fds[0].revents)
            return NULL;
        if (fds[1].revents)
            admit(share);
    }
}

void share_serve(struct share *share, dev_t layer_device, int source, struct collector *collector,
                 const struct run *run)
{
    struct sockaddr_un address;
    socklen_t size = share_address(&address, layer_device);
    share->source = source;
    share->collector = collector;
    share->run = run;
    share->stop = eventfd(0, EFD_CLOEXEC);
    share->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (share->stop < 0 || bind(share->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(share->listener, MAX_GUESTS) < 0 ||
        (errno = pthread_create(&share->thread, NULL, host, share))) {
        log_line("other commands cannot attach to this mount: %m");
        close_fd(&share->listener);
    }
}

void share_stop(struct share *share)
{
    if (share->listener >= 0) {
        eventfd_write(share->stop, 1);
        pthread_join(share->thread, NULL);
    }
    close_fd(&share->listener);
    close_fd(&share->source);
    close_fd(&share->stop);
}

void share_free(struct share *share)
{
    inbox_free(share->inbox);
    free(share);
}
