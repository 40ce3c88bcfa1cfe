/*
 * How other commands attach to a running `fsprism mount`. It listens on an abstract socket that is
 * named after its mount, for root and its own user. share.c is its side, and attach.c theirs.
 */
#pragma once

#include "cli/collector.h"

#include <sys/socket.h>
#include <sys/un.h>

#define SHARE_SPANS_AT_A_TIME 256

/* The first message. It brings two descriptors: the source, and a recording of the run so far. */
struct greeting {
    char version[32];
    uint32_t span_size;
    bool passthrough;
    uint64_t cache;
};

enum { GREETING_SOURCE, GREETING_RECORDING, GREETING_DESCRIPTORS };

/* Each later message is an array of the layer's spans. */

socklen_t share_address(struct sockaddr_un *address, dev_t layer_device);

struct share;

struct share *share_new(struct span_sink own);

/* For the layer. Its spans go to `own`, and to whoever is attached. */
struct span_sink share_sink(struct share *share);

/* Takes over `source`. If it cannot listen, it says so and the mount goes on. */
void share_serve(struct share *share, dev_t layer_device, int source, struct collector *collector,
                 const struct run *run);
void share_stop(struct share *share);
void share_free(struct share *share); /* not while the layer runs */
