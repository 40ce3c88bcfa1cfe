/* Room that the stack lacks. One program can interrupt another, so each has its own. */
#pragma once

#include "common.bpf.h"

enum scratch_owner {
    SCRATCH_ENTRY,
    SCRATCH_EXIT,
    SCRATCH_ITERATOR,
    SCRATCH_AIO,
    SCRATCH_SUBMISSION,
    SCRATCH_COMPLETION,
    SCRATCH_SCHEDULER,
    SCRATCH_COUNT,
};

struct scratch {
    struct aggregate_totals totals; /* these three are laid out as an aggregate_entry */
    struct call_event call;
    char names[2 * PATH_BYTES];
    struct place root; /* the caller's, where its paths start */
    struct route route;
    __u64 control_block[8]; /* libaio's struct iocb */
    __u32 number;           /* for names_of_scratch() */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_COUNT);
    __type(key, __u32);
    __type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_for(__u32 owner)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &owner);
    if (scratch)
        scratch->number = owner;
    return scratch;
}

struct detail_scratch {
    struct detail_event detail;
    char names[2 * PATH_BYTES];
    __u32 number;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_COUNT);
    __type(key, __u32);
    __type(value, struct detail_scratch);
} detail_scratches SEC(".maps");

static __always_inline struct detail_scratch *detail_scratch_for(__u32 owner)
{
    struct detail_scratch *scratch = bpf_map_lookup_elem(&detail_scratches, &owner);
    if (scratch)
        scratch->number = SCRATCH_COUNT + owner;
    return scratch;
}

/* For a global function, which cannot be handed a pointer. */
static __always_inline char *names_of_scratch(__u32 number)
{
    if (number < SCRATCH_COUNT) {
        struct scratch *scratch = scratch_for(number);
        return scratch ? scratch->names : 0;
    }
    struct detail_scratch *scratch = detail_scratch_for(number - SCRATCH_COUNT);
    return scratch ? scratch->names : 0;
}
