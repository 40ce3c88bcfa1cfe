/*
 * Sizes, durations and counts as people type and read them. They allocate nothing, and any thread
 * may call them.
 */
#pragma once

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define PAGE (4 * KIB) /* as filesystems mostly count, whatever this CPU has */

/* Each returns 0, -EINVAL or -ERANGE. */
int parse_count(const char *text, uint64_t *count);
int parse_bytes(const char *text, uint64_t *bytes); /* 4096, 4k, 4KiB, 1.5M: always binary */
int parse_duration(const char *text,
                   uint64_t *ns); /* 250us, 10ms, 2s, 5m, 1h, 7d; bare is seconds */

/* 10Gbit or 120MB/s, in bits a second; or 0. A bare number could be either, and is refused. */
double parse_bandwidth(const char *text);

/* Returned by value, so that a call can stand inside a printf: show_size(n).text */
struct label {
    char text[32];
};

struct label show_duration(double ns);
struct label show_size(double bytes);
struct label show_percent(double part, double whole);
struct label show_factor(double factor); /* to about two digits */
