/*
 * Loads and attaches the BPF programs. One that the kernel refuses costs only its own probe. The
 * caller owns the object, and ends it with probes_bpf__destroy(). The loader keeps no state.
 */
#pragma once

#include "host/target.h"
#include "model/run.h"
#include "shared/events.h"

struct probes_bpf;

/*
 * `wanted` has a bit for each probe. Says in `run` which are attached and why others are not, and
 * gives NULL if none is.
 */
struct probes_bpf *loader_attach(const struct probe_settings *settings, unsigned wanted,
                                 struct run *run);

/* Whether the process is beneath the root of our cgroup namespace. */
bool loader_sees_cgroup_of(pid_t pid);

/* A bit for each probe that is made of BPF programs. */
unsigned loader_probes(void);

/* Runs an iterator program over the kernel's objects. */
struct bpf_program;
int loader_iterate(struct bpf_program *program);

/* The same, for one that writes. It stops when `output` is full, and gives the bytes read. */
ssize_t loader_read_iterator(struct bpf_program *program, void *output, size_t size);

/* Runs a program in the calling thread, and gives what it returns. */
int loader_run_once(const struct bpf_program *program);

/* How often, in all, a probe missed a call because it could not be run. */
uint64_t loader_skipped_runs(const struct probes_bpf *object);

/* Attaches the probe for libaio's completions. It is put off because it costs the whole host. */
void loader_watch_aio(struct probes_bpf *object);
