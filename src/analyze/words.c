#include "analyze/words.h"

#include <inttypes.h>

const char *part_word(enum part part)
{
    return part == PART_LAYER ? "fsprism" : part_name(part);
}

const char *part_place(enum part part)
{
    static const char *const places[PART_COUNT] = {
        [PART_LAYER] = "in fsprism's own mount",
        [PART_CLIENT] = "on the client",
        [PART_NETWORK] = "on the network",
        [PART_METADATA] = "in the metadata server",
        [PART_DATA] = "in the data servers",
        [PART_DISK] = "in the disk",
        [PART_UNKNOWN] = "where fsprism could not see",
    };
    return places[part];
}

const char *cause_words(enum cause cause)
{
    static const struct {
        const char *key, *words;
    } others[] = {
        {"fuse_queue", "daemon's queue"},
        {"run_queue", "wait for a CPU"},
        {"round_trip", "round trips"},
        {"held_back", "held back"},
        {"other_client", "another client"},
        {"cpu", "CPU"},
        {"network_or_server", "network or server"},
        {"already_blocked", "already blocked"},
    };
    for (size_t i = 0; i < LENGTH(others); i++)
        if (equal(others[i].key, cause_key(cause)))
            return others[i].words;
    return cause == CAUSE_LAYER ? part_word(PART_LAYER) : cause_key(cause);
}

const char *probe_words(enum probe probe)
{
    static const char *const words[PROBE_COUNT] = {
        [PROBE_SYSCALLS] = "system calls",
        [PROBE_SCHED] = "the scheduler",
        [PROBE_FUSE] = "FUSE requests",
        [PROBE_WIRE] = "network traffic",
        [PROBE_BLOCK] = "disk requests",
        [PROBE_AIO] = "libaio",
        [PROBE_IO_URING] = "io_uring",
        [PROBE_FAULTS] = "page faults",
        [PROBE_ECHO] = "pings",
        [PROBE_LAYER] = "fsprism's own mount",
    };
    return words[probe];
}

struct label show_count(uint64_t count)
{
    struct label label;
    char digits[24], *out = label.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return label;
}
