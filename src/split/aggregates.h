/*
 * The split of the calls that the kernel added up (model/aggregate.h). Those that were left out
 * under overload get the proportions of the sample of their kind. Private to this folder, and to
 * the splitter's thread. Zeroed, there are no samples.
 */
#pragma once

#include "model/aggregate.h"
#include "model/figure.h"

/* Each call counts as often as there are calls that it stands for. */
struct sample {
    struct tally tally;
    uint64_t local;
};

/* A call is divided a little after its end, so a batch needs those before the last one too. */
struct samples {
    struct sample *latest, *earlier; /* by kind of call; or NULL */
};

void samples_add(struct samples *samples, const struct call *call, const struct split *split,
                 bool local);

/* After each batch. */
void samples_age(struct samples *samples);
void samples_free(struct samples *samples);

/* `local` is how many of them waited for no server and no disk. */
struct sample divide_aggregates(const struct samples *samples,
                                const struct aggregated_calls *calls);
