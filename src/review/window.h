/* A window of a recording: from what the user typed to a run that holds only that time. */
#pragma once

#include "base/error.h"
#include "record/archive.h"

#define ALL_TIME ((struct range){0, LATEST_TIME})

/* It borrows its texts. Zeroed, it is the whole recording. */
struct window_wish {
    const char *from, *to; /* as typed; either may be NULL */
    struct range clock;    /* in their place once `to` is set: in ns since 1970 */
};

static inline bool wishes_window(const struct window_wish *wish)
{
    return wish->from || wish->to || wish->clock.to;
}

/* `extent` is the recording's, by the clock. Afterwards the wish means the same for any other. */
int window_settle(struct window_wish *wish, struct range extent, struct error *error);

/* On the axis whose zero is at `origin` by the clock. */
struct range window_on_axis(const struct window_wish *wish, uint64_t origin);

/* Always fails, with -ERANGE. */
int window_refuse(const struct window_wish *wish, const char *path, struct range extent,
                  struct error *error);

/* A server that answered nothing in a window is known only by the calls that wait for it. */
void add_awaited_servers(struct profile *profile);

/* The run takes over the profile, and drops whatever it knows only of its whole length. */
void window_apply(struct run *run, struct window_sum *sum, const struct timeline *timeline);
