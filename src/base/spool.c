#include "base/spool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/util.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define BLOCK_SIZE (256U << 10)
#define CHECK_EVERY_MS 100
#define MOST_PATIENCES 6
#define TRY_AGAIN_AFTER SECOND

/* In memory that the owner and the writer share. */
struct spool {
    int buffer; /* a memfd, in which each byte has the offset that it will have in the file */
    int socket; /* the owner's end: a byte wakes the writer, and a shutdown lets it finish */
    pid_t writer;
    struct spool_job job; /* for a file, only its descriptor, twice */
    int (*prepare)(int fd);
    _Atomic uint64_t added, written, stalled_since;
    atomic_int error;
    atomic_bool closed;
};

static void count_written(struct spool *spool, uint64_t size)
{
    spool->stalled_since = clock_now();
    spool->written += size;
    fallocate(spool->buffer, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)spool->written);
}

static int write_backlog(struct spool *spool, int fd)
{
    static char block[BLOCK_SIZE];
    for (uint64_t at; (at = spool->written) < spool->added;) {
        long size =
            or_errno(pread(spool->buffer, block, MIN(spool->added - at, BLOCK_SIZE), (off_t)at));
        int result = size < 0 ? (int)size : (at || !spool->prepare ? 0 : spool->prepare(fd));
        if ((result = result ?: write_all(fd, block, (size_t)size)) < 0)
            return result;
        count_written(spool, (uint64_t)size);
    }
    return 0;
}

static void write_file(struct spool *spool, int socket)
{
    int fd = spool->job.fds[0];
    for (bool more = true; more;) {
        more = read(socket, (char[256]){0}, 256) > 0;
        if (!spool->error)
            spool->error = write_backlog(spool, fd);
    }
    if (close(fd) < 0 && !spool->error)
        spool->error = -errno;
}

static int take_message(struct spool *spool)
{
    uint64_t at = spool->written, size;
    if (pread(spool->buffer, &size, sizeof(size), (off_t)at) != sizeof(size))
        return -EIO;
    AUTO_FREE void *message = must(malloc(size));
    if (pread(spool->buffer, message, size, (off_t)(at + sizeof(size))) != (ssize_t)size)
        return -EIO;
    int result = spool->job.take(spool->job.context, message, size);
    if (result == 0)
        count_written(spool, sizeof(size) + size);
    return result;
}

static void do_job(struct spool *spool, int socket)
{
    for (bool more = true;;) {
        for (int result = 0; result == 0 && spool->written < spool->added;)
            spool->error = result = take_message(spool);
        if (!more)
            return;
        struct pollfd owner = {socket, POLLRDHUP};
        more = spool->error ? poll(&owner, 1, TRY_AGAIN_AFTER / MILLISECOND) <= 0
                            : read(socket, (char[256]){0}, 256) > 0;
    }
}

/* It holds nothing else, so that no pipe, probe or mount lasts longer because it is stuck. */
static void let_go_of_owner(const struct spool *spool, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "fsprism-record");
    keep_only_descriptors((int[]){spool->job.fds[0], spool->job.fds[1], socket, spool->buffer}, 4);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);
    (void)!chdir("/");
}

static int start_writer(struct spool *spool)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t writer = (pid_t)or_errno(fork());
    if (writer == 0) {
        close(ours);
        let_go_of_owner(spool, theirs);
        (spool->job.take ? do_job : write_file)(spool, theirs);
        spool->closed = true;
        _exit(0);
    }
    if (writer < 0)
        return writer;
    close_fd(&spool->socket);
    spool->socket = take_fd(&ours);
    spool->writer = writer;
    return 0;
}

static int start(struct spool **out, const struct spool_job *job, int (*prepare)(int fd))
{
    struct spool *spool =
        mmap(NULL, sizeof(*spool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (spool == MAP_FAILED)
        return -errno;
    *spool = (struct spool){.socket = -1, .job = *job, .prepare = prepare};
    spool->buffer = (int)or_errno(memfd_create("spool", MFD_CLOEXEC));
    int result = MIN(spool->buffer, 0) ?: start_writer(spool);
    if (result < 0)
        spool_free(spool);
    else
        *out = spool;
    return result;
}

int spool_start(struct spool **out, int fd, int (*prepare)(int fd))
{
    int result = start(out, &(struct spool_job){.fds = {fd, fd}}, prepare);
    if (result == 0)
        close(fd);
    return result;
}

int spool_start_job(struct spool **out, const struct spool_job *job)
{
    return start(out, job, NULL);
}

bool spool_revive(struct spool *spool)
{
    return poll(&(struct pollfd){spool->socket, POLLIN}, 1, 0) > 0 &&
           waitpid(spool->writer, NULL, WNOHANG) != 0 && start_writer(spool) == 0;
}

static void start_clock_if_idle(struct spool *spool)
{
    if (spool->written == spool->added)
        spool->stalled_since = clock_now();
}

static int wake_writer(struct spool *spool, size_t added)
{
    start_clock_if_idle(spool);
    spool->added += added;
    bool woken = send(spool->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 || errno == EAGAIN;
    return woken ? 0 : -ESRCH;
}

int spool_add(struct spool *spool, const void *bytes, size_t size)
{
    return spool->error ?: write_all(spool->buffer, bytes, size) ?: wake_writer(spool, size);
}

int spool_add_message(struct spool *spool, const void *head, size_t head_size, const void *body,
                      size_t size)
{
    uint64_t length = head_size + size;
    struct iovec parts[] = {
        {&length, sizeof(length)}, {(void *)head, head_size}, {(void *)body, size}};
    long added = or_errno(pwritev(spool->buffer, parts, LENGTH(parts), (off_t)spool->added));
    if (added != (long)(sizeof(length) + length))
        return added < 0 ? (int)added : -ENOMEM;
    wake_writer(spool, (size_t)added);
    return 0;
}

struct spool_status spool_status(const struct spool *spool)
{
    uint64_t written = spool->written, backlog = spool->added - written;
    int error = spool->error;
    return (struct spool_status){spool->writer, backlog,
                                 backlog && !error ? elapsed(spool->stalled_since, clock_now()) : 0,
                                 error};
}

int spool_finish(struct spool *spool, uint64_t patience)
{
    if (!spool->writer)
        return spool->error;
    start_clock_if_idle(spool);
    shutdown(spool->socket, SHUT_WR);
    uint64_t deadline = clock_now() + MOST_PATIENCES * patience;
    while (poll(&(struct pollfd){spool->socket, POLLIN}, 1, CHECK_EVERY_MS) <= 0)
        if (elapsed(spool->stalled_since, clock_now()) > patience || clock_now() > deadline)
            return spool->error ?: -EINPROGRESS;
    waitpid(spool->writer, NULL, 0);
    spool->writer = 0;
    if (!spool->closed && !spool->error)
        spool->error = -ESRCH;
    return spool->error;
}

void spool_free(struct spool *spool)
{
    close(spool->socket); /* not close_fd(), since the writer may still read the second */
    close(spool->buffer);
    munmap(spool, sizeof(*spool));
}
