/* The faults of a running lab: a small shared file that lab.py writes and its helpers map. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LAB_SERVERS 4
#define LAB_LINKS 2
#define LAB_DISKS 3
#define LAB_SECOND 1000000000LL

struct lab_settings {
    int64_t seed; /* a change starts the random faults anew */
    int64_t round_trip_ns;
    int64_t loss_per_million, large_loss_per_million;
    int64_t spike_ns[2], jitter_ns[2]; /* towards the servers, and towards the client */
    int64_t client_ns;
    int64_t server_ns[LAB_SERVERS], server_spike_ns[LAB_SERVERS], server_jitter_ns[LAB_SERVERS];
    int64_t link_ns[LAB_LINKS]; /* round trips between the data servers, and to the other client */
    int64_t disk_ns[LAB_DISKS];
    int64_t disk_bytes_per_second[LAB_DISKS]; /* or 0 for no limit */
};

static inline const volatile struct lab_settings *lab_settings_map(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *settings = mmap(NULL, sizeof(struct lab_settings), PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    return settings == MAP_FAILED ? NULL : settings;
}

static inline int64_t lab_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * LAB_SECOND + now.tv_nsec;
}

static inline struct timespec lab_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / LAB_SECOND, .tv_nsec = ns % LAB_SECOND};
}
