#include "model/cause.h"

#include "base/util.h"

static const char *const parts[PART_COUNT] = {
    [PART_LAYER] = "layer",       [PART_CLIENT] = "client", [PART_NETWORK] = "network",
    [PART_METADATA] = "metadata", [PART_DATA] = "data",     [PART_DISK] = "disk",
    [PART_UNKNOWN] = "unknown",
};

static const struct {
    const char *name;
    enum part part;
    const char *key; /* if that is not its name */
} causes[CAUSE_COUNT] = {
    [CAUSE_LAYER] = {"layer", PART_LAYER},
    [CAUSE_KERNEL] = {"kernel", PART_CLIENT},
    [CAUSE_FUSE_QUEUE] = {"fuse_queue", PART_CLIENT},
    [CAUSE_DAEMON] = {"daemon", PART_CLIENT},
    [CAUSE_RUN_QUEUE] = {"run_queue", PART_CLIENT},
    [CAUSE_LOCK] = {"lock", PART_CLIENT},
    [CAUSE_ROUND_TRIP] = {"round_trip", PART_NETWORK},
    [CAUSE_TRANSFER] = {"transfer", PART_NETWORK},
    [CAUSE_RETRANSMISSION] = {"retransmission", PART_NETWORK},
    [CAUSE_QUEUEING] = {"queueing", PART_NETWORK},
    [CAUSE_METADATA_HELD_BACK] = {"metadata_held_back", PART_METADATA, "held_back"},
    [CAUSE_METADATA_QUEUE] = {"metadata_queue", PART_METADATA, "queue"},
    [CAUSE_METADATA_CPU] = {"metadata_cpu", PART_METADATA, "cpu"},
    [CAUSE_METADATA_LOCK] = {"metadata_lock", PART_METADATA, "lock"},
    [CAUSE_METADATA_OTHER_CLIENT] = {"metadata_other_client", PART_METADATA, "other_client"},
    [CAUSE_METADATA_JOURNAL] = {"metadata_journal", PART_METADATA, "journal"},
    [CAUSE_METADATA_FETCH] = {"metadata_fetch", PART_METADATA, "fetch"},
    [CAUSE_METADATA_DISK] = {"metadata_disk", PART_METADATA, "disk"},
    [CAUSE_METADATA_REPLICA] = {"metadata_replica", PART_METADATA, "replica"},
    [CAUSE_METADATA] = {"metadata", PART_METADATA, "unseen"},
    [CAUSE_DATA_HELD_BACK] = {"data_held_back", PART_DATA, "held_back"},
    [CAUSE_DATA_QUEUE] = {"data_queue", PART_DATA, "queue"},
    [CAUSE_DATA_CPU] = {"data_cpu", PART_DATA, "cpu"},
    [CAUSE_DATA_LOCK] = {"data_lock", PART_DATA, "lock"},
    [CAUSE_DATA_OTHER_CLIENT] = {"data_other_client", PART_DATA, "other_client"},
    [CAUSE_DATA_JOURNAL] = {"data_journal", PART_DATA, "journal"},
    [CAUSE_DATA_FETCH] = {"data_fetch", PART_DATA, "fetch"},
    [CAUSE_DATA_DISK] = {"data_disk", PART_DATA, "disk"},
    [CAUSE_DATA_REPLICA] = {"data_replica", PART_DATA, "replica"},
    [CAUSE_DATA] = {"data", PART_DATA, "unseen"},
    [CAUSE_DISK] = {"disk", PART_DISK},
    [CAUSE_UNDIVIDED] = {"network_or_server", PART_UNKNOWN},
    [CAUSE_BACKLOG] = {"backlog", PART_UNKNOWN},
    [CAUSE_ALREADY_BLOCKED] = {"already_blocked", PART_UNKNOWN},
    [CAUSE_UNEXPLAINED] = {"unexplained", PART_UNKNOWN},
};

static const char *const roles[ROLE_COUNT] = {
    [ROLE_UNKNOWN] = "unknown", [ROLE_METADATA] = "metadata", [ROLE_DATA] = "data",
    [ROLE_MONITOR] = "monitor", [ROLE_BOTH] = "both",
};

const char *part_name(enum part part)
{
    return parts[part];
}

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

const char *cause_key(enum cause cause)
{
    return causes[cause].key ?: causes[cause].name;
}

const char *role_name(enum role role)
{
    return roles[role];
}

enum role role_named(const char *name)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (equal(roles[role], name))
            return role;
    return ROLE_UNKNOWN;
}

enum part part_of(enum cause cause)
{
    return causes[cause].part;
}

void split_add(struct split *sum, const struct split *more)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        sum->ns[cause] += more->ns[cause];
}

uint64_t split_part(const struct split *split, enum part part)
{
    uint64_t ns = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (part_of(cause) == part)
            ns += split->ns[cause];
    return ns;
}

uint64_t split_inside(const struct split *split, enum part part)
{
    return split_part(split, part) -
           split->ns[part == PART_DATA ? CAUSE_DATA_HELD_BACK : CAUSE_METADATA_HELD_BACK];
}

uint64_t time_beyond_host(const struct split *split)
{
    return split_part(split, PART_NETWORK) + split_part(split, PART_METADATA) +
           split_part(split, PART_DATA) + split_part(split, PART_DISK) + split->ns[CAUSE_UNDIVIDED];
}

uint64_t split_total(const struct split *split)
{
    uint64_t ns = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        ns += split->ns[cause];
    return ns;
}

struct split split_scaled(const struct split *whole, uint64_t total)
{
    struct split scaled = {0};
    uint64_t length = split_total(whole), before = 0, given = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (!whole->ns[cause])
            continue;
        before += whole->ns[cause];
        scaled.ns[cause] = (uint64_t)((unsigned __int128)before * total / length) - given;
        given += scaled.ns[cause];
    }
    return scaled;
}

enum part split_largest_part(const struct split *split)
{
    enum part largest = 0;
    for (enum part part = 1; part < PART_COUNT; part++)
        if (split_part(split, part) > split_part(split, largest))
            largest = part;
    return largest;
}

enum cause cause_named(const char *name)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (equal(cause_name(cause), name))
            return cause;
    return CAUSE_UNEXPLAINED;
}
