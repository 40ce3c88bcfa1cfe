/*
 * Which calls, and which of their sleeps, user space is spared.
 *
 * A call that waits once for its own block request needs no other evidence. So that sleep is held
 * back in the thread's state, and if the call ends soon, both are added up in the kernel.
 *
 * When user space falls behind, lots are drawn for each short call. Those that lose are added up
 * too, so counts and latencies stay exact, and those that win say how many they stand for. The lot
 * does not depend on how the call turns out, which makes the sample fair. A call that has lost and
 * then grows long is sent after all, with one event in place of the sleeps that it lacks.
 */
#pragma once

#include "rings.bpf.h"

#define LEFT_OUT 0xffff
#define LARGEST_SHIFT 15

/* LEFT_OUT, or how many calls this one counts as. */
static __always_inline __u16 draw_weight(__u32 thread)
{
    __u32 shift = settings.aggregate_limit ? sampling_shifts[ring_of(thread)] : 0;
    if (!shift)
        return 1;
    __u32 weight = 1U << (shift < LARGEST_SHIFT ? shift : LARGEST_SHIFT);
    return bpf_get_prandom_u32() & (weight - 1) ? LEFT_OUT : weight;
}

/* Of the task's call, once it has lasted for `length`. */
static __always_inline __u16 weight_of_call(const struct task_struct *task,
                                            struct task_state *state, __u64 length)
{
    if (length >= settings.aggregate_limit)
        return 1;
    if (!state->weight)
        state->weight = draw_weight(thread_id(task));
    return state->weight;
}

static __always_inline void release_held(struct task_state *state)
{
    if (state->held.event.kind)
        emit_of_thread(&state->held, sizeof(state->held));
    state->held.event.kind = 0;
}

/* For a sleep within the task's call. True if it need not be sent now. */
static __always_inline bool hold_sleep(const struct task_struct *task, struct task_state *state,
                                       const struct sleep_event *sleep)
{
    struct sleep_event *held = &state->held;
    __u64 length = sleep->event.end - state->call_start;
    if (state->for_disk && !held->event.kind && length < DISK_WAIT_LIMIT) {
        *held = *sleep;
        state->waited = false;
        return true;
    }
    if (weight_of_call(task, state, length) != LEFT_OUT) {
        release_held(state);
        return false;
    }
    __u64 start = held->event.kind ? held->event.start : sleep->event.start;
    *held = (struct sleep_event){{EVENT_SLEEP, sleep->event.thread, start, sleep->event.end},
                                 sleep->event.end,
                                 .mount = sleep->mount,
                                 .reason = SLEEP_LEFT_OUT};
    return true;
}
