/* Why a thread was off the CPU. BPF includes this file too. */
#pragma once

/* Captures store these numbers, so they are fixed. A new reason takes the next. */
enum sleep_reason {
    SLEEP_PREEMPTED = 0,
    SLEEP_BLOCKED = 1,
    SLEEP_MUTEX = 2, /* where waits for servers are known to look otherwise */
    SLEEP_IO = 3,
    SLEEP_TIMER = 4,     /* it chose to */
    SLEEP_IDLE = 5,      /* a daemon's thread waited for work */
    SLEEP_LAYER = 6,     /* until the layer answered its request */
    SLEEP_THROTTLED = 7, /* it had dirtied pages faster than they were written back */
    SLEEP_STOPPED = 8,   /* a signal or a debugger had stopped the daemon */
    SLEEP_LEFT_OUT = 9,  /* not one sleep: under overload, those of this time were not reported */
};

/* What ended a sleep of SLEEP_BLOCKED. Captures store these numbers too. */
enum waker {
    WAKER_OTHER = 0,   /* a timer, an interrupt or a kernel thread; or it was not seen */
    WAKER_SIBLING = 1, /* another thread of the sleeper's process */
    WAKER_PROCESS = 2, /* a thread of another process */
};

/* In place of a FUSE node: the client ended the sleep, for a request that is not known. */
#define WOKEN_BY_CLIENT (~0ULL)
