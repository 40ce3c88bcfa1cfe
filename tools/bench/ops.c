/*
 * A bare loop of system calls, so that every filesystem under comparison gets the same load and
 * none is timed by fsprism itself. Prints a line for each phase: name, operations, seconds.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SMALL 4096L
#define LARGE (1L << 20)
#define LARGE_FILE (64 * LARGE)
#define MAX_THREADS 256

struct job {
    pthread_t thread;
    const struct phase *phase;
    long count;
    int folder, file;
    unsigned seed;
    char *buffer;
};

struct phase {
    const char *name;
    void (*step)(struct job *job, long number, const char *file_name);
    int large_file_flags; /* 0 for a phase of small files */
};

static double pace; /* from BENCH_OPS_PACE: the most operations a second for each thread; or 0 */

static long check(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static void create_file(struct job *job, long number, const char *name)
{
    int fd = (int)check(openat(job->folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600), "create");
    check(write(fd, job->buffer, SMALL), "write");
    check(close(fd), "close");
}

static void stat_file(struct job *job, long number, const char *name)
{
    check(fstatat(job->folder, name, &(struct stat){0}, 0), "stat");
}

static void chmod_file(struct job *job, long number, const char *name)
{
    check(fchmodat(job->folder, name, 0640, 0), "chmod");
}

static void read_file(struct job *job, long number, const char *name)
{
    int fd = (int)check(openat(job->folder, name, O_RDONLY), "open");
    check(read(fd, job->buffer, SMALL), "read");
    check(close(fd), "close");
}

static void delete_file(struct job *job, long number, const char *name)
{
    check(unlinkat(job->folder, name, 0), "delete");
}

static void make_folder(struct job *job, long number, const char *name)
{
    check(mkdirat(job->folder, name, 0700), "mkdir");
}

static void remove_folder(struct job *job, long number, const char *name)
{
    check(unlinkat(job->folder, name, AT_REMOVEDIR), "rmdir");
}

static void read_byte(struct job *job, long number, const char *name)
{
    check(pread(job->file, job->buffer, 1, 0), "read");
}

static void stat_large(struct job *job, long number, const char *name)
{
    stat_file(job, number, "large");
}

static void ask_for_parent(struct job *job, long number, const char *name)
{
    getppid();
}

static off_t random_offset(struct job *job)
{
    return rand_r(&job->seed) % (LARGE_FILE / SMALL) * SMALL;
}

static void write_large(struct job *job, long number, const char *name)
{
    check(pwrite(job->file, job->buffer, LARGE, number * LARGE % LARGE_FILE), "write");
}

static void read_large(struct job *job, long number, const char *name)
{
    check(pread(job->file, job->buffer, LARGE, number * LARGE % LARGE_FILE), "read");
}

static void write_small(struct job *job, long number, const char *name)
{
    check(pwrite(job->file, job->buffer, SMALL, random_offset(job)), "write");
}

static void read_small(struct job *job, long number, const char *name)
{
    check(pread(job->file, job->buffer, SMALL, random_offset(job)), "read");
}

static const struct phase phases[] = {
    {"create", create_file, 0},
    {"stat", stat_file, 0},
    {"chmod", chmod_file, 0},
    {"open+read", read_file, 0},
    {"delete", delete_file, 0},
    {"mkdir", make_folder, 0},
    {"rmdir", remove_folder, 0},
    {"cached-read", read_byte, O_RDWR | O_CREAT},
    {"cached-stat", stat_large, O_RDWR | O_CREAT},
    {"getppid", ask_for_parent, O_RDWR | O_CREAT},
    {"direct-write-1m", write_large, O_RDWR | O_CREAT | O_DIRECT},
    {"direct-read-1m", read_large, O_RDONLY | O_DIRECT},
    {"direct-write-4k", write_small, O_RDWR | O_DIRECT},
    {"direct-write-only-4k", write_small, O_WRONLY | O_DIRECT},
    {"direct-read-4k", read_small, O_RDONLY | O_DIRECT},
    {"buffered-write-4k", write_small, O_WRONLY},
    {0},
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* It sleeps only when it is well ahead, so that the pauses add few sleeps of their own. */
static void keep_pace(double start, long done)
{
    double ahead = pace > 0 ? start + (double)done / pace - now() : 0;
    if (ahead > 0.005)
        usleep((useconds_t)(ahead * 1e6));
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    int flags = job->phase->large_file_flags;
    char name[32] = "large";
    if (flags)
        job->file = (int)check(openat(job->folder, name, flags, 0600), "open");
    double start = now();
    for (long number = 0; number < job->count; number++) {
        keep_pace(start, number);
        if (!flags)
            snprintf(name, sizeof(name), "f%07ld", number);
        job->phase->step(job, number, name);
    }
    if (flags)
        check(close(job->file), "close");
    return NULL;
}

static void run_phase(struct job *jobs, long threads, char *word)
{
    const char *name = strsep(&word, "=");
    const struct phase *phase = phases;
    while (phase->name && strcmp(phase->name, name) != 0)
        phase++;
    if (!phase->name || !word)
        errx(2, "no phase %s", name);
    long count = strtol(word, NULL, 10);
    double start = now();
    for (struct job *job = jobs; job < jobs + threads; job++) {
        job->phase = phase;
        job->count = count;
        if (pthread_create(&job->thread, NULL, run_job, job) != 0)
            errx(1, "cannot start a thread");
    }
    for (struct job *job = jobs; job < jobs + threads; job++)
        pthread_join(job->thread, NULL);
    printf("%s %ld %.9f\n", name, count * threads, now() - start);
}

int main(int argc, char **argv)
{
    static struct job jobs[MAX_THREADS];
    long threads = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        errx(2, "usage: bench-ops DIR THREADS PHASE=COUNT...");
    pace = strtod(getenv("BENCH_OPS_PACE") ?: "0", NULL);
    int top = (int)check(open(argv[1], O_PATH | O_DIRECTORY), argv[1]);
    for (struct job *job = jobs; job < jobs + threads; job++) {
        char name[32];
        snprintf(name, sizeof(name), "t%td", job - jobs);
        mkdirat(top, name, 0700); /* an earlier run may have made it */
        job->folder = (int)check(openat(top, name, O_PATH | O_DIRECTORY), name);
        if (!(job->buffer = aligned_alloc(SMALL, LARGE)))
            err(1, "memory");
        for (long i = 0; i < LARGE; i++)
            job->buffer[i] = (char)(rand_r(&job->seed) >> 8);
    }
    for (int i = 3; i < argc; i++)
        run_phase(jobs, threads, argv[i]);
    return 0;
}
