/* What stands out in a run. */
#pragma once

#include "model/run.h"

struct finding {
    const char *id;
    char *text;   /* what was seen, with its evidence */
    char *advice; /* what to try next */
    bool warning; /* or just worth knowing */
};

typedef VECTOR(struct finding) findings;

findings findings_of(const struct run *run);
void findings_free(findings *list);
