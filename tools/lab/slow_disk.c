/*
 * A disk that can be made slow: a FUSE filesystem of one file in memory, which holds each read and
 * write. Beneath a loop device, that is real time in a block request. Not every kernel has
 * dm-delay.
 */
#include "settings.h"

#include <err.h>
#include <errno.h>
#include <fuse.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* Requests wait side by side, as on a disk with a deep queue. */
#define QUEUE_DEPTH 128

static const volatile int64_t *delay_ns, *bytes_per_second;
static char *contents;
static off_t capacity;

static void *disk_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->max_background = connection->congestion_threshold = QUEUE_DEPTH;
    config->direct_io = 1;
    return NULL;
}

static int disk_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    *status = (struct stat){.st_mode = S_IFREG | 0600, .st_nlink = 1, .st_size = capacity};
    return 0;
}

/* With a limit on throughput, each request's bytes pass after those of the ones before it. */
static int64_t time_to_transfer(size_t size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t free_at;
    int64_t rate = *bytes_per_second, now = lab_now();
    if (!rate)
        return 0;
    pthread_mutex_lock(&lock);
    free_at = (free_at > now ? free_at : now) + (int64_t)size * LAB_SECOND / rate;
    int64_t wait = free_at - now;
    pthread_mutex_unlock(&lock);
    return wait;
}

/* Returns how many of the bytes are on the disk. */
static int hold(off_t offset, size_t size)
{
    struct timespec delay = lab_timespec(*delay_ns + time_to_transfer(size));
    if (delay.tv_sec || delay.tv_nsec)
        nanosleep(&delay, NULL);
    off_t left = offset < capacity ? capacity - offset : 0;
    return (int)((off_t)size < left ? (off_t)size : left);
}

static int disk_read(const char *path, char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    int count = hold(offset, size);
    if (count)
        memcpy(bytes, contents + offset, count);
    return count;
}

static int disk_write(const char *path, const char *bytes, size_t size, off_t offset,
                      struct fuse_file_info *file)
{
    int count = hold(offset, size);
    if (!count)
        return -ENOSPC;
    memcpy(contents + offset, bytes, count);
    return count;
}

/* The loop device asks for this to discard blocks, or to fill them with zeroes. */
static int disk_fallocate(const char *path, int mode, off_t offset, off_t size,
                          struct fuse_file_info *file)
{
    if (offset > capacity || size > capacity - offset)
        return -ENOSPC;
    if (!(mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)))
        return 0;
    if ((offset | size) % getpagesize() || madvise(contents + offset, size, MADV_DONTNEED) < 0)
        memset(contents + offset, 0, size);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = disk_init,
        .getattr = disk_getattr,
        .read = disk_read,
        .write = disk_write,
        .fallocate = disk_fallocate,
    };
    const volatile struct lab_settings *settings = argc == 5 ? lab_settings_map(argv[1]) : NULL;
    unsigned long disk = settings ? strtoul(argv[2], NULL, 10) : LAB_DISKS;
    if (disk >= LAB_DISKS)
        errx(2, "usage: lab-slow-disk SETTINGS NUMBER BYTES FILE");
    delay_ns = &settings->disk_ns[disk];
    bytes_per_second = &settings->disk_bytes_per_second[disk];
    capacity = strtoll(argv[3], NULL, 10);
    contents = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (contents == MAP_FAILED)
        err(1, "%s bytes", argv[3]);
    prctl(PR_SET_TIMERSLACK, 1);
    char *words[] = {argv[0], "-f", "-omax_threads=64", argv[4]};
    return fuse_main(4, words, &operations, NULL);
}
