/*
 * Finds the spells in which calls took much longer than the same kinds of call usually do. It only
 * reads the timeline, so any thread that has that may call it.
 */
#pragma once

#include "model/ledger.h"
#include "model/timeline.h"

struct spell {
    struct range time;   /* good to about half a second */
    struct range window; /* of the profiles that hold its calls */
    uint64_t excess, expected;
    bool begins_with_stall, ends_with_stall; /* so its longest calls tell that time exactly */
    bool ongoing;
};

typedef VECTOR(struct spell) spells;

/* In the order of time. `end` is that of the recording. The caller frees the items. */
spells spells_of(const struct timeline *timeline, uint64_t end);
