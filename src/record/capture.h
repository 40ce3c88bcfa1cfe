/*
 * The chunks that hold a capture's observations. Each chunk can be read without any other. A packer
 * or an unpacker belongs to one thread.
 */
#pragma once

#include "model/observation.h"
#include "record/allowance.h"

#define CAPTURE_MARK 'C' /* their first byte */

struct capture_packer;

struct capture_packer *capture_packer_new(void);
void capture_packer_free(struct capture_packer *packer);

/* It copies what it needs. False once it is time to take the chunk. */
bool capture_packer_add(struct capture_packer *packer, struct observation observation);

/* The caller frees it. NULL if there are no observations. */
char *capture_packer_take(struct capture_packer *packer, size_t *size);

/*
 * The same, in the memory of `spare`, which may be NULL. The packer keeps its own for the next
 * chunk. Fresh pages would cost as much as the packing does. There must be observations.
 */
char *capture_packer_take_into(struct capture_packer *packer, char *spare, size_t *size);

/*
 * Hands each observation to `to`, until one is unsound or the allowance is spent. It is false in
 * both cases.
 */
bool capture_unpack(const char *chunk, size_t size, struct allowance *allowance,
                    const struct observer *to);
