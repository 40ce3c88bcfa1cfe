/*
 * Follows what one daemon does for the cluster's own sake: recovery, scrubs and replication. Each
 * message of such work shows that it goes on for a little longer. Private to this folder, and for
 * the watcher's thread. Zeroed, the daemon has done none.
 */
#pragma once

#include "agent/served.h"
#include "model/agents.h"

struct recovery_watch {
    struct recovery_load load; /* since it was last taken */
    struct {
        uint64_t counted, until; /* `load` has the time up to the first */
        uint64_t last_message;
    } spells[WORK_COUNT];
};

void recovery_note_message(struct recovery_watch *watch, enum work_kind kind, uint32_t bytes,
                           uint64_t time);

/* A scrub sends no data, and few messages. It goes on while the daemon reads from its disks. */
void recovery_note_disk_read(struct recovery_watch *watch, uint32_t bytes, uint64_t time);

/* For each request that the daemon has answered, which was in it for `time`. */
void recovery_note_served(struct recovery_watch *watch, const struct served *served, uint64_t time);

struct recovery_load recovery_take_load(struct recovery_watch *watch, uint64_t now);
