/*
 * What the probes tell the layer about the request that a thread has just sent. BPF includes this
 * file too. FUSE looks a name up before it creates or removes it, and so does the backing
 * filesystem: knowing what follows lets the layer spare the server the first of the two.
 */
#pragma once

enum intent {
    INTENT_NONE,
    INTENT_CREATE, /* the last name of an open that may create, which the kernel can still retry */
    INTENT_MAKE,   /* the name that mkdir, mknod, symlink or link is about to make */
    INTENT_UNLINK, /* the name that unlink is about to remove */
};

#define INTENT_SLOTS 4096

/* Slot `thread % INTENT_SLOTS` holds this word. A collision costs a hint, never a wrong one. */
#define INTENT_WORD(thread, intent) ((unsigned long long)(thread) << 32 | (intent))
