/*
 * A run is a profile with its circumstances: all that a report or a recording needs. It owns all
 * that it points to, and run_free() frees that. It has no lock, so while it is being measured,
 * other threads go through whoever is adding to it.
 */
#pragma once

#include "model/hindsight.h"
#include "model/job_stats.h"
#include "model/profile.h"
#include "model/setting.h"

enum probe {
    PROBE_SYSCALLS,
    PROBE_SCHED,
    PROBE_FUSE,
    PROBE_WIRE,
    PROBE_BLOCK,
    PROBE_AIO,
    PROBE_IO_URING,
    PROBE_FAULTS,
    PROBE_ECHO,
    PROBE_LAYER, /* no probe, but it can be missing in the same way */
    PROBE_COUNT,
};

/* A finding on several missing probes speaks of the first, whose loss covers theirs. */
_Static_assert(PROBE_SYSCALLS == 0 && PROBE_SCHED == 1, "the broadest probes come first");

const char *probe_name(enum probe probe);
enum probe probe_named(const char *name); /* PROBE_COUNT if there is none */

/* A probe that this target has no use for is neither attached nor missing. */
struct probe_status {
    bool attached;
    char *reason, *cure; /* set when it is missing */
};

/* What the generator got done in some time. */
struct amounts {
    uint64_t length, files, transfers, bytes;
};

typedef VECTOR(struct amounts) amounts_list;

void amounts_add(struct amounts *sum, struct amounts more);

/* Counters alone, in rows as model/figure.h explains. The JSON report has what follows from them.
 */
#define SAMPLE_FIGURES(X)                                                                          \
    X(uint64_t, calls, "calls")                                                                    \
    X(uint64_t, latency, "latency")                                                                \
    X(uint64_t, thread_time, "thread_time")                                                        \
    /* Of that, what was spent neither in calls nor waiting. */                                    \
    X(uint64_t, own_time, "own_time")                                                              \
    /* Bytes read, by the whole stage; only its first phase has them. */                           \
    X(uint64_t, from_disks, "from_disks")

/* One go at a phase. */
struct sample {
    struct amounts all, first; /* until its last thread finished, and until its first did */
    SAMPLE_FIGURES(DECLARE_FIGURE)
};

void sample_add(struct sample *sum, const struct sample *more);

struct phase {
    char *name;
    uint64_t start;  /* since the run began */
    uint64_t length; /* of all its samples; 0 for a phase that lasts as long as the run */
    uint64_t files;
    bool counts_files;

    /* The generator's alone: */
    bool joins_stage; /* it ran together with the phase before it */
    uint32_t group;   /* fio's, or 0 */
    setting_list settings;
    VECTOR(struct sample) samples;
    amounts_list threads;    /* of the last sample, each when the first finished */
    struct job_stats *stats; /* of all its samples; or NULL */
};

#define REPLAY_MAX_EXAMPLES 10

/* An operation whose replay had another result than the recording. */
struct difference {
    enum op op;
    char *path;
    int64_t recorded, replayed;
};

/* What a replay adds to its run. */
struct replayed {
    struct run *original; /* its profile has the operations that were to be played, once */
    double pace;          /* or 0 for as fast as possible */
    uint64_t copies, threads;
    uint64_t outside, unplayable; /* operations that were left out */
    uint64_t differed[OP_COUNT];
    VECTOR(struct difference) examples;
    struct histogram lateness; /* with a pace: how long after its time each call began */
};

void replayed_free(struct replayed *replayed); /* it may be NULL */

#define CLIENT_KERNEL "kernel"
#define CLIENT_FUSE "fuse"

struct run {
    char *command;
    char *path, *filesystem;
    char *client;                       /* the name of the mount's daemon, or NULL */
    char *client_kind, *client_version; /* CLIENT_KERNEL or CLIENT_FUSE; each may be NULL */
    setting_list options;               /* the mount's that bear on speed; a flag's value is "" */
    uint32_t client_pid;                /* of the daemon, or 0 */
    bool remote;
    bool among_mounts; /* the other runs of its report are other mounts, and no rivals */
    bool disks_unseen; /* reads from its disks are not counted against this process */
    bool via_layer, passthrough;
    uint64_t cache;      /* how long the layer lets the kernel cache, in ns */
    int64_t started;     /* seconds since 1970 */
    uint64_t started_ns; /* within that second; 0 in an older recording */
    uint64_t begin;      /* since then, where a window, a segment or a stall's evidence begins */
    bool segment;        /* it is one of a folder's */
    bool continues;      /* the mount's previous segment ended just as this one began */
    char *filter;        /* which calls were chosen, in words, or NULL for all */
    char *incomplete;    /* why the run was cut short, or NULL */
    bool events, captured, anonymized;
    char *root, *alias; /* DIR as its callers name it, and perhaps another way; with `events` */
    struct replayed *replayed; /* or NULL */
    char *label;               /* among other runs or clients, or NULL */
    setting_list point;        /* of a sweep */
    setting_list setup; /* what it takes to repeat it: the command line, the host and so on */
    uint64_t ranks;     /* of MPI, or 0 */
    VECTOR(struct run) clients; /* of those, the ranks that share a mount */
    struct probe_status probes[PROBE_COUNT];
    char *unseen_reason, *unseen_cure; /* why the wire probe may miss some traffic; or NULL */
    agent_statuses agents;
    VECTOR(struct phase) phases;
    setting_list job_globals; /* the options of a fio job's [global] */
    text_list notes;          /* on how a job was taken */
    bool unexamined;          /* its calls have no symptoms, so most causes cannot show */
    struct profile profile;
    struct hindsight hindsight; /* never recorded */
};

void run_probe_missing(struct run *run, enum probe probe, const char *reason, const char *cure);

/* Whether the run had the means to measure a part. Where not, a report says null, never 0. */
bool run_measures(const struct run *run, const struct split *split, enum part part);

/* In ns since 1970. */
uint64_t run_clock_time(const struct run *run, uint64_t since_start);

uint64_t run_length(const struct run *run); /* without its gaps */
uint64_t run_phase_length(const struct run *run, size_t phase);

/* All operations of one kind, or with OP_NONE of every kind. The caller frees it. */
struct op_stats run_total(const struct run *run, enum op op);

void run_free(struct run *run);
