/*
 * From a target and the user's options to the probes' settings: what the probes of one run and
 * those of a whole host have in common. Private to this folder. It keeps no state.
 */
#pragma once

#include "host/target.h"
#include "probe/echo.h"
#include "probe/options.h"

struct probes_bpf;

void fill_settings(struct probe_settings *settings, const struct target *target,
                   const struct probe_options *options);

/* A bit for each probe that this target has a use for and can have. `run` says why not others. */
unsigned choose_probes(const struct target *target, const struct probe_options *options,
                       struct run *run);

/* These three are for when the probes are attached. */
void apply_filter(struct probes_bpf *object, const struct probe_options *options);
void note_unseen_traffic(const struct target *target, struct run *run);

/* `network_namespace` is that of a kernel client. With NULL, `run` says why there is no echo. */
struct echo *start_echo(const struct target *target, uint32_t network_namespace,
                        struct span_sink sink, struct run *run);
