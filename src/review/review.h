/*
 * Makes the runs of a report from a recording, or from a folder of them: the window and the calls
 * that were asked for, with their incidents. It belongs to one thread, and changes no file.
 */
#pragma once

#include "model/study.h"
#include "review/chosen_calls.h"
#include "review/window.h"

/* It borrows its texts. */
struct review_request {
    struct window_wish window;
    struct call_choice choice;
    bool resplit, explain;
};

/* Zeroed, it is empty. */
struct review {
    study runs;               /* those of a folder are its mounts, the worst first */
    struct call_source calls; /* of the first run; it has no files if they were not kept */
};

/*
 * It settles the request's window, so that it means the same time for a next recording. -ERANGE if
 * nothing was recorded then.
 */
int review_read(struct review *review, const char *path, struct review_request *request,
                struct error *error);
void review_free(struct review *review);

/* By the clock, the zero of the time axis that review_read() will give it. */
int review_origin(const char *path, uint64_t *origin, struct error *error);
