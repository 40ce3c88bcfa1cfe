/* Each target defines this. libFuzzer calls it, or else replay_inputs.c does, with the inputs kept.
 */
#pragma once

#include "base/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
