/*
 * What people read for the parts, causes and probes. Recordings and the JSON have names of their
 * own, which never change. These are constants, which any thread may use.
 */
#pragma once

#include "base/units.h"
#include "model/run.h"

const char *part_word(enum part part);     /* one word, as for a column */
const char *part_place(enum part part);    /* to follow "spent", as in "on the network" */
const char *cause_words(enum cause cause); /* within its part */
const char *probe_words(enum probe probe); /* what it gives */

struct label show_count(uint64_t count); /* such as 18,402 */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
