/*
 * The rules by which the split claims a call's time. Every claim names one, and `report --explain`
 * shows its id. The table is constant, so any thread may read it.
 */
#pragma once

#include "model/cause.h"

enum rule_id {
    /* Any thread */
    RULE_ON_CPU,
    RULE_RUN_QUEUE,
    RULE_MUTEX,
    RULE_KERNEL_LOCK,
    RULE_LAYER_OVERHEAD,
    RULE_DIRTY_THROTTLE,
    /* Local disks */
    RULE_BLOCK_REQUEST,
    RULE_IO_WAIT,
    RULE_JOURNAL_IO,
    /* The client */
    RULE_FUSE_QUEUE,
    RULE_FUSE_HAND_OVER,
    RULE_DAEMON_ON_CPU,
    RULE_DAEMON_TIMER,
    RULE_DAEMON_STOPPED,
    RULE_AROUND_REQUEST,
    RULE_CAPABILITY_WAIT,
    RULE_FILE_LOCK,
    RULE_SHORT_SLEEP,
    RULE_CLIENT_WAKE_UP,
    /* Servers */
    RULE_OWN_REQUEST,
    RULE_BEST_FIT_REQUEST,
    RULE_FILE_UPLOAD,
    RULE_FILE_REQUEST,
    RULE_SOCKET_QUEUE,
    RULE_SHARED_REQUEST,
    RULE_EARLIER_REQUEST,
    RULE_QUEUE_SAMPLE,
    RULE_WAKING_REPLY,
    RULE_OUTAGE,
    RULE_HELD_BACK,
    RULE_FAILOVER,
    RULE_BEHIND_STALL,
    RULE_BEHIND_HOLD,
    RULE_LOCK_REQUEST,
    RULE_PARKED_FOR_CHUNK,
    RULE_PARKED_OR_STOPPED,
    RULE_VIRTIO_HOST,
    /* Asynchronous calls */
    RULE_ASYNC_BLOCK_REQUEST,
    RULE_ASYNC_IN_KERNEL,
    /* What stays unknown */
    RULE_BACKLOG,
    RULE_ALREADY_BLOCKED,
    RULE_UNMATCHED_WAIT,
    RULE_PROBE_MISSING,
    RULE_EVIDENCE_GAP,
    RULE_HISTORY_FULL,
    RULE_COUNT,
};

extern const struct rule split_rules[RULE_COUNT];
