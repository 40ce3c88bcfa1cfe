/*
 * Keeps a mount's last seconds of observations in memory, and writes them out around bad seconds.
 * Each such file is a capture that can be read by itself, so two that are close may overlap. It
 * belongs to the collector's thread, and never waits for the disk.
 */
#pragma once

#include "collect/flight_recorder.h"

struct stall_evidence;

struct stall_evidence *stall_evidence_new(struct flight_recorder *folder);

/* For every observation of the run. It copies what it needs. */
void stall_evidence_add(struct stall_evidence *evidence, struct observation observation);

/* After each OBSERVED_INTERVAL_END, with that interval's profile. */
void stall_evidence_end_second(struct stall_evidence *evidence, const struct profile *second,
                               bool bad);

/* Soon after that. Files begin, grow and end here. */
void stall_evidence_update(struct stall_evidence *evidence, const struct run *run, uint32_t mount,
                           bool finished);

void stall_evidence_free(struct stall_evidence *evidence);
