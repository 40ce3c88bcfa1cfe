/*
 * Work that is nearly always quick but may hang, such as reading a file, done for a thread that
 * must not. Another thread does it, and is waited for only so long. A runner belongs to one thread.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it is idle. */
struct errand_runner {
    pthread_t thread;
    void *overdue; /* what that thread still works on, or NULL */
    void (*discard)(void *errand);
};

/*
 * True if `work` was done within `patience` nanoseconds. If not, the errand is no longer the
 * caller's, and `discard` gets it in the end. While one is overdue, others are refused at once.
 */
bool errand_run(struct errand_runner *runner, void *(*work)(void *errand), void *errand,
                void (*discard)(void *errand), uint64_t patience);

/* It does not wait. One that is still overdue is left to itself. */
void errand_runner_free(struct errand_runner *runner);
