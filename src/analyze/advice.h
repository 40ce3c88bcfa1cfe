/* What to do about a cause. It only reads the run, so any thread that has that may call it. */
#pragma once

#include "fs/trouble.h"
#include "model/run.h"

/* A sentence or two, to follow "Try: ". The caller frees it. */
char *advice_on(const struct run *run, const struct trouble *trouble);
