/*
 * One measurement from start to end: the target, the probes, the layer and the collector. It prints
 * no report. Its result is `run`, which is complete after session_end().
 *
 * The session owns all that it holds but its configuration, and its functions are for the main
 * thread. Between session_begin() and session_end() the collector's thread adds to `run`, so others
 * may touch that only under collector_lock().
 */
#pragma once

#include "collect/collector.h"
#include "collect/layer_setup.h"
#include "collect/slow_log.h"

#define RECORDING_PATIENCE (5 * SECOND) /* for its disk, at the end */

struct session {
    const struct session_config *config;
    struct target target;
    struct run run;
    struct servers servers;
    struct live_recording recording;
    struct archive archive; /* for finding incidents; empty if a folder has it */
    struct inbox *inbox;
    struct probes *probes;
    struct layer *layer; /* if it is in this process, as the generator's is */
    struct collector *collector;
    struct collector_parts parts; /* a command may add its listeners before session_begin() */
    struct anonymizer anonymizer;
    struct slow_log slow_log; /* a command may start it, as one of those listeners */
    uint64_t origin;
    bool times_own_calls; /* the generator does, and no other process is watched */
    bool abandoned;       /* threads are stuck in the filesystem, so nothing can be freed */
};

/* Checks all that the user named, and changes nothing. A failure here is one of usage. */
int session_open(struct session *session, const struct session_config *config, const char *path,
                 struct error *error);

/* The same, for a caller that has found `session->target` itself. */
int session_open_found(struct session *session, const struct session_config *config,
                       struct error *error);

/*
 * For one mount of many, in place of opening and beginning. The caller supplies the target, and
 * between the two the state of the probes and the parts that are shared. It drives the collector,
 * and frees that and takes the shared agents away before session_close().
 */
void session_describe(struct session *session, const struct session_config *config);
void session_begin_driven(struct session *session, uint64_t origin, struct anonymizer *anonymizer);

/* These three follow in this order. The layer may be left out, and may fail. */
void session_attach_probes(struct session *session, struct probe_options options);
int session_mount(struct session *session, const char *source, const char *mountpoint, bool guard,
                  struct error *error);
void session_begin(struct session *session);

/* In place of session_mount(), for a layer that another process has mounted. */
void session_watch_layer(struct session *session, const struct layer_facts *layer,
                         const char *mountpoint);

/* For the commands that watch other processes, once the probes are attached. */
int session_check_events(const struct session *session, struct error *error);
void session_set_root(struct session *session, const char *root, const char *alias);

/* Notes that the layer could not be mounted. `error` holds the cause, a semicolon and the cure. */
void session_do_without_layer(struct session *session, const struct error *error);

/* For the generator; any other run has one phase, named all. */
void session_begin_phase(struct session *session, struct phase phase);
/* Takes over `threads`. */
void session_add_sample(struct session *session, uint16_t number, uint64_t start,
                        const struct sample *sample, amounts_list threads);
/* Calls this slow must come with their path; with NULL, all. */
const _Atomic uint64_t *session_slow_threshold(const struct session *session);
void session_cut_short(struct session *session, const char *why);

/* Detaches the layer and waits for its last user. A signal ends the wait. */
void session_unmount(struct session *session);

/* After it, live_recording_check() says whether the recording is whole. */
void session_end(struct session *session);
void session_close(struct session *session);
